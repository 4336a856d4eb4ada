"""The cards for which a running turn waits: its questions, its plan, and calls that need permission."""

from dataclasses import dataclass

from actors.lines import line, reason
from actors.records import Card, Wording
from actors.room.cards import MAX_PENDING, Cards
from actors.room.commands import AnswerQuestion, DecideRun
from actors.room.deciding import Deciding
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.steps import Steps
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.turn import Phase, Turn
from protocol import frames
from protocol.errors import Refusal, TooLarge
from protocol.questions import MAX_ANSWER, Response
from protocol.rules import Rule

PATIENCE = 30 * 60  # seconds for which a turn waits for a card


@dataclass
class Questions:
    """Deciding a card only closes it. `settle` then tells the engine, whatever closed the card."""

    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    steps: Steps
    turns: Turns
    queue: Queue
    cards: Cards
    deciding: Deciding

    def __post_init__(self) -> None:
        self.awaited = [card for card in self.cards.pending.values() if card.awaited_as]  # oldest first

    # What the engine asks

    def hear_request(self, runner: str, frame: frames.NeedsPerson) -> None:
        turn = self.turns.with_open_run(runner, frame.run)
        if not turn or turn.is_stopping:
            return
        self.turns.note_reached_engine(turn)
        if known := turn.current_run.cards.get(frame.id):
            # The runner repeats a request until it has the answer, which may have been lost.
            if (card := self.cards.find(known)) and not card.awaited_as:
                self._tell_engine(turn, frame.id, _response_to(card))
        elif self._may_ask(turn):
            self._file(turn, frame)
        else:
            self._tell_engine(turn, frame.id, Response("unattended"))

    def hear_request_dropped(self, runner: str, frame: frames.NoLongerNeedsPerson) -> None:
        turn = self.turns.with_open_run(runner, frame.run)
        card = self.cards.pending.get(turn.current_run.cards.get(frame.id, "")) if turn else None
        if card and card.awaited_as:
            self.deciding.expire(card)

    def _may_ask(self, turn: Turn) -> bool:
        has_space = len(self.cards.pending_of(turn.member)) < MAX_PENDING
        return has_space and turn.mode == "authorised" and self.settings.kind.is_conversation

    def _file(self, turn: Turn, frame: frames.NeedsPerson) -> None:
        request = frame.request
        card = self.cards.file(
            turn,
            request.kind,
            questions=request.questions,
            description=request.plan,
            tool=request.tool,
            action=request.action,
            reason=request.reason,
            awaited_as=frame.id,
            seq=self.transcript.next_seq,
        )
        self.transcript.announce(_announcement_of(card), card=card.id, chain=turn.lead.chain)
        self.turns.note_card(turn, frame.id, card.id)
        self.awaited.append(card)

    # What people answer

    def answer(self, command: AnswerQuestion) -> None:
        card = self.cards.find_pending(command.card, "question")
        answers = [answer.strip() for answer in command.answers]
        _check_answers(card, answers)
        if card.awaited_as:
            self.cards.note_answers(card, answers)
            said = line("answered", by=command.by, member=card.member, card=card.id, answer=_listed(answers))
            self.transcript.announce(said, chain=self.turns.running[card.turn].lead.chain)
        else:
            self.queue.check_there_is_space()
            self._call_with_late_answer(card, command.by, _listed(answers))
        self.cards.close(card, "approved", command.by)
        self.steps.refill()

    def _call_with_late_answer(self, card: Card, person: str, text: str) -> None:
        """The message has the person's authority, so it repeats nothing that the agent wrote."""
        call = self.queue.call_by_person(person, self.transcript.next_seq)
        self.transcript.append(
            kind="human",
            author=person,
            text=text,
            authority=person,
            chain=call.chain,
            reply_to=card.seq,
            recipients=[card.member],
        )
        self.queue.enqueue(card.member, [call])

    def go_or_no(self, command: DecideRun) -> None:
        found = self.cards.find(command.card)
        if not found or found.kind not in ("plan", "permission"):
            self.deciding.person_decides_run(command)
            return
        card = self.cards.find_pending(command.card, found.kind)
        self.cards.close(card, "approved" if command.go else "rejected", command.by)
        self.steps.refill()
        said = line(
            f"{card.kind}-go" if command.go else "no", by=command.by, member=card.member, card=card.id
        )
        if card.awaited_as:
            self.transcript.announce(said, chain=self.turns.running[card.turn].lead.chain)
        elif command.go:
            call = self.queue.call_by_person(command.by, self.transcript.next_seq, card.id)
            self.transcript.announce(said, chain=call.chain)
            self.queue.enqueue(card.member, [call])
        else:
            self.transcript.announce(said)

    # The wait

    @property
    def next_deadline(self) -> float:
        return self.awaited[0].created + PATIENCE

    def settle(self) -> None:
        """End each wait that is over, and put each turn that has asked in the phase that fits."""
        asking_turns = dict.fromkeys(card.turn for card in self.awaited)
        self.awaited = [card for card in self.awaited if self._goes_on_waiting_for(card)]
        for turn in filter(None, map(self.turns.running.get, asking_turns)):
            card = next((card for card in self.awaited if card.turn == turn.id), None)
            if card and turn.phase in (Phase.RUNNING, Phase.WAITING_FOR_PERSON):
                why = reason(Rule.QUESTION, "wait-person", card=card.id)
                self.turns.move(turn, Phase.WAITING_FOR_PERSON, why)
            elif turn.phase is Phase.WAITING_FOR_PERSON:
                self.turns.move(turn, Phase.RUNNING, turn.reason_for_mode)

    def _goes_on_waiting_for(self, card: Card) -> bool:
        assert card.awaited_as
        turn = self.turns.running.get(card.turn)
        if card.state == "pending":
            if turn and not turn.is_stopping and self.work.now < card.created + PATIENCE:
                return True
            # A guarded call cannot be made later, and work that was stopped must not come back.
            if card.kind == "permission" or (turn and turn.is_stopping):
                self.deciding.expire(card)
            else:
                self.transcript.announce(line("no-longer-waits", member=card.member, card=card.id))
        request_id = card.awaited_as
        self.cards.end_wait(card)
        if turn and not turn.is_stopping:
            self._tell_engine(turn, request_id, _response_to(card))
        return False

    def _tell_engine(self, turn: Turn, request_id: str, response: Response) -> None:
        run = turn.current_run
        self.work.send(run.runner, frames.CardAnswer(turn.room, run.session, run.id, request_id, response))


def _response_to(card: Card) -> Response:
    """A late answer goes to a turn of its own, so the turn that asked must not act on it too."""
    if not card.was_decided_in_time or (card.kind == "question" and not card.answers):
        return Response("unanswered")
    return Response("approved" if card.state == "approved" else "rejected", card.answers)


def _check_answers(card: Card, answers: list[str]) -> None:
    if len(answers) != len(card.questions) or not all(answers):
        raise Refusal(
            "give one answer to each question of the card, which has {count}",
            code="answer-count",
            count=len(card.questions),
        )
    if any(len(answer) > MAX_ANSWER for answer in answers):
        raise TooLarge("an answer holds at most {limit} characters", code="answer-size", limit=MAX_ANSWER)


def _announcement_of(card: Card) -> Wording:
    if card.kind == "question":
        questions = _listed([question.with_options for question in card.questions])
        return line("question-asked", member=card.member, card=card.id, questions=questions)
    if card.kind == "plan":
        return line("plan-presented", member=card.member, card=card.id, plan=card.description)
    return line("permission-asked", member=card.member, card=card.id, tool=card.tool, action=card.action)


def _listed(texts: list[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    return "\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1))

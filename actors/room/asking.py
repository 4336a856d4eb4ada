"""The `ask` tool: a terminal puts a question to a member, and gets the answer within its own turn.

A question is an ordinary call. This part only watches the turn that will answer it, and ends the tool call
when the answer has come, or when waiting for it would be useless.
"""

import math

from msgspec.structs import replace

from actors.calls import FromTerminal
from actors.lines import reason, words
from actors.room.members import Members
from actors.room.prompt import MAX_CALLING_TEXT, as_data
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.brakes import limit_ends
from actors.run import UseOfAsk
from actors.turn import LIVE, Phase, Turn
from protocol import frames, tools
from protocol.errors import Conflict, Overloaded, Refusal
from protocol.rules import Rule

PATIENCE = 600  # seconds for which a terminal waits for an answer
MAX_ASKS = 100  # in one turn

# A turn that waits for one of these may wait for ever, or for the asker's own turn to end.
_ENDLESS_WAITS = (Rule.SESSION_CAP, Rule.BACKGROUND_BLOCKS_SWITCH, Rule.NEEDS_RUNNER, Rule.TAKEOVER)
_ANSWER_COMES_LATER = "Do not ask again. Go on without the answer: if it comes, it will call you."


class Asking:
    def __init__(
        self,
        work: UnitOfWork,
        settings: Settings,
        transcript: Transcript,
        members: Members,
        turns: Turns,
        queue: Queue,
    ) -> None:
        self._work, self._settings, self._transcript = work, settings, transcript
        self._members, self._turns, self._queue = members, turns, queue
        self._askers = {turn.id: turn for turn in turns.running.values() if _open_asks(turn)}
        self._answering: dict[int, Turn] = {}  # by question: the turn that had its call at the last look
        self.next_deadline = math.inf

    # Asking

    def ask(self, turn: Turn, tool_call: str, asked: tools.Ask) -> frames.ToolResult | None:
        """Returns None while the answer is awaited. A tool call that is repeated asks only once."""
        if earlier := turn.current_run.asks.get(tool_call):
            return None if earlier.is_open else self._result(tool_call, earlier)
        handle = self._whom_to_ask(turn, asked.member)
        is_moderator = turn.member == self._settings.current.moderator
        separator = "\n" if "\n" in asked.question else " "  # the first line may open a list or a code block
        question = self._transcript.append(
            kind="terminal",
            author=turn.member,
            text=f"@{handle}{separator}{asked.question}",
            authority=turn.lead.starter if is_moderator else None,
            moderator=is_moderator,
            chain=turn.lead.chain,
            recipients=[handle],
        )
        call = self._queue.call_from_turn(turn, question.seq)
        assert isinstance(call.origin, FromTerminal)
        self._queue.enqueue(handle, [replace(call, origin=replace(call.origin, is_asking=True))])
        self._turns.note_reached_engine(turn)
        self._turns.note_ask(turn, tool_call, UseOfAsk(question.seq, handle, self._work.now))
        self._askers[turn.id] = turn
        return None

    def give_up(self, turn: Turn, tool_call: str) -> frames.ToolResult:
        """The engine has stopped waiting by itself, so the answer must come as an ordinary call."""
        ask = replace(turn.current_run.asks[tool_call], why_unanswered=_ANSWER_COMES_LATER)
        self._turns.note_ask(turn, tool_call, ask)
        return self._result(tool_call, ask)

    def _whom_to_ask(self, turn: Turn, as_written: str) -> str:
        if not self._settings.kind.calls_by_mention:
            raise Refusal("there is no other member here to ask")
        handle = self._members.named(as_written).handle
        if handle == turn.member:
            raise Refusal("you cannot ask yourself")
        if self._is_waiting_for(handle, turn.member):
            raise Conflict(
                f"@{handle} is waiting for your answer, so it cannot answer you. "
                "Put your question in your reply instead"
            )
        if len(turn.current_run.asks) >= MAX_ASKS:
            raise Overloaded(f"a turn can ask at most {MAX_ASKS} questions")
        self._queue.check_there_is_space()
        return handle

    def _is_waiting_for(self, waiter: str, awaited: str) -> bool:
        """Directly, or through other members. The search ends, because no ring is ever let in."""
        asked = {
            ask.member
            for turn in self._askers.values()
            if turn.member == waiter
            for ask in _open_asks(turn).values()
        }
        return awaited in asked or any(self._is_waiting_for(each, awaited) for each in asked)

    # Answering

    def whom_answer_calls(self, turn: Turn, mentioned: list[str]) -> list[str]:
        """An asker that is waiting gets the reply from its tool. One that has gone on is called by it."""
        called = list(mentioned)
        waiting = set()
        for call in turn.calls:
            if not (isinstance(call.origin, FromTerminal) and call.origin.is_asking):
                continue
            asker = self._askers.get(call.origin.turn or "") or self._turns.stored(call.origin.turn or "")
            if not asker or asker.state not in ("running", "done") or asker.current_run.stop_reason:
                continue
            if any(ask.question == call.seq for ask in _open_asks(asker).values()):
                waiting.add(asker.member)
            elif asker.member not in called and self._members.who_ran(asker):
                called.append(asker.member)
        return [handle for handle in called if handle not in waiting]

    def review(self) -> None:
        """After every change in the room: end each wait that is over, and keep the askers' phases in step."""
        if not self._askers:
            return
        answering = {}
        for asker in list(self._askers.values()):
            for tool_call, ask in _open_asks(asker).items():
                turn = self._turn_that_answers(ask)
                if ended := self._end_of_wait(ask, turn):
                    self._give_result(asker, tool_call, ended)
                elif turn:
                    answering[ask.question] = turn
            self._set_phase(asker)
        self._answering = answering
        times = [ask.at for turn in self._askers.values() for ask in _open_asks(turn).values()]
        self.next_deadline = min(times, default=math.inf) + PATIENCE

    def _turn_that_answers(self, ask: UseOfAsk) -> Turn | None:
        """Calls move between waiting turns as those merge and split, so it is looked for each time."""
        for turn in (*self._turns.running.values(), *self._turns.waiting()):
            if turn.member == ask.member and any(call.seq == ask.question for call in turn.calls):
                return turn
        earlier = self._answering.get(ask.question)
        return earlier if earlier and earlier.state not in LIVE else None

    def _end_of_wait(self, ask: UseOfAsk, turn: Turn | None) -> UseOfAsk | None:
        """The ask with its outcome, or None if it should go on waiting."""
        who = f"@{ask.member}"
        if not turn:
            why = f"{who} will not answer: the question was withdrawn."
        elif turn.state == "done" and not turn.current_run.stop_reason:
            if turn.reply:
                return replace(ask, answer=turn.reply)
            why = f"{who} read the question, and had nothing to say."
        elif turn.state not in LIVE:
            why = f"{who} gave no answer: its turn ended as {turn.state} ({turn.rule}). The room shows why."
        elif turn.phase is Phase.HELD or (turn.state == "queued" and self._cannot_start_in_time(ask, turn)):
            cause = words(turn.story[-1].line)
            why = f"{who} cannot answer now, as its turn is {turn.state}: {cause}. {_ANSWER_COMES_LATER}"
        elif self._work.now >= ask.at + PATIENCE:
            why = f"{who} has not answered in {PATIENCE // 60} minutes. {_ANSWER_COMES_LATER}"
        else:
            return None
        return replace(ask, why_unanswered=why)

    def _cannot_start_in_time(self, ask: UseOfAsk, turn: Turn) -> bool:
        if turn.rule == Rule.LIMIT_WAITS:
            return limit_ends(turn, self._work.directory.projects[turn.project]) > ask.at + PATIENCE
        return turn.rule in _ENDLESS_WAITS

    def _give_result(self, asker: Turn, tool_call: str, ask: UseOfAsk) -> None:
        self._turns.note_ask(asker, tool_call, ask)
        if ask.answer and (member := self._members.who_ran(asker)):
            self._members.note_given_during_turn(member, ask.answer)
        self._work.send(asker.current_run.runner, self._result(tool_call, ask))

    def _result(self, tool_call: str, ask: UseOfAsk) -> frames.ToolResult:
        """The answer's text is not kept with the turn, where a deletion would miss it."""
        if ask.answer and (answer := self._transcript.message(ask.answer)):
            return frames.ToolResult(tool_call, as_data(answer, MAX_CALLING_TEXT), files=answer.files)
        return frames.ToolResult(tool_call, ask.why_unanswered)

    def _set_phase(self, asker: Turn) -> None:
        awaited = sorted({f"@{ask.member}" for ask in _open_asks(asker).values()})
        if not awaited:
            del self._askers[asker.id]
            if asker.phase is Phase.ASKING:
                self._turns.end_asking(asker)
        elif asker.phase in (Phase.RUNNING, Phase.ASKING):
            self._turns.begin_asking(asker, reason(Rule.ASK, "wait-answer", members=", ".join(awaited)))


def _open_asks(turn: Turn) -> dict[str, UseOfAsk]:
    """By tool call. A turn that has ended, or is being stopped, waits for nothing."""
    if turn.state != "running" or turn.is_stopping:
        return {}
    return {tool_call: ask for tool_call, ask in turn.current_run.asks.items() if ask.is_open}

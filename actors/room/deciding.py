"""Filing cards, and what follows when a person or the moderator decides one."""

from dataclasses import dataclass
from itertools import takewhile

from actors.calls import Call
from actors.kinds import task_queue_of
from actors.lines import line, reason, words
from actors.records import Card, CardKind, Choice
from actors.room.cards import MAX_PENDING, Cards
from actors.room.commands import DecideRun, DecideTask, Recheck
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.steps import Steps
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.authority import authority
from actors.turn import Phase, Turn
from protocol import tools
from protocol.errors import Conflict, Forbidden, Overloaded
from protocol.rules import Rule


@dataclass
class Deciding:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    steps: Steps
    turns: Turns
    queue: Queue
    cards: Cards

    # Filing

    def request_run(self, turn: Turn, asked: tools.RequestRun) -> str:
        self._check_there_is_space(turn)
        fields = {"tool": asked.tool, "action": asked.action, "reason": asked.reason}
        card = self.cards.file(turn, "run", **fields)
        self._call_moderator(turn, self._announce_card(turn, card, "run-requested", fields))
        return f"Filed as card {card.id}. Finish this turn: with Go you get a new, authorised one."

    def propose_task(self, turn: Turn, asked: tools.ProposeTask) -> str:
        self._check_there_is_space(turn)
        fields = {"title": asked.title, "description": asked.description}
        card = self.cards.file(turn, "task", **fields)
        seq = self._announce_card(turn, card, "task-proposed", fields)
        if self.settings.current.full:
            self._call_moderator(turn, seq)
        return f"Filed as card {card.id}."

    def offer_go(self, turn: Turn, cause: str = "") -> None:
        """File a card in place of a consultative turn that the engine cannot take. A person decides it."""
        if any(card.offered for card in self.cards.pending_of(turn.member)):
            return
        messages = ", ".join(f"#{call.seq}" for call in turn.calls)
        cause = cause or words(line("no-boundary"))
        fields = {"tool": "all tools", "action": f"answer {messages}", "reason": cause}
        self._announce_card(turn, self.cards.file(turn, "run", offered=True, **fields), "go-offered", fields)

    def _check_there_is_space(self, turn: Turn) -> None:
        if len(self.cards.pending_of(turn.member)) >= MAX_PENDING:
            raise Overloaded(f"{MAX_PENDING} of your cards are pending: wait until some are decided")

    def _announce_card(self, turn: Turn, card: Card, key: str, fields: dict[str, str]) -> int:
        said = line(key, member=card.member, card=card.id, **fields)
        return self.transcript.announce(said, card=card.id, chain=turn.lead.chain).seq

    def _call_moderator(self, turn: Turn, seq: int) -> None:
        moderator = self.settings.current.moderator
        if moderator and moderator != turn.member:
            self.queue.enqueue(moderator, [self.queue.call_from_turn(turn, seq)])

    # Run requests

    def person_decides_run(self, command: DecideRun) -> None:
        card = self.cards.find_pending(command.card, "run")
        self.steps.refill()
        if not command.go:
            self._reject(card, command.by)
            return
        self._cancel_moderators_go(card)
        self.cards.close(card, "approved", command.by)
        self._give_go(card, self.queue.call_by_person(command.by, self.transcript.next_seq, card.id))

    def give_go_unasked(self, turn: Turn, by: str) -> None:
        """For the calls of a turn that has filed no request. Its card is made and approved in one step."""
        messages = ", ".join(f"#{call.seq}" for call in turn.calls)
        card = self.cards.file(turn, "run", offered=True, tool="all tools", action=f"carry out {messages}")
        self.person_decides_run(DecideRun(by, card.id, go=True))

    def moderator_decides_run(self, turn: Turn, asked: tools.DecideRun) -> str:
        card = self._card_for_moderator(turn, asked.card, "run")
        call = self.queue.call_from_turn(turn, self.transcript.next_seq, card.id)
        if not authority(call, self.settings.standing(card.member, card.project)):
            raise Forbidden("no commander stands behind this chain, so the card is for a person to decide")
        if any(other.card == card.id for live in self.turns.live() for other in live.calls):
            raise Conflict(f"card {card.id} has a moderator's Go already")
        if not asked.go:
            self._reject(card, call.origin.label)
            return "Rejected."
        if self._give_go(card, call).phase is Phase.HELD:
            return "Your Go is held by a brake. The card stays pending, for a person."
        return "Go given. It gets an authorised turn, within the chain's caps: no mention is needed."

    def confirm_moderators_gos(self, turn: Turn) -> None:
        """A moderator's Go decides its card only once the chain has admitted the turn."""
        for call in turn.calls:
            if call.card and (card := self.cards.pending.get(call.card)):
                self.cards.close(card, "approved", call.origin.label)

    def cancel_gos_without_authority(self) -> None:
        """A moderator's Go that has lost its authority leaves the card to a person."""

        def has_lost_authority(turn: Turn, call: Call) -> bool:
            if call.card not in self.cards.pending:
                return False
            return not authority(call, self.settings.standing(turn.member, turn.project))

        if self.cards.pending:
            self.queue.cancel_calls(has_lost_authority, reason(Rule.RECHECK_AT_START, "no-authority"))

    def expire_overdue_cards(self) -> None:
        if self.cards.pending:
            for _, card in list(takewhile(lambda each: each[0] <= self.work.now, self.cards.expiries())):
                self.expire(card)

    def expire(self, card: Card) -> None:
        self._cancel_moderators_go(card)
        self.cards.close(card, "expired", None)
        self.transcript.announce(line("card-expired", card=card.id, member=card.member))

    def _give_go(self, card: Card, call: Call) -> Turn:
        said = line("go", by=call.origin.label, member=card.member, card=card.id, action=card.action)
        self.transcript.announce(said, chain=call.chain)
        return self.queue.enqueue(card.member, [call])

    def _reject(self, card: Card, by: str) -> None:
        self._cancel_moderators_go(card)
        self.cards.close(card, "rejected", by)
        self.transcript.announce(line("no", by=by, member=card.member, card=card.id))

    def _cancel_moderators_go(self, card: Card) -> None:
        """A moderator's Go that no chain has admitted yet gives way to whatever closes the card."""
        why = reason(Rule.DECIDED_ONCE, "card-closed")
        self.queue.cancel_calls(lambda _, call: call.card == card.id, why)

    def _card_for_moderator(self, turn: Turn, id: str, kind: CardKind) -> Card:
        if turn.member != self.settings.current.moderator:
            raise Forbidden("only the moderator decides cards")
        card = self.cards.find_pending(id, kind)
        if card.member == turn.member:
            raise Forbidden("your own card is for a person to decide")
        if card.offered:
            raise Forbidden("that card is for a person to decide")
        if any(each.lead.is_kept_consultative for each in (turn, self.turns.stored(card.turn)) if each):
            raise Forbidden("a consultative webhook began this work, so the card is for a person to decide")
        return card

    # Task proposals

    def person_decides_task(self, command: DecideTask) -> None:
        card = self.cards.find_pending(command.card, "task")
        self.cards.edit_proposal(card, command.title, command.description)
        self.steps.refill()
        self._decide_task(card, command.choice, command.by, command.by)

    def moderator_decides_task(self, turn: Turn, asked: tools.DecideTask) -> str:
        card = self._card_for_moderator(turn, asked.card, "task")
        if not self.settings.full_authority_applies:
            raise Forbidden(
                "only full authority with a step left decides a task, so the card is for a person"
            )
        self._decide_task(card, asked.choice, f"@{turn.member}", self.work.directory.owner)
        if asked.choice == "assign":
            self.steps.spend()
        return f"Done: task {card.task}." if card.task else "Rejected."

    def _decide_task(self, card: Card, choice: Choice, by: str, person: str) -> None:
        self.cards.close_proposal(card, choice, by, person)
        if choice == "assign":
            self.work.tell("room", task_queue_of(card.project), Recheck())
        about = {"title": card.title, "project": card.project, "task": card.task or ""}
        self.transcript.announce(line(f"task-{choice}", by=by, person=person, **about))

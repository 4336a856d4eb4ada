"""A room's cards: each is decided once."""

from collections.abc import Iterator
from typing import Any

from actors.records import Card, CardKind, CardState, Choice, Task
from actors.room.work import UnitOfWork
from actors.turn import Turn
from protocol.errors import Conflict, NotFound, Refusal

EXPIRY = 24 * 3600  # seconds for which any card but a task proposal stays open
MAX_PENDING = 50  # cards of one member


class Cards:
    def __init__(self, work: UnitOfWork) -> None:
        self._work = work
        oldest_first = sorted(work.store.pending_cards(work.room), key=lambda card: card.created)
        self.pending = {card.id: card for card in oldest_first}  # other parts only read this

    def pending_of(self, handle: str) -> list[Card]:
        return [card for card in self.pending.values() if card.member == handle]

    def find(self, id: str) -> Card | None:
        return self.pending.get(id) or self._work.store.card(id)

    def find_pending(self, id: str, kind: CardKind) -> Card:
        card = self.find(id)
        if not card or card.room != self._work.room:
            raise NotFound("{room} has no card {card}", code="no-card-in-room", room=self._work.room, card=id)
        if card.kind != kind:
            raise _is_of_another_kind(card)
        if card.state != "pending":
            raise _is_closed(card)
        return card

    def expiries(self) -> Iterator[tuple[float, Card]]:
        """When each card expires, the earliest first."""
        return ((card.created + EXPIRY, card) for card in self.pending.values() if card.kind != "task")

    def file(self, turn: Turn, kind: CardKind, **fields: Any) -> Card:
        card = Card(
            id=self._work.world.new_id(),
            room=turn.room,
            kind=kind,
            member=turn.member,
            project=turn.project,
            turn=turn.id,
            created=self._work.now,
            **fields,
        )
        self.pending[card.id] = card
        self._work.save(card)
        return card

    def edit_proposal(self, card: Card, title: str | None, description: str | None) -> None:
        card.title, card.description = title or card.title, description or card.description
        self._work.save(card)

    def note_answers(self, card: Card, answers: list[str]) -> None:
        card.answers = answers
        self._work.save(card)

    def end_wait(self, card: Card) -> None:
        card.awaited_as, card.was_decided_in_time = None, card.state in ("approved", "rejected")
        self._work.save(card)

    def erase_text(self, card: Card) -> None:
        card.tool = card.action = card.reason = card.title = card.description = ""
        card.questions, card.answers = [], []
        card.task = None
        self._work.save(card)

    def close(self, card: Card, state: CardState, decided_by: str | None) -> None:
        card.state, card.decided_by = state, decided_by
        del self.pending[card.id]
        self._work.save(card)

    def close_proposal(self, card: Card, choice: Choice, decided_by: str, in_name_of: str) -> None:
        """Unless it is rejected, the proposal becomes a task in the same commit."""
        self.close(card, "rejected" if choice == "reject" else "approved", decided_by)
        card.choice = choice
        if choice != "reject":
            task = Task(
                id=self._work.world.new_id(),
                project=card.project,
                title=card.title,
                description=card.description,
                person=in_name_of,
                created=self._work.now,
                state="assigned" if choice == "assign" else "inbox",
                room=card.room,
                card=card.id,
            )
            card.task = task.id
            self._work.save(task)


def _is_of_another_kind(card: Card) -> Refusal:
    """Says how this card is decided, to someone who took it for a card of another kind."""
    match card.kind:
        case "run":
            return Refusal(
                "card {card} is a run request: it takes Go or No", code="card-is-run-request", card=card.id
            )
        case "task":
            return Refusal(
                "card {card} is a task proposal: a person decides it in the panel",
                code="card-is-task-proposal",
                card=card.id,
            )
        case "question":
            return Refusal(
                "card {card} is a question: it takes an answer, as with `otagh answer`",
                code="card-is-question",
                card=card.id,
            )
        case "plan":
            return Refusal(
                "card {card} is a plan: it takes a person's Go or No", code="card-is-plan", card=card.id
            )
        case "permission":
            return Refusal(
                "card {card} is a request for permission: it takes a person's Go or No",
                code="card-is-permission",
                card=card.id,
            )


def _is_closed(card: Card) -> Conflict:
    by = card.decided_by or ""
    if card.state == "approved":
        return Conflict("card {card} is approved already, by {by}", code="card-approved", card=card.id, by=by)
    if card.state == "rejected":
        return Conflict("card {card} is rejected already, by {by}", code="card-rejected", card=card.id, by=by)
    return Conflict("card {card} is expired already", code="card-has-expired", card=card.id)

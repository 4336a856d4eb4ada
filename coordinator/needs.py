"""Needs you: everything that waits for one person.

An entry keeps its id for as long as it waits, so that nobody is told of it twice.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from actors.records import Person, Room
from actors.turn import Turn
from coordinator import views
from coordinator.store.store import Store
from coordinator.triggers.records import Schedule

MAX_FAILED = 50  # turns looked at in each room

NeedKind = Literal["card", "held", "cut-off", "failed", "paused"]


class Need(Struct):
    id: str
    kind: NeedKind
    room: str
    at: float  # when it began to wait
    seq: int  # the message at which to open the room
    turn: views.TurnView | None = None
    card: views.CardView | None = None


def needs_in(store: Store, room: Room, person: Person) -> list[Need]:
    """The caller has made sure that this person sees the room."""
    if room.archived or not room.behaviour.is_conversation or not (person.owner or person.commands):
        return []
    return [
        *_cards(store, room),
        *_stuck_turns(store, room),
        *_failed_turns(store, room, person),
        *_paused_schedules(store, room, person),
    ]


def _about(turn: Turn, kind: NeedKind) -> Need:
    seq = turn.continue_line or turn.reply or turn.lead.seq
    return Need(f"{kind} {turn.id}", kind, turn.room, turn.story[-1].at, seq, views.turn_view(turn))


def _cards(store: Store, room: Room) -> Iterator[Need]:
    for card in store.pending_cards(room.name):
        seq = turn.lead.seq if (turn := store.turn(card.turn)) else 0
        yield Need(card.id, "card", room.name, card.created, seq, card=views.card_view(card))


def _stuck_turns(store: Store, room: Room) -> Iterator[Need]:
    live = store.live_turns(room.name)
    # One Continue releases a whole chain, so a chain is listed once.
    held = {turn.lead.chain: turn for turn in reversed(live) if turn.state == "held"}
    yield from (_about(turn, "held") for turn in held.values())
    yield from (_about(turn, "cut-off") for turn in live if turn.is_cut_off)


def _failed_turns(store: Store, room: Room, person: Person) -> Iterator[Need]:
    latest_failure = {turn.member: turn for turn in store.failed_turns(room.name, MAX_FAILED)}
    if not latest_failure:
        return
    dismissed = store.mark(room.name, person.name).dismissed
    for member in store.members(room.name):
        turn = latest_failure.get(member.handle)
        if turn and not turn.retried and dismissed.get(member.handle) != turn.id:
            yield _about(turn, "failed")


def _paused_schedules(store: Store, room: Room, person: Person) -> Iterator[Need]:
    for schedule in store.select(Schedule, "WHERE room = ? AND person = ?", room.name, person.name):
        if schedule.gave_up_at:
            seq = schedule.runs[-1].seq or store.tally(room.name).seq
            yield Need(f"paused {schedule.id}", "paused", room.name, schedule.gave_up_at, seq)

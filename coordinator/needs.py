"""Needs you: everything that waits for one person.

An entry keeps its id for as long as it waits, so that nobody is told of it twice.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from actors.deletions import is_deleted
from actors.records import Message, Person, Room
from actors.turn import Phase, Turn
from coordinator import views
from coordinator.store.store import Store
from coordinator.store.tables import Mark
from coordinator.triggers.records import Schedule

MAX_FAILED = 50  # turns looked at in each room
MAX_UNREAD_TURNS = 100  # among which a person's chains are looked for
SILENT_TURNS = 12  # an allowance for turns that left no message, as after a call to every member
EXCERPT = 300  # characters

NeedKind = Literal["card", "held", "cut-off", "long", "failed", "paused", "blocked", "mention", "at-rest"]


class Excerpt(Struct):
    author: str
    text: str


class Need(Struct):
    id: str
    kind: NeedKind
    room: str
    at: float  # when it began to wait
    seq: int  # the message at which to open the room
    turn: views.TurnView | None = None
    card: views.CardView | None = None
    message: Excerpt | None = None  # set if the entry ends when this message is read


def needs_in(store: Store, room: Room, person: Person) -> list[Need]:
    """The caller has made sure that this person sees the room."""
    if room.archived or not room.behaviour.is_conversation:
        return []
    unread = _unread_needs(store, room, store.mark(room.name, person.name))
    if not (person.owner or person.commands):
        return unread
    return [
        *unread,
        *_cards(store, room),
        *_stuck_turns(store, room),
        *_long_turns(store, room, person),
        *_failed_turns(store, room, person),
        *_paused_schedules(store, room, person),
    ]


def _about(turn: Turn, kind: NeedKind) -> Need:
    seq = turn.continue_line or turn.reply or turn.lead.seq
    return Need(f"{kind} {turn.id}", kind, turn.room, turn.story[-1].at, seq, views.turn_view(turn))


def _cards(store: Store, room: Room) -> Iterator[Need]:
    for card in store.pending_cards(room.name):
        seq = card.seq or (turn.lead.seq if (turn := store.turn(card.turn)) else 0)
        yield Need(card.id, "card", room.name, card.created, seq, card=views.card_view(card))


def _stuck_turns(store: Store, room: Room) -> Iterator[Need]:
    live = store.live_turns(room.name)
    # One Continue releases a whole chain, so a chain is listed once.
    held = {turn.lead.chain: turn for turn in reversed(live) if turn.state == "held"}
    yield from (_about(turn, "held") for turn in held.values())
    yield from (_about(turn, "cut-off") for turn in live if turn.is_cut_off)
    yield from (_about(turn, "blocked") for turn in live if turn.is_blocked_by_background)


def dismissal_key(turn: Turn) -> str:
    """A turn that was dismissed for running long is listed again if it fails."""
    return turn.id if turn.ended else f"long {turn.id}"


def _long_turns(store: Store, room: Room, person: Person) -> Iterator[Need]:
    for turn in store.live_turns(room.name):
        if not (turn.run and turn.run.long_since and turn.phase in (Phase.RUNNING, Phase.ASKING)):
            continue
        if dismissal_key(turn) not in store.mark(room.name, person.name).dismissed:
            yield replace(_about(turn, "long"), at=turn.run.long_since)


def _failed_turns(store: Store, room: Room, person: Person) -> Iterator[Need]:
    failures = [turn for turn in store.failed_turns(room.name, MAX_FAILED) if not turn.retried]
    if not failures:
        return
    dismissed = store.mark(room.name, person.name).dismissed.values()
    handles = {member.handle for member in store.members(room.name)}
    for turn in failures:
        if turn.member in handles and turn.id not in dismissed:
            yield _about(turn, "failed")


def _paused_schedules(store: Store, room: Room, person: Person) -> Iterator[Need]:
    for schedule in store.select(Schedule, "WHERE room = ? AND person = ?", room.name, person.name):
        if schedule.gave_up_at:
            seq = schedule.runs[-1].seq or store.tally(room.name).seq
            yield Need(f"paused {schedule.id}", "paused", room.name, schedule.gave_up_at, seq)


def _unread_needs(store: Store, room: Room, mark: Mark) -> list[Need]:
    """The unread messages that mention this person, or with which one of their chains came to rest."""
    tally = store.tally(room.name)
    if tally.seq <= mark.read:
        return []
    kinds: dict[int, NeedKind] = dict.fromkeys(_last_replies(store, mark, tally.seq - mark.read), "at-rest")
    kinds |= dict.fromkeys(tally.mentions_of_people.get(mark.person, ()), "mention")
    messages = (store.message(room.name, seq) for seq in sorted(kinds) if seq > mark.read)
    return [_until_read(each, kinds[each.seq]) for each in messages if each and not is_deleted(each)]


def _until_read(message: Message, kind: NeedKind) -> Need:
    excerpt = Excerpt(message.author, message.text[:EXCERPT])
    return Need(
        f"{kind} {message.room} {message.seq}", kind, message.room, message.at, message.seq, message=excerpt
    )


def _is_begun_by(person: str, chain: list[Turn]) -> bool:
    """The chain of a consultative webhook has no starter, but its maker still wants to hear of its end."""
    return any(person in (turn.lead.starter, turn.lead.origin.commander) for turn in chain)


def _last_replies(store: Store, mark: Mark, unread: int) -> Iterator[int]:
    """Of this person's chains that have ended. One that left a card or a failure is listed for that."""
    chains: dict[str, list[Turn]] = {}
    for turn in store.turns(mark.room, None, min(unread + SILENT_TURNS, MAX_UNREAD_TURNS)):
        chains.setdefault(turn.lead.chain, []).append(turn)
    chains = {chain: turns for chain, turns in chains.items() if _is_begun_by(mark.person, turns)}
    if not chains:
        return
    still_open = {call.chain for turn in store.live_turns(mark.room) for call in turn.calls}
    turns_with_cards = {card.turn for card in store.pending_cards(mark.room)}
    # A person's Go begins a new chain, so the one that asked for it has not finished the work.
    latest_cards = store.cards(mark.room, None, min(unread + SILENT_TURNS, MAX_UNREAD_TURNS))
    turns_with_cards |= {
        card.turn
        for card in latest_cards
        if (card.kind, card.state, card.decided_by) == ("run", "approved", mark.person)
    }
    for chain, turns in chains.items():
        is_listed = any(
            turn.id in turns_with_cards or (turn.state == "failed" and not turn.retried) for turn in turns
        )
        replies = [turn.reply for turn in turns if turn.reply and turn.state == "done"]
        if replies and not is_listed and chain not in still_open:
            yield max(replies)

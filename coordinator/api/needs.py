"""Needs you, for the command line and other programs."""

import asyncio

from msgspec import Struct

from coordinator.api.messages import Seq
from coordinator.api.rooms import visible_rooms
from coordinator.api.routing import Access, Visit, route
from coordinator.needs import MAX_FAILED, Need, dismissal_key, needs_in


class ReadUpTo(Struct, forbid_unknown_fields=True):
    seq: Seq


def needs_of(visit: Visit) -> list[Need]:
    store, person = visit.core.store, visit.person
    needs = [need for room in visible_rooms(visit) for need in needs_in(store, room, person)]
    return sorted(needs, key=lambda need: need.at)


def move_mark(visit: Visit, read: int, dismissed: dict[str, str]) -> None:
    core, room, person = visit.core, visit.room.name, visit.person.name
    mark = core.store.mark(room, person)
    mark.read = max(mark.read, min(read, core.store.tally(room).seq))
    if dismissed:
        turns = [*core.store.failed_turns(room, MAX_FAILED), *core.store.live_turns(room)]
        listed = set(map(dismissal_key, turns))
        mark.dismissed = {key: turn for key, turn in (mark.dismissed | dismissed).items() if turn in listed}
    core.store.commit([mark])
    core.feed.signal_change(room, only=person)


@route("GET", "/api/needs", Access.PERSON)
async def list_needs(visit: Visit) -> list[Need]:
    """Everything that waits for you, in all of your rooms, oldest first."""
    return await asyncio.to_thread(needs_of, visit)


@route("PUT", "/api/rooms/{room}/read", Access.PERSON)
async def mark_read(visit: Visit, body: ReadUpTo) -> None:
    """Say that you have read up to this message. The mark never moves back."""
    move_mark(visit, body.seq, {})

"""A room's server-sent events, which resume from an id."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.responses import Response, StreamingResponse

from actors.ids import Cursor
from actors.room.commands import Live, ReadLive
from coordinator import views
from coordinator.api.guard import still_admitted
from coordinator.api.messages import page_of
from coordinator.api.routing import Access, Visit, route
from coordinator.feed import Event, Watcher, event, live_event
from coordinator.store.deleting import first_rev
from coordinator.store.store import ChangedRecords
from protocol.errors import Refusal

KEEPALIVE = 15  # seconds
MAX_MISSED = 5000  # turns or cards; a client that has missed more is told to `reset`

GONE = event("gone", {})
CAUGHT_UP = Event("caught-up", None, None, None, b"retry: 1000\n\n")

CursorText = Annotated[str, Meta(pattern=r"\A[0-9]{1,15}\.[0-9]{1,10}\Z")]


class Since(Struct):
    since: CursorText | None = None


@route("GET", "/api/rooms/{room}/events", Access.PERSON)
async def follow(visit: Visit, query: Since) -> Response:
    """Events `update`, `progress`, `activity` and `status`, from a cursor or now, until `reset` or `gone`."""
    try:
        since = msgspec.convert(visit.request.headers.get("last-event-id", query.since), CursorText | None)
    except msgspec.ValidationError:
        raise Refusal("Last-Event-ID is not an id that this stream gave", code="bad-event-id") from None

    async def encoded() -> AsyncIterator[bytes]:
        with visit.core.feed.watch(visit.room.name, visit.person.name) as watcher:
            async for batch in room_events(visit, watcher, since):
                yield b"".join(item.data for item in batch) or b":\n\n"

    return event_stream(visit, encoded())


def event_stream(visit: Visit, data: AsyncIterator[bytes]) -> Response:
    visit.core.feed.check_streams(visit.person.name)
    return StreamingResponse(data, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def room_events(visit: Visit, watcher: Watcher, since: str | None) -> AsyncIterator[list[Event]]:
    """What was missed, then what happens. What falls between comes twice, and is told by its commit."""
    core, room = visit.core, visit.room.name
    rev, seq = Cursor.read(since) if since else (None, None)
    live: Live = await core.ask(room, ReadLive())
    changes = core.store.changes(room, rev, MAX_MISSED)
    is_another_rooms = rev and not first_rev(core.store.database, room) <= rev <= changes.tally.rev
    if is_another_rooms or MAX_MISSED in (len(changes.turns), len(changes.cards)):
        yield [event("reset", {})]
        return
    for item in _catch_up(visit, changes, rev, seq):
        if not still_admitted(visit):
            yield [GONE]
            return
        yield [item]
    drafts = [live_event(turn, draft) for turn, draft in live.drafts.items()]
    yield [CAUGHT_UP, *drafts, *(live_event(member, status) for member, status in live.statuses.items())]
    async for batch in while_admitted(visit, watcher, changes.tally.rev):
        yield batch


async def while_admitted(visit: Visit, watcher: Watcher, rev: int = 0) -> AsyncIterator[list[Event]]:
    """A watcher's events after that commit. A batch is empty if it woke for another reason."""
    checked = time.monotonic()
    while not watcher.dropped:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(KEEPALIVE):
                await watcher.woken.wait()
        fresh = [item for item in watcher.take() if item.rev is None or item.rev > rev]
        # A credential can expire with no event to say so, so access is also checked by the clock.
        if watcher.needs_access_check or time.monotonic() >= checked + KEEPALIVE:
            watcher.needs_access_check, checked = False, time.monotonic()
            if not still_admitted(visit):
                yield [GONE]
                return
        yield fresh


def _catch_up(visit: Visit, changes: ChangedRecords, rev: int | None, seq: int | None) -> Iterator[Event]:
    """Missed messages in pages, then the turns and cards as they stand, with the room."""
    store, tally = visit.core.store, changes.tally
    while seq is not None and (page := page_of(store.messages_after(tally.room, seq, tally.seq), 200)):
        seq = page[-1].seq
        yield event(
            "update", views.Update(tally.steps, page, [], [], partial=True), Cursor(rev or 0, seq).text
        )
    turns = [
        views.turn_view(turn) for turn in sorted(changes.turns, key=lambda turn: (turn.created, turn.id))
    ]
    cards = [views.card_view(card) for card in changes.cards]
    room = views.room_view(store, store.room(tally.room) or visit.room)
    rewritten = [] if rev is None else map(views.message_view, store.messages_rewritten(tally.room, rev))
    update = views.Update(tally.steps, [], turns, cards, room, list(rewritten), tally.working_chains)
    yield event("update", update, Cursor(tally.rev, tally.seq).text)

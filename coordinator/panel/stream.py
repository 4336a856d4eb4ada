"""A tab's one stream: the open room's events as HTML, and word of changes in the person's other rooms."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable
from typing import TypeVar

import msgspec
from starlette.responses import Response

from coordinator.api.events import (
    CAUGHT_UP,
    GONE,
    KEEPALIVE,
    Since,
    event_stream,
    room_events,
    while_admitted,
)
from coordinator.api.guard import visible
from coordinator.api.routing import Access, Visit, route
from coordinator.feed import EVERY_ROOM, Event, Watcher, event
from coordinator.panel.activity import has_narration, with_html
from coordinator.panel.drafts import Draft
from coordinator.panel.markdown import off_loop
from coordinator.panel.timeline import handles_of, show
from coordinator.store.store import Store
from protocol.worker_process import in_worker_process

T = TypeVar("T")

SHARED = 1.0  # seconds for which a drawing is kept; a stalled stream holds its events for much longer


class Following(Since):
    once: bool = False  # end after catching up, for a tab that must not hold a connection


class _PanelEventRenderer:
    """Turns one room's events into those that the panel draws. Streams in the same state share the work."""

    def __init__(self, store: Store, room: str) -> None:
        self._store, self._room = store, room
        self._drafts: dict[str, Draft] = {}

    async def paint(self, batch: list[Event]) -> bytes:
        return b"".join([(await self._paint(item)).data for item in batch])

    async def _paint(self, item: Event) -> Event:
        if item is CAUGHT_UP:
            return event("ready", {})
        if item.name == "update":
            for turn in item.content.turns:
                if turn.state != "running":
                    self._drafts.pop(turn.id, None)
            return await _once(item, self._update)
        if item.name == "activity" and has_narration(item.content):
            return await _once(item, self._activity)
        if item.name == "progress":
            turn = item.content["turn"]
            item, self._drafts[turn] = await _once(item, self._draft, self._drafts.get(turn))
        return item

    async def _update(self, item: Event) -> Event:
        if not item.content.messages:
            return item
        messages = await off_loop(show, self._store, self._room, item.content.messages)
        rewritten = show(self._store, self._room, item.content.rewritten) if item.content.rewritten else []
        update = msgspec.structs.replace(item.content, messages=messages, rewritten=rewritten)
        return event("update", update, item.cursor)

    async def _activity(self, item: Event) -> Event:
        return event("activity", await off_loop(with_html, item.content))

    async def _draft(self, item: Event, draft: Draft | None) -> tuple[Event, Draft]:
        progress, text = item.content, item.content["text"]
        content = {name: progress[name] for name in ("turn", "notice")}
        if draft and draft.passage == progress["passage"]:
            text = text[max(0, draft.length - progress["offset"]) :]
        else:
            draft = Draft(handles_of(self._store, self._room), progress["passage"])
            # A stream's first word of a passage is all of its text: after a restart the runner repeats it.
            content["anew"] = True
        if draft.is_slow_to_add(text):
            drawn, draft = await off_loop(in_worker_process, draft.add, text)
        else:
            drawn, draft = draft.add(text)
        return event("draft", content | msgspec.structs.asdict(drawn)), draft


async def _once(item: Event, work: Callable[..., Coroutine[None, None, T]], *state: Hashable) -> T:
    if state not in item.derived:
        item.derived[state] = task = asyncio.create_task(work(item, *state))
        task.add_done_callback(lambda _: task.get_loop().call_later(SHARED, item.derived.pop, state))
    painted: T = await asyncio.shield(item.derived[state])  # the stream that began it may close
    return painted


async def _batches(visit: Visit, watcher: Watcher, since: str | None) -> AsyncIterator[list[Event]]:
    if not visit.room_found:
        yield [CAUGHT_UP]
    async for batch in (
        room_events(visit, watcher, since) if visit.room_found else while_admitted(visit, watcher)
    ):
        yield batch


async def _stream(visit: Visit, query: Following) -> AsyncIterator[bytes]:
    core, room = visit.core, visit.room.name if visit.room_found else ""
    painter, told = _PanelEventRenderer(core.store, room), time.monotonic()
    with core.feed.watch(room, visit.person.name, panel=True) as watcher:
        watcher.dropped = query.once
        async for batch in _batches(visit, watcher, query.since):
            if batch:
                yield await painter.paint(batch)
            changed_rooms, watcher.changed_rooms = watcher.changed_rooms, set()
            seen = any(
                name in (EVERY_ROOM, room) or visible(core, visit.person, name) for name in changed_rooms
            )
            # Also by the clock: that is the keep-alive, and quotas change without a commit.
            if GONE not in batch and (seen or time.monotonic() - told >= KEEPALIVE):
                told = time.monotonic()
                yield event("changed", {}).data
        if query.once:
            yield event("pause", {}).data


@route("GET", "/api/panel/events", Access.PERSON, panel_only=True)
async def follow_menu(visit: Visit, query: Following) -> Response:
    """The event `changed`, whenever the overview may have."""
    return event_stream(visit, _stream(visit, query))


@route("GET", "/api/panel/rooms/{room}/events", Access.PERSON, panel_only=True)
async def follow_room(visit: Visit, query: Following) -> Response:
    """A room's events with messages and drafts as HTML, and `changed`."""
    return event_stream(visit, _stream(visit, query))

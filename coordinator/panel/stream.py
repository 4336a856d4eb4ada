"""A tab's one stream: the open room's events as HTML, and word of changes in the person's other rooms."""

import time
from collections.abc import AsyncIterator
from typing import Any

import msgspec
from starlette.responses import Response

from coordinator import views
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
from coordinator.panel.drafts import Draft
from coordinator.panel.markdown import off_loop
from coordinator.panel.timeline import handles_of, show
from coordinator.store.store import Store


class Following(Since):
    once: bool = False  # end after catching up, for a tab that must not hold a connection


class _Painter:
    """Turns one room's events into those that the panel draws."""

    def __init__(self, store: Store, room: str) -> None:
        self._store, self._room = store, room
        self._drafts: dict[str, Draft] = {}

    def paint(self, batch: list[Event]) -> bytes:
        return b"".join(self._paint(item).data for item in batch)

    def _paint(self, item: Event) -> Event:
        if item is CAUGHT_UP:
            return event("ready", {})
        if item.name == "update":
            return event("update", self._update(item.content), item.cursor)
        if item.name == "progress":
            return event("draft", self._draft(item.content))
        return item

    def _update(self, update: views.Update) -> views.Update:
        for turn in update.turns:
            if turn.state != "running":
                self._drafts.pop(turn.id, None)
        return msgspec.structs.replace(update, messages=show(self._store, self._room, update.messages))

    def _draft(self, progress: dict[str, Any]) -> dict[str, Any]:
        turn, text = progress["turn"], progress["text"]
        content = {"turn": turn, "activity": progress["activity"], "notice": progress["notice"]}
        if draft := self._drafts.get(turn):
            text = text[max(0, draft.length - progress["offset"]) :]
        else:
            draft = self._drafts[turn] = Draft(handles_of(self._store, self._room))
            # A stream's first word of a turn is all of its text: after a restart the runner repeats it.
            content["anew"] = True
        return content | msgspec.structs.asdict(draft.add(text))


async def _batches(visit: Visit, watcher: Watcher, since: str | None) -> AsyncIterator[list[Event]]:
    if not visit.room_found:
        yield [CAUGHT_UP]
    async for batch in (
        room_events(visit, watcher, since) if visit.room_found else while_admitted(visit, watcher)
    ):
        yield batch


async def _stream(visit: Visit, query: Following) -> AsyncIterator[bytes]:
    core, room = visit.core, visit.room.name if visit.room_found else ""
    painter, told = _Painter(core.store, room), time.monotonic()
    with core.feed.watch(room, visit.person.name, panel=True) as watcher:
        watcher.dropped = query.once
        async for batch in _batches(visit, watcher, query.since):
            if batch:
                yield await off_loop(painter.paint, batch)
            stirred, watcher.stirred = watcher.stirred, set()
            seen = any(name in (EVERY_ROOM, room) or visible(core, visit.person, name) for name in stirred)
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

"""Carries each room's commits and streamed text to those who are watching it."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import msgspec

from actors.deletions import Rewrite
from actors.ids import Cursor
from actors.records import Card, Message, Record, Room, StopOrder, Tally
from actors.turn import Turn
from coordinator import views
from coordinator.activity_views import ActivityUpdate, counts_of, entry_summary
from coordinator.store.store import Store
from protocol.errors import Overloaded
from protocol.frames import Entry, Progress, Status

MAX_BACKLOG = 8 << 20  # bytes; a watcher that falls further behind is dropped, and resumes from its last id
MAX_STREAMS = 100  # of one person, since each may hold a backlog
# A panel reads its menu again at every signal of a change, so more open panels get signals less often.
SIGNAL_SECONDS_PER_PANEL = 0.05
EVERY_ROOM = "*"


@dataclass(frozen=True, eq=False)
class Event:
    name: str
    content: Any
    cursor: str | None
    rev: int | None
    data: bytes  # as it is sent
    # What one watcher has rendered from this event, kept so that the others need not render it again.
    derived: dict[Hashable, asyncio.Future[Any]] = field(default_factory=dict)


def event(name: str, content: object, cursor: str | None = None, rev: int | None = None) -> Event:
    """One server-sent event. JSON holds no line break, so no text can end it early."""
    head = f"id: {cursor}\nevent: {name}" if cursor else f"event: {name}"
    data = b"%s\ndata: %s\n\n" % (head.encode(), msgspec.json.encode(content))
    return Event(name, content, cursor, rev, data)


def live_event(subject: str, frame: Progress | Status) -> Event:
    if isinstance(frame, Status):
        content = {
            "member": subject,
            "phase": frame.phase,
            "mode": frame.mode,
            "background": frame.background,
        }
        return event("status", content)
    text = {"offset": frame.offset, "text": frame.text, "activity": frame.activity, "notice": frame.notice}
    return event("progress", {"turn": subject, "passage": frame.passage, **text})


class Watcher:
    """One open stream of events."""

    def __init__(self) -> None:
        self.events: deque[Event] = deque()
        self.size = 0
        self.needs_access_check = False  # its access must be checked before it is given anything more
        self.dropped = False
        self.changed_rooms: set[str] = set()  # rooms that have changed, whether or not its person sees them
        self.woken = asyncio.Event()

    def give(self, item: Event | None, recheck_access: bool) -> None:
        self.needs_access_check |= recheck_access
        self.dropped |= self.size > MAX_BACKLOG
        if item and not self.dropped:
            self.events.append(item)
            self.size += len(item.data)
        self.woken.set()

    def take(self) -> list[Event]:
        taken, self.size = list(self.events), 0
        self.events.clear()
        self.woken.clear()
        return taken


class Feed:
    def __init__(self, store: Store, after_commit: Callable[[Callable[[], object]], None]) -> None:
        self._store = store
        self._after_commit = after_commit
        self._watchers: dict[str, set[Watcher]] = {}
        # The panels' watchers, each with its person. They are told of changes in every room.
        self._panels: dict[Watcher, str] = {}
        self._gathered: set[str] = set()  # rooms of whose change the panels have yet to hear
        self._streams: Counter[str] = Counter()  # by person

    # What rooms report. An event is encoded once, however many watch.

    def committed(self, tally: Tally, records: Iterable[Record]) -> None:
        records = list(records)
        settings_changed = any(isinstance(record, Room) for record in records)  # who sees it may have changed
        self.signal_change_soon(EVERY_ROOM if settings_changed else tally.room)
        if tally.room not in self._watchers:
            return
        room = self._store.room(tally.room) if any(isinstance(r, Room | StopOrder) for r in records) else None
        update = views.Update(
            steps=tally.steps,
            working_chains=tally.working_chains,
            messages=[views.message_view(r) for r in records if isinstance(r, Message)],
            rewritten=[views.message_view(r.message) for r in records if isinstance(r, Rewrite)],
            turns=[views.turn_view(r) for r in records if isinstance(r, Turn)],
            cards=[views.card_view(r) for r in records if isinstance(r, Card)],
            room=views.room_view(self._store, room) if room else None,
        )
        item = event("update", update, Cursor(tally.rev, tally.seq).text, tally.rev)
        self._publish(tally.room, item, recheck_access=settings_changed)

    def streamed(self, room: str, subject: str, frame: Progress | Status) -> None:
        if room in self._watchers:
            self._publish(room, live_event(subject, frame), recheck_access=False)

    def worked(self, turn: Turn, entries: list[Entry]) -> None:
        if entries and turn.room in self._watchers:
            worked = ActivityUpdate(
                turn.id, [entry_summary(turn, entry) for entry in entries], counts_of(turn)
            )
            self._publish(turn.room, event("activity", worked), recheck_access=False)

    def signal_change_soon(self, room: str = EVERY_ROOM) -> None:
        if self._panels:
            self._gather(room)

    def _publish(self, room: str, item: Event, recheck_access: bool) -> None:
        def deliver() -> None:
            for watcher in self._watchers.get(room, ()):
                watcher.give(item, recheck_access)

        self._after_commit(deliver)

    # What watchers ask

    def check_streams(self, person: str) -> None:
        if self._streams[person] >= MAX_STREAMS:
            raise Overloaded(
                "you have {limit} streams of events open: close some",
                code="too-many-streams",
                limit=MAX_STREAMS,
            )

    @contextmanager
    def watch(self, room: str, person: str, panel: bool = False) -> Iterator[Watcher]:
        watcher = Watcher()
        self._watchers.setdefault(room, set()).add(watcher)
        self._streams[person] += 1
        if panel:
            self._panels[watcher] = person
        try:
            yield watcher
        finally:
            self._streams[person] -= 1
            self._panels.pop(watcher, None)
            self._watchers[room].discard(watcher)
            if not self._watchers[room]:
                del self._watchers[room]

    def signal_change(self, room: str, only: str | None = None) -> None:
        """Tell the open panels, or one person's, that a room has changed."""
        for watcher, person in self._panels.items():
            if only in (None, person):
                watcher.changed_rooms.add(room)
                watcher.woken.set()

    def _gather(self, room: str) -> None:
        def release() -> None:
            while self._gathered:
                self.signal_change(self._gathered.pop())

        if not self._gathered:
            asyncio.get_running_loop().call_later(SIGNAL_SECONDS_PER_PANEL * len(self._panels), release)
        self._gathered.add(room)

    def recheck_all_watchers(self) -> None:
        """Makes every stream check its access again, after a change of somebody's rights or credentials."""
        for watcher in self._everyone():
            watcher.give(None, recheck_access=True)
        self.signal_change(EVERY_ROOM)

    def close(self) -> None:
        for watcher in self._everyone():
            watcher.dropped = True
            watcher.woken.set()

    def _everyone(self) -> list[Watcher]:
        return [watcher for watchers in self._watchers.values() for watcher in watchers]

"""Tells each channel of what has entered its person's Needs you.

There is no queue of notices. Whenever a room changes, a channel's worker compares the person's needs with
those that the channel has been told of, and sends the difference. So a notice survives a restart or a
failure, and is sent only while its need lasts and its person still sees the room.
"""

import asyncio
import contextlib
import importlib
import logging
import time
from typing import TYPE_CHECKING, Any, Protocol

from msgspec.structs import replace

from actors.rules.rights import sees
from coordinator.channels.phrasebook import Phrasebook
from coordinator.channels.presence import Presence
from coordinator.channels.records import LINK_LABEL, Channel, Notice
from coordinator.feed import EVERY_ROOM
from coordinator.needs import Need, needs_in
from protocol.errors import Refusal

if TYPE_CHECKING:
    from coordinator.channels.addresses import AddressCarrier
    from coordinator.core import Core

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.25  # needs that arise this close together share the first notice
FIRST_PAUSE = 1.0  # seconds after a notice or a failure; it doubles for as long as more of the same follow
LONGEST_RETRY = 300.0


class Carrier(Protocol):
    """Reaches one kind of channel. A failure is a Refusal, whose text the person is shown."""

    longest_pause: float  # seconds between the notices of a long burst

    async def announce(self, channel: Channel, phrases: Phrasebook, needs: list[Need]) -> list[Notice]:
        """Send one notice, about some or all of these needs. Returns a record for each that it told of."""

    async def withdraw(self, channel: Channel, phrases: Phrasebook, notice: Notice) -> None:
        """The need of a notice is over."""

    async def send_test(self, channel: Channel, phrases: Phrasebook) -> None: ...


class Notifier:
    """With no channel it has no task, does not watch the feed, and has imported no service's library."""

    def __init__(self, core: "Core") -> None:
        self.core = core
        self.presence = Presence()
        self._workers: dict[str, _Worker] = {}
        self._watching: asyncio.Task[None] | None = None
        self._addresses: AddressCarrier | None = None

    def channel(self, id: str) -> Channel | None:
        return next(iter(self.core.store.select(Channel, "WHERE id = ?", id)), None)

    def channels_of(self, person: str) -> list[Channel]:
        return self.core.store.select(Channel, "WHERE person = ? ORDER BY id", person)

    def phrases(self, channel: Channel) -> Phrasebook:
        return Phrasebook(self.core.store, self.core.config.url, channel.language)

    async def addresses(self) -> "AddressCarrier":
        if not self._addresses:
            module = await asyncio.to_thread(importlib.import_module, "coordinator.channels.addresses")
            self._addresses = self._addresses or module.AddressCarrier(self.core)
        return self._addresses

    async def carrier(self, channel: Channel) -> Carrier:
        return await (self.core.bridge.carrier() if channel.chat else self.addresses())

    def reload(self) -> None:
        """Give every stored channel a worker, and end the workers of those that are gone."""
        stored = {channel.id: channel for channel in self.core.store.select(Channel)}
        for id in self._workers.keys() - stored.keys():
            self._workers.pop(id).task.cancel()
        for id in stored.keys() - self._workers.keys():
            self._workers[id] = _Worker(self, stored[id])
        if self._workers and not self._watching:
            self._watching = asyncio.create_task(self._watch_rooms())
        elif self._watching and not self._workers:
            self._watching.cancel()
            self._watching = None

    def close(self) -> None:
        for worker in self._workers.values():
            worker.task.cancel()
        if self._watching:
            self._watching.cancel()

    def change(self, id: str, **fields: Any) -> None:
        """A channel may have been changed or removed while a notice was on its way, so it is read again."""
        if channel := self.channel(id):
            self.core.store.commit([replace(channel, **fields)])
            self.core.feed.signal_change(EVERY_ROOM, only=channel.person)

    def remove(self, channel: Channel) -> None:
        """A token that was made only for this channel's link goes with it."""
        token = channel.chat and self.core.store.credential(channel.chat.token)
        self.core.store.commit([], [channel, token] if token and token.label == LINK_LABEL else [channel])
        self.reload()
        self.core.feed.signal_change(EVERY_ROOM, only=channel.person)

    def reconsider(self, person: str) -> None:
        for worker in self._workers.values():
            if worker.person == person:
                worker.signal_change({EVERY_ROOM})

    def retry_now(self, id: str) -> None:
        if worker := self._workers.get(id):
            worker.signal_change({EVERY_ROOM})
            worker.mended.set()

    def record_failure(self, id: str, failure: Refusal) -> None:
        if channel := self.channel(id):
            error = self.phrases(channel).refusal(failure)
            self.change(id, last_failed=time.time(), sealed_error=self.core.sealer.seal(error))

    async def send_test(self, channel: Channel) -> None:
        try:
            await (await self.carrier(channel)).send_test(channel, self.phrases(channel))
        except Refusal as failure:
            self.record_failure(channel.id, failure)
            raise
        self.change(channel.id, last_sent=time.time())
        self.retry_now(channel.id)

    async def _watch_rooms(self) -> None:
        """Follows the feed as a panel's menu does: it hears which rooms have changed, and nothing more."""
        with self.core.feed.watch(room="", person="", panel=True) as watcher:
            while True:
                await watcher.woken.wait()
                watcher.take()
                rooms, watcher.changed_rooms = watcher.changed_rooms, set()
                if EVERY_ROOM in rooms:
                    self.reload()  # a person's channels go when that person is removed
                for worker in self._workers.values():
                    worker.signal_change(rooms)


class _Worker:
    """Serves one channel, so that a slow channel delays no other."""

    def __init__(self, notifier: Notifier, channel: Channel) -> None:
        self._notifier, self._store = notifier, notifier.core.store
        self._id, self.person = channel.id, channel.person
        self._changed_rooms: set[str] = set()
        self._woken = asyncio.Event()
        self.mended = asyncio.Event()  # cuts short the wait after a failure
        self._look_again: asyncio.TimerHandle | None = None
        self.signal_change({EVERY_ROOM})
        self.task = asyncio.create_task(self._serve(channel))

    def signal_change(self, rooms: set[str]) -> None:
        self._changed_rooms |= rooms
        self._woken.set()

    async def _serve(self, channel: Channel) -> None:
        with contextlib.suppress(Refusal):  # it is met again, and reported, below
            await self._notifier.carrier(channel)  # loads the library now, so that no notice waits for it
        burst_pause = retry_pause = FIRST_PAUSE
        while True:
            if not self._woken.is_set():
                burst_pause = FIRST_PAUSE
            await self._woken.wait()
            await asyncio.sleep(GATHER_SECONDS)
            self._woken.clear()
            self.mended.clear()
            rooms, self._changed_rooms = self._changed_rooms, set()
            try:
                carrier = await self._notifier.carrier(channel)
                sent = await self._catch_up(carrier, rooms)
            except Exception as failure:
                self._report(failure)
                self.signal_change(rooms)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.mended.wait(), retry_pause)
                retry_pause = min(2 * retry_pause, LONGEST_RETRY)
                continue
            retry_pause = FIRST_PAUSE
            if sent:
                await asyncio.sleep(burst_pause)
            burst_pause = min(2 * burst_pause, carrier.longest_pause) if sent else FIRST_PAUSE

    def _report(self, failure: Exception) -> None:
        try:
            if not isinstance(failure, Refusal):
                raise failure
            self._notifier.record_failure(self._id, failure)
        except Exception:
            log.exception("channel %s failed, and will be tried again", self._id)

    async def _catch_up(self, carrier: Carrier, rooms: set[str]) -> bool:
        """Returns whether it sent a notice."""
        notices = self._store.select(Notice, "WHERE channel = ?", self._id)
        if EVERY_ROOM in rooms:
            rooms = {room.name for room in self._store.rooms()} | {notice.room for notice in notices}
        needs: dict[str, Need] = {}
        for name in rooms:
            needs |= {need.id: need for need in self._needs_in(name)}
            await asyncio.sleep(0)
        if not (channel := self._notifier.channel(self._id)):
            return False
        phrases = self._notifier.phrases(channel)
        if over := [notice for notice in notices if notice.room in rooms and notice.need not in needs]:
            for notice in over:
                await carrier.withdraw(channel, phrases, notice)
            self._store.commit([], over)
            # Withdrawing took time, in which the needs or the person's access may have changed.
            self.signal_change(rooms)
            return False
        told = {notice.need for notice in notices}
        if not (due := self._due(channel, [need for need in needs.values() if need.id not in told])):
            return False
        sent = await carrier.announce(channel, phrases, due)
        if self._notifier.channel(self._id):
            self._store.commit(sent)
            self._notifier.change(self._id, last_sent=time.time())
        if len(sent) < len(due):
            self.signal_change({need.room for need in due})
        return True

    def _needs_in(self, name: str) -> list[Need]:
        room, person = self._store.room(name), self._notifier.core.directory.people[self.person]
        if room and sees(person, room, (member.project for member in self._store.members(name))):
            return needs_in(self._store, room, person)
        return []

    def _due(self, channel: Channel, untold: list[Need]) -> list[Need]:
        """Leaves out what the person has seen in the panel, and puts off what is on their screen."""
        presence, now, due = self._notifier.presence, time.time(), []
        for need in sorted(untold, key=lambda need: need.at):
            if need.at < channel.created or need.kind in channel.muted:
                continue
            if presence.has_seen(self.person, need):
                self._store.commit([Notice(channel=self._id, need=need.id, room=need.room)])
            elif (until := presence.looking_until(self.person, need)) > now:
                if self._look_again:
                    self._look_again.cancel()
                self._look_again = asyncio.get_running_loop().call_later(
                    until - now, self.signal_change, {EVERY_ROOM}
                )
            else:
                due.append(need)
        return due

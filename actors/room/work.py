"""The unit of work that one message to a room fills: records to commit, and then things to send."""

from collections.abc import Callable
from typing import Any

from actors.actor import Address, World
from actors.deletions import Rewrite
from actors.ports import Ports
from actors.records import Card, Record
from actors.turn import Turn
from protocol.frames import ToRunner


class UnitOfWork:
    """Each part of the room records its own changes here. Nothing is sent until they are committed."""

    def __init__(self, room: str, world: World, ports: Ports) -> None:
        self.room = room
        self.world = world
        self.store, self.directory, self.link, self.feed = ports
        self.now = world.now()  # one moment for everything that is decided about one message
        self.tally = self.store.tally(room)  # saved with every commit
        self._saved: dict[int, Record] = {}
        self._saved_unannounced: list[Record] = []
        self._dropped: list[Record] = []
        self._effects: list[tuple[Callable[[Any, Any], None], object, object]] = []

    def save(self, record: Record) -> None:
        """The record is written as it stands at the commit, however often it changes until then."""
        self._saved[id(record)] = record

    def save_unannounced(self, record: Record) -> None:
        """For a change that nobody who watches the room could see."""
        self._saved_unannounced.append(record)

    def drop(self, record: Record) -> None:
        self._saved.pop(id(record), None)
        self._dropped.append(record)

    def tell(self, kind: str, name: str, message: object) -> None:
        self._effects.append((self.world.tell, Address(kind, name), message))

    def send(self, runner: str, frame: ToRunner) -> None:
        self._effects.append((self.link.send, runner, frame))

    @property
    def has_changes(self) -> bool:
        return bool(self._saved or self._dropped or self._effects or self._saved_unannounced)

    def commit(self) -> None:
        saved, unannounced = list(self._saved.values()), self._saved_unannounced
        dropped, effects = self._dropped, self._effects
        self._saved, self._saved_unannounced, self._dropped, self._effects = {}, [], [], []
        if saved or dropped:
            self.tally.rev += 1
            for record in saved:
                if isinstance(record, (Turn, Card, Rewrite)):
                    record.rev = self.tally.rev
            self.store.commit([*saved, *unannounced, self.tally], dropped)
            # Watchers are told before the effects, which may fail. A rebuilt room repeats only the effects.
            self.feed.committed(self.tally, saved + dropped)
        elif unannounced:
            self.store.commit(unannounced)
        for deliver, to, message in effects:
            deliver(to, message)

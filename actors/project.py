"""The project actor: knows who executes in a folder, and who is next."""

from typing import Any

from msgspec import Struct

from actors.actor import Address, Alarm, World
from actors.grants import Ask, Grantor, Release
from actors.ports import Store
from protocol.rules import Rule

LINGER = 60  # seconds for which an unused project stays loaded


class Occupy(Struct, frozen=True):
    """An authorised process has begun a turn by itself. It cannot be refused."""

    run: str
    room: str


class Join(Struct, frozen=True):
    """A Go, a direct chat or a task takes its place in the line."""

    turn: str
    room: str
    since: float


class Leave(Struct, frozen=True):
    turn: str


class Free(Struct, frozen=True):
    """Told to the room whose turn is first in the line."""

    project: str
    turn: str


class Project(Grantor):
    def __init__(self, world: World, address: Address, store: Store) -> None:
        super().__init__(world, address, store)
        self.executing: dict[str, str] = {}  # the room of each run
        self.line: dict[str, Join] = {}
        self.lingered = False

    def rooms(self) -> set[str]:
        return {turn.room for turn in self.store.live_turns(project=self.address.name)}

    def read(self, room: str | None) -> None:
        self.line = {turn: join for turn, join in self.line.items() if join.room != room}
        self.executing = {run: holder for run, holder in self.executing.items() if holder != room}
        for turn in self.store.live_turns(room, self.address.name):
            if turn.executing:
                self.executing[turn.run] = turn.room

    def decide(self, message: Any) -> None:
        self.lingered = isinstance(message, Alarm)
        match message:
            case Ask():
                self._admit(message)
                return
            case Occupy(run, room):
                self.executing[run] = room
            case Join(turn):
                self.line[turn] = message
            case Leave(turn):
                self.line.pop(turn, None)
            case Release(run):
                self.executing.pop(run, None)
        if self.executing:
            return
        if first := self._first():
            self.world.tell(Address("room", first.room), Free(self.address.name, first.turn))
        elif not self.lingered:
            self.world.alarm(self.address, self.world.now() + LINGER)

    def _admit(self, ask: Ask) -> None:
        first = self._first()
        behind = ask.since is not None and first and (first.since, first.turn) < (ask.since, ask.turn)
        if self.executing or behind:
            self.answer(ask, Rule.PROJECT_BUSY)
        else:
            self.executing[ask.run] = ask.room
            self.answer(ask)

    def _first(self) -> Join | None:
        return min(self.line.values(), key=lambda join: (join.since, join.turn), default=None)

    @property
    def unused(self) -> bool:
        return self.lingered and not self.executing and not self.line

    def describe(self) -> tuple[str, dict[str, Any]]:
        rooms = list(self.executing.copy().values())
        return "executing" if rooms else "free", {"rooms": rooms, "waiting": len(self.line)}

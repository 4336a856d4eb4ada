"""How a room gets a place from a chain and a hold on a project, and what those two have in common."""

from abc import abstractmethod
from typing import Any

from msgspec import Struct

from actors.actor import Actor, Address, World
from actors.ports import Store
from protocol.rules import Rule


class Ask(Struct, frozen=True, kw_only=True):
    """Goes to the chain, which passes it on to the project if the turn would execute."""

    run: str  # new for each try, so that a late answer can be told from a current one
    turn: str
    room: str
    chain: str
    lap: int | None  # the allowance that it draws on; None if it is not counted
    turn_cap: int | None
    concurrency_cap: int | None
    project: str | None
    since: float | None  # set if it waits its turn for the project, and does not run consultatively


class Answer(Struct, frozen=True):
    ask: Ask
    brake: Rule | None = None


class Release(Struct, frozen=True):
    run: str
    started: bool


class Recount(Struct, frozen=True):
    """A rebuilt chain or project has forgotten its grants. The room drops its asks, and answers `Reset`."""

    asker: Address


class Reset(Struct, frozen=True):
    """All that this room holds is in its turn rows: it will start nothing on an earlier grant."""

    room: str


class Grantor(Actor):
    """Rebuilt from the turn rows, once no room can still be acting on a grant that is not in them yet."""

    max_restarts = 10

    def __init__(self, world: World, address: Address, store: Store) -> None:
        super().__init__(world, address)
        self.store = store
        self._awaited: set[str] = set()
        self._deferred: list[object] = []

    @abstractmethod
    def rooms(self) -> set[str]:
        """Those that may have asked."""

    @abstractmethod
    def read(self, room: str | None) -> None:
        """Replace what is known of one room, or of all, with the rows."""

    @abstractmethod
    def decide(self, message: Any) -> None: ...

    @property
    @abstractmethod
    def unused(self) -> bool: ...

    def load(self) -> None:
        self.read(None)
        if self.world.restarts(self.address):
            self._awaited = self.rooms()
            for room in sorted(self._awaited):
                self.world.tell(Address("room", room), Recount(self.address))

    def handle(self, message: Any) -> None:
        if isinstance(message, Reset):
            self._awaited.discard(message.room)
            self.read(message.room)
        self._deferred.append(message)
        while self._deferred and not self._awaited:
            self.decide(self._deferred.pop(0))

    def answer(self, ask: Ask, brake: Rule | None = None) -> None:
        self.world.tell(Address("room", ask.room), Answer(ask, brake))

    @property
    def finished(self) -> bool:
        return not self._awaited and self.unused

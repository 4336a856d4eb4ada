"""How a room gets a place from a chain and a hold on a workspace, and what those two have in common."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from actors.actor import Actor, Address, World
from actors.ids import RunId, room_of_chain
from actors.ports import Store
from actors.run import GrantRequest
from protocol.rules import Rule

CHAIN = "chain"
WORKSPACE = "project"  # the kind under which `otagh actors` lists a workspace


class GrantResult(Struct, frozen=True):
    request: GrantRequest
    denied_by: Rule | None = None  # with project-busy, the place in the chain is granted all the same


class Release(Struct, frozen=True):
    run: RunId
    started: bool  # a run that never started does not count against the turn cap


class Recount(Struct, frozen=True):
    """A rebuilt chain or workspace has forgotten its grants. The room drops its requests, and answers."""

    grantor: Address


class Reset(Struct, frozen=True):
    """A room's answer to `Recount`: its saved turns show all it holds, and it will use no older grant."""

    room: str


def reset_grantors(world: World, room: str, tell: Callable[[Address, object], None]) -> None:
    """Have every chain and workspace forget what it has granted to a room beyond the room's turn rows."""
    chains = [each for each in world.running(CHAIN) if room_of_chain(each.name) == room]
    for grantor in (*chains, *world.running(WORKSPACE)):
        tell(grantor, Reset(room))


class Grantor(Actor):
    """Keeps nothing on disk, and is rebuilt from the turn rows.

    A grant that is on its way to a room is not yet in any row. So after a failure a grantor decides
    nothing until every room that may have such a grant has answered `Recount` with `Reset`.
    """

    max_restarts = 10

    def __init__(self, world: World, address: Address, store: Store) -> None:
        super().__init__(world, address)
        self.store = store
        self._awaited_rooms: set[str] = set()
        self._deferred_messages: list[object] = []

    @abstractmethod
    def rooms_that_may_have_asked(self) -> set[str]: ...

    @abstractmethod
    def read_turn_rows(self, room: str | None) -> None:
        """Replace what is known of one room, or of all, with the rows."""

    @abstractmethod
    def decide(self, message: Any) -> None: ...

    @property
    @abstractmethod
    def unused(self) -> bool: ...

    def load(self) -> None:
        self.read_turn_rows(None)
        if self.world.restarts(self.address):
            self._awaited_rooms = self.rooms_that_may_have_asked()
            for room in sorted(self._awaited_rooms):
                self.world.tell(Address("room", room), Recount(self.address))

    def handle(self, message: Any) -> None:
        if isinstance(message, Reset):
            self._awaited_rooms.discard(message.room)
            self.read_turn_rows(message.room)
        self._deferred_messages.append(message)
        while self._deferred_messages and not self._awaited_rooms:
            self.decide(self._deferred_messages.pop(0))

    def answer(self, request: GrantRequest, denied_by: Rule | None = None) -> None:
        self.world.tell(Address("room", request.room), GrantResult(request, denied_by))

    @property
    def finished(self) -> bool:
        return not self._awaited_rooms and self.unused

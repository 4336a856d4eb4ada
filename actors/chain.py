"""The chain actor: counts a chain's turns, and gives out its running places."""

from typing import Any

from msgspec import Struct

from actors.actor import Address, World
from actors.grants import WORKSPACE, Grantor, Release, Reset
from actors.ids import RunId, room_of_chain
from actors.ports import Store
from actors.rules.brakes import chain_brake
from actors.run import GrantRequest


class Quiet:
    """No turn of this chain is queued or running."""


class TakePlaceBack(Struct, frozen=True):
    """A run has stopped waiting for an answer. It is under way already, so it cannot be refused."""

    run: RunId


class Chain(Grantor):
    def __init__(self, world: World, address: Address, store: Store) -> None:
        super().__init__(world, address, store)
        self.places: set[RunId] = set()
        self.allowance_number = 0  # each Continue begins a new allowance of turns, with a higher number
        self.counted_runs: set[RunId] = set()  # those that have drawn on the present allowance
        self.quiet = True

    def rooms_that_may_have_asked(self) -> set[str]:
        return {room_of_chain(self.address.name)}

    def read_turn_rows(self, room: str | None) -> None:
        sent = [(turn, turn.run) for turn in self.store.chain_turns(self.address.name) if turn.run]
        self.places = {run.id for turn, run in sent if turn.holds_place}
        self.allowance_number = max((turn.lead.allowance_number for turn, _ in sent), default=0)
        self.counted_runs = {run.id for _, run in sent if run.allowance_number == self.allowance_number}

    def decide(self, message: Any) -> None:
        match message:
            case GrantRequest():
                self.quiet = False
                self._admit(message)
            case TakePlaceBack():
                self.places.add(message.run)
            case Release():
                self.places.discard(message.run)
                if not message.started:
                    self.counted_runs.discard(message.run)
            case Quiet() | Reset():
                self.quiet = True

    def _admit(self, request: GrantRequest) -> None:
        if request.allowance_number is not None and request.allowance_number > self.allowance_number:
            self.allowance_number, self.counted_runs = request.allowance_number, set()
        turns, running = len(self.counted_runs), len(self.places)
        if brake := chain_brake(turns, running, request.turn_cap, request.concurrency_cap):
            self.answer(request, brake)
            return
        self.places.add(request.run)
        if request.allowance_number is not None:
            self.counted_runs.add(request.run)
        if request.workspace:
            self.world.tell(Address(WORKSPACE, request.workspace), request)
        else:
            self.answer(request)

    @property
    def unused(self) -> bool:
        return self.quiet and not self.places

    def describe(self) -> tuple[str, dict[str, Any]]:
        details = {"turns": len(self.counted_runs), "places": len(self.places)}
        return "running" if self.places else "waiting", details

"""The chain actor: counts a chain's turns, and gives out its running places."""

from typing import Any

from actors.actor import Address, World
from actors.grants import Ask, Grantor, Release, Reset
from actors.ports import Store
from actors.rules.brakes import chain_brake


class Quiet:
    """No turn of this chain is queued or running."""


class Chain(Grantor):
    def __init__(self, world: World, address: Address, store: Store) -> None:
        super().__init__(world, address, store)
        self.places: set[str] = set()
        self.lap = 0
        self.counted: set[str] = set()  # the runs that have drawn on this lap's allowance
        self.quiet = True

    def rooms(self) -> set[str]:
        return {self.address.name.partition("/")[0]}

    def read(self, room: str | None) -> None:
        runs = {turn.run: turn for turn in self.store.chain_turns(self.address.name) if turn.run}
        self.places = {run for run, turn in runs.items() if turn.state == "running" and not turn.cut_off}
        self.lap = max((turn.lead.lap for turn in runs.values()), default=0)
        self.counted = {run for run, turn in runs.items() if turn.lap == self.lap}

    def decide(self, message: Any) -> None:
        match message:
            case Ask():
                self.quiet = False
                self._admit(message)
            case Release(run, started):
                self.places.discard(run)
                if not started:
                    self.counted.discard(run)
            case Quiet() | Reset():
                self.quiet = True

    def _admit(self, ask: Ask) -> None:
        if ask.lap is not None and ask.lap > self.lap:
            self.lap, self.counted = ask.lap, set()
        if brake := chain_brake(len(self.counted), len(self.places), ask.turn_cap, ask.concurrency_cap):
            self.answer(ask, brake)
            return
        self.places.add(ask.run)
        if ask.lap is not None:
            self.counted.add(ask.run)
        if ask.project:
            self.world.tell(Address("project", ask.project), ask)
        else:
            self.answer(ask)

    @property
    def unused(self) -> bool:
        return self.quiet and not self.places

    def describe(self) -> tuple[str, dict[str, Any]]:
        return "running" if self.places else "waiting", {
            "turns": len(self.counted),
            "places": len(self.places),
        }

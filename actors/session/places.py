"""Which room sessions may have a process (session-cap).

Sessions share this table, because an actor for it would add two messages to every turn. A session whose
standing changes is woken by an `Alarm` and reads the table, so no message about a place can be stale.
"""

from typing import Literal

from actors.actor import Address, Alarm, World

KEPT_SECONDS = 5.0  # seconds for which a free place is kept for a turn that was refused

PlaceUse = Literal["work", "idle", "leaving"]
ClaimResult = Literal["granted", "soon", "refused"]


class Places:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._held: dict[Address, PlaceUse] = {}  # in order of the last change, so the longest idle is first
        self._waiting: dict[Address, tuple[int, float]] = {}
        self._promised: set[Address] = set()  # waiters who were told "soon"

    def use(self, who: Address) -> PlaceUse | None:
        return self._held.get(who)

    def waits(self, who: Address) -> bool:
        return who in self._waiting

    def claim(self, world: World, who: Address, place: tuple[int, float]) -> ClaimResult:
        """A session that is not granted a place stays in line, and is woken when it gets one."""
        if who not in self._held:
            self._waiting[who] = place
            self._promised.discard(who)
            self._hand_out_places(world)
        if who in self._held:
            return "granted"
        if who not in self._next_to_get_places():
            return "refused"
        self._promised.add(who)
        return "soon"

    def report(self, world: World, who: Address, use: PlaceUse) -> None:
        before = self._held.get(who)
        if before not in (None, use) and (before, use) != ("leaving", "idle"):
            del self._held[who]
            self._held[who] = use
            self._hand_out_places(world)

    def leave(self, world: World, who: Address) -> None:
        self._held.pop(who, None)
        self._waiting.pop(who, None)
        self._promised.discard(who)
        self._hand_out_places(world)

    def resize(self, world: World, limit: int) -> None:
        self.limit = limit
        self._hand_out_places(world)

    def _spare_places(self) -> int:
        """Places that are free, or will be once those who are leaving have left."""
        return self.limit - sum(use != "leaving" for use in self._held.values())

    def _queue(self) -> list[Address]:
        return sorted(self._waiting, key=self._waiting.__getitem__)

    def _next_to_get_places(self) -> list[Address]:
        return self._queue()[: max(0, self._spare_places())]

    def _hand_out_places(self, world: World) -> None:
        if not self._waiting:
            return
        woken = self._queue()[: max(0, self.limit - len(self._held))]
        for who in woken:
            del self._waiting[who]
            self._promised.discard(who)
            self._held[who] = "work"
        idle = [who for who, use in self._held.items() if use == "idle"]
        for who in idle[: max(0, len(self._waiting) - self._spare_places())]:
            self._held[who] = "leaving"
            woken.append(who)
        let_down = self._promised.difference(self._next_to_get_places())
        self._promised -= let_down
        for who in [*woken, *sorted(let_down)]:
            world.tell(who, Alarm())


class SessionPlace:
    """One session's side of the table."""

    def __init__(self, world: World, places: Places, who: Address) -> None:
        self.kept_until = 0.0
        self._world = world
        self._places = places
        self._who = who

    @property
    def wanted(self) -> bool:
        """Another session waits for this one to close."""
        return self._places.use(self._who) == "leaving"

    @property
    def in_line(self) -> bool:
        return self._places.waits(self._who)

    def claim(self, place: tuple[int, float]) -> ClaimResult:
        self.kept_until = 0.0
        return self._places.claim(self._world, self._who, place)

    def report(self, use: PlaceUse) -> None:
        self._places.report(self._world, self._who, use)

    def keep(self) -> None:
        """If a place has come for a turn that was refused, give that turn a while to return."""
        if not self.kept_until and self._places.use(self._who):
            self.kept_until = self._world.now() + KEPT_SECONDS
        elif self.kept_until and self._world.now() >= self.kept_until:
            self.leave()

    def leave(self) -> None:
        """The place, or the line."""
        self.kept_until = 0.0
        self._places.leave(self._world, self._who)

"""Who is looking at what in the panel. A restart forgets it, so that a notice is sent rather than lost."""

from typing import NamedTuple

from coordinator.needs import Need

LOOKING_SECONDS = 60  # after the last touch of a page; an open tab alone does not show that anyone is there
NEEDS_YOU = "*"  # the page that shows the needs of every room


class _Look(NamedTuple):
    place: str  # a room's name, or NEEDS_YOU
    touched_at: float
    until: float


class Presence:
    """A person looks at one place at a time: the one that they touched last, on whichever device."""

    def __init__(self) -> None:
        self._looks: dict[str, _Look] = {}

    def touch(self, person: str, place: str, now: float) -> None:
        self._looks[person] = _Look(place, now, now + LOOKING_SECONDS)

    def leave(self, person: str, place: str, now: float) -> None:
        if (look := self._looks.get(person)) and look.place == place:
            self._looks[person] = look._replace(until=now)

    def has_seen(self, person: str, need: Need) -> bool:
        """Whether they touched a page that showed this need."""
        look = self._look_at(person, need)
        return look is not None and look.touched_at >= need.at

    def looking_until(self, person: str, need: Need) -> float:
        look = self._look_at(person, need)
        return look.until if look else 0.0

    def _look_at(self, person: str, need: Need) -> _Look | None:
        look = self._looks.get(person)
        return look if look and look.place in (need.room, NEEDS_YOU) else None

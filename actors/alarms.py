"""Alarms at times of the wall clock, on an event loop whose own clock stands still during a suspend."""

from asyncio import AbstractEventLoop, TimerHandle
from collections.abc import Callable

from actors.actor import Address

LONGEST_WAIT = 60.0  # seconds between looks at the wall clock, which may have jumped


class Alarms:
    def __init__(
        self, loop: AbstractEventLoop, now: Callable[[], float], ring: Callable[[Address], None]
    ) -> None:
        self._loop = loop
        self._now = now
        self._ring = ring
        self._due: dict[Address, float] = {}
        self._timers: dict[Address, tuple[float, TimerHandle]] = {}

    def set(self, address: Address, at: float | None) -> None:
        """Replace this actor's alarm, or clear it."""
        if at is None:
            self._due.pop(address, None)
            return
        self._due[address] = at
        # Most alarms only move later. Their timer then stays, and sets the next one when it runs out.
        if timer := self._timers.get(address):
            if timer[0] <= at:
                return
            timer[1].cancel()
        self._wait(address, at)

    def close(self) -> None:
        while self._timers:
            self._timers.popitem()[1][1].cancel()

    def _wait(self, address: Address, until: float) -> None:
        now = self._now()
        # The loop counts whole milliseconds, and would spin on a shorter wait.
        seconds = min(max(until - now, 0.001), LONGEST_WAIT)
        self._timers[address] = (now + seconds, self._loop.call_later(seconds, self._look, address))

    def _look(self, address: Address) -> None:
        del self._timers[address]
        if (at := self._due.get(address)) is None:
            return
        if at > self._now():
            self._wait(address, at)
        else:
            del self._due[address]
            self._ring(address)

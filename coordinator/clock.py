"""The clock by which a runner's silence is measured."""

import time

LONGEST_GAP = 6.0  # seconds; the hub reads this clock every second, so a longer gap means that it slept


class AwakeClock:
    """A clock that does not advance while this process is suspended, or when the wall clock jumps.

    A coordinator on a sleeping laptop cannot hear its runners, so that time must not count as their silence.
    """

    def __init__(self) -> None:
        self._last_reading = time.time()
        self._skipped = 0.0

    def now(self) -> float:
        wall = time.time()
        if not 0 <= (gap := wall - self._last_reading) <= LONGEST_GAP:
            self._skipped += gap
        self._last_reading = wall
        return wall - self._skipped

    def on_the_wall(self, moment: float) -> float:
        """Converts a moment on this clock to the wall-clock time that is equally long ago."""
        self.now()
        return moment + self._skipped

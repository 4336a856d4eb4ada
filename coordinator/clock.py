"""The clock by which a runner's silence is measured."""

import time

LONGEST_GAP = 6.0  # seconds; the hub reads this clock every second, so a longer gap means that it slept


class AwakeClock:
    """Stands still while this process does not run, and when the wall clock jumps.

    A coordinator whose laptop was shut could not have heard its runners, so that time is not their silence.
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
        """The time of the wall clock that lies as far back as this moment does on this clock."""
        self.now()
        return moment + self._skipped

"""Keeps streamed text from filling the coordinator, by having runners send it in larger portions."""

from protocol.frames import QUICKEST_PACE

PORTIONS_A_SECOND = 1000  # from all runners together


class Pacing:
    def __init__(self) -> None:
        self.seconds = QUICKEST_PACE
        self._streaming_runs: set[str] = set()

    def note_portion(self, run: str, offset: int) -> None:
        if offset:  # a first portion is never held back, so a short reply does not count
            self._streaming_runs.add(run)

    def adjust(self) -> bool:
        """Share the portions among the runs that have streamed lately. Returns whether the pace changed."""
        before = self.seconds
        self.seconds = max(QUICKEST_PACE, round(len(self._streaming_runs) / PORTIONS_A_SECOND, 2))
        self._streaming_runs.clear()
        return self.seconds != before

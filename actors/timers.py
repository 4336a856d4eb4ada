"""One thread for every timer in the process."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable, Hashable


class Timers:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._set: dict[Hashable, tuple[float, Callable[[], None]]] = {}
        self._heap: list[tuple[float, int, Hashable]] = []
        self._order = itertools.count()
        self._open = True
        self._thread = threading.Thread(target=self._run, name="timers", daemon=True)
        self._thread.start()

    def set(self, key: Hashable, at: float | None, ring: Callable[[], None]) -> None:
        """Replace the timer of this key; `None` clears it."""
        with self._changed:
            before = self._set.pop(key, None)
            if at is None:
                return
            self._set[key] = (at, ring)
            if before and before[0] == at:
                return
            if not self._heap or at < self._heap[0][0]:
                self._changed.notify()
            heapq.heappush(self._heap, (at, next(self._order), key))
            if len(self._heap) > 2 * len(self._set) + 100:  # mostly replaced timers by now
                self._heap = sorted((due, next(self._order), k) for k, (due, _) in self._set.items())

    def close(self) -> None:
        with self._changed:
            self._open = False
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while ring := self._next():
            ring()

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            while self._open:
                # The wait is capped because the wall clock can jump, as after a suspend.
                wait = min(self._heap[0][0] - time.time(), 60) if self._heap else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                at, _, key = heapq.heappop(self._heap)
                if key in self._set and self._set[key][0] == at:
                    return self._set.pop(key)[1]
        return None

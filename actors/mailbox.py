"""A mailbox that can be looked into, and that outlives a failed actor."""

import time
from collections import deque
from queue import SimpleQueue
from typing import Any

from pykka._envelope import Envelope


class Mailbox:
    def __init__(self) -> None:
        self._queue: SimpleQueue[Envelope[Any]] = SimpleQueue()
        self._arrivals: deque[float] = deque()
        self._current: float | None = None
        self._taken: float | None = None
        self.recent: deque[tuple[float, str]] = deque(maxlen=20)

    def post(self, message: object) -> None:
        self.put(Envelope(message))

    def put(self, envelope: Envelope[Any], /) -> None:
        self._arrivals.append(time.time())
        self._queue.put(envelope)

    def get(self) -> Envelope[Any]:
        self._current = self._taken = None
        envelope = self._queue.get()
        self._current, self._taken = self._arrivals.popleft(), time.monotonic()
        # Only the type is kept: a message may hold secrets.
        inner = getattr(envelope.message, "message", envelope.message)
        self.recent.append((self._current, type(inner).__name__))
        return envelope

    def empty(self) -> bool:
        """pykka asks only so as to discard a dead actor's mail, which here belongs to its successor."""
        return True

    @property
    def depth(self) -> int:
        return len(self._arrivals)

    @property
    def handling(self) -> float:
        """Seconds that the actor has spent on the message in hand."""
        taken = self._taken
        return time.monotonic() - taken if taken else 0.0

    @property
    def oldest(self) -> float:
        """Seconds since the oldest message came that is being handled, or is waiting."""
        now = time.time()
        return now - (self._current or next(iter(self._arrivals.copy()), now))

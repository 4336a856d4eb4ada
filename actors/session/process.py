"""One process of a session, and what it has said that the session has not yet heard."""

import threading
from collections.abc import Callable
from typing import Any

from actors.engine import Engine, Event, Exited, Launch


class Stirred:
    """The engine has new events."""


class Process:
    """Events gather here, behind one message in the mailbox, so that a flood of text cannot delay a Stop."""

    engine: Engine

    def __init__(self, launch: Launch, setup: Any, epoch: int, run: str, wake: Callable[[], None]) -> None:
        self.launch = launch
        self.setup = setup
        self.epoch = epoch
        self.first_run = run  # the one that it was started for
        self.gone = False
        self._tuning = (launch.model, launch.effort)
        self._wake = wake
        self._lock = threading.Lock()
        self._events: list[Event] = []

    def emit(self, event: Event) -> None:
        with self._lock:
            self._events.append(event)
            first = len(self._events) == 1
        if first:
            self._wake()

    def take(self) -> list[Event]:
        with self._lock:
            events, self._events = self._events, []
        self.gone |= bool(events) and isinstance(events[-1], Exited)
        return events

    def tune(self, model: str | None, effort: str | None) -> None:
        if self._tuning != (model, effort):
            self._tuning = (model, effort)
            self.engine.tune(model, effort)

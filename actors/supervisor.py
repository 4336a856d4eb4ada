"""Starts actors on demand, rebuilds those that fail, and shows what each is doing."""

import logging
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from datetime import datetime
from typing import Any

import pykka
from msgspec.structs import asdict

from actors.actor import Actor, Address, Alarm, Asked, World
from actors.mailbox import Mailbox
from actors.rules.names import fold
from actors.timers import Timers
from protocol.errors import Overloaded
from protocol.frames import ActorInfo
from protocol.ids import new_id

log = logging.getLogger(__name__)

MAX_MAILBOX = 10_000  # past this depth an edge is refused; actors still reach each other
REST = 10.0  # seconds before an actor that has used up its restarts is tried again

Factory = Callable[[World, Address], Actor]


class _Cell:
    def __init__(self) -> None:
        self.mailbox = Mailbox()
        self.actor: Actor | None = None
        self.thread: threading.Thread | None = None
        self.restarts = 0
        self.failures: deque[float] = deque()


class Supervisor:
    def __init__(self, factories: Mapping[str, Factory]) -> None:
        self._factories = factories
        self._cells: dict[Address, _Cell] = {}
        self._lock = threading.RLock()
        self._timers = Timers()
        self._open = True
        self.failures = 0

    now = staticmethod(time.time)
    new_id = staticmethod(new_id)

    def tell(self, to: Address, message: object) -> None:
        with self._lock:
            if not self._open:
                return
            if to not in self._cells:
                self._cells[to] = _Cell()
                self._start(to)
            self._cells[to].mailbox.post(message)

    def ask(self, to: Address, message: object) -> Future[Any]:
        """For the edges only, which wait on the result with a timeout."""
        cell = self._cells.get(to)
        if cell and (cell.actor is None or cell.mailbox.depth >= MAX_MAILBOX):
            trouble = "keeps failing (see the log)" if cell.actor is None else "is overloaded"
            raise Overloaded(f"{' '.join(to)} {trouble}: try again shortly")
        asked = Asked(message, Future())
        self.tell(to, asked)
        return asked.answer

    def alarm(self, to: Address, at: float | None) -> None:
        self._timers.set(to, at, lambda: self.tell(to, Alarm()))

    def running(self, kind: str) -> list[Address]:
        with self._lock:
            return [address for address in self._cells if address.kind == kind]

    def mailbox(self, of: Address) -> Mailbox:
        return self._cells[of].mailbox

    def restarts(self, of: Address) -> int:
        return self._cells[of].restarts

    def retire(self, actor: Actor) -> None:
        with self._lock:
            if self._open and not self._cells[actor.address].mailbox.depth:
                del self._cells[actor.address]
                actor.stop()

    def failed(self, actor: Actor) -> None:
        address, now = actor.address, time.time()
        with self._lock:
            cell = self._cells[address]
            cell.actor = None
            cell.restarts += 1
            self.failures += 1
            cell.failures = deque([*cell.failures, now], maxlen=actor.max_restarts + 1)
            spent = len(cell.failures) > actor.max_restarts and now - cell.failures[0] < 60
            log.error("%s %s failed; restart %d%s", *address, cell.restarts, " after a rest" * spent)
            if spent:
                self._timers.set(cell, now + REST, lambda: self._restart(address))
            else:
                self._restart(address)

    def inspect(self, name: str | None = None) -> list[ActorInfo]:
        """Sends no message, so it works on an actor that is stuck."""
        with self._lock:
            cells = list(self._cells.items())
        if name is None:
            return [_info(address, cell, whole=False) for address, cell in cells]
        return [
            _info(address, cell, whole=True) for address, cell in cells if fold(address.name) == fold(name)
        ]

    def stuck(self, seconds: float) -> list[str]:
        """Those that have been at one message for longer than this. A long queue that moves is not stuck."""
        with self._lock:
            cells = list(self._cells.items())
        return [
            " ".join(address) for address, cell in cells if cell.actor and cell.mailbox.handling > seconds
        ]

    def close(self, timeout: float = 5) -> None:
        """Each actor finishes its mail, then stops."""
        with self._lock:
            self._open = False
            cells = list(self._cells.items())
            for _, cell in cells:
                if cell.actor and not cell.actor.actor_stopped.is_set():
                    cell.actor.stop()
        self._timers.close()
        deadline = time.monotonic() + timeout
        for address, cell in cells:
            if cell.thread:
                cell.thread.join(max(0, deadline - time.monotonic()))
                if cell.thread.is_alive():
                    log.error("%s %s did not stop", *address)

    def _start(self, address: Address) -> None:
        # What pykka's own start() does, but keeping the actor and its thread for inspection.
        cell = self._cells[address]
        cell.actor = self._factories[address.kind](self, address)
        pykka.ActorRegistry.register(cell.actor.actor_ref)
        cell.thread = threading.Thread(target=cell.actor._actor_loop, name=" ".join(address), daemon=True)
        cell.thread.start()

    def _restart(self, address: Address) -> None:
        with self._lock:
            if self._open:
                self._start(address)
                self.tell(address, Alarm())  # so that it loads now, mail or no mail


def flat(host: str, actors: Iterable[ActorInfo]) -> list[dict[str, Any]]:
    """One row for each, in which no detail can pass for a field."""
    return [{**fields.pop("details"), **fields, "host": host} for fields in map(asdict, actors)]


def _info(address: Address, cell: _Cell, whole: bool) -> ActorInfo:
    actor, mailbox = cell.actor, cell.mailbox
    state, details = actor.describe() if actor else ("failed", {})
    recent, stack = [], []
    if whole:
        recent = [f"{datetime.fromtimestamp(at):%H:%M:%S.%f} {kind}" for at, kind in mailbox.recent.copy()]
        if cell.thread and (frame := sys._current_frames().get(cell.thread.ident or 0)):
            stack = [line.rstrip() for line in traceback.format_stack(frame)][3:]  # past `threading`
    return ActorInfo(*address, state, mailbox.depth, mailbox.oldest, cell.restarts, details, recent, stack)

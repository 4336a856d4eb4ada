"""What the actors are doing. Nothing here needs the loop, so it works while an actor is stuck."""

import contextlib
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from actors.rules.names import fold
from actors.supervisor import Cell, Supervisor
from protocol.frames import ActorInfo
from protocol.sockets import private_socket


def inspect(supervisor: Supervisor, name: str | None = None) -> list[ActorInfo]:
    """Every actor; or those of one name, with their recent messages and their stack."""
    cells = list(supervisor.cells.copy().values())
    if name is not None:
        cells = [cell for cell in cells if fold(cell.address.name) == fold(name)]
    return [_describe(supervisor, cell, in_full=name is not None) for cell in cells]


def stuck(supervisor: Supervisor, seconds: float) -> list[str]:
    """The actors that have been at one message for longer than this. A long queue that moves is not stuck."""
    began = {cell: _busy_since(supervisor, cell) for cell in supervisor.cells.copy().values()}
    limit = time.monotonic() - seconds
    return [" ".join(cell.address) for cell, since in began.items() if since and since < limit]


def flat(host: str, actors: Iterable[ActorInfo]) -> list[dict[str, Any]]:
    """One row for each actor, in which no detail can pass for a field."""
    rows = map(msgspec.structs.asdict, actors)
    return [{**fields.pop("details"), **fields, "host": host} for fields in rows]


def _busy_since(supervisor: Supervisor, cell: Cell) -> float | None:
    """An actor is not done with a message until the round has committed."""
    return cell.busy_since or (supervisor.committing_since if cell in supervisor.round_members else None)


def _describe(supervisor: Supervisor, cell: Cell, in_full: bool) -> ActorInfo:
    actor, mailbox, busy = cell.actor, cell.mailbox, _busy_since(supervisor, cell)
    state, details = actor.describe() if actor else ("failed" if cell.restarts else "loading", {})
    arrival = mailbox.last_arrival if busy else mailbox.first_arrival
    oldest = time.time() - arrival if arrival else 0.0
    recent, stack = [], []
    if in_full:
        recent = [
            f"{datetime.fromtimestamp(at):%H:%M:%S.%f} {kind.__name__}" for at, kind in cell.recent.copy()
        ]
        if busy and (frame := sys._current_frames().get(cell.thread)):
            stack = [line.rstrip() for line in traceback.format_stack(frame)]
    return ActorInfo(*cell.address, state, len(mailbox), oldest, cell.restarts, details, recent, stack)


class InspectionSocket:
    """Answers `otagh actors` on a private socket. It has a thread of its own, since the loop may be stuck."""

    def __init__(self, path: Path, look: Callable[[str | None], list[dict[str, Any]]]) -> None:
        """`look` is given the name that was asked for, if any."""
        self._path, self._look = path, look
        self._listener = private_socket(path)
        self._open = True
        threading.Thread(target=self._serve, name="inspection", daemon=True).start()

    def close(self) -> None:
        self._open = False
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._path.unlink(missing_ok=True)

    def _serve(self) -> None:
        while self._open:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # the socket is closed, or the process is out of descriptors
                time.sleep(0.1)
                continue
            with contextlib.suppress(OSError), connection, connection.makefile("rb") as stream:
                connection.settimeout(2)
                name = stream.readline(1000).decode(errors="replace").strip()
                connection.sendall(msgspec.json.encode(self._look(name or None)))

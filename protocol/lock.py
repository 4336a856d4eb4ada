"""Makes sure that a home has at most one coordinator and one runner."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from protocol.errors import Conflict
from protocol.home import Home


@contextmanager
def only_one(home: Home, role: str) -> Iterator[None]:
    """Holds the role's lock. The kernel releases it when the process ends, so it is never stale."""
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.state.mkdir(mode=0o700, exist_ok=True)
    with (home.state / f"{role}.lock").open("a+") as file:
        if not _take(file):
            file.seek(0)
            raise Conflict(
                f"`otagh {role}` is already running on {home.root} (pid {file.read()}): "
                "use that one, stop it, or set OTAGH_HOME to another folder"
            )
        file.truncate(0)
        file.write(str(os.getpid()))
        file.flush()
        yield


def _take(file: IO[str]) -> bool:
    """Takes the lock. This retries briefly, because `holder` also takes it for an instant to test it."""
    for _ in range(20):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
        else:
            return True
    return False


def holder(home: Home, role: str) -> int | None:
    """The pid of the process that has this role now."""
    try:
        with (home.state / f"{role}.lock").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read() or 0) or None
    except FileNotFoundError:
        pass
    return None

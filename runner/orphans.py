"""Finds and ends the processes whose keeper was killed before it could end them (no-orphans).

Every process under a keeper carries a mark: a number in its limit on file locks, which Linux no longer
enforces. A child inherits that limit even if it detaches and empties its environment. No other process has
the number, so nothing rests on a process id, which may have been given to another program since.
"""

import contextlib
import itertools
import logging
import os
import random
import resource
import select
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

log = logging.getLogger(__name__)

RLIMIT_LOCKS = 10
KEEPERS = 1 << 24  # a runner's marks are a range of this many numbers, one for each keeper
KILL_SECONDS = 3.0  # a process that is stuck in the kernel must not hold a runner up for ever


class Marks:
    def __init__(self) -> None:
        self._range = _range_for(str(os.getpid()))
        self._keepers = itertools.count()
        self._lock = threading.Lock()

    def take_over(self, home: Path) -> None:
        """End what earlier runners of this home have left. The caller holds the home's runner lock."""
        # The folder is named by its inode, since the same path may be another home in another container.
        folder = home.stat()
        self._range = _range_for(f"{folder.st_dev}:{folder.st_ino}")
        if ended := end_marked(self._range):
            log.warning("ended %d processes that the last runner had left running", ended)

    @contextlib.contextmanager
    def new_mark(self) -> Iterator[range]:
        """A process that is started within this block inherits a mark of its own."""
        with self._lock:
            mark = self._range[next(self._keepers) % KEEPERS]
            usual = resource.getrlimit(RLIMIT_LOCKS)
            try:
                resource.setrlimit(RLIMIT_LOCKS, (mark, usual[1]))
            except (OSError, ValueError):
                log.warning("an engine could outlive a killed keeper, unless `ulimit -Hx` is unlimited")
            try:
                yield range(mark, mark + 1)
            finally:
                with contextlib.suppress(OSError, ValueError):
                    resource.setrlimit(RLIMIT_LOCKS, usual)


def end_marked(marks: range) -> int:
    """Kill every process that has one of these marks, wait until all are gone, and say how many they were."""
    killed: set[int] = set()
    deadline = time.monotonic() + KILL_SECONDS
    # A process may start another before the signal reaches it, so the search is repeated until it finds none.
    while alive := [pid for pid in _all_processes() if _mark_of(pid) in marks and _kill(pid, marks)]:
        killed.update(alive)
        if time.monotonic() > deadline:
            log.error("the processes %s were killed, and have not ended", alive)
            break
        time.sleep(0.01)
    return len(killed)


def _range_for(owner: str) -> range:
    first = random.Random(owner).randrange(1 << 37, 1 << 38) * KEEPERS
    return range(first, first + KEEPERS)


def _all_processes() -> list[int]:
    pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    return [pid for pid in pids if pid != os.getpid()]


def _mark_of(pid: int) -> int:
    try:
        return resource.prlimit(pid, RLIMIT_LOCKS)[0]
    except OSError:  # it has ended, or is another user's
        return 0


def _kill(pid: int, marks: range) -> bool:
    """Whether the process was alive. The signal goes through a descriptor, which no other process can get."""
    try:
        process = os.pidfd_open(pid)
    except OSError:
        return False
    try:
        ended = select.poll()
        ended.register(process, select.POLLIN)
        if _mark_of(pid) not in marks or ended.poll(0):
            return False
        signal.pidfd_send_signal(process, signal.SIGKILL)
    except OSError:
        return False
    finally:
        os.close(process)
    return True


MARKS = Marks()

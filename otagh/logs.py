"""The daemons' log, on standard error."""

import asyncio
import contextlib
import faulthandler
import logging
import os
import sys

from otagh.output import harmless

GATHER_SECONDS = 0.01
_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that no text in a message can pass for another entry.
        return harmless(super().format(record)).replace("\n", "\n    ")


class _SystemdFormatter(_Plain):
    """Formats for systemd's journal, which adds the time and reads a priority at the start of each line."""

    def format(self, record: logging.LogRecord) -> str:
        priority = f"<{_PRIORITIES.get(record.levelno, 7)}>"
        return priority + super().format(record).replace("\n", f"\n{priority}")


class _GatheringHandler(logging.Handler):
    """Writes routine lines a moment later and together, so that no turn waits for them.

    Anything graver is written at once, with the lines that came before it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._records: list[logging.LogRecord] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._records.append(record)
        loop = asyncio._get_running_loop()
        if loop is None or record.levelno > logging.INFO:
            self.flush()
        elif len(self._records) == 1:
            loop.call_later(GATHER_SECONDS, self.flush)

    def flush(self) -> None:
        assert self.lock
        with self.lock, contextlib.suppress(OSError):  # a full disk must not stop the daemon
            records, self._records = self._records, []
            if records:
                sys.stderr.write("".join(f"{self.format(record)}\n" for record in records))


def start_log(level: int) -> None:
    stderr, handler = os.fstat(sys.stderr.fileno()), _GatheringHandler()
    if os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}":
        handler.setFormatter(_SystemdFormatter("%(name)s: %(message)s"))
    else:
        handler.setFormatter(_Plain("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    # Each turn logs several lines, so logging is told not to collect details that the format never prints.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None
    logging.basicConfig(level=level, handlers=[handler])
    faulthandler.enable()  # the watchdog kills with SIGABRT, and every thread's stack then says why

"""Reports about workspaces. Each is kept on disk, and sent again, until the coordinator has filed it."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from protocol import frames
from protocol.home import write_private

log = logging.getLogger(__name__)

RESEND_AFTER = 20.0  # seconds


def new_report_id() -> str:
    """These sort by time, because the coordinator must hear of an Undo before its Redo."""
    return f"{time.time_ns():x}"


class ReportOutbox:
    def __init__(self, folder: Path, send: Callable[[frames.AnyReport], None]) -> None:
        self._folder, self._send = folder, send
        self._unfiled: dict[str, tuple[frames.AnyReport, float]] = {}  # each with when it was last sent
        for file in sorted(folder.glob("[!.]*")):
            try:
                self._unfiled[file.name] = frames.decode(file.read_bytes(), frames.AnyReport), 0.0
            except frames.BadFrame as error:
                log.error("dropping the damaged report %s: %s", file, error)
                file.unlink()

    def save(self, report: frames.AnyReport) -> frames.AnyReport:
        """Called in a worker thread, before `post`. With a full disk the report is still sent."""
        try:
            write_private(self._folder / report.id, frames.encode(report))
        except OSError as error:
            log.error("cannot keep a report on disk: %s", error)
        return report

    def post(self, report: frames.AnyReport) -> None:
        self._unfiled[report.id] = report, time.monotonic()
        self._send(report)

    def filed(self, id: str) -> None:
        if self._unfiled.pop(id, None):
            (self._folder / id).unlink(missing_ok=True)

    def resend(self, older_than: float = RESEND_AFTER) -> None:
        for report, sent_at in list(self._unfiled.values()):
            if sent_at <= time.monotonic() - older_than:
                self.post(report)

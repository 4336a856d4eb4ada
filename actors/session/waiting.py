"""A run that a session has accepted, and that still needs a place, a process or its files."""

import json
from typing import Any

from actors.session.ports import Landed
from protocol.frames import File, Start


class WaitingRun:
    def __init__(self, start: Start, now: float) -> None:
        self.start = start
        self.accepted_at = now
        self.setup: Any = None
        self.prompt = None if start.files else start.prompt  # None until the files have landed
        self.notes_on_lost_files: list[str] = []  # shown with the turn's activity

    def attach(self, landed: Landed) -> None:
        lines = []
        for file, path in zip(self.start.files, landed.paths, strict=True):
            said = line_for_file(file, path, landed.lost.get(file.id))
            if file.id in landed.lost:
                self.notes_on_lost_files.append(said)
            lines.append(f"[{said}]")
        # The brief says that the last line gives the mode, so the files go before it.
        *messages, closing = self.start.prompt.rsplit("\n", 1)
        self.prompt = "\n".join([*messages, *lines, closing])


def line_for_file(file: File, path: str, problem: str | None) -> str:
    named = f"File of #{file.seq}, named {_quoted(file.name)}"
    return f"{named}, is unavailable: {problem}" if problem else f"{named}: {path}"


def _quoted(name: str) -> str:
    """On one line: JSON leaves Unicode's line separators as they are, and a header could follow one."""
    return json.dumps(" ".join(name.splitlines()), ensure_ascii=False)

"""What rooms leave on a runner's disk: landed files, each session's scratch folder, and its transcript."""

import contextlib
import logging
import sqlite3
import uuid
from collections.abc import Iterable
from pathlib import Path

from protocol.frames import Erase, Held
from protocol.home import Home
from runner.engines.transcripts import Transcripts, remove

log = logging.getLogger(__name__)

# All else in a scratch folder is written again when a process starts.
MEMORY = ("*.session", "*.jsonl", "gemini")


class Leftovers:
    """No name from the wire becomes a path here. It is only compared with the names that are on disk."""

    def __init__(self, home: Home, transcripts: Transcripts) -> None:
        self._scratch, self._files, self._transcripts = home.sessions, home.room_files, transcripts
        self._state = home.runner_state

    def held(self) -> list[Held]:
        rooms = {*_names(self._scratch), *_names(self._files)}
        return [
            Held(room, _names(self._scratch / room), _names(self._files / room)) for room in sorted(rooms)
        ]

    def erase_session(self, session: str) -> bool:
        """Returns False, having logged the reason, if some of it is still there."""
        try:
            session = str(uuid.UUID(session))  # anything shorter would match the names of other sessions
        except ValueError:
            return True
        scratch = next(self._scratch.glob(f"*/{session}"), None)
        try:
            self._transcripts.erase(session, scratch)
            if scratch:
                remove(scratch)
        except (OSError, sqlite3.Error) as error:
            log.error("cannot erase session %s, and will try again at the next sweep: %s", session, error)
            return False
        return True

    def discard(self, gone: Held) -> None:
        for root, names in ((self._scratch, gone.sessions), (self._files, gone.files)):
            if gone.room in _names(root):
                folder = root / gone.room
                _remove_all(folder / name for name in set(names).intersection(_names(folder)))

    def keep_only_memory(self, sessions: set[str]) -> None:
        for scratch in [folder for folder in self._scratch.glob("*/*") if folder.name in sessions]:
            _remove_all([path for path in scratch.iterdir() if not any(map(path.match, MEMORY))])
            _remove_if_empty(scratch)

    def remove_empty_rooms(self, in_use: set[str]) -> None:
        """A live engine has been given its room's folder, and would not see a new one of the same name."""
        for root in (self._scratch, self._files):
            for room in set(_names(root)) - in_use:
                _remove_if_empty(root / room)

    def erase_everything(self, also: list[Erase]) -> None:
        """For a runner that is deleted, and has stopped. `also` has sessions that have no scratch folder."""
        sessions = {erase.name for erase in also if erase.kind == "session"}
        sessions.update(self._transcripts.sessions_of_tasks())
        for session in sessions.union(*(room.sessions for room in self.held())):
            self.erase_session(session)
        _remove_all([self._scratch, self._files, *self._state.glob("journal.db*")])
        _remove_all(
            [self._state / "checkpoints", self._state / "reports", *self._state.glob("masked-values*")]
        )


def _names(folder: Path) -> list[str]:
    """A name that begins with a dot is the runner's own, such as the folder of unfinished downloads."""
    return sorted(path.name for path in folder.glob("[!.]*"))


def _remove_all(paths: Iterable[Path]) -> None:
    for path in paths:
        try:
            remove(path)
        except OSError as error:
            log.error("cannot remove %s: %s", path, error)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()

"""The latest Undos and merges in a workspace, on disk, so that sessions hear of them after a restart too."""

import logging
from contextlib import suppress

import msgspec
from msgspec import Struct

from protocol.home import write_private
from runner.git.workspace import GitWorkspace

log = logging.getLogger(__name__)

MAX_KEPT = 10


class _Item(Struct):
    note: str
    heard_by: set[str] = set()  # sessions


class News:
    def __init__(self, workspace: GitWorkspace) -> None:
        self._file = workspace.store / "news"

    def add(self, note: str) -> None:
        self._save([*self._load(), _Item(note)][-MAX_KEPT:])

    def unheard_by(self, session: str) -> list[str]:
        return [item.note for item in self._load() if session not in item.heard_by]

    def mark_heard(self, session: str) -> None:
        if self.unheard_by(session):
            self._save([_Item(item.note, item.heard_by | {session}) for item in self._load()])

    def _load(self) -> list[_Item]:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.msgpack.decode(self._file.read_bytes(), type=list[_Item])
        return []

    def _save(self, items: list[_Item]) -> None:
        try:
            write_private(self._file, msgspec.msgpack.encode(items))
        except OSError as error:  # a full disk must not cost a turn
            log.error("cannot write %s: %s", self._file, error)

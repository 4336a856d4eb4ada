"""Brings a room's files to this machine, whole and checked, before a turn that needs them (files-land)."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from actors.actor import Actor, Address, World
from actors.session.ports import Landed, Reconnected
from protocol.errors import Refusal
from protocol.frames import CHUNK, SYNC, Chunk, Fetch, File

FILES = Address("files", "downloads")

WINDOW = 4 * CHUNK  # bytes asked for ahead; a Stop may have to wait behind them on the link
AT_ONCE = 2  # files
PATIENCE = 10.0  # seconds without a chunk, before asking again
PAUSE = (
    30.0  # seconds for which an unwanted draft is kept: after a lost link its turn comes back as a new run
)


def is_name(text: str) -> bool:
    """Whether an id from the wire is safe as one part of a path."""
    return len(text.encode()) <= 255 and re.fullmatch(r"[^\x00-\x20./\\][^\x00-\x20/\\]*", text) is not None


def drafts_of(root: Path) -> Path:
    return root / ".drafts"


def clear_drafts(root: Path) -> None:
    shutil.rmtree(drafts_of(root), ignore_errors=True)


class Want(NamedTuple):
    to: Address
    run: str
    room: str
    files: list[File]


class Cancel(NamedTuple):
    run: str


class FilesPort(NamedTuple):
    world: World

    def fetch(self, to: Address, run: str, room: str, files: list[File]) -> None:
        self.world.tell(FILES, Want(to, run, room, files))

    def cancel(self, run: str) -> None:
        self.world.tell(FILES, Cancel(run))


class Download:
    def __init__(self, room: str, file: File, draft: Path) -> None:
        import hashlib  # it loads OpenSSL, which an idle runner can do without

        self.room = room
        self.file = file
        self.draft = draft
        self.digest = hashlib.sha256()
        self.have = 0
        self.asked = 0
        self.touched = 0.0


class Downloads(Actor):
    def __init__(self, world: World, address: Address, root: Path, send: Callable[[Fetch], None]) -> None:
        super().__init__(world, address)
        self._root = root
        self._send = send
        self._wants: dict[str, tuple[Want, list[Path]]] = {}
        self._downloads: dict[Path, Download] = {}
        self._lost: dict[str, dict[str, str]] = {}  # by run
        self._in_hand: object = None

    def load(self) -> None:
        """Drafts do not outlive the runner."""

    def release(self) -> None:
        """No session asks twice, so each that has asked must hear of a failure."""
        if isinstance(self._in_hand, Want):
            self._wants[self._in_hand.run] = (self._in_hand, [])
        for want, _ in list(self._wants.values()):
            self._answer(want, error="the runner's downloads failed (see the runner's log)")
        for path in list(self._downloads):
            self._drop(path)

    @property
    def finished(self) -> bool:
        return not self._downloads

    def describe(self) -> tuple[str, dict[str, Any]]:
        files = {path.name: f"{d.have} of {d.file.size}" for path, d in self._downloads.copy().items()}
        return "fetching" if self._wants else "paused", files

    def on_receive(self, message: object) -> None:
        self._in_hand = message
        super().on_receive(message)

    def handle(self, message: object) -> None:
        match message:
            case Want():
                self._want(message)
            case Cancel():
                self._wants.pop(message.run, None)
                self._lost.pop(message.run, None)
            case Chunk():
                for path, download in list(self._downloads.items()):
                    if download.file.id == message.file and (
                        message.error or download.have == message.offset
                    ):
                        self._take(path, download, message)
            case Reconnected():
                for download in self._downloads.values():
                    download.asked = download.have
        for want, paths in list(self._wants.values()):
            if self._downloads.keys().isdisjoint(paths):
                self._answer(want, [str(path) for path in paths])
        self._ask()
        self._in_hand = None

    def _want(self, want: Want) -> None:
        names = [f"{file.seq}-{file.id}{file.suffix}" for file in want.files]
        for file, name in zip(want.files, names, strict=True):
            if not (is_name(want.room) and is_name(name) and re.fullmatch(r"(\.\w+)*", file.suffix)):
                self._answer(want, error=f"the file of #{file.seq} has an id that cannot be a file's name")
                return
        paths = [self._root / want.room / name for name in names]
        self._wants[want.run] = (want, paths)
        for file, path in zip(want.files, paths, strict=True):
            if want.run in self._wants and path not in self._downloads and not _is_there(path, file):
                draft = drafts_of(self._root) / self.world.new_id()
                self._downloads[path] = download = Download(want.room, file, draft)
                if file.size <= 0:
                    self._take(path, download, Chunk(file.id, 0, b""))

    def _take(self, path: Path, download: Download, chunk: Chunk) -> None:
        try:
            if self._write(download, chunk):
                path.parent.mkdir(mode=0o700, exist_ok=True)
                download.draft.replace(path)
                del self._downloads[path]
        except OSError as error:
            self._drop(path, f"the file of #{download.file.seq} could not be stored: {error}")
        except Refusal as refusal:
            # No later try would mend it, and every later turn of the member has this file in its context.
            for want, paths in self._wants.values():
                if path in paths:
                    self._lost.setdefault(want.run, {})[download.file.id] = str(refusal)
            self._drop(path)

    def _write(self, download: Download, chunk: Chunk) -> bool:
        """True once the draft is whole, and on disk."""
        file = download.file
        download.have += len(chunk.data)
        if chunk.error:
            raise Refusal(chunk.error)
        if download.have > file.size or (not chunk.data and download.have < file.size):
            raise Refusal(f"it is not {file.size} bytes long, as was announced")
        download.digest.update(chunk.data)
        download.touched = self.world.now()
        whole = download.have == file.size
        if whole and download.digest.hexdigest() != file.sha256:
            raise Refusal("its checksum is wrong")
        if len(chunk.data) < CHUNK:
            download.asked = download.have  # what was asked for beyond it no longer lines up
        download.draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with download.draft.open("ab") as draft:
            draft.write(chunk.data)
            if whole or download.have % SYNC < len(chunk.data):
                draft.flush()
                os.fsync(draft.fileno())
        return whole

    def _ask(self) -> None:
        now, times = self.world.now(), []
        wanted = {path for _, paths in self._wants.values() for path in paths}
        for path, download in list(self._downloads.items()):
            if path not in wanted:
                download.asked = download.have
                if now >= download.touched + PAUSE:
                    self._drop(path)
                else:
                    times.append(download.touched + PAUSE)
        # The smallest first, so that a screenshot does not wait for a film.
        active = [download for path, download in self._downloads.items() if path in wanted]
        for download in sorted(active, key=lambda download: download.file.size - download.have)[:AT_ONCE]:
            if download.asked <= download.have or now >= download.touched + PATIENCE:
                download.asked, download.touched = download.have, now
            while download.asked < min(download.file.size, download.have + WINDOW):
                self._send(Fetch(download.room, download.file.id, download.asked))
                download.asked += CHUNK
            times.append(download.touched + PATIENCE)
        self.world.alarm(self.address, min(times, default=None))

    def _drop(self, path: Path, error: str | None = None) -> None:
        with contextlib.suppress(OSError):
            self._downloads.pop(path).draft.unlink()
        for want, paths in list(self._wants.values()):
            if error and path in paths:
                self._answer(want, error=error)

    def _answer(self, want: Want, paths: list[str] | None = None, error: str | None = None) -> None:
        self._wants.pop(want.run, None)
        self.world.tell(want.to, Landed(want.run, paths or [], error, self._lost.pop(want.run, {})))


def _is_there(path: Path, file: File) -> bool:
    try:
        return path.stat().st_size == file.size
    except OSError:
        return False

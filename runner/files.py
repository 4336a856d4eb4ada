"""Brings a room's files to this machine, whole and checked, before a turn that needs them (files-land)."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from actors.actor import Actor, Address, Later, World
from actors.session.ports import Landed, Reconnected
from protocol.errors import Refusal
from protocol.frames import CHUNK, SYNC, Chunk, Fetch, File

FILES = Address("files", "downloads")

WINDOW = 4 * CHUNK  # bytes asked for ahead; a Stop may have to wait behind them on the link
AT_ONCE = 2  # files
PATIENCE = 10.0  # seconds without a chunk, before asking again
# Seconds for which an unwanted draft is kept, because after a lost link its turn comes back as a new run.
PAUSE = 30.0

_NAME = re.compile(r"[^\x00-\x20./\\][^\x00-\x20/\\]*")


def is_name(text: str) -> bool:
    """Whether an id from the wire is safe as one part of a path."""
    return len(text.encode()) <= 255 and _NAME.fullmatch(text) is not None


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


class ChunkResults(NamedTuple):
    """What became of a chunk in each download that took it: whether the file has landed, or the error."""

    results: dict[Path, bool | OSError | Refusal]


class Download:
    def __init__(self, room: str, file: File, draft: Path) -> None:
        self.room = room
        self.file = file
        self.draft = draft
        self.have = 0
        self.asked = 0
        self.touched = 0.0
        self._digest: Any = None

    def store(self, chunk: Chunk, path: Path) -> bool:
        """Add a chunk to the draft, and return whether the file has landed. This runs off the loop."""
        import hashlib  # it loads OpenSSL, which an idle runner can do without

        file = self.file
        self.have += len(chunk.data)
        if chunk.error:
            raise Refusal(chunk.error)
        if self.have > file.size or (not chunk.data and self.have < file.size):
            raise Refusal(f"it is not {file.size} bytes long, as was announced")
        self._digest = self._digest or hashlib.sha256()
        self._digest.update(chunk.data)
        whole = self.have == file.size
        if whole and self._digest.hexdigest() != file.sha256:
            raise Refusal("its checksum is wrong")
        if len(chunk.data) < CHUNK:
            self.asked = self.have  # what was asked for beyond a short chunk no longer lines up
        self.draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.draft.open("ab") as draft:
            draft.write(chunk.data)
            if whole or self.have % SYNC < len(chunk.data):
                draft.flush()
                os.fsync(draft.fileno())
        if whole:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            self.draft.replace(path)
        return whole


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

    def on_receive(self, message: object) -> object:
        self._in_hand = message
        return super().on_receive(message)

    def handle(self, message: object) -> Later | None:
        match message:
            case Want():
                self._want(message)
            case Cancel():
                self._wants.pop(message.run, None)
                self._lost.pop(message.run, None)
            case Chunk() if takers := self._downloads_that_take(message):
                return Later(partial(_store, message, takers))
            case ChunkResults():
                for path, result in message.results.items():
                    self._hear_stored(path, result)
            case Reconnected():
                for download in self._downloads.values():
                    download.asked = download.have
        for want, paths in list(self._wants.values()):
            if self._downloads.keys().isdisjoint(paths):
                self._answer(want, [str(path) for path in paths])
        self._ask()
        self._in_hand = None
        return None

    def _want(self, want: Want) -> None:
        names = [file.landed_name for file in want.files]
        for file, name in zip(want.files, names, strict=True):
            if not (is_name(want.room) and is_name(name) and re.fullmatch(r"(\.\w+)*", file.suffix)):
                self._answer(want, error=f"the file of #{file.seq} has an id that cannot be a file's name")
                return
        paths = [self._root / want.room / name for name in names]
        self._wants[want.run] = (want, paths)
        for file, path in zip(want.files, paths, strict=True):
            if want.run in self._wants and path not in self._downloads and not _is_there(path, file):
                draft = drafts_of(self._root) / self.world.new_id()
                self._downloads[path] = Download(want.room, file, draft)
                if file.size <= 0:  # there is nothing to fetch
                    self.world.tell(self.address, Chunk(file.id, 0, b""))

    def _downloads_that_take(self, chunk: Chunk) -> dict[Path, Download]:
        return {
            path: download
            for path, download in self._downloads.items()
            if download.file.id == chunk.file and (chunk.error or download.have == chunk.offset)
        }

    def _hear_stored(self, path: Path, result: bool | OSError | Refusal) -> None:
        download = self._downloads[path]
        download.touched = self.world.now()
        if isinstance(result, OSError):
            self._drop(path, f"the file of #{download.file.seq} could not be stored: {result}")
        elif isinstance(result, Refusal):
            # No later try would mend it, and every later turn of the member has this file in its context.
            for want, paths in self._wants.values():
                if path in paths:
                    self._lost.setdefault(want.run, {})[download.file.id] = str(result)
            self._drop(path)
        elif result:
            del self._downloads[path]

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
        self.world.off_loop(self.address, partial(_remove, self._downloads.pop(path).draft))
        for want, paths in list(self._wants.values()):
            if error and path in paths:
                self._answer(want, error=error)

    def _answer(self, want: Want, paths: list[str] | None = None, error: str | None = None) -> None:
        self._wants.pop(want.run, None)
        self.world.tell(want.to, Landed(want.run, paths or [], error, self._lost.pop(want.run, {})))


def _store(chunk: Chunk, downloads: dict[Path, Download]) -> ChunkResults:
    stored = ChunkResults({})
    for path, download in downloads.items():
        try:
            stored.results[path] = download.store(chunk, path)
        except (OSError, Refusal) as error:
            stored.results[path] = error
    return stored


def _remove(draft: Path) -> None:
    with contextlib.suppress(OSError):
        draft.unlink()


def _is_there(path: Path, file: File) -> bool:
    try:
        return path.stat().st_size == file.size
    except OSError:
        return False

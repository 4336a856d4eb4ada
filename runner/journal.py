"""What the runner has run, and what the coordinator has yet to acknowledge (once, no-rerun)."""

import contextlib
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from protocol.errors import Refusal
from protocol.frames import BadFrame, Began, Ended, Progress, decode, encode
from protocol.rules import Rule

log = logging.getLogger(__name__)

VERSION = 1
KEEP = 7 * 86400  # seconds for which an acknowledged run, or a session's epoch, is remembered

SCHEMA = """
CREATE TABLE journal (id TEXT NOT NULL);
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    began BLOB,  -- these two are frames
    ended BLOB,
    acknowledged REAL
);
CREATE INDEX runs_by_age ON runs (acknowledged);
CREATE TABLE progress (run TEXT NOT NULL, frame BLOB NOT NULL);
CREATE INDEX progress_by_run ON progress (run);
CREATE TABLE epochs (room TEXT, session TEXT, epoch INTEGER NOT NULL, at REAL NOT NULL,
    PRIMARY KEY (room, session)) WITHOUT ROWID;
"""


class Journal:
    """Only `reach` waits for the disk. The other writes survive a kill, though perhaps not a power cut."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._open: dict[str, Began] = {}
        self._unacknowledged: dict[str, tuple[float, Ended]] = {}
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            self.id = self._load()
        except (sqlite3.Error, BadFrame) as error:
            raise Refusal(f"cannot open {path} ({error}): if it is damaged, move it away") from error
        self._wal = os.open(f"{path}-wal", os.O_RDONLY)

    def _load(self) -> str:
        db = self._db
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            db.close()
            raise Refusal(f"{self._path} was written by a newer Otagh: upgrade this one")
        db.execute("PRAGMA journal_mode = WAL")
        if version == 0:
            db.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {VERSION};")
            db.execute("INSERT INTO journal VALUES (?)", [os.urandom(16).hex()])
            db.commit()
        db.execute("PRAGMA synchronous = NORMAL")
        for run, began, ended in db.execute("SELECT id, began, ended FROM runs WHERE acknowledged IS NULL"):
            if ended:
                self._unacknowledged[run] = (0.0, decode(ended, Ended))
            else:
                self._open[run] = decode(began, Began)
        return str(db.execute("SELECT id FROM journal").fetchone()[0])

    def close(self) -> None:
        with self._lock:
            self._db.close()
            os.close(self._wal)

    def reach(self, began: Began) -> None:
        try:
            with self._lock, self._db as db:
                db.execute("INSERT INTO runs (id, began) VALUES (?, ?)", (began.run, encode(began)))
            # What synchronous=FULL does, but outside the lock, so that no other session waits for it.
            os.fdatasync(self._wal)
        except (sqlite3.Error, OSError) as error:
            raise Refusal(f"the runner cannot write {self._path}: {error}") from error
        self._open[began.run] = began

    def note(self, progress: Progress) -> None:
        with self._writing() as db:
            db.execute("INSERT INTO progress VALUES (?, ?)", (progress.run, encode(progress)))

    def end(self, ended: Ended) -> None:
        self._unacknowledged[ended.run] = (time.monotonic(), ended)
        self._open.pop(ended.run, None)
        with self._writing() as db:
            db.execute("INSERT OR REPLACE INTO runs (id, ended) VALUES (?, ?)", (ended.run, encode(ended)))
            db.execute("DELETE FROM progress WHERE run = ?", [ended.run])

    def acknowledge(self, run: str) -> None:
        if run in self._unacknowledged:
            with self._writing() as db:
                db.execute("UPDATE runs SET acknowledged = ? WHERE id = ?", (time.time(), run))
            del self._unacknowledged[run]

    def unacknowledged(self, older_than: float = 0) -> list[Ended]:
        latest = time.monotonic() - older_than
        return [ended for at, ended in self._unacknowledged.copy().values() if at <= latest]

    def outcome(self, run: str) -> Ended | None:
        if entry := self._unacknowledged.get(run):
            return entry[1]
        rows = self._read("SELECT ended FROM runs WHERE id = ? AND ended IS NOT NULL", run)
        return decode(rows[0][0], Ended) if rows else None

    def fail_open(self, reason: str, session: tuple[str, str] | None = None) -> list[Ended]:
        failed = []
        for began in self._open.copy().values():
            if session in (None, (began.room, began.session)):
                rows = self._read("SELECT frame FROM progress WHERE run = ? ORDER BY rowid", began.run)
                noted = list(_unbroken(decode(frame, Progress) for (frame,) in rows))
                ended = Ended(
                    began.room,
                    began.session,
                    began.run,
                    "failed",
                    reached=True,
                    text="".join(progress.text for progress in noted),
                    activity=[line for progress in noted for line in progress.activity],
                    rule=Rule.NO_RERUN,
                    reason=reason,
                    own=began.own,
                )
                self.end(ended)
                failed.append(ended)
        return failed

    def epoch(self, room: str, session: str) -> int:
        rows = self._read("SELECT epoch FROM epochs WHERE room = ? AND session = ?", room, session)
        return int(rows[0][0]) if rows else 0

    def set_epoch(self, room: str, session: str, epoch: int) -> None:
        with self._writing() as db:
            db.execute("REPLACE INTO epochs VALUES (?, ?, ?, ?)", (room, session, epoch, time.time()))

    def prune(self, now: float) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM runs WHERE acknowledged < ?", [now - KEEP])
            db.execute("DELETE FROM progress WHERE run NOT IN (SELECT id FROM runs)")  # left by a full disk
            db.execute("DELETE FROM epochs WHERE at < ?", [now - KEEP])

    def _read(self, query: str, *values: str) -> list[sqlite3.Row]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """On a full disk, a reply must still get out and a Stop must still act."""
        try:
            with self._lock, self._db as db:
                yield db
        except sqlite3.OperationalError as error:
            log.error("cannot write %s: %s", self._path, error)


def _unbroken(noted: Iterable[Progress]) -> Iterator[Progress]:
    """Up to the first portion that a full disk left out: joined across a gap, text says something else."""
    length = 0
    for progress in noted:
        if progress.offset != length:
            return
        length += len(progress.text)
        yield progress

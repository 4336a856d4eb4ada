"""What the runner has run, and what the coordinator has yet to acknowledge (once, no-rerun)."""

import contextlib
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from protocol.errors import Refusal
from protocol.frames import Activity, BadFrame, Began, Ended, Progress, decode, encode
from protocol.rules import Rule
from runner.outbox import Outbox

log = logging.getLogger(__name__)

VERSION = 2
KEEP = 7 * 86400  # seconds for which an acknowledged run, or a session's epoch, is remembered
PRUNED_AT_ONCE = 500  # runs; few enough that a Stop does not wait for their removal
SCRUBBED_AT_ONCE = 100  # runs, for the same reason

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
ADDED_IN_VERSION_2 = """
CREATE TABLE activity (run TEXT NOT NULL, number INTEGER NOT NULL, frame BLOB NOT NULL, UNIQUE (run, number));
"""

_BEGIN_RUN = "INSERT INTO runs (id, began) VALUES (?, ?)"
_END_RUN = "INSERT INTO runs (id, ended) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET began = NULL, ended = ?2"
_NOTE = "INSERT INTO progress VALUES (?, ?)"
_ACKNOWLEDGE = "UPDATE runs SET acknowledged = ? WHERE id = ?"

SqlWithValues = tuple[str, tuple[object, ...]]


class Journal:
    """Writes gather in memory until `commit`, which the supervisor calls once for each round.

    What is committed survives a kill of the runner. A commit does not wait for the disk, so a power cut can
    leave an older journal. That is safe, because a new process fails every run that it has no record of.
    """

    def __init__(self, path: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._path, self._clock = path, clock
        self._open: dict[str, Began] = {}
        self._unacknowledged: dict[str, tuple[float, Ended]] = {}  # each with the time at which it ended
        self._runs_with_progress: set[str] = set()
        self.outbox = Outbox()
        self._beginnings: dict[str, SqlWithValues] = {}  # by run; these three wait for the next commit
        self._writes: list[SqlWithValues] = []
        self._acknowledgements: dict[str, tuple[float, Ended]] = {}
        self._epochs: dict[tuple[str, str], int] = {}  # those that are not known to be written
        self._unrecorded: dict[str, str] = {}  # the runs that the last commit failed to begin, and why
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        try:
            self._db = sqlite3.connect(path)
            self.id = self._load()
        except (sqlite3.Error, BadFrame) as error:
            raise Refusal(f"cannot open {path} ({error}): if it is damaged, move it away") from error

    def _load(self) -> str:
        db = self._db
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            db.close()
            raise Refusal(f"{self._path} was written by a newer Otagh: upgrade this one")
        db.execute("PRAGMA journal_mode = WAL")
        if version == 0:
            db.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = 1;")
            db.execute("INSERT INTO journal VALUES (?)", [os.urandom(16).hex()])
            db.commit()
        if version < 2:
            db.executescript(f"BEGIN; {ADDED_IN_VERSION_2} PRAGMA user_version = 2; COMMIT")
        db.execute("PRAGMA synchronous = NORMAL")
        for key in db.execute("SELECT run, number FROM activity ORDER BY rowid"):
            self.outbox.add(key)
        for run, began, ended in db.execute("SELECT id, began, ended FROM runs WHERE acknowledged IS NULL"):
            if ended:
                self._unacknowledged[run] = (float("-inf"), decode(ended, Ended))
            else:
                self._open[run] = decode(began, Began)
                self._runs_with_progress.add(run)
        return str(db.execute("SELECT id FROM journal").fetchone()[0])

    def close(self) -> None:
        self.flush()
        self._db.close()

    # Writing

    def begin(self, began: Began) -> None:
        self._open[began.run] = began
        self._beginnings[began.run] = (_BEGIN_RUN, (began.run, encode(began)))

    def note(self, progress: Progress) -> None:
        self._runs_with_progress.add(progress.run)
        self._writes.append((_NOTE, (progress.run, encode(progress))))

    def keep(self, activity: Activity) -> None:
        key = (activity.run, activity.totals.frames)
        self.outbox.add(key, self._clock())
        self._writes.append(("REPLACE INTO activity VALUES (?, ?, ?)", (*key, encode(activity))))

    def forget_activity(self, run: str, number: int) -> None:
        if self.outbox.remove((run, number)):
            self._writes.append(("DELETE FROM activity WHERE run = ? AND number = ?", (run, number)))

    def end(self, ended: Ended) -> None:
        self._unacknowledged[ended.run] = (self._clock(), ended)
        self._open.pop(ended.run, None)
        self._writes.append((_END_RUN, (ended.run, encode(ended))))
        if ended.run in self._runs_with_progress:
            self._runs_with_progress.remove(ended.run)
            self._writes.append(("DELETE FROM progress WHERE run = ?", (ended.run,)))

    def acknowledge(self, run: str) -> None:
        """This waits for a commit that has other work. If it is lost, the outcome is only sent once more."""
        if entry := self._unacknowledged.pop(run, None):
            self._acknowledgements[run] = (time.time(), entry[1])

    def set_epoch(self, room: str, session: str, epoch: int) -> None:
        self._epochs[room, session] = epoch
        self._writes.append(("REPLACE INTO epochs VALUES (?, ?, ?, ?)", (room, session, epoch, time.time())))

    def commit(self) -> None:
        """This never raises: on a full disk a reply must still get out, and a Stop must still act."""
        if self._beginnings or self._writes:
            self.flush()

    def flush(self) -> None:
        """Commit, even if only acknowledgements are waiting."""
        beginnings, writes = self._beginnings, self._writes
        writes += [(_ACKNOWLEDGE, (at, run)) for run, (at, _) in self._acknowledgements.items()]
        self._beginnings, self._writes, self._acknowledgements = {}, [], {}
        failure = self._write([*beginnings.values(), *writes])
        if not failure:
            self._epochs.clear()
        elif beginnings and writes:  # a long reply may be all that did not fit
            failure = self._write(list(beginnings.values()))
        self._unrecorded = dict.fromkeys(beginnings, failure) if failure else {}

    def prune(self, now: float) -> bool:
        """Remove some of what is too old to matter. Returns whether more of that is left."""
        before = self._db.total_changes
        old_runs = f"SELECT rowid FROM runs WHERE acknowledged < ? LIMIT {PRUNED_AT_ONCE}"
        self.flush()
        failure = self._write(
            [
                (f"DELETE FROM runs WHERE rowid IN ({old_runs})", (now - KEEP,)),
                ("DELETE FROM progress WHERE run NOT IN (SELECT id FROM runs)", ()),  # left by a full disk
                ("DELETE FROM epochs WHERE at < ?", (now - KEEP,)),
            ]
        )
        return not failure and self._db.total_changes - before >= PRUNED_AT_ONCE

    def scrub(self, after: int = 0) -> int | None:
        """Take the words of acknowledged runs out of the file's bytes. The outcomes stay.

        One call does one portion, and returns the `after` for the next call, or None once all is done.
        """
        self.flush()
        portion = (
            "SELECT rowid, ended FROM runs WHERE rowid > ? AND acknowledged AND ended NOTNULL ORDER BY rowid"
        )
        rows = self._db.execute(f"{portion} LIMIT {SCRUBBED_AT_ONCE}", (after,)).fetchall()
        rewrites: list[SqlWithValues] = []
        for row, stored in rows:
            ended = decode(stored, Ended)
            wordless = Ended(
                ended.room, ended.session, ended.run, ended.outcome, ended.reached, rule=ended.rule
            )
            if ended != wordless:
                rewrites.append(("UPDATE runs SET ended = ? WHERE rowid = ?", (encode(wordless), row)))
        self._write(rewrites)
        if len(rows) == SCRUBBED_AT_ONCE:
            return int(rows[-1][0])
        self._write([("VACUUM", ()), ("PRAGMA wal_checkpoint(TRUNCATE)", ())])
        return None

    def _write(self, statements: list[SqlWithValues]) -> str | None:
        """Write all of them or none, and return the reason if it was none."""
        try:
            for statement, values in statements:
                self._db.execute(statement, values)
            self._db.commit()
        except (sqlite3.Error, OSError) as error:
            with contextlib.suppress(sqlite3.Error):
                self._db.rollback()
            log.error("cannot write %s: %s", self._path, error)
            return f"the runner cannot write {self._path}: {error}"
        return None

    # Reading

    def why_unrecorded(self, run: str) -> str | None:
        if run in self._beginnings:
            return "the runner has not committed its journal"
        return self._unrecorded.get(run)

    def unacknowledged(self, older_than: float = 0) -> list[Ended]:
        latest = self._clock() - older_than
        return [ended for at, ended in self._unacknowledged.values() if at <= latest]

    def activity_to_send_again(self, most: int, older_than: float) -> list[Activity]:
        now, found = self._clock(), []
        for key in self.outbox.take_due(most, now - older_than, now):
            rows = self._db.execute("SELECT frame FROM activity WHERE run = ? AND number = ?", key).fetchall()
            found += [decode(frame, Activity) for (frame,) in rows]
            if not rows and not self._writes:  # the disk was full
                self.outbox.remove(key)
        return found

    def outcome(self, run: str) -> Ended | None:
        if entry := self._unacknowledged.get(run) or self._acknowledgements.get(run):
            return entry[1]
        rows = self._db.execute("SELECT ended FROM runs WHERE id = ? AND ended NOTNULL", (run,)).fetchall()
        return decode(rows[0][0], Ended) if rows else None

    def epoch(self, room: str, session: str) -> int:
        if (room, session) in self._epochs:
            return self._epochs[room, session]
        query = "SELECT coalesce(max(epoch), 0) FROM epochs WHERE room = ? AND session = ?"
        return int(self._db.execute(query, (room, session)).fetchall()[0][0])

    def fail_open(self, reason: str, session: tuple[str, str] | None = None) -> list[Ended]:
        failed = []
        for began in [each for each in self._open.values() if session in (None, (each.room, each.session))]:
            rows = self._db.execute("SELECT frame FROM progress WHERE run = ? ORDER BY rowid", (began.run,))
            frames = [frame for (frame,) in rows]
            frames += [
                values[1] for write, values in self._writes if write == _NOTE and values[0] == began.run
            ]
            noted = list(_up_to_first_gap(decode(frame, Progress) for frame in frames))
            ended = Ended(
                began.room,
                began.session,
                began.run,
                "failed",
                reached=True,
                text=_last_passage(noted),
                activity=[line for progress in noted for line in progress.activity],
                rule=Rule.NO_RERUN,
                reason=reason,
                own=began.own,
            )
            self.end(ended)
            failed.append(ended)
        return failed


def _up_to_first_gap(noted: Iterable[Progress]) -> Iterator[Progress]:
    """A full disk may have left a portion out, and text that is joined across a gap says something else."""
    passage = length = 0
    for progress in noted:
        if progress.passage != passage:
            passage, length = progress.passage, 0
        if progress.offset != length:
            return
        length += len(progress.text)
        yield progress


def _last_passage(noted: list[Progress]) -> str:
    passages = groupby(noted, lambda progress: progress.passage)
    texts = ["".join(progress.text for progress in portions) for _, portions in passages]
    return next((text for text in reversed(texts) if text.strip()), "")

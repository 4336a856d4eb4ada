"""The SQLite file: its migrations, its one writer, and its readers."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from protocol.errors import Refusal

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))

Job = Callable[[sqlite3.Connection], object]


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            path.touch(mode=0o600)
        try:
            with closing(self._connect()) as connection:
                _migrate(connection, path)
        except sqlite3.DatabaseError as error:
            raise Refusal(f"cannot open {path}: {error}") from error
        self._readers: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._jobs: SimpleQueue[tuple[Job, Future[None]] | None] = SimpleQueue()
        self._connection, self._writing = self._connect(), threading.Lock()
        self._connection.execute("PRAGMA synchronous = FULL")
        self._writer = threading.Thread(target=self._write, name="writer", daemon=True)
        self._writer.start()

    def write(self, job: Job) -> Future[None]:
        """Done once the job is on disk. Jobs that wait together share one transaction, and one fsync."""
        done: Future[None] = Future()
        self._jobs.put((job, done))
        return done

    def write_now(self, job: Job) -> None:
        """The same, and waits. With nobody else writing, that needs no other thread to be woken."""
        if not self._jobs.empty() or not self._writing.acquire(blocking=False):
            self.write(job).result()
            return
        try:
            _transact(self._connection, [job])
        finally:
            self._writing.release()

    def read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self.reader() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def reader(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._readers.get_nowait()
        except Empty:
            connection = self._connect()
        try:
            yield connection
        finally:
            connection.rollback()
            self._readers.put(connection)

    def close(self) -> None:
        self._jobs.put(None)
        self._writer.join()
        while not self._readers.empty():
            self._readers.get().close()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, isolation_level=None, check_same_thread=False, timeout=10)

    def _write(self) -> None:
        while True:
            waiting = [self._jobs.get()]
            with self._writing:
                waiting += [self._jobs.get() for _ in range(self._jobs.qsize())]
                _commit(self._connection, [item for item in waiting if item])
                if None in waiting:
                    self._connection.close()
                    return


def _transact(connection: sqlite3.Connection, jobs: list[Job]) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for job in jobs:
            job(connection)


def _commit(connection: sqlite3.Connection, batch: list[tuple[Job, Future[None]]]) -> None:
    try:
        _transact(connection, [job for job, _ in batch])
    except Exception as error:
        for job, done in batch:
            if len(batch) == 1:
                done.set_exception(error)
            else:  # so that one room's fault is not another's
                _commit(connection, [(job, done)])
    else:
        for _, done in batch:
            done.set_result(None)


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise Refusal(
            f"{path} is from a newer Otagh (format {version}; this one knows up to {len(MIGRATIONS)}): "
            "upgrade Otagh. The file is untouched"
        )
    connection.execute("PRAGMA journal_mode = WAL")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(f"BEGIN; {script.read_text()}; PRAGMA user_version = {number}; COMMIT")

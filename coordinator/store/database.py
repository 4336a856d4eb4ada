"""The SQLite file: its migrations, its one writer, and its readers.

The thread that opened the database writes, and in the coordinator that is the loop's thread. What is written
during a round is gathered, and shares one transaction and one sync at the round's end. At any other time a
write is on disk when it returns.
"""

import sqlite3
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from protocol.errors import Refusal

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
BUSY_SECONDS = 10  # how long a statement waits for another process that holds the file

T = TypeVar("T")


class Statement(NamedTuple):
    sql: str
    values: tuple[object, ...]
    row: Hashable | None = None  # set if it rewrites one whole row, so that a later one can take its place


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
        self._writer, self._writing_thread = self._connect(), threading.get_ident()
        self._writer.execute("PRAGMA synchronous = FULL")
        # The writer checkpoints seldom, and then finds that `checkpoint` has done most of the work.
        self._writer.execute("PRAGMA wal_autocheckpoint = 4000")
        self._gathered: dict[Hashable, Statement] = {}
        self._deletions = 0
        self.commits = 0
        self._failure: Exception | None = None
        self.in_round: Callable[[], bool] = lambda: False
        self.call_on_loop: Callable[[Callable[[], None]], object] | None = None

    def write(self, statements: Iterable[Statement]) -> None:
        """All or nothing."""
        if threading.get_ident() != self._writing_thread:
            self._from_worker(lambda: self.write(statements))
            return
        for statement in statements:
            # No write takes the place of one from before a deletion, since the deletion would undo it.
            self._deletions += statement.sql.startswith("DELETE")
            key = (self._deletions, statement.row) if statement.row else len(self._gathered)
            self._gathered[key] = statement
        if not self.in_round():
            self.commit()

    def transact(self, job: Callable[[sqlite3.Connection], T]) -> T:
        """Like `write`, for a job that must read as it writes."""
        if threading.get_ident() != self._writing_thread:
            return self._from_worker(lambda: self.transact(job))
        try:
            self._execute_gathered()
            return job(self._transaction())
        except Exception as error:
            self._failure = error
            raise
        finally:
            if not self.in_round():
                self.commit()

    def commit(self) -> None:
        """Put all that was written on disk, or raise and keep none of it."""
        try:
            self._execute_gathered()
            if self._writer.in_transaction:
                self._writer.execute("COMMIT")
                self.commits += 1
        except Exception:
            self._gathered, self._failure = {}, None
            self._writer.rollback()
            raise

    @property
    def size(self) -> int:
        """In bytes, with what is still in the write-ahead log."""
        return int(self.read("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    def checkpoint(self) -> None:
        """Copy the write-ahead log into the file. Call it in a worker thread; it delays no writer."""
        with self._pooled_connection() as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def maintain(self, statement: str, wait: bool = True) -> list[Any]:
        """Between rounds, run a statement that may not be in a transaction."""
        try:
            self._writer.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000 if wait else 0}")
            return self._writer.execute(statement).fetchall()
        finally:
            self._writer.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    def read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        if threading.get_ident() == self._writing_thread:
            self._execute_gathered()
            return self._writer.execute(query, values).fetchall()
        with self.reader() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def reader(self) -> Iterator[sqlite3.Connection]:
        """A view of one instant. The writing thread sees what it has written; others, what is on disk."""
        if threading.get_ident() == self._writing_thread:
            self._execute_gathered()
            yield self._writer
            return
        with self._pooled_connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def _pooled_connection(self) -> Iterator[sqlite3.Connection]:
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
        self._writer.close()
        while not self._readers.empty():
            self._readers.get().close()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._path, isolation_level=None, check_same_thread=False, timeout=BUSY_SECONDS
        )

    def _transaction(self) -> sqlite3.Connection:
        if not self._writer.in_transaction:
            self._writer.execute("BEGIN IMMEDIATE")
        return self._writer

    def _execute_gathered(self) -> None:
        """After one failure the transaction is not whole, so the rest of the round fails too."""
        if self._failure:
            raise self._failure
        if self._gathered:
            gathered, self._gathered = self._gathered, {}
            try:
                execute = self._transaction().execute
                for sql, values, _ in gathered.values():
                    execute(sql, values)
            except Exception as error:
                self._failure = error
                raise

    def _from_worker(self, write: Callable[[], T]) -> T:
        """A worker thread has the loop write for it, and waits."""
        done: Future[T] = Future()

        def write_and_answer() -> None:
            try:
                done.set_result(write())
            except Exception as error:
                done.set_exception(error)

        assert self.call_on_loop
        self.call_on_loop(write_and_answer)
        return done.result()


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

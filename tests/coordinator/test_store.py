import sqlite3
import threading
from contextlib import closing

import pytest

from actors.records import Message, Room
from coordinator.store import database
from coordinator.store.database import Database
from coordinator.store.store import Store
from protocol.errors import Refusal


def message(seq, room="main"):
    return Message(room=room, seq=seq, at=0, kind="human", author="owner", text=f"word{seq}")


@pytest.fixture
def store(tmp_path):
    with closing(Database(tmp_path / "otagh.db")) as opened:
        yield Store(opened)


@pytest.mark.rule("durable")
def test_the_writer_syncs_every_commit(store):
    seen = []
    store.database.write(
        lambda db: seen.extend(
            db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "journal_mode")
        )
    ).result()
    assert seen == [2, "wal"]


@pytest.mark.rule("durable")
def test_a_commit_is_whole_or_nothing_and_does_not_fail_its_neighbours(store):
    store.commit([message(1)])
    hold = threading.Event()
    store.database.write(lambda _: hold.wait())
    good = store.database.write(lambda db: db.execute("INSERT INTO indexed VALUES (7)"))
    bad = store.database.write(lambda db: db.execute("INSERT INTO nowhere VALUES (7)"))
    hold.set()
    assert (good.result(), type(bad.exception())) == (None, sqlite3.OperationalError)
    assert store.database.read("SELECT count(*) FROM indexed WHERE upto = 7") == [(1,)]

    with pytest.raises(sqlite3.IntegrityError):
        store.commit([message(2), message(1)])
    assert store.message("main", 2) is None


def test_search_sees_messages_that_were_not_indexed_before_a_restart(store):
    store.commit([Room(name="main")])
    store.commit([message(1)])
    assert [found.seq for found in Store(store.database).search("main", "word1", None, 10)] == [1]


def test_a_later_migration_is_applied_once_and_a_broken_one_changes_nothing(tmp_path, monkeypatch):
    path, later = tmp_path / "otagh.db", tmp_path / "later.sql"
    with closing(Database(path)) as first:
        Store(first).commit([message(1)])
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, later])
    later.write_text("CREATE TABLE later (x); INSERT INTO nowhere VALUES (1)")
    with pytest.raises(Refusal, match="nowhere"):
        Database(path)
    later.write_text("CREATE TABLE later (x)")
    for _ in range(2):
        with closing(Database(path)) as again:
            assert (Store(again).message("main", 1), again.read("SELECT * FROM later")) == (message(1), [])


def test_a_newer_format_is_refused_untouched(tmp_path):
    path = tmp_path / "otagh.db"
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    with pytest.raises(Refusal, match="newer Otagh"):
        Database(path)
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "otagh.db").write_text("not a database, but long enough to be taken for one " * 10)
    with pytest.raises(Refusal, match=r"cannot open .*otagh\.db"):
        Database(tmp_path / "otagh.db")

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import pytest

from actors.records import Message, Room
from coordinator.store import database, search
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
    seen = [store.database.read(f"PRAGMA {name}")[0][0] for name in ("synchronous", "journal_mode")]
    assert seen == [2, "wal"]


@pytest.mark.rule("durable")
def test_a_commit_is_whole_or_nothing(store):
    store.commit([message(1)])
    with pytest.raises(sqlite3.IntegrityError):
        store.commit([message(2), message(1)])
    assert store.message("main", 2) is None


def seen_by_a_worker(store):
    with ThreadPoolExecutor(1) as worker:
        return worker.submit(store.rooms).result()


@pytest.mark.rule("durable")
def test_a_round_reads_its_own_writes_and_nobody_else_does_before_its_commit(store):
    store.database.in_round = lambda: True
    first, second = Room(name="first"), Room(name="second")
    store.commit([first, second])
    store.commit([], [second])
    store.commit([Room(name="first", title="changed"), second])
    expected = [Room(name="first", title="changed"), second]
    assert (store.rooms(), seen_by_a_worker(store)) == (expected, [])
    store.database.commit()
    assert seen_by_a_worker(store) == expected


@pytest.mark.rule("durable")
def test_a_write_that_fails_in_the_middle_of_a_round_fails_all_of_it(store):
    store.commit([message(1)])
    store.database.in_round = lambda: True
    store.commit([Room(name="before"), message(1)])
    with pytest.raises(sqlite3.IntegrityError):
        store.rooms()
    store.commit([Room(name="after")])
    with pytest.raises(sqlite3.IntegrityError):
        store.database.commit()
    assert store.rooms() == []


def test_search_sees_messages_that_were_not_indexed_before_a_restart(store):
    store.commit([Room(name="main")])
    store.commit([message(1)])
    assert [found.seq for found in Store(store.database).search("main", "word1", None, 10)] == [1]


def test_an_index_of_the_first_format_is_made_again_in_portions(tmp_path):
    path, texts = tmp_path / "otagh.db", ["نرم‌افزار " + "x" * 30_000] * 5
    with closing(sqlite3.connect(path)) as old, old:
        old.executescript(database.MIGRATIONS[0].read_text() + "PRAGMA user_version = 1;")
        old.execute("INSERT INTO rooms VALUES (1, 'main', '{}')")
        for seq, text in enumerate(texts, 1):
            body = msgspec.json.encode(msgspec.structs.replace(message(seq), text=text)).decode()
            old.execute(
                "INSERT INTO messages VALUES (?1, 'main', ?1, NULL, 'human', 'owner', ?2)", (seq, body)
            )
            old.execute("INSERT INTO search (rowid, text) VALUES (?, 'نرمافزار')", [(1 << 32) + seq])
        old.execute("UPDATE indexed SET upto = 5")
    with closing(Database(path)) as opened:
        store = Store(opened)
        assert store.index_some()
        assert opened.read("SELECT upto FROM indexed") == [(2,)]
        assert len(store.search("main", "نرم افزار", None, 10)) == 5
        opened.transact(lambda connection: search.forget(connection, "seq < ?", 5))
        assert [found.seq for found in store.search("main", "نرم‌افزار", None, 10)] == [5]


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

"""Every stored home opens whole and goes on working. make.py says what is in one."""

import contextlib
import json
import sqlite3
import tarfile

import pytest
import tomlkit

from coordinator.store.database import Database
from coordinator.store.store import Store
from coordinator.store.tables import TABLES
from runner.journal import Journal
from tests.formats.make import CONTENT, DATABASES, HOMES, PASSWORD, PLACE, PROJECTS, SECRET, TODAY
from tests.support.stack import Stack, until

every_home = pytest.mark.parametrize("archive", sorted(HOMES.glob("*.tar.gz")), ids=lambda path: path.name)


def unpack(archive, home):
    with tarfile.open(archive) as opened:
        opened.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.2 has no filters
        opened.extractall(home)
    return json.loads((home / "expected.json").read_text())


def only(found, like):
    """`found` without the fields that later versions have added."""
    if isinstance(found, dict) and isinstance(like, dict):
        return {key: only(value, like[key]) for key, value in found.items() if key in like}
    if isinstance(found, list) and isinstance(like, list) and len(found) == len(like):
        return [only(*pair) for pair in zip(found, like, strict=True)]
    return found


def layout(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return sorted(database.execute("SELECT name, sql FROM sqlite_master"))


def test_todays_formats_are_stored_with_a_row_in_every_table(tmp_path):
    """If this fails, a format has changed: give it a new number, and run `python -m tests.formats.make`."""
    unpack(TODAY, tmp_path / "stored")
    for name, kind in zip(DATABASES, (Database, Journal), strict=True):
        kind(tmp_path / kind.__name__).close()
        assert layout(tmp_path / "stored" / name) == layout(tmp_path / kind.__name__)
        with contextlib.closing(sqlite3.connect(tmp_path / "stored" / name)) as database:
            tables = [
                table for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            ]
            count = "SELECT count(*) FROM {}".format
            assert [
                t for t in tables if t != "search" and database.execute(count(t)).fetchone() == (0,)
            ] == []


@every_home
def test_every_record_loads(archive, tmp_path):
    unpack(archive, tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "otagh.db")) as old:
        present = {name for (name,) in old.execute("SELECT name FROM sqlite_master")}
        kinds = {kind: table.name for kind, table in TABLES.items() if table.name in present}
        rows = {
            kind: old.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for kind, name in kinds.items()
        }
    with contextlib.closing(Database(tmp_path / "otagh.db")) as database:
        assert {kind: len(Store(database).select(kind)) for kind in kinds} == rows


@pytest.mark.rule("durable", "once", "no-rerun")
@every_home
def test_the_product_goes_on_where_it_was_cut_off(archive, tmp_path):
    with contextlib.closing(Stack(tmp_path, PROJECTS)) as stack:
        expected = unpack(archive, stack.home)
        with contextlib.closing(sqlite3.connect(stack.home / "otagh.db")) as database, database:
            for table in ("projects", "secrets"):  # a secret goes only to the folder that it was set for
                database.execute(f"UPDATE {table} SET body = replace(body, ?, ?)", (PLACE, str(stack.folder)))
        stack.script(
            {"when": "recall", "steps": [{"recall": "prompts"}]},
            {
                "when": "keep the secret",
                "steps": [{"tool": "Bash", "input": {"command": "echo $TOKEN >kept"}}],
            },
        )
        stack.start_coordinator()
        for route, answer in expected["answers"].items():
            assert only(stack.api.get(f"/api/{route}").json(), answer) == answer, route

        assert stack.client().post("/api/signin", json={"name": "owner", "password": PASSWORD}).is_success
        assert [room["name"] for room in stack.client(expected["staff"]).get("/api/rooms").json()] == ["past"]
        first = stack.messages("past", "human")[0]
        assert stack.say(first["text"], "past", key="first")["seq"] == first["seq"]
        for file in (first["files"][0]["id"], expected["unsent"]):
            assert stack.api.get(f"/api/rooms/past/files/{file}").content == CONTENT

        stack.start_runner()
        states = {turn["member"]: turn["state"] for turn in stack.settle()}
        assert states == {"api": "done", "web": "failed", "db": "done"}
        replies = {message["author"]: message["text"] for message in stack.messages(kind="terminal")}
        assert replies == {"api": "First\n\nlast", "web": "First", "db": "ok"}
        assert [run["handle"] for run in stack.runs()] == ["db"]
        until(lambda: not stack.get("rooms/stopped")["stopping"])

        assert stack.call("POST", "rooms/held/continue") == {"released": 1}
        assert stack.settle("held")[-1]["state"] == "done"
        stack.ask("@api keep the secret", "past")
        assert (stack.project("api") / "kept").read_text() == f"{SECRET}\n"
        stack.ask("@api recall", "past")
        assert "the number 4711" in stack.messages("past", "terminal")[-1]["text"]


@pytest.mark.parametrize(("role", "name"), [("coordinator", DATABASES[0]), ("runner", DATABASES[1])])
def test_a_newer_format_is_refused_and_no_stored_file_changes(role, name, tmp_path):
    stack = Stack(tmp_path, PROJECTS)
    unpack(TODAY, stack.home)
    with contextlib.closing(sqlite3.connect(stack.home / name)) as database:
        database.execute("PRAGMA user_version = 1000")
    stored = [path for path in stack.home.rglob("*") if path.is_file() and path.suffix != ".toml"]
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in stored]
    (stack.home / "runner.toml").write_text(tomlkit.dumps(stack.config))
    done = stack.run(role)
    assert (done.returncode, "a newer Otagh" in done.stderr, len(done.stderr.splitlines())) == (1, True, 1)
    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in stored] == before

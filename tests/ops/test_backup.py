import io
import itertools
import signal
import stat
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coordinator.backup import back_up, restore
from coordinator.keys import keys_file
from protocol.errors import Refusal
from protocol.home import Home
from tests.ops.machines import refused
from tests.support.stack import Stack, until


@pytest.mark.rule("durable")
def test_a_backup_under_load_has_every_acknowledged_message(stack, tmp_path):
    stack.call("PUT", "projects/api/secrets/KEY", value="kept-in-the-vault")
    acknowledged, enough = [], threading.Event()

    def talk(name):
        for number in itertools.takewhile(lambda _: not enough.is_set(), itertools.count()):
            text = f"@{name} {number}"
            file = stack.api.post("/api/rooms/main/files", params={"name": "a"}, content=text).json()
            stack.say(text, files=[file["id"]])
            acknowledged.append(text)

    with ThreadPoolExecutor() as pool:
        talkers = [pool.submit(talk, name) for name in ("api", "web", "API")]
        try:
            until(lambda: len(acknowledged) > 50 and stack.runs())
            before = list(acknowledged)
            stack.cli("backup", backup := tmp_path / "otagh.tar.gz")
            assert len(acknowledged) > len(before)
        finally:
            enough.set()
    assert [talker.result() for talker in talkers] == [None] * 3
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert "already running" in refused(stack.run("restore", backup, "--replace"))
    stack.end("runner")
    stack.end("coordinator")

    other = Stack(tmp_path / "other")
    try:
        other.cli("restore", backup)
        other.start_coordinator()
        log = other.cli("log", "main")
        assert [message["seq"] for message in log] == list(range(1, len(log) + 1))
        said = {message["text"]: message["files"] for message in log if message["kind"] == "human"}
        assert set(before) <= set(said)
        for text, [file] in said.items():
            assert other.api.get(f"/api/rooms/main/files/{file['id']}").text == text
        assert other.get("projects/api/secrets") == ["KEY"]
        other.start_runner()
        assert other.ask("@api and now?")["state"] == "done"
    finally:
        other.close()


@pytest.mark.rule("once", "no-rerun", "stop")
def test_after_a_restore_a_runner_that_went_on_works_and_nothing_runs_twice(stack, tmp_path):
    def waiting(word, gate):
        return {"when": word, "steps": [{"wait": str(stack.gate(gate))}, {"say": f"{word} is done"}]}

    stack.ask("@api remember")
    stack.script(waiting("deploy", "deploy"))
    stack.say("@api deploy")
    until(lambda: len(stack.runs()) == 2)
    stack.say("@api then migrate")
    task = stack.cli("task", "add", "api", "tidy up")
    link, panel = stack.sign_in_link(), stack.panel()
    back_up(Home(stack.home), backup := tmp_path / "otagh.tar.gz")

    # Since then: all of that has run, epochs have risen, and there are new sessions, one of them at work.
    stack.gate("deploy").touch()
    until(lambda: stack.get(f"tasks/{task['id']}")["state"] == "done")
    stack.settle()
    stack.ask("@web your first turn")
    for _ in range(3):
        stack.call("POST", "rooms/main/stop")
    stack.script(waiting("linger", "never"))
    stack.room("later", "web")
    stack.say("@web linger", "later")
    until(lambda: len(stack.runs()) == 6)
    stack.client().get(link)

    stack.end("coordinator", signal.SIGKILL)
    assert "--replace" in refused(stack.run("restore", backup))
    assert Path(stack.cli("restore", backup, "--replace")["replaced"], "otagh.db").exists()
    stack.start_coordinator()
    until(stack.online)
    until(lambda: not Path(f"/proc/{stack.runs()[-1]['pid']}").exists())
    assert [turn["state"] for turn in stack.turns()] == ["done", "failed", "failed"]
    assert stack.get(f"tasks/{task['id']}")["state"] == "failed"
    assert "deploy is done" in [message["text"] for message in stack.messages()]  # from the runner's journal
    assert (panel.get("/api/me").status_code, stack.client().get(link).status_code) == (401, 401)

    stack.script()
    assert [stack.ask(f"@{name} again")["state"] for name in ("api", "web")] == ["done", "done"]
    runs = stack.runs()
    assert len(runs) == 8
    assert runs[6]["session"] == runs[0]["session"]


def test_a_damaged_or_foreign_archive_changes_nothing(alone, tmp_path):
    home = Home(alone.home)
    back_up(home, good := tmp_path / "good")
    with pytest.raises(Refusal, match="exists"):
        back_up(home, good)
    with pytest.raises(Refusal, match="not a coordinator's home"):
        back_up(Home(tmp_path), tmp_path / "none")
    alone.end("coordinator")
    whole, before = good.read_bytes(), home.database.read_bytes()

    def archive(name):
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as made:
            made.addfile(tarfile.TarInfo(name))
        return data.getvalue()

    bad_sum = whole[:-8] + bytes([whole[-8] ^ 1]) + whole[-7:]
    for data in (b"", b"text", whole[:-200], bad_sum, archive("../../escaped"), archive("otagh.db")):
        (bad := tmp_path / "bad").write_bytes(data)
        with pytest.raises(Refusal, match="not a whole backup"):
            restore(home, bad, replace=True)
    assert home.database.read_bytes() == before
    assert not list(tmp_path.rglob("escaped"))


def test_no_backup_is_written_that_could_not_be_restored(alone, tmp_path):
    home, target = Home(alone.home), tmp_path / "backup"
    alone.end("coordinator")
    keys = keys_file(home).rename(tmp_path / "keys")
    with pytest.raises(Refusal, match=r"keys\.json is missing"):
        back_up(home, target)
    keys.rename(keys_file(home))
    with home.database.open("r+b") as database:
        database.seek(-4096, io.SEEK_END)
        database.write(b"damaged!" * 512)
    with pytest.raises(Refusal, match=r"otagh\.db is damaged"):
        back_up(home, target)
    assert not target.exists()

    with tarfile.open(target, "w:gz") as archive:
        for file in (home.database, keys_file(home)):
            archive.add(file, file.relative_to(home.root))
    with pytest.raises(Refusal, match=r"the database in .* is damaged"):
        restore(other := Home(tmp_path / "other"), target, replace=False)
    assert not other.database.exists()

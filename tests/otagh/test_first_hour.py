"""The mistakes of a first hour at the command line: each costs little, and says what to do."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.ops.machines import configure, findings, refused
from tests.support.stack import Stack, until
from tests.support.user import User


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("shared")) as running:
        yield running


def troubles(stack):
    return {each["name"]: each["trouble"]["line"]["key"] for each in stack.get("projects") if each["trouble"]}


@pytest.mark.rule("needs-runner", "nothing-silent")
def test_a_missing_folder_or_a_bad_secrets_file_costs_only_its_project_until_it_is_mended(tmp_path):
    stack = Stack(tmp_path, projects=("api", "web", "db"))
    secrets = tmp_path / "db.env"
    stack.config["projects"]["db"]["secrets_file"] = str(secrets)
    stack.config["engine_state"] = [str(tmp_path / "not-there")]
    stack.project("web").rmdir()
    with stack:
        assert troubles(stack) == {"web": "no-folder", "db": "no-path"}
        secrets.write_text("KEY='never-closed")
        stack.project("new").mkdir()
        stack.cli("project", "add", stack.project("new"))  # which reloads the runner
        assert troubles(stack) == {"web": "no-folder", "db": "secrets-bad-line"}
        stack.say("@all hello")
        turns = {turn["member"]: turn for turn in stack.settle()}
        assert [turns[name]["state"] for name in ("api", "web", "db")] == ["done", "failed", "failed"]
        found, listed = findings(stack), stack.run("project", "list").stderr
        said = "".join(message["text"] for message in stack.messages(kind="system"))
        for text in (found["fail project web"] + found["fail project db"], listed, said):
            assert f"there is no folder {stack.project('web')}" in text
            assert f"{secrets}, line 1" in text
            assert "never-closed" not in text
        assert "ok project api" in found
        for text in (stack.log_of("runner"), stack.run("doctor").stdout):
            assert f"engine_state: there is no {tmp_path / 'not-there'}" in text

        secrets.write_text("KEY=value", encoding="utf-16")
        until(lambda: troubles(stack)["db"] == "secrets-not-utf8")

        secrets.write_text("KEY='closed at last'")
        assert stack.ask("@db again")["state"] == "done"
        stack.project("web").mkdir()
        until(lambda: not troubles(stack))

        stack.project("web").rmdir()  # while the runner runs
        assert stack.ask("@web again")["story"][-1]["line"]["key"] == "no-folder"
        assert troubles(stack) == {"web": "no-folder"}


def test_up_starts_with_a_folder_gone_and_with_a_local_runner_that_was_once_revoked(tmp_path):
    user = User(tmp_path)
    folders = [user.code("api"), user.code("web")]
    with user.up("--demo", *folders):
        assert "cannot be revoked" in refused(user.run("runner", "revoke", "local"))
        assert "otagh project add PATH" in user.refused(user.code("more"))
    assert "not an address of this machine" in user.refused("--link-host", "0.0.0.0:7448")
    old_identity = (user.home / "state/runner/identity.json").read_text()
    with closing(sqlite3.connect(user.home / "otagh.db", isolation_level=None)) as database:
        assert database.execute("UPDATE runners SET body = json_set(body, '$.key', NULL)").rowcount == 1
    Path(folders[1]).rmdir()
    with user.up(*folders):
        assert user.json("say", "main", "@api hello", "--wait")["turns"][0]["state"] == "done"
        assert f"there is no folder {folders[1]}" in user.stderr()
    assert (user.home / "state/runner/identity.json").read_text() != old_identity


def test_each_change_that_locks_staff_out_names_them_and_gives_the_remedy(shared):
    shared.staff("reader", projects=["api"], rooms=())
    assert not shared.run("room", "create", "pair", "api", "--staff", "reader").stderr
    for command in (
        ("room", "set", "main", "--staff", "reader"),
        ("member", "add", "pair", "web"),
        ("staff", "set", "reader", "--projects", "api"),
    ):
        warning = shared.run(*command).stderr
        assert "reader cannot see" in warning
        assert "without being granted web" in warning
    remedy = shared.run(*warning.split("`")[1].split()[1:])
    assert (remedy.returncode, remedy.stderr, shared.get("lockouts")) == (0, "", [])


def test_bad_input_is_refused_in_plain_words_and_before_any_upload(shared):
    assert "cannot be blank" in refused(shared.run("room", "set", "main", "--title", "  \u200c "))
    assert "cannot be blank" in refused(shared.run("task", "add", "api", "   "))
    assert "because it has a space" in refused(shared.run("staff", "add", "two words"))
    (file := shared.folder / "note.txt").write_text("x")
    assert "at most 20 files" in refused(shared.run("say", "main", "these", *["--attach", file] * 21))
    assert shared.sql("SELECT count(*) FROM uploads") == [(0,)]


def test_a_mistake_in_coordinator_toml_is_put_in_plain_words(tmp_path):
    user = User(tmp_path)
    user.home.mkdir()
    (user.home / "coordinator.toml").touch()
    configure(user.home / "coordinator.toml", port="80", plan="gold")
    said = user.refused("--demo")
    assert "port must be a whole number, at least 0 and at most 65535, with no quotes" in said
    assert 'plan must be "pro" or "standard"' in said


def test_usage_shows_todays_spending_against_the_budget(shared):
    shared.room("thrifty", "api", budget_tokens=20_000)
    shared.script({"steps": [{"say": "ok"}, {"usage": {"input": 13_394}}]})
    shared.ask("@api work", "thrifty")
    assert "thrifty has spent 13,394 tokens of its budget of 20,000 tokens" in shared.run("usage").stdout


def test_up_on_another_system_says_that_it_needs_linux(tmp_path):
    """The module that locks a home is blocked too, as it is missing on Windows."""
    program = "import sys, otagh.cli; sys.platform = 'darwin'; sys.modules['fcntl'] = None; otagh.cli.run()"
    command = [sys.executable, "-I", "-c", program, "up", "--demo"]
    done = subprocess.run(command, env=User(tmp_path).env, capture_output=True, text=True)
    assert "`otagh up` needs Linux, and this system is darwin" in refused(done)

"""`otagh up`, as a new user meets it."""

import os
import signal
import socket
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.stack import until
from tests.support.user import User


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.rule("no-orphans")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_demo_answers_says_that_it_is_scripted_and_leaves_no_process(user, number):
    with user.up("--demo") as up:
        done = user.run("say", "main", "@api ask web what it needs", "--wait")
        assert [line for line in done.stdout.splitlines() if line.startswith("@")] == [
            "@api (authorised)",
            "@web (consultative)",
        ]
        assert ("scripted" in done.stdout, "scripted" in user.stderr()) == (True, True)
        assert [httpx.get(up.link, trust_env=False).status_code for _ in range(2)] == [303, 401]

        family = psutil.Process(up.pid).children(recursive=True)
        assert len(family) >= 6
        os.killpg(up.pid, number)
        status = up.wait(30)
    if number == signal.SIGINT:
        assert (status, alive(family), len(user.stderr().splitlines())) == (0, [], 1)
    until(lambda: not alive(family))


def test_the_demo_keeps_out_of_the_default_home_and_commands_find_it(user):
    del user.env["OTAGH_HOME"]
    with user.up("--demo"):
        assert [room["name"] for room in user.json("room", "list")] == ["main"]
    assert "otagh up --demo" in user.run("room", "list").stderr
    assert [path.name for path in Path(user.env["HOME"], ".local", "share").iterdir()] == ["otagh-demo"]


def test_a_later_path_joins_main_and_nothing_else_changes(user):
    with user.up("--demo", user.code("my.app"), f"فروش={user.code('shop')}"):
        user.json("say", "main", "kept")
        user.json("member", "remove", "main", "my-app")
    with user.up(user.code("my.app"), "code/shop/", user.code("later")):
        assert [member["handle"] for member in user.json("member", "list", "main")] == ["فروش", "later"]
        assert user.json("log", "main")[0]["text"] == "kept"

        user.json("project", "add", "extra", user.code("other"))
        user.json("member", "add", "main", "extra")
        assert user.json("say", "main", "@extra hello", "--wait")["turns"][0]["state"] == "done"


@pytest.mark.rule("project-secrets", "deleted")
def test_up_tells_of_withheld_secrets_and_does_not_bring_a_deleted_main_back(user):
    with user.up("--demo", user.code("api")):
        assert user.run("project", "secret", "set", "api", "KEY", input="a value").returncode == 0
        user.json("room", "create", "other", "--member", "api")
        user.json("room", "delete", "main", "--yes")
        user.json("project", "remove", "api")
    with user.up(user.code("other-client/api")):
        assert "api does not get KEY" in user.stderr()
        assert [room["name"] for room in user.json("room", "list")] == ["other"]


def test_the_demo_outlives_its_environment_and_a_project_whose_folder_is_gone_can_be_removed(user):
    with user.up("--demo", user.code("api"), user.code("web"), user.code("old")):
        assert "is the project api already" in user.run("project", "add", "again", user.code("api")).stderr
        assert user.json("project", "remove", "WEB") == {"removed": "web"}
        until(lambda: user.json("runner", "list")[0]["offers"] == ["api", "old"])
    config = user.home / "runner.toml"
    config.write_text(config.read_text().replace(sys.executable, str(user.folder / "gone" / "python")))
    assert "gone/python" in config.read_text()
    Path(user.code("old")).rmdir()
    assert "(there is: api, old)" in user.run("project", "remove", "web").stderr
    user.json("project", "remove", "old")
    with user.up("--demo"):
        assert user.json("say", "main", "@api hello", "--wait")["turns"][0]["state"] == "done"
        user.json("member", "remove", "main", "old")
        (warning,) = [each["text"] for each in user.json("doctor") if "cannot work" in each["text"]]
        assert warning.startswith("project web")


def test_a_home_with_no_project_says_how_to_get_one(user):
    assert "otagh runner join" in user.run("runner").stderr
    user.fake_claude("echo '9.0.0 (Claude Code)'")
    with user.up():
        assert "no project yet" in user.stderr()


def test_a_member_that_does_not_fit_keeps_only_itself_out_of_main(user):
    with user.up("--demo", *(user.code(f"p{number}") for number in range(13))):
        assert len(user.json("member", "list", "main")) == 12
        assert "p12 could not join main" in user.stderr()
        assert "Put `--` before" in user.run("say", "main", "- an item").stderr


def test_up_starts_a_half_again_that_was_killed(user):
    with user.up("--demo") as up:
        (coordinator,) = [
            child for child in psutil.Process(up.pid).children() if "coordinator" in child.cmdline()
        ]
        coordinator.kill()
        until(lambda: not alive([coordinator]) and user.run("say", "main", "@api hello").returncode == 0)
        until(lambda: user.json("turns", "main")[0]["state"] == "done")


def test_a_second_up_on_the_same_home_is_refused(user):
    with user.up("--demo") as up:
        assert f"already running on {user.home} (pid {up.pid})" in user.refused("--demo")
        assert user.run("room", "list").returncode == 0


def test_a_taken_port(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        line = user.refused("--demo", "--port", port)
    assert (port in line, "--port" in line) == (True, True)


def test_a_missing_folder(user):
    assert "there is no folder code/nope" in user.refused(user.code("api"), "code/nope")
    assert not (user.home / "runner.toml").exists()


def test_two_folders_of_one_name(user):
    user.env["ANTHROPIC_API_KEY"] = "dummy-key"
    assert "HANDLE=PATH" in user.refused(user.code("a/api"), user.code("b/api"))


@pytest.mark.parametrize(
    ("file", "key"), [("runner.toml", "room_idle_seconds"), ("coordinator.toml", "link_port")]
)
def test_a_misspelt_key(user, file, key):
    user.home.mkdir()
    (user.home / file).write_text(f"{key[:-1]} = 5\n")
    assert f"{file}: unknown key {key[:-1]} (did you mean {key}?)" in user.refused(user.code("api"))


def test_claude_is_missing(user):
    user.env["PATH"] = "/usr/bin:/bin"
    assert "install" in user.refused(user.code("api")).lower()
    with user.up("--demo"):  # the failed try has not made this a real engine's home
        pass


@pytest.mark.rule("fails-closed")
def test_claude_is_too_old(user):
    user.fake_claude("echo '2.0.1 (Claude Code)'")
    line = user.refused(user.code("api"))
    assert ("2.0.1" in line, "update" in line) == (True, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to be root")
def test_run_as_root(user):
    del user.env["IS_SANDBOX"]
    assert "root" in user.refused(user.code("api"))


def test_claude_is_logged_out(user):
    with user.up(user.code("api")):
        done = user.run("say", "main", "@api hello", "--wait")
    assert done.returncode == 1
    for output in (user.stderr(), done.stderr):
        (line,) = output.splitlines()
        assert "login" in line

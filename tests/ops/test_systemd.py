"""The units, and each daemon's side of a real notify socket."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import deploy
from tests.ops.machines import Manager, configure, refused, stuck_room, stuck_session
from tests.support.stack import OTAGH, until

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


def verify(*units, user=False, **env):
    command = ["systemd-analyze", *["--user"] * user, "verify", "--recursive-errors=no", *units]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_systemd
def test_the_units_as_shipped_and_as_installed_are_valid(machine):
    verify(*deploy.FOLDER.glob("*.service"))
    host = machine("100% a name")
    units = host.cli("service", "install", "--run-as", "nobody", "--home", host.home, "--to", host.folder)
    verify(*units)
    coordinator, runner = (Path(unit).read_text() for unit in units)
    home = str(host.home).replace("%", "%%")
    assert f'\nReadWritePaths="-{home}"\n' in coordinator
    for role, text in (("coordinator", coordinator), ("runner", runner)):
        assert f'\nUser=nobody\nEnvironment="OTAGH_HOME={home}"\n' in text
        assert f'\nExecStart="{sys.executable}" -I -m otagh {role}\n' in text

    units = host.cli("service", "install", "--user")
    assert Path(units[1]) == host.folder / "user/.config/systemd/user/otagh-runner.service"
    verify(*units, user=True, XDG_RUNTIME_DIR=str(host.folder))
    runner = Path(units[1]).read_text()
    assert all(line in runner for line in ("WantedBy=default.target", '="PATH=', f"OTAGH_HOME={home}"))
    assert not any(key in runner for key in ("User=", "Protect", "Capability"))


def test_install_overwrites_nothing_unasked_and_needs_its_user(machine):
    host = machine("host")
    install = ["service", "install", "runner", "--to", host.folder]
    assert "useradd" in refused(host.run(*install, "--run-as", "no-such-user"))
    (unit := host.folder / "otagh-runner.service").write_text("mine")
    assert "--replace" in refused(host.run(*install, "--user"))
    assert unit.read_text() == "mine"
    assert host.cli(*install, "--user", "--replace") == [str(unit)]


@pytest.fixture
def under(idle):
    """Starts the stack with one role under a manager."""
    manager, plain = Manager(f"@otagh-test-{secrets.token_hex(8)}"), idle.env

    def start(role, **watchdog):
        for each, begin in (("coordinator", idle.start_coordinator), ("runner", idle.start_runner)):
            idle.env = plain | ({"NOTIFY_SOCKET": manager.address, **watchdog} if each == role else {})
            begin()
        idle.env = plain
        assert manager.expect("READY=1") == ["READY=1"]
        idle.room("main", "api", "web")
        return manager

    yield start
    manager.close()


@pytest.mark.parametrize(
    ("role", "stuck", "name"),
    [("coordinator", stuck_room, "room main"), ("runner", stuck_session, "session main/")],
)
def test_the_watchdog_is_answered_only_while_the_actors_answer(idle, under, role, stuck, name):
    manager = under(role, WATCHDOG_USEC="800000")
    manager.expect("WATCHDOG=1")

    def complaints():
        return idle.log_of(role).count(f"these are stuck: {name}")

    with stuck(idle):
        before = complaints()
        until(lambda: complaints() > before)
        manager.unread()
        before = complaints()
        until(lambda: complaints() > before + 2)
        assert manager.unread() == []
    manager.expect("WATCHDOG=1")


@pytest.mark.parametrize(
    ("role", "change"), [("coordinator", {"plan": "standard"}), ("runner", {"max_room_sessions": 2})]
)
def test_reload_and_shutdown(idle, under, role, change):
    manager, file = under(role), idle.home / f"{role}.toml"
    idle.ask("@api hello")

    def reload():
        idle.processes[role].send_signal(signal.SIGHUP)
        assert manager.expect("RELOADING=1")[1].startswith("MONOTONIC_USEC=")
        return manager.expect("READY=1")[1]

    good = file.read_text()
    file.write_text("plann = 1\n")
    assert "old config" in reload()
    file.write_text(good)
    configure(file, **change)
    assert reload() == "STATUS="
    if role == "runner":
        assert [actor["max_places"] for actor in idle.get("actors", name="local")] == [2]
    else:
        idle.room("second")
        assert "allows 2 rooms" in idle.api.post("/api/rooms", json={"name": "third"}).text
        configure(file, link_host="localhost")
        assert "old config" in reload()
        assert "a change of link_host needs a restart" in idle.log_of(role)

    idle.script({"steps": [{"say": "half"}, {"wait": str(idle.gate("never"))}]})
    idle.say("@api again")
    until(lambda: len(idle.runs()) == 2)
    assert len({run["pid"] for run in idle.runs()}) == 1  # no session was lost
    with idle.api.stream("GET", "/api/rooms/main/events"):
        assert idle.end(role) == 0
    manager.expect("STOPPING=1")
    if role == "runner":
        assert "shut down" in idle.settle()[-1]["reason"]
        assert not Path(f"/proc/{idle.runs()[0]['pid']}").exists()


@pytest.mark.rule("project-secrets")
def test_logs_carry_ids_and_no_text_or_secret(stack):
    stack.call("PUT", "projects/api/secrets/KEY", value="a-secret-value")
    stack.script(
        {"handle": "api", "steps": [{"say": "private a-secret-value"}, {"wait": str(stack.gate("end"))}]}
    )
    link = stack.sign_in_link()
    stack.client().get(link)
    stack.say("@api private")
    until(lambda: "state=running" in stack.log_of("runner"))
    stack.gate("end").touch()
    (turn,) = stack.settle()
    line = f"room=main chain=main/1 turn={turn['id']} member=api state=done mode=authorised rule=authorised"
    until(lambda: line in stack.log_of("coordinator") and "state=done" in stack.log_of("runner"))
    assert stack.log_of("runner").count(f"room=main chain=main/1 turn={turn['id']} session=") == 2
    logs = stack.log_of("coordinator") + stack.log_of("runner")
    assert not any(text in logs for text in ("a-secret-value", "private", "otagh_"))


def test_under_the_journal_a_line_has_a_priority_and_no_time(idle):
    (log := idle.folder / "journal").touch()
    env = idle.env | {"JOURNAL_STREAM": f"{log.stat().st_dev}:{log.stat().st_ino}"}
    with log.open("a") as stream:
        idle.processes["coordinator"] = subprocess.Popen([*OTAGH, "coordinator"], env=env, stderr=stream)
    assert until(log.read_text).startswith("<6>coordinator.service: serving http://127.0.0.1:")

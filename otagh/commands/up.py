"""`otagh up`: a coordinator and a runner, each a process of its own, and the room `main`."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import click

from otagh.client import Client, demo_home, path, personal_home
from otagh.commands.projects import warn_of_withheld_secrets
from otagh.commands.rooms import warn_of_lockouts
from otagh.output import show, warn
from protocol.errors import Conflict, Refusal
from protocol.home import Home
from protocol.lock import holder, only_one

STARTUP = 60  # seconds
DRAIN = 20
RESTARTS = 5  # of each half, after it was killed


@click.command()
@click.argument("paths", nargs=-1, metavar="[[HANDLE=]PATH]...")
@click.option("--port", type=click.IntRange(0, 65535), help="Remembered. 0 picks free ports.")
@click.option(
    "--link-host", metavar="ADDRESS", help="Remembered. 0.0.0.0 lets the runners of other machines connect."
)
@click.option("--no-browser", is_flag=True, help="Do not open the panel.")
@click.option("--demo", is_flag=True, help="Sample projects and scripted replies: no Claude login is needed.")
@click.option(
    "--engine",
    "engines",
    multiple=True,
    metavar="[HANDLE=]ENGINE",
    help="For one new PATH, or for all: claude (the default), opencode or gemini.",
)
@click.option(
    "--allow-unfenced",
    is_flag=True,
    help="Remembered. If this machine refuses the fence, run engines without it.",
)
def up(
    paths: tuple[str, ...],
    port: int | None,
    link_host: str | None,
    no_browser: bool,
    demo: bool,
    engines: tuple[str, ...],
    allow_unfenced: bool,
) -> None:
    """Start Otagh on this machine, with a terminal for each PATH in the room `main`."""
    from coordinator.local import sign_in_link
    from otagh.demo import HOW_TO_BEGIN, ROOM_SETTINGS

    if demo and engines:
        raise click.UsageError("The demo asks no model, so it takes no --engine.")
    personal_home()  # refuses inside a turn
    home = demo_home() if demo else Home.find()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _leave)
    if paths and holder(home, "runner"):
        raise Conflict(
            f"Otagh is already running on {home.root}. To add a folder to it, run "
            "`otagh project add PATH`, and then `otagh member add main NAME`"
        )
    with only_one(home, "up"), ExitStack() as stack:
        for role in ("coordinator", "runner"):
            if pid := holder(home, role):
                raise Conflict(f"`otagh {role}` is already running on {home.root} (pid {pid}): stop it first")
        plays_samples = demo and not paths and not home.runner_config.exists()
        members = _configure(home, list(paths), list(engines), port, demo, allow_unfenced)
        if link_host:
            _remember_link_host(home, link_host)
        before = _signed_in_at(home)
        coordinator = stack.enter_context(_DaemonProcess(home, "coordinator"))
        # The coordinator writes the credentials once it has bound its port. Until then, another program might
        # answer on that port.
        coordinator.wait_for(lambda: _signed_in_at(home) != before)
        known = Client(home).get(path("projects"))
        runner = stack.enter_context(_DaemonProcess(home, "runner"))
        runner.wait_for(lambda: _connected(home))
        settings = ROOM_SETTINGS if plays_samples else {}
        _gather_in_main(Client(home), members, {project["name"] for project in known}, settings)
        warn_of_withheld_secrets(Client(home).get(path("projects")))
        warn_of_lockouts(Client(home), room="main")
        if not members:
            warn("there is no project yet: name your folders, as in `otagh up ~/code/api ~/code/web`")
        show(f"ready: {sign_in_link(home)}")
        if plays_samples:
            for line in HOW_TO_BEGIN.splitlines():
                show(line)
        if not no_browser:
            _open_browser(sign_in_link(home))  # its own link, so that the printed one still works
        while True:
            ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            assert ended
            if half := {each.process.pid: each for each in (coordinator, runner)}.get(ended.si_pid):
                half.revive()
            else:
                os.waitpid(ended.si_pid, 0)  # the browser


def _leave(number: int, frame: object) -> None:
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.SIG_IGN)  # a second Ctrl-C must not cut the clean-up short
    sys.exit(0)


def _configure(
    home: Home, specs: list[str], engines: list[str], port: int | None, demo: bool, allow_unfenced: bool
) -> list[tuple[str, str]]:
    """Returns the handle and project of each member that `main` is to have if it is new."""
    from coordinator.config import load_config as load_coordinator_config
    from otagh import setup
    from otagh.demo import write_samples
    from protocol.config import edit_config
    from runner.config import load_config

    # Every check comes before the first write, so that a refusal leaves the home unchanged.
    load_coordinator_config(home)
    known = load_config(home).projects if home.runner_config.exists() else {}
    known_folders = {project.path for project in known.values()}
    wanted = setup.choose_engines([setup.parse_spec(spec, known_folders) for spec in specs], engines)
    setup.check_engines(home, wanted, demo, allow_unfenced)
    setup.follow_python(home)
    if demo and not home.runner_config.exists():
        wanted = wanted or [setup.Spec("", folder) for folder in write_samples(home)]
        # A new demo takes a free port, because a real coordinator may be using the default one.
        port = 0 if port is None and not home.coordinator_config.exists() else port
    members = setup.add_projects(home, wanted, demo)
    if allow_unfenced:
        with edit_config(home.runner_config) as document:
            document["allow_unfenced"] = True
    if port is not None:
        with edit_config(home.coordinator_config) as document:
            document.update({"port": port} if port else {"port": 0, "link_port": 0})
    named = {project for _, project in members}
    return [
        *dict.fromkeys(members),
        *((name, name) for name in load_config(home).projects if name not in named),
    ]


def _remember_link_host(home: Home, address: str) -> None:
    from protocol.config import edit_config

    try:
        socket.create_server(
            (address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        ).close()
    except OSError:
        raise Refusal(
            f"{address} is not an address of this machine: 0.0.0.0 stands for all of them"
        ) from None
    with edit_config(home.coordinator_config) as document:
        document["link_host"] = address


def _signed_in_at(home: Home) -> int | None:
    return home.credentials.stat().st_mtime_ns if home.credentials.exists() else None


def _connected(home: Home) -> bool:
    from protocol.identity import Identity

    name = Identity.load(home).name
    return any(runner["online"] and runner["name"] == name for runner in Client(home).get(path("runners")))


def _gather_in_main(
    client: Client, members: list[tuple[str, str]], known: set[str], settings: dict[str, str]
) -> None:
    """A project that the coordinator knew before is left as the owner has placed it."""
    wanted = [{"handle": handle, "project": project} for handle, project in members]
    rooms = [room["name"] for room in client.get(path("rooms"))]
    if rooms:
        wanted = [member for member in wanted if member["project"] not in known]
        if not wanted:
            return
    if "main" not in rooms:
        with suppress(Refusal):  # one at a time, then, so that a misfit keeps out only itself
            client.post(path("rooms"), {"name": "main", "members": wanted, **settings})
            return
        try:
            client.post(path("rooms"), {"name": "main", "members": []})
        except Refusal as refusal:
            warn(f"there is no room main: {refusal}")
            return
    for member in wanted:
        try:
            client.post(path("rooms", "main", "members"), member)
        except Refusal as refusal:
            warn(f"{member['project']} could not join main: {refusal}")


def _open_browser(link: str) -> None:
    # Without a display, a text browser would take this terminal over.
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or os.environ.get("BROWSER"):
        quiet = subprocess.DEVNULL
        opener = [sys.executable, "-I", "-c", "import webbrowser; webbrowser.open(input())"]
        browser = subprocess.Popen(
            opener, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        )
        assert browser.stdin
        with browser.stdin:
            browser.stdin.write(link.encode())


class _DaemonProcess:
    """The coordinator or the runner. It has a session of its own, so that Ctrl-C reaches only `up`."""

    def __init__(self, home: Home, role: str) -> None:
        self._home, self._role = home, role
        self._restarts = 0
        self.process = self._spawn()

    def _spawn(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-I", "-m", "otagh", self._role, "--child"],
            env={**os.environ, "OTAGH_HOME": str(self._home.root)},
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def wait_for(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + STARTUP
        while time.monotonic() < deadline:
            if (status := self.process.poll()) is not None:
                sys.exit(status or 1)  # it has said why
            if ready():
                return
            time.sleep(0.02)
        raise Refusal(f"the {self._role} was not ready within {STARTUP} s")

    def revive(self) -> None:
        """Restarts a daemon that was killed, so that the other one's work can go on.

        A daemon that exited by itself has printed its reason, and is not restarted.
        """
        status = self.process.wait()
        if status >= 0 or self._restarts == RESTARTS:
            warn(f"the {self._role} has ended, so `otagh up` ends too")
            sys.exit(1)
        warn(f"the {self._role} was killed by {signal.Signals(-status).name}: starting it again")
        self._restarts += 1
        self.process = self._spawn()

    def __enter__(self) -> "_DaemonProcess":
        return self

    def __exit__(self, *error: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(DRAIN)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

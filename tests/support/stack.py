"""The product as users run it: a coordinator and a runner, each a process, on a scratch home."""

import json
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx
import tomlkit

from tests.support.engines import ROOM_CLAUDE, clean_env, scripted_command, witnessed, write_script

OTAGH = [sys.executable, "-I", "-m", "otagh"]
OPEN = ("queued", "running")


def until(probe, seconds=30):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(0.01)
    return found


class Stack:
    """With a `ModelApi` the engine is the real Claude Code; without one it is the scripted engine.

    Both follow the script at `folder / "script.json"`. The room `main` has a member for each project.
    """

    def __init__(self, folder, projects=("api", "web"), model=None, **runner_config):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        self.env = clean_env(self.folder / "user", model, OTAGH_HOME=str(self.home))
        self.processes = {}
        self._clients = []
        self.script()
        scripted = scripted_command(self.folder / "script.json", witness=self.folder / "witness.jsonl")
        command = [str(ROOM_CLAUDE)] if model else scripted
        for name in projects:
            self.project(name).mkdir(parents=True)
        self.config = {"room_command": command, "chat_command": command, **runner_config}
        self.config["projects"] = {name: {"path": str(self.project(name))} for name in projects}
        (self.home / "coordinator.toml").write_text("port = 0\n")

    def __enter__(self):
        try:
            self.start_coordinator()
            self.start_runner()
            self.room("main", *list(self.config["projects"])[:12])
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for client in self._clients:
            client.close()
        for role in reversed(list(self.processes)):
            self.end(role)
        for log in self.folder.glob("*.log"):
            print(f"--- {log.name}\n{log.read_text()[-5000:]}")  # pytest shows it if the test fails

    # Processes

    def spawn(self, role, *arguments, env=None):
        with (self.folder / f"{role}.log").open("a") as log:
            command = [*OTAGH, *(arguments or [role])]
            self.processes[role] = subprocess.Popen(command, env=env or self.env, stdout=log, stderr=log)
        return self.processes[role]

    def start_coordinator(self):
        credentials = self.home / "state" / "cli.json"
        before = credentials.exists() and credentials.stat().st_mtime_ns
        process = self.spawn("coordinator")
        until(lambda: process.poll() or (credentials.exists() and credentials.stat().st_mtime_ns != before))
        assert process.poll() is None
        signed_in = json.loads(credentials.read_text())
        self.url = signed_in["url"]
        self.api = self.client(signed_in["token"])

    def start_runner(self):
        (self.home / "runner.toml").write_text(tomlkit.dumps(self.config))
        until(lambda: not self.online())  # or the last runner's connection could pass for the new one's
        self.spawn("runner")
        until(self.online)

    def online(self):
        return any(runner["online"] and runner["name"] == "local" for runner in self.get("runners"))

    def end(self, role, number=signal.SIGTERM):
        process = self.processes.pop(role)
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        return process.wait(30)

    def log_of(self, role):
        return (self.folder / f"{role}.log").read_text()

    def sql(self, statement):
        with closing(sqlite3.connect(self.home / "otagh.db", isolation_level=None)) as database:
            return database.execute(statement).fetchall()

    # Engines

    def project(self, name):
        return self.folder / "code" / name

    def script(self, *rules):
        """The rules of docs/scripted-engine.md. A prompt that matches none is answered "ok"."""
        write_script(self.folder / "script.json", [*rules, {"steps": [{"say": "ok"}]}])

    def gate(self, name):
        """A path for a `wait` step; `touch()` opens it."""
        return self.folder / f"gate-{name}"

    def runs(self):
        """What the scripted engines have received."""
        return witnessed(self.folder / "witness.jsonl")

    # People

    def client(self, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {"origin": self.url}
        # No TLS context: making one takes longer than most tests.
        self._clients.append(
            httpx.Client(base_url=self.url, headers=headers, timeout=45, trust_env=False, verify=False)
        )
        return self._clients[-1]

    def panel(self, name=None):
        """A client with a panel sign-in."""
        client = self.client()
        assert client.get(self.sign_in_link(name)).status_code == 303
        return client

    def sign_in_link(self, name=None):
        from coordinator.local import sign_in_link
        from protocol.home import Home

        return sign_in_link(Home(self.home), name)

    def staff(self, name, commands=True, projects=None, rooms=("main",)):
        """A client with the token of a new member of staff."""
        from coordinator.local import new_token
        from protocol.home import Home

        granted = list(self.config["projects"] if projects is None else projects)
        self.call("POST", "staff", name=name, commands=commands, projects=granted)
        for room in rooms:
            self.call("PATCH", f"rooms/{room}", staff=[*self.get(f"rooms/{room}")["staff"], name])
        return self.client(new_token(Home(self.home), name, "test"))

    def run(self, *arguments, input=None, **env):
        return subprocess.run(
            [*OTAGH, *map(str, arguments)],
            env=self.env | env,
            input=input,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def cli(self, *arguments):
        """The JSON that a command prints; it must succeed."""
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def call(self, method, route, /, **body):
        response = self.api.request(method, f"/api/{route}", json=body)
        assert response.is_success, response.text
        return response.json()

    def get(self, route, **query):
        response = self.api.get(f"/api/{route}", params=query)
        assert response.is_success, response.text
        return response.json()

    # Rooms

    def room(self, name, *projects, **settings):
        return self.call(
            "POST", "rooms", name=name, members=[{"project": each} for each in projects], **settings
        )

    def say(self, text, room="main", **draft):
        return self.call("POST", f"rooms/{room}/messages", text=text, **draft)

    def turns(self, room="main"):
        return self.get(f"rooms/{room}/turns", limit=1000)

    def messages(self, room="main", kind=None):
        return [m for m in self.get(f"rooms/{room}/messages", limit=1000) if kind in (None, m["kind"])]

    def settle(self, room="main"):
        """Wait until no turn is queued or running. Returns the turns."""
        until(lambda: all(turn["state"] not in OPEN for turn in self.turns(room)))
        return self.turns(room)

    def ask(self, text, room="main", **draft):
        """Say it, and wait. Returns the room's last turn."""
        self.say(text, room, **draft)
        return self.settle(room)[-1]

    def sessions(self):
        return [actor for actor in self.get("actors") if actor["kind"] == "session"]

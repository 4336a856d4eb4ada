"""A coordinator and a runner, each on a disk of its own, with a proxy between them."""

import contextlib
import json
import resource
import sqlite3
import struct
import subprocess
import sys
import uuid
from pathlib import Path

import httpx
import psutil
import tomlkit

from tests.chaos.proxy import Proxy
from tests.support.engines import write_script
from tests.support.stack import Stack, until

LAUNCHER = str(Path(__file__).with_name("launcher.py"))
STARTING = "--- starting"
ROLES = ("coordinator", "runner")
PROJECTS = ("api", "web", "db")
ROOMS = {"main": PROJECTS, "side": ("api", "web")}


class Cluster(Stack):
    """With `mounts`, each home is a small tmpfs; the caller is then in a mount namespace of its own."""

    def __init__(self, folder, mounts):
        super().__init__(folder, PROJECTS, max_room_sessions=4, room_idle_seconds=3)
        self.homes = {"coordinator": self.home, "runner": self.folder / "runner-home"}
        self.homes["runner"].mkdir()
        self.mounts = mounts
        self.proxy = None
        for role in ROLES:
            self._clock(role).write_bytes(struct.pack("d", 0))
        for home in self.homes.values() if mounts else ():
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=384m", "chaos", home], check=True)
        (self.home / "coordinator.toml").write_text("port = 0\n")

    def __enter__(self):
        super().__enter__()
        self.room("side", *ROOMS["side"], moderator="api")
        return self

    def close(self):
        for role in list(self.processes):
            self.end(role)
        if self.proxy:
            self.proxy.close()
        for process in self.descendants():
            with contextlib.suppress(psutil.Error):
                process.kill()

    def spawn(self, role):
        command = [sys.executable, "-I", LAUNCHER, self.trap(role), role]
        env = self.env | {"OTAGH_HOME": str(self.homes[role])}
        with (self.folder / f"{role}.log").open("a") as log:
            print(STARTING, file=log, flush=True)
            self.processes[role] = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        return self.processes[role]

    def start_runner(self):
        identity = json.loads((self.home / "state/runner/identity.json").read_text())
        self.proxy = Proxy(int(identity["address"].rpartition(":")[2]))
        state = self.homes["runner"] / "state/runner"
        state.mkdir(parents=True)
        identity["address"] = f"tcp://127.0.0.1:{self.proxy.port}"
        (state / "identity.json").write_text(json.dumps(identity))
        (self.homes["runner"] / "runner.toml").write_text(tomlkit.dumps(self.config))
        self.spawn("runner")
        until(self.online)

    def script(self, *rules):
        write_script(self.folder / "script.json", rules)

    def trap(self, role):
        return self.folder / f"trap-{role}"

    def _clock(self, role):
        return Path(f"{self.trap(role)}.clock")

    def move_clock(self, role, seconds):
        """Only that daemon sees the jump, and it keeps the new time through a restart."""
        (ahead,) = struct.unpack("d", self._clock(role).read_bytes())
        with self._clock(role).open("r+b") as clock:
            clock.write(struct.pack("d", ahead + seconds))

    def post_until_acknowledged(self, text):
        draft = {"text": text, "key": uuid.uuid4().hex}
        until(lambda: self.api.post("/api/rooms/main/messages", json=draft).is_success, 60)

    def set_trap(self, role, text):
        (draft := self.folder / "trap").write_text(text)
        draft.replace(self.trap(role))

    def log_since_start(self, role):
        return self.log_of(role).rpartition(STARTING)[2]

    def serving(self):
        """The coordinator may still take a killed runner for online, so the new one must say so too."""
        try:
            return "connected to the coordinator" in self.log_since_start("runner") and self.online()
        except httpx.TransportError:
            return False

    def descendants(self):
        """Every live process that this cluster started, however it detached: they all have its HOME."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("HOME") == self.env["HOME"]:
                    found.append(process)
        return found

    def engines(self):
        found = []
        with contextlib.suppress(psutil.Error, KeyError):
            for keeper in psutil.Process(self.processes["runner"].pid).children():
                found += keeper.children()[:1]
        return found

    @contextlib.contextmanager
    def full_disk(self, role):
        """Without mounts, a limit on the size of files makes every write of that process fail."""
        home = self.homes[role]
        if not self.mounts:
            pid, unlimited = self.processes[role].pid, resource.RLIM_INFINITY
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
            try:
                yield
            finally:
                # An engine that began meanwhile has inherited the limit.
                for process in self.descendants():
                    with contextlib.suppress(ProcessLookupError):
                        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
            return
        assert home.is_mount(), "this would fill the real disk"
        for database in home.rglob("*.db"):  # else it would go on for a while in the space of its old log
            with (
                contextlib.suppress(sqlite3.Error),
                contextlib.closing(sqlite3.connect(database, 0.2)) as open_,
            ):
                open_.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        filler = home / "filler"
        try:
            with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
            yield
        finally:
            filler.unlink(missing_ok=True)

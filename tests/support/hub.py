"""A coordinator's end of the link and nothing more, and a runner process that dials it."""

import hashlib
import itertools
import signal
import subprocess
import sys
import threading
import time
import uuid

import psutil
import tomlkit

from protocol import frames
from protocol.home import Home
from protocol.identity import Identity
from protocol.link import new_keys
from protocol.listener import Listener
from tests.support.engines import clean_env, scripted_command, witnessed, write_script
from tests.support.loop import LoopThread
from tests.support.sessions import start_frame

PATIENCE = 20
DAEMON = """
import logging, sys
from protocol.errors import Refusal
from protocol.home import Home
from runner import tools
from runner.service import run
tools.PROGRESS_SECONDS = 0.2  # so that no test has to wait for the usual pause
logging.basicConfig(level="INFO")
try:
    run(Home.find())
except Refusal as refusal:
    sys.exit(str(refusal))
"""


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


def all_gone(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


class Hub:
    """Welcomes a known key, serves files, and records every frame."""

    def __init__(self):
        public, self._secret = new_keys()
        self.thread = LoopThread()
        self.listener = self.thread.do(Listener, self, "127.0.0.1", 0, self._secret)
        self.identity = Identity("local", f"tcp://127.0.0.1:{self.listener.port}", public, *new_keys())
        self.welcome = frames.Welcome()
        self.files = {}
        self.serves = lambda fetch: True
        self.frames = []
        self.keys = set()
        self.drops = 0
        self.route = None
        self._heard = threading.Condition()

    def close(self):
        self.thread.do(self.listener.close)
        self.thread.close()

    def knows(self, key):
        return key == self.identity.public_key

    def received(self, key, route, frame):
        if isinstance(frame, frames.Hello):
            self.route = route
            if self.welcome:
                self.listener.send(route, frames.encode(self.welcome))
        elif isinstance(frame, frames.Fetch) and frame.file in self.files and self.serves(frame):
            data = self.files[frame.file][frame.offset : frame.offset + frames.CHUNK]
            self.listener.send(route, frames.encode(frames.Chunk(frame.file, frame.offset, data)))
        with self._heard:
            self.keys.add(key)
            self.frames.append(frame)
            self._heard.notify_all()

    def dropped(self):
        self.drops += 1

    def tick(self):
        pass

    def send(self, frame):
        self.send_bytes(frames.encode(frame))

    def send_bytes(self, data):
        self.thread.do(lambda: self.listener.send(self.route, data))

    def heard(self, kind, **fields):
        return [
            frame
            for frame in self.frames
            if isinstance(frame, kind) and all(getattr(frame, name) == fields[name] for name in fields)
        ]

    def expect(self, kind, **fields):
        with self._heard:
            found = self._heard.wait_for(lambda: self.heard(kind, **fields), PATIENCE)
        assert found, f"no {kind.__name__} with {fields} in {repr(self.frames)[-3000:]}"
        return found[0]

    def restart(self, meanwhile=lambda: None):
        """As a coordinator's restart: the connection is lost, and so is all that was heard."""
        self.thread.do(self.listener.close)
        meanwhile()
        self.frames = []
        self.listener = self.thread.do(Listener, self, "127.0.0.1", self.listener.port, self._secret)
        self.expect(frames.Hello)

    def offer_file(self, id, data, seq=12, name="report.pdf", suffix=".pdf"):
        self.files[id] = data
        return frames.File(id, seq, name, suffix, len(data), hashlib.sha256(data).hexdigest())


class Rig:
    """A home with the projects api and web, whose engine is the scripted one."""

    def __init__(self, folder):
        self.hub = Hub()
        self.folder = folder
        self.home = Home(folder / ("a-long-name-" * 10))  # too long for the address of a socket
        self.hub.identity.save(self.home)
        self.process = None
        self.log = folder / "runner.log"
        self.secrets = folder / "api.env"
        self.secrets.touch()
        self._names = itertools.count()
        self._rules = []
        write_script(folder / "script.json", [])
        command = scripted_command(folder / "script.json", witness=folder / "witness")
        self.config = {"room_command": command, "chat_command": command, "projects": {}}
        for name in "api", "web":
            (folder / name).mkdir()
            self.config["projects"][name] = {"path": str(folder / name)}
        self.config["projects"]["api"]["secrets_file"] = str(self.secrets)
        self.configure()

    def configure(self, **changes):
        self.config |= changes
        self.home.runner_config.write_text(tomlkit.dumps(self.config))

    def spawn(self, **env):
        env = clean_env(self.folder / "user", OTAGH_HOME=str(self.home.root), **env)
        with self.log.open("a") as log:
            return subprocess.Popen([sys.executable, "-I", "-c", DAEMON], env=env, stderr=log)

    def boot(self, **env):
        self.hub.frames = []
        self.process = self.spawn(**env)
        return self.hub.expect(frames.Hello)

    def ask(self, *steps, member="api", **changes):
        """Start a turn in which the engine takes these steps."""
        run = f"run-{next(self._names)}."
        self._rules.append({"when": run.replace(".", r"\."), "steps": steps})
        write_script(self.folder / "script.json", self._rules)
        session = str(uuid.uuid5(uuid.NAMESPACE_OID, member))
        start = start_frame(run, run, **{"session": session, "handle": member} | changes)
        self.hub.send(start)
        return start

    def ended(self, start):
        return self.hub.expect(frames.Ended, run=start.run)

    def turn(self, *steps, **changes):
        return self.ended(self.ask(*steps, **changes))

    @property
    def witnessed(self):
        return witnessed(self.folder / "witness")

    @property
    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def close(self):
        try:
            if self.process and self.process.poll() is None:
                self.process.send_signal(signal.SIGTERM)
                assert self.process.wait(PATIENCE) == 0
        finally:
            if self.process:
                self.process.kill()
            self.hub.close()
        assert "Traceback" not in self.log.read_text()

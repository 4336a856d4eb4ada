"""Another machine's Otagh: a home of its own, and perhaps a network of its own."""

import json
import os
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

import tomlkit

from otagh.inspection import of_daemon
from protocol.home import Home
from tests.support.engines import clean_env, scripted_command
from tests.support.stack import OTAGH, until


class Machine:
    def __init__(self, folder, name, namespace=None):
        self.name, self.shared, self.folder = name, folder, folder / name
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        self.env = clean_env(self.folder / "user", OTAGH_HOME=str(self.home))
        self.prefix = ["/usr/bin/env", "ip", "netns", "exec", namespace] if namespace else []
        self.env["PATH"] += ":/usr/sbin:/sbin"
        self.log = self.folder / "daemon.log"
        self.daemon = None

    def run(self, *arguments, input=""):
        command = [*self.prefix, *OTAGH, *map(str, arguments)]
        return subprocess.run(command, env=self.env, input=input, capture_output=True, text=True, timeout=60)

    def cli(self, *arguments, input=""):
        done = self.run(*arguments, "--json", input=input)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def start(self, role):
        with self.log.open("a") as log:
            self.daemon = subprocess.Popen([*self.prefix, *OTAGH, role], env=self.env, stdout=log, stderr=log)

    def join(self, token, *projects):
        """As the manual says, but for the engine, which is the scripted one."""
        for name in projects:
            (self.folder / name).mkdir(exist_ok=True)
        self.cli("runner", "join", token, *(self.folder / name for name in projects))
        command = scripted_command(self.shared / "script.json", witness=self.shared / "witness.jsonl")
        configure(self.home / "runner.toml", room_command=command, chat_command=command)

    def as_under_sudo(self):
        """From now on its commands start in a folder that they have no right to, and have none of root's."""
        closed = ["/bin/sh", "-c", 'cd "$(mktemp -d -p "$0")" && chmod 0 . && exec "$@"', str(self.folder)]
        plain = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"]
        self.prefix = closed + plain * (os.geteuid() == 0)

    def close(self):
        if self.daemon:
            self.daemon.terminate()
            self.daemon.wait(30)
            print(f"--- {self.name}\n{self.log.read_text()[-5000:]}")


def configure(file, **changes):
    file.write_text(tomlkit.dumps({**tomlkit.parse(file.read_text()).unwrap(), **changes}))


def refused(done):
    """The one line of a command that failed."""
    assert done.returncode, done.stdout
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def findings(host):
    done = host.run("doctor", "--json")
    found = json.loads(done.stdout)
    assert done.returncode == any(finding["status"] == "fail" for finding in found)
    return {f"{each['status']} {each['check']}": each["text"] for each in found}


def certificate(folder, *addresses):
    """A self-signed pair, as cert.pem and key.pem."""
    names = ",".join(f"IP:{address}" for address in addresses)
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=otagh"
    files = ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
    subprocess.run(
        [*command.split(), "-addext", f"subjectAltName={names}", *files], check=True, capture_output=True
    )
    return folder / "cert.pem"


@contextmanager
def stuck_room(stack):
    """The room `main` waits for the database, which this holds. The coordinator's loop waits with it."""

    def look():
        return of_daemon(Home(stack.home), "coordinator", "main")

    with closing(sqlite3.connect(stack.home / "otagh.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        with subprocess.Popen([*OTAGH, "say", "main", "noted"], env=stack.env, stdout=subprocess.DEVNULL):
            try:
                until(lambda: any("commit" in "".join(actor["stack"]) for actor in look()))
                yield
            finally:
                database.rollback()


@contextmanager
def stuck_session(stack):
    """The session of @api reads its secrets file, which is a pipe that nobody writes to."""
    secrets = stack.folder / "api.env"
    secrets.unlink()
    os.mkfifo(secrets)
    stack.say("@api hello")
    with secrets.open("w"):  # returns once the session has opened it too
        try:
            yield
        finally:
            secrets.unlink()
            secrets.touch(mode=0o600)


class Manager:
    """systemd's end of a notify socket."""

    def __init__(self, address):
        self.address = address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(address.replace("@", "\0"))

    def expect(self, line):
        """All the lines of the next message that has this one."""
        self._socket.settimeout(30)
        deadline = time.monotonic() + 30
        while line not in (lines := self._socket.recv(4096).decode().splitlines()):
            assert time.monotonic() < deadline, f"no {line}"
        return lines

    def unread(self):
        self._socket.setblocking(False)
        lines = []
        try:
            while True:
                lines += self._socket.recv(4096).decode().splitlines()
        except BlockingIOError:
            return lines

    def close(self):
        self._socket.close()

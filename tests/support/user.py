"""Somebody at a shell, with a scratch home."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.engines import clean_env
from tests.support.stack import OTAGH


class User:
    def __init__(self, folder, command=OTAGH, model=None):
        self.folder, self.command = folder, command
        self.home = folder / "home"
        self.env = clean_env(folder / "user", model, OTAGH_HOME=str(self.home))

    def code(self, name):
        (self.folder / "code" / name).mkdir(parents=True, exist_ok=True)
        return str(self.folder / "code" / name)

    def run(self, *arguments, input=None):
        return subprocess.run(
            [*self.command, *arguments],
            env=self.env,
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refused(self, *arguments):
        """The one line with which `up` ends."""
        done = self.run("up", "--no-browser", *arguments)
        lines = [line for line in done.stderr.splitlines() if "scripted" not in line]
        assert (done.returncode, done.stdout, len(lines)) == (1, "", 1), done.stderr
        return lines[0]

    @contextmanager
    def up(self, *arguments):
        command = [*self.command, "up", "--no-browser", "--port", "0", *arguments]
        with (self.folder / "stderr").open("w") as log:
            process = subprocess.Popen(
                command,
                env=self.env,
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        with process:
            try:
                ready, _, process.link = process.stdout.readline().strip().partition(" ")
                assert ready == "ready:", self.stderr()
                yield process
            finally:
                process.terminate()

    def stderr(self):
        return (self.folder / "stderr").read_text()

    def fake_claude(self, script):
        path = self.folder / "bin" / "claude"
        path.parent.mkdir()
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        self.env["PATH"] = f"{path.parent}:/usr/bin:/bin"

"""The running product under a cap on memory."""

import resource
import subprocess
from pathlib import Path

import psutil

from tests.support.stack import OTAGH, Stack

MEMORY = 512 << 20  # of data, thread stacks included, for each daemon and each process that it starts


class Capped(Stack):
    def spawn(self, role, *arguments, **options):
        process = super().spawn(role, *arguments, **options)
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
        return process

    def unharmed(self):
        """Neither daemon has died, or logged an exception such as a MemoryError."""
        return all(
            process.poll() is None and "Traceback" not in self.log_of(role)
            for role, process in self.processes.items()
        )

    def refusal(self, *arguments, **env):
        """The one line with which a command fails. Its standard input has no end."""
        command = ["prlimit", f"--data={MEMORY}", *OTAGH, *arguments]
        with Path("/dev/zero").open("rb") as endless:
            done = subprocess.run(command, stdin=endless, env=self.env | env, capture_output=True, timeout=60)
        (said,) = done.stderr.decode().splitlines()
        assert (done.returncode, len(said) < 500) == (1, True)
        return said

    def cpu(self, role):
        return sum(psutil.Process(self.processes[role].pid).cpu_times()[:2])

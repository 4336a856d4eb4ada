"""Runs one engine, and sees that nothing it started outlives it or the runner.

    python -I -S keeper.py FD COMMAND...

FD is a socket to the runner. The keeper writes `pid N` or `errno N` to it, and later `exit N`. When the
socket closes, on purpose or because the runner died, the engine is ended. As a subreaper the keeper inherits
every orphan, however it detached. Those that it has inherited by then are the agent's jobs: it names each
in a line `job HEX`, and says `listed N`.

If the runner writes a byte instead of closing the socket, only the engine is ended. The keeper then says
`spared N` after `exit N`, and keeps the jobs until the socket closes.

If OTAGH_FENCE names a plan, the engine runs behind that fence. Where the fence cannot be built, the keeper
says why on stderr and starts nothing. The calls that only Linux has are in this file and in fence/kernel.py.
"""

import ctypes
import os
import select
import signal
import sys
import time

# The keeper starts without `site`, to be quick, so Otagh's packages are not on its path yet.
sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from runner.fence import plan

ASK_SECONDS = 0.5  # for the engine to notice that its stdin has closed
TERM_SECONDS = 1.5
KILL_SECONDS = 3.0  # a process of another user, or one stuck in the kernel, must not hold a Stop for ever
MAX_NAMED_JOBS = 10
PR_SET_CHILD_SUBREAPER = 36


class Keeper:
    def __init__(self, runner: int) -> None:
        self.runner = runner
        self.child = 0  # the engine itself, or the `bwrap` that waits for it and passes on its exit code
        self.engine = 0
        self.code: int | None = None
        self.signals, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)

    def keep(self, command: list[str], bwrap: list[str]) -> None:
        try:
            if bwrap:
                self.start_through(bwrap, command)
            else:
                self.child = self.engine = spawn(command)
        except OSError as error:
            self.report(f"errno {error.errno}")
            return
        os.close(0)
        os.close(1)
        self.report(f"pid {self.engine}")
        while self.code is None and not self.wait([self.runner], None):
            pass
        jobs = [child for child in children() if child != self.child] if self.code is None else []
        spared = jobs if self.is_asked_to_spare() else []
        if not spared:
            self.name(jobs)
        self.report(f"listed {len(jobs)}")
        self.allow(ASK_SECONDS)
        if self.code is None:
            try:  # noqa: SIM105 (importing contextlib would slow every launch)
                os.killpg(self.engine, signal.SIGTERM)
            except ProcessLookupError:  # under `bwrap`, the engine may be gone before its end is heard of
                pass
            self.allow(TERM_SECONDS)
        self.kill_all(but=spared)
        self.report(f"exit {-signal.SIGKILL if self.code is None else self.code}")
        if spared:
            self.report(f"spared {len(spared)}")
            while self.reap() and not self.wait([self.runner], None):
                pass
            self.name(children())
            self.kill_all(but=[])

    def is_asked_to_spare(self) -> bool:
        os.set_blocking(self.runner, False)
        try:
            return bool(os.read(self.runner, 1))
        except OSError:
            return False
        finally:
            os.set_blocking(self.runner, True)

    def name(self, jobs: list[int]) -> None:
        for job in jobs[:MAX_NAMED_JOBS]:
            try:
                with open(f"/proc/{job}/cmdline", "rb") as file:
                    command_line = file.read(4096)
            except OSError:
                continue
            if command_line:  # a process that has just ended has none
                self.report(f"job {command_line.hex()}")

    def start_through(self, bwrap: list[str], command: list[str]) -> None:
        reader, writer = os.pipe()
        os.set_inheritable(writer, True)
        self.child = spawn([*bwrap, "--info-fd", str(writer), "--", *command])
        os.close(writer)
        with open(reader, "rb") as info:  # JSON with the engine's id, or nothing if `bwrap` failed
            after_key = info.read().partition(b'"child-pid":')[2].replace(b",", b" ").split()
        self.engine = int(after_key[0]) if after_key else self.child

    def wait(self, others: list[int], seconds: float | None) -> bool:
        """Until a child ends. True if, instead, the keeper is told to end."""
        poll = select.poll()  # select() fails on the high descriptor that a busy runner passes
        for fd in (self.signals, *others):
            poll.register(fd, select.POLLIN)
        ready = dict(poll.poll(None if seconds is None else seconds * 1000))
        caught = os.read(self.signals, 4096) if self.signals in ready else b""
        self.reap()
        return self.runner in ready or any(number != signal.SIGCHLD for number in caught)

    def allow(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.code is None and (left := deadline - time.monotonic()) > 0:
            self.wait([], left)

    def reap(self) -> bool:
        """True while any child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.child:
                    self.code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def kill_all(self, but: list[int]) -> None:
        """One generation at a time: a child's id cannot pass to another process until it is reaped."""
        deadline = time.monotonic() + KILL_SECONDS
        while self.reap() and time.monotonic() < deadline:
            doomed = [child for child in children() if child not in but]
            if but and not doomed:
                return
            for child in doomed:
                try:
                    os.kill(child, signal.SIGKILL)
                except PermissionError:
                    continue
            self.wait([], 0.05)

    def report(self, line: str) -> None:
        try:
            os.write(self.runner, f"{line}\n".encode())
        except OSError:
            return  # the runner is dead


def spawn(command: list[str]) -> int:
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    return os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=ignored_by_python)


def build_fence(plan_file: str) -> list[str]:
    """Enter the fence and return nothing, or return the `bwrap` command that will build it."""
    try:
        with open(plan_file, "rb") as file:
            way, mounts = plan.decode(file.read())
        if way == plan.BY_SYSTEM_CALLS:
            from runner.fence import kernel

            kernel.enter(mounts)
            return []
        from runner.fence import bubblewrap

        return [way, *bubblewrap.arguments(mounts)]
    except OSError as error:
        cause = ": ".join(filter(None, [error.filename, error.strerror])) or error
        print(f"cannot build the fence: {cause}", file=sys.stderr)
        sys.exit(plan.FAILED)


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                fields = stat.read().rpartition(b")")[2].split()
        except OSError:
            continue
        if fields and int(fields[1]) == os.getpid():
            found.append(int(name))
    return found


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("the kernel refused to make the keeper a subreaper")
    bwrap = build_fence(os.environ.pop(plan.VARIABLE)) if plan.VARIABLE in os.environ else []
    Keeper(int(sys.argv[1])).keep(sys.argv[2:], bwrap)
    os._exit(0)

"""An engine's process under its keeper, whichever engine it is: lines in, and lines out.

Everything here runs on the event loop, except for starting the keeper and waiting for its exit.
"""

import asyncio
import contextlib
import errno
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from protocol.errors import Refusal
from protocol.rules import Rule
from runner.engines.long_lines import LONG_LINE, LongLine
from runner.orphans import MARKS, end_marked

log = logging.getLogger(__name__)

KEEPER = str(Path(__file__).parent.parent / "keeper.py")
MAX_LINE = 32 << 20  # without the middle of its long strings
MAX_LINE_AS_WRITTEN = 2 << 30
FLOOD_SECONDS = 10.0
FLOOD_LINES = 100_000
FLOOD_BYTES = 128 << 20
MAX_UNREAD = 64 << 20
STDERR_TAIL = 4096
READ_SIZE = 1 << 16  # of one read, after which the loop serves the other engines and the link
LAST_READS = 16  # enough to empty the largest pipe that an engine can ask for
RUNNER_FAULT = "the runner failed while it drove the engine: see the runner's log"


class ProcessCommand(NamedTuple):
    words: list[str]
    folder: Path
    env: dict[str, str]


class CannotStart(Refusal):
    """The engine never ran. The text says why, and what to do."""

    def __init__(self, reason: str, rule: Rule | None = None) -> None:
        super().__init__(reason)
        self.rule = rule


class ProcessEnd(NamedTuple):
    code: int | None  # negative for a signal, and None if the engine never ran
    stderr: str
    fault: str  # what the process did wrong, or why it could not start; "" if neither
    rule: Rule | None = None
    ended_jobs: Sequence[str] = ()
    spared_jobs: "KeptJobs | None" = None

    def describe(self) -> str:
        if self.fault:
            return self.fault
        how = f"exited with code {self.code}"
        if self.code is not None and self.code < 0:
            how = f"was ended by signal {-self.code} ({signal.strsignal(-self.code)})"
        said = " ".join(" ".join(self.stderr.strip().splitlines()[-3:]).split())[-400:]
        return f"the engine {how}: {said}" if said else f"the engine {how}"


class ProcessListener(Protocol):
    def prepare(self) -> ProcessCommand:
        """Called in a worker thread, so it may read and write files. It may raise `CannotStart`."""

    def on_start(self) -> None:
        """The process can now be written to."""

    def on_lines(self, lines: list[bytes]) -> None: ...

    def on_end(self, end: ProcessEnd) -> None:
        """Called once, and last: the process and all that it started are gone."""


class KeeperHandle(NamedTuple):
    process: "subprocess.Popen[bytes]"
    socket: socket.socket  # the keeper reports on it, and ends the engine when it is shut
    mark: range
    program: str


class KeptJobs:
    """A keeper whose engine has ended, and that keeps the jobs which the agent had detached."""

    def __init__(self, keeper: KeeperHandle) -> None:
        self._keeper = keeper._replace(socket=keeper.socket.dup())

    def end(self, then: Callable[[list[str]], None]) -> None:
        ending = asyncio.get_running_loop().run_in_executor(None, self._end)
        ending.add_done_callback(lambda done: then(done.result()))

    def _end(self) -> list[str]:
        reports = b""
        with self._keeper.socket as link, contextlib.suppress(OSError):
            link.setblocking(True)
            link.shutdown(socket.SHUT_WR)
            while data := link.recv(READ_SIZE):
                reports += data
        if self._keeper.process.wait():  # the keeper itself was killed
            end_marked(self._keeper.mark)
        return _jobs_named_in(reports)


class Process:
    def __init__(self, listener: ProcessListener) -> None:
        self.pid: int | None = None
        self.closed = False
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._keeper: KeeperHandle | None = None
        self._stdin: int | None = None
        self._readers: dict[int, Callable[[bytes], None]] = {}  # by descriptor, until each has ended
        self._keeper_has_ended = asyncio.Event()
        self._fault = ""
        self._unsent = bytearray()
        self._unfinished_line = bytearray()
        self._long_line: LongLine | None = None  # in place of the unfinished line, once that is long
        self._stderr = b""
        self._reports = b""
        self._spares_jobs = False
        self.reset_flood_count()

    def start(self) -> None:
        self._task = self._loop.create_task(self._run())

    def write(self, data: bytes) -> None:
        if self._stdin is None or self.closed:
            return
        if not self._unsent and (data := data[self._write_some(data) :]):
            self._loop.add_writer(self._stdin, self._write_unsent)
        self._unsent += data
        if len(self._unsent) > MAX_UNREAD:
            self.close("the engine does not read its input")

    def reset_flood_count(self) -> None:
        """Output that was asked for is no flood."""
        self._flood_count_ends = time.monotonic() + FLOOD_SECONDS
        self._lines_counted = self._bytes_counted = 0

    def close(self, fault: str = "") -> None:
        """The keeper waits a moment, sends TERM, and then KILL. After a fault nothing more is read."""
        if not self.closed:
            self.closed, self._fault = True, fault
            self._tell_keeper_to_end()

    def close_but_spare_jobs(self) -> None:
        self._spares_jobs = not self.closed
        self.close()

    # The life of the process

    async def _run(self) -> None:
        try:
            end = await self._keep(await asyncio.to_thread(_start_keeper, self._listener.prepare))
        except CannotStart as refusal:
            end = ProcessEnd(None, "", str(refusal), refusal.rule)
        except Exception:
            log.exception("failed to run an engine")
            end = ProcessEnd(None, "", RUNNER_FAULT)
        self.closed = True
        self._listener.on_end(end)

    async def _keep(self, keeper: KeeperHandle) -> ProcessEnd:
        with contextlib.ExitStack() as stack:
            self._connect(keeper, stack)
            if self.closed:
                self._tell_keeper_to_end()
            else:
                self._listener.on_start()
            await self._keeper_has_ended.wait()
            reports = self._reported()
            if b"exit" not in reports and b"errno" not in reports:  # the keeper itself was killed
                await asyncio.to_thread(end_marked, keeper.mark)
            for _ in range(LAST_READS):
                for descriptor in list(self._readers):
                    self._read(descriptor)
            spared_jobs = KeptJobs(keeper) if b"spared" in reports else None
        keepers_code = None if spared_jobs else await asyncio.to_thread(keeper.process.wait)
        if number := reports.get(b"errno"):
            advice = "install it" if number == errno.ENOENT else "make it executable"
            raise CannotStart(
                f"cannot run {keeper.program} ({os.strerror(number)}): {advice}, or correct runner.toml"
            )
        code = reports.get(b"exit", keepers_code)
        stderr = self._stderr.decode(errors="replace")
        return ProcessEnd(code, stderr, self._fault, None, _jobs_named_in(self._reports), spared_jobs)

    def _connect(self, keeper: KeeperHandle, stack: contextlib.ExitStack) -> None:
        stdin, stdout, stderr = keeper.process.stdin, keeper.process.stdout, keeper.process.stderr
        assert stdin
        assert stdout
        assert stderr
        self._keeper, self._stdin = keeper, stdin.fileno()
        os.set_blocking(self._stdin, False)
        sources: dict[IO[bytes] | socket.socket, Callable[[bytes], None]] = {
            stdout: self._take_output,
            stderr: self._take_stderr,
            keeper.socket: self._take_reports,
        }
        for source, reader in sources.items():
            descriptor = source.fileno()
            stack.callback(source.close)
            stack.callback(self._stop_reading, descriptor)
            os.set_blocking(descriptor, False)
            self._readers[descriptor] = reader
            self._loop.add_reader(descriptor, self._read, descriptor)
        stack.callback(self._close_stdin)

    def _tell_keeper_to_end(self) -> None:
        """The engine's input stays open until the keeper has listed the jobs.

        Otherwise the engine could exit first, and its own children would be taken for jobs.
        """
        if self._stdin is not None:
            assert self._keeper
            with contextlib.suppress(OSError):  # the keeper has gone, which is about to be heard
                if self._spares_jobs:
                    self._keeper.socket.send(b"s")
                else:
                    self._keeper.socket.shutdown(socket.SHUT_WR)

    def _close_stdin(self) -> None:
        if self._stdin is not None:
            assert self._keeper
            assert self._keeper.process.stdin
            self._loop.remove_writer(self._stdin)
            self._stdin = None
            self._unsent.clear()
            self._keeper.process.stdin.close()

    # Writing

    def _write_some(self, data: bytes | bytearray) -> int:
        assert self._stdin is not None
        try:
            return os.write(self._stdin, data)
        except BlockingIOError:
            return 0
        except BrokenPipeError:  # the engine has gone, which its keeper reports
            return len(data)

    def _write_unsent(self) -> None:
        del self._unsent[: self._write_some(self._unsent)]
        if not self._unsent and self._stdin is not None:
            self._loop.remove_writer(self._stdin)

    # Reading

    def _read(self, descriptor: int) -> None:
        assert self._keeper
        try:
            data = os.read(descriptor, READ_SIZE)
        except BlockingIOError:
            return
        if data and not self._fault:
            try:
                self._readers[descriptor](data)
            except Exception:
                log.exception("failed to read what an engine wrote")
                self.close(RUNNER_FAULT)
        elif descriptor != self._keeper.socket.fileno():
            self._stop_reading(descriptor)
        elif data:
            self._take_reports(data)
        else:
            self._stop_reading(descriptor)
            self._keeper_has_ended.set()

    def _stop_reading(self, descriptor: int) -> None:
        if self._readers.pop(descriptor, None):
            self._loop.remove_reader(descriptor)

    def _take_output(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and (self._unfinished_line or self._long_line):
            self._add_to_line(lines[0])
            lines[0] = bytes(self._long_line.kept if self._long_line else self._unfinished_line)
            self._unfinished_line, self._long_line = bytearray(), None
        if rest:
            self._add_to_line(rest)
        self._count_towards_flood(len(lines), sum(map(len, lines)))
        if lines and not self._fault:
            self._listener.on_lines(lines)

    def _add_to_line(self, data: bytes) -> None:
        if not self._long_line:
            self._unfinished_line += data
            if len(self._unfinished_line) <= LONG_LINE:
                return
            data, self._unfinished_line, self._long_line = (
                bytes(self._unfinished_line),
                bytearray(),
                LongLine(),
            )
        self._long_line.add(data)
        if len(self._long_line.kept) > MAX_LINE or self._long_line.size_as_written > MAX_LINE_AS_WRITTEN:
            self._long_line = None
            self.close(f"the engine wrote a line of more than {MAX_LINE >> 20} MiB")

    def _take_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-STDERR_TAIL:]
        self._count_towards_flood(0, len(data))

    def _take_reports(self, data: bytes) -> None:
        self._reports += data
        reports = self._reported()
        self.pid = reports.get(b"pid")
        if b"listed" in reports:
            self._close_stdin()
        if b"spared" in reports:
            self._keeper_has_ended.set()

    def _reported(self) -> dict[bytes, int]:
        return {word: int(number) for word, number in _lines_of(self._reports) if word != b"job"}

    def _count_towards_flood(self, lines: int, size: int) -> None:
        if time.monotonic() > self._flood_count_ends:
            self.reset_flood_count()
        self._lines_counted += lines
        self._bytes_counted += size
        if self._lines_counted > FLOOD_LINES or self._bytes_counted > FLOOD_BYTES:
            self.close("the engine flooded the runner with output")


def _lines_of(reports: bytes) -> list[list[bytes]]:
    """Each whole line from a keeper, as its two words."""
    return [line.split() for line in reports.split(b"\n")[:-1]]


def _jobs_named_in(reports: bytes) -> list[str]:
    command_lines = (bytes.fromhex(text.decode()) for word, text in _lines_of(reports) if word == b"job")
    return [" ".join(each.replace(b"\0", b" ").decode(errors="replace").split()) for each in command_lines]


def _start_keeper(prepare: Callable[[], ProcessCommand]) -> KeeperHandle:
    try:
        words, folder, env = prepare()
    except CannotStart:
        raise
    except (OSError, Refusal) as error:
        raise CannotStart(f"cannot prepare the session: {error}") from error
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises where it may not look)
        raise CannotStart(f"the folder {folder} is missing: restore it, or correct runner.toml")
    try:
        with contextlib.ExitStack() as unless_started:
            ours, theirs = socket.socketpair()
            unless_started.enter_context(ours)
            with theirs, MARKS.new_mark() as mark:
                process = subprocess.Popen(
                    [sys.executable, "-I", "-S", KEEPER, str(theirs.fileno()), *words],
                    cwd=folder,
                    env=env,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    # Ctrl-C then reaches the runner alone, which closes its sessions in order.
                    start_new_session=True,
                )
            unless_started.pop_all()
    except (OSError, ValueError) as error:
        raise CannotStart(f"cannot start {words[0]}: {error}") from error
    return KeeperHandle(process, ours, mark, words[0])

"""An engine's process, whichever engine it is: lines in, lines out, under a keeper."""

import contextlib
import errno
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple, Protocol

KEEPER = str(Path(__file__).parent.parent / "keeper.py")
MAX_LINE = 32 << 20  # reading an image yields a line of about three times its size
FLOOD_SECONDS = 10.0
FLOOD_LINES = 100_000
FLOOD_BYTES = 128 << 20
MAX_UNREAD = 64 << 20
STDERR_TAIL = 4096
TICK_SECONDS = 0.5


class Ending(NamedTuple):
    code: int | None  # negative for a signal; None if it never ran
    stderr: str
    fault: str  # what the process did wrong, or why it could not start; "" if neither

    def describe(self) -> str:
        if self.fault:
            return self.fault
        how = f"exited with code {self.code}"
        if self.code is not None and self.code < 0:
            how = f"was ended by signal {-self.code} ({signal.strsignal(-self.code)})"
        said = " ".join(" ".join(self.stderr.strip().splitlines()[-3:]).split())[-400:]
        return f"the engine {how}: {said}" if said else f"the engine {how}"


class Listener(Protocol):
    """Called from the process's own thread."""

    def on_lines(self, lines: list[bytes]) -> None: ...

    def on_tick(self) -> None:
        """About twice a second, for deadlines."""

    def on_end(self, ending: Ending) -> None:
        """Once, and last: the process and all that it started are gone."""


class Process:
    """No method blocks, and any thread may call them."""

    def __init__(self, listener: Listener) -> None:
        self.pid: int | None = None
        self._listener = listener
        self._lock = threading.Lock()
        self._stdin: int | None = None
        self._keeper: socket.socket | None = None
        self._unsent = bytearray()
        self._closed = False
        self._fault = ""
        self._partial = bytearray()
        self._stderr = b""
        self._reports = b""
        self._window = (0.0, 0, 0)  # when it began; lines and bytes since

    def start(self, command: list[str], folder: Path, env: dict[str, str]) -> None:
        threading.Thread(target=self._run, args=(command, folder, env), name="engine", daemon=True).start()

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._closed:
                return
            waiting = bool(self._unsent)
            self._unsent += data
            self._flush()
            if self._unsent and not waiting and self._keeper:
                os.write(self._wake, b".")
        if len(self._unsent) > MAX_UNREAD:
            self.close("the engine does not read its input")

    def excuse(self) -> None:
        """Start the count of a flood anew: what follows was asked for."""
        self._window = (time.monotonic(), 0, 0)

    def close(self, fault: str = "") -> None:
        """The keeper waits a moment, sends TERM, then KILL. After a fault no line is read."""
        with self._lock:
            if not self._closed:
                self._closed, self._fault = True, fault
                self._hang_up()

    def _hang_up(self) -> None:
        self._unsent.clear()
        if self._stdin is not None:
            os.close(self._stdin)
            self._stdin = None
        if self._keeper:
            self._keeper.shutdown(socket.SHUT_WR)

    def _flush(self) -> None:
        if self._stdin is None:
            return
        try:
            del self._unsent[: os.write(self._stdin, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()

    def _run(self, command: list[str], folder: Path, env: dict[str, str]) -> None:
        ending = Ending(None, "", "the runner failed while it drove the engine: see the runner's log")
        try:
            with contextlib.ExitStack() as stack:
                ending = self._live(stack, command, folder, env)
        finally:
            self._listener.on_end(ending)

    def _live(
        self, stack: contextlib.ExitStack, command: list[str], folder: Path, env: dict[str, str]
    ) -> Ending:
        if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            return Ending(None, "", f"the folder {folder} is missing: restore it, or correct runner.toml")
        try:
            keeper, ours, woken = self._spawn(stack, command, folder, env)
        except (OSError, ValueError) as error:
            return Ending(None, "", f"cannot start {command[0]}: {error}")
        assert keeper.stdout
        assert keeper.stderr
        self._pump(keeper.stdout.fileno(), keeper.stderr.fileno(), ours.fileno(), woken)
        reports = self._reported()
        if number := reports.get(b"errno"):
            advice = "install it" if number == errno.ENOENT else "make it executable"
            fault = f"cannot run {command[0]} ({os.strerror(number)}): {advice}, or correct runner.toml"
            return Ending(None, "", fault)
        if b"exit" not in reports and self.pid:
            _kill_tree(self.pid)
        code = reports.get(b"exit", keeper.wait())
        return Ending(code, self._stderr.decode(errors="replace"), self._fault)

    def _spawn(
        self, stack: contextlib.ExitStack, command: list[str], folder: Path, env: dict[str, str]
    ) -> tuple["subprocess.Popen[bytes]", socket.socket, int]:
        woken, self._wake = os.pipe()
        stack.callback(os.close, woken)
        stack.callback(os.close, self._wake)
        ours, theirs = socket.socketpair()
        stack.enter_context(ours)
        with theirs:
            keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", KEEPER, str(theirs.fileno()), *command],
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C reaches the runner alone, which closes its sessions in order
            )
        stack.enter_context(keeper)
        stack.callback(self._release)
        assert keeper.stdin
        with self._lock, keeper.stdin as stdin:
            self._keeper, self._stdin = ours, os.dup(stdin.fileno())
            os.set_blocking(self._stdin, False)
            if self._closed:
                self._hang_up()
        return keeper, ours, woken

    def _release(self) -> None:
        self.close()
        with self._lock:
            self._keeper = None

    def _pump(self, stdout: int, stderr: int, keeper: int, woken: int) -> None:
        """Until the keeper has gone, and what the engine wrote before that has been read."""
        readers = {stdout: self._read_lines, stderr: self._read_stderr, keeper: self._read_reports}
        tick = last = time.monotonic()
        while True:
            poll = select.poll()
            for fd in (*readers, woken):
                poll.register(fd, select.POLLIN)
            if self._unsent and (stdin := self._stdin) is not None:
                poll.register(stdin, select.POLLOUT)
            ready = poll.poll(TICK_SECONDS * 1000 if keeper in readers else 0)
            now = time.monotonic()
            if keeper in readers:
                last = now
            elif not ready or now > last + 1:  # whatever still writes has escaped a killed keeper
                return
            for fd, _ in ready:
                if fd == woken:
                    os.read(woken, 4096)
                elif fd not in readers:
                    with self._lock:
                        self._flush()
                elif data := os.read(fd, 1 << 16):
                    readers[fd](data)
                else:
                    del readers[fd]
            if self._fault:
                readers.pop(stdout, None)
                readers.pop(stderr, None)
            elif now - tick >= TICK_SECONDS and not self._closed:
                tick = now
                self._listener.on_tick()

    def _read_lines(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        if len(self._partial) > MAX_LINE:
            self._partial.clear()
            self.close(f"the engine wrote a line of more than {MAX_LINE >> 20} MiB")
        self._count(len(lines), len(data))
        if lines and not self._fault:
            self._listener.on_lines(lines)

    def _read_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-STDERR_TAIL:]
        self._count(0, len(data))

    def _read_reports(self, data: bytes) -> None:
        self._reports += data
        self.pid = self._reported().get(b"pid")

    def _reported(self) -> dict[bytes, int]:
        return {word: int(number) for word, number in map(bytes.split, self._reports.splitlines())}

    def _count(self, lines: int, size: int) -> None:
        if time.monotonic() - self._window[0] > FLOOD_SECONDS:
            self.excuse()
        began, all_lines, all_size = self._window
        self._window = (began, all_lines + lines, all_size + size)
        if all_lines + lines > FLOOD_LINES or all_size + size > FLOOD_BYTES:
            self.close("the engine flooded the runner with output")


def _kill_tree(pid: int) -> None:
    """What can still be done when the keeper itself was killed."""
    import psutil

    with contextlib.suppress(psutil.Error):
        engine = psutil.Process(pid)
        for process in [engine, *engine.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)

"""The private socket behind `otagh mcp`. A credential stands for one process of one session."""

import contextlib
import errno
import functools
import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import BinaryIO

from actors.actor import Address, World
from actors.session.ports import UseTool
from protocol.tools import TOOLS
from runner import bridge, mcp
from runner.boundary import Boundary

log = logging.getLogger(__name__)

AT_ONCE = 8  # requests of one connection; further ones wait to be read
PATIENCE = 10.0  # seconds for a connection to show its credential, and between looks at whether it is good
ENDED = ("This session has ended.", True)


class ToolServer:
    def __init__(self, path: Path, world: World) -> None:
        self._path = path
        self._world = world
        self._sessions: dict[str, tuple[Address, Boundary | None]] = {}
        self._listener = socket.socket(socket.AF_UNIX)
        path.unlink(missing_ok=True)
        with contextlib.chdir(path.parent):  # a socket's address holds only 108 bytes
            self._listener.bind(path.name)
        path.chmod(0o600)
        self._listener.listen()
        self._thread = threading.Thread(target=self._accept, name="tools", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        self._path.unlink(missing_ok=True)

    def grant(self, session: Address, boundary: Boundary | None = None) -> dict[str, str]:
        """The bridge's environment, with a new credential. With a boundary, it can also read within that."""
        credential = os.urandom(24).hex()
        self._sessions[credential] = session, boundary
        return {bridge.SOCKET: str(self._path), bridge.CREDENTIAL: credential}

    def revoke(self, env: dict[str, str]) -> None:
        self._sessions.pop(env.get(bridge.CREDENTIAL, ""), None)

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError as error:
                if error.errno == errno.EINVAL:  # shut down
                    return
                log.error("cannot accept a connection for the room's tools: %s", error)
                time.sleep(1)
            else:
                threading.Thread(target=self._serve, args=[connection], name="tools", daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as stream:
            connection.settimeout(PATIENCE)
            credential = stream.readline(100).decode(errors="replace").strip()
            if not (granted := self._sessions.get(credential)):
                return
            connection.settimeout(None)
            connection.sendall(b"+")
            use, tools = functools.partial(self._use, credential), TOOLS
            if granted[1]:
                from runner import reading

                tools = TOOLS | reading.TOOLS
            writing, free = threading.Lock(), threading.Semaphore(AT_ONCE)

            def answer(line: bytes) -> None:
                try:
                    reply = mcp.reply_to(line, use, tools)
                    with writing, contextlib.suppress(OSError):
                        connection.sendall(reply)
                finally:
                    free.release()

            for line in _lines(stream):
                free.acquire()
                threading.Thread(target=answer, args=[line], name="tool", daemon=True).start()
            for _ in range(AT_ONCE):  # the engine has said all, and may still be listening
                free.acquire()

    def _use(self, credential: str, name: str, arguments: mcp.Json) -> mcp.Answer:
        if not (granted := self._sessions.get(credential)):
            return ENDED
        session, boundary = granted
        if boundary and name not in TOOLS:
            from runner import reading

            return reading.use(boundary, name, arguments)
        answers: SimpleQueue[tuple[str, bool]] = SimpleQueue()
        self._world.tell(session, UseTool(name, arguments, lambda *answer: answers.put(answer)))
        while credential in self._sessions:  # a session that fails may leave it unanswered
            with contextlib.suppress(Empty):
                return answers.get(timeout=PATIENCE)
        return ENDED


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """Of a line that is too long, only enough is kept to tell that it is."""
    while line := stream.readline(mcp.MAX_REQUEST + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(65536)
        if not line.isspace():
            yield line

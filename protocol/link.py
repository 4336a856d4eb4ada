"""What the two ends of the ZeroMQ link share: keys, a socket's settings, and reading it on the event loop."""

import asyncio
import logging
import re
from collections.abc import Callable

import zmq
from zmq.utils import z85

from protocol import frames

log = logging.getLogger(__name__)

BEAT = 5.0  # seconds between a runner's beats
SILENCE = 20.0  # seconds without a word, after which a connection counts as dead
AT_ONCE = 100  # messages that are read before the loop gets to do other things

# These are plain ints, because arithmetic on pyzmq's enums costs more than sending a frame.
EVENTS, POLLIN, NOBLOCK, MORE = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.NOBLOCK), int(zmq.SNDMORE)

Socket = zmq.Socket[bytes]


def new_keys() -> tuple[str, str]:
    """A public key and its secret."""
    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()


def is_key(text: str) -> bool:
    return re.fullmatch(f"[{re.escape(z85.Z85CHARS.decode())}]{{40}}", text) is not None


def link_socket(context: zmq.Context[Socket], kind: zmq.SocketType) -> Socket:
    socket = context.socket(kind)
    socket.maxmsgsize = frames.MAX_FRAME
    socket.linger = 200
    socket.sndhwm = 10_000
    socket.heartbeat_ivl = int(BEAT * 1000)
    socket.heartbeat_timeout = int(SILENCE * 1000)
    return socket


class Reader:
    """Calls `read_one` on the loop for as long as a socket has a message.

    A ZeroMQ socket's descriptor signals only that something has changed, and a send on the socket can use
    that signal up. So whoever sends must call `look_soon`.
    """

    def __init__(self, socket: Socket, read_one: Callable[[], None]) -> None:
        self._socket, self._read_one = socket, read_one
        self._loop = asyncio.get_running_loop()
        self._descriptor = socket.fileno()
        self._look_is_due = False
        self._loop.add_reader(self._descriptor, self._look)
        self.look_soon()

    def look_soon(self) -> None:
        if not self._look_is_due:
            self._look_is_due = True
            self._loop.call_soon(self._look)

    def close(self) -> None:
        self._loop.remove_reader(self._descriptor)
        self._socket.close()

    def _look(self) -> None:
        self._look_is_due = False
        for _ in range(AT_ONCE):
            if self._socket.closed or not self._socket.get(EVENTS) & POLLIN:  # type: ignore[operator]
                return
            try:
                self._read_one()
            except frames.BadFrame as error:
                log.warning("dropped a bad frame: %s", error)
            except Exception:
                log.exception("the link's handler failed")
        self.look_soon()

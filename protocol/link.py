"""What the two ends of the ZeroMQ link share: keys, a socket's settings, and using it on the event loop."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Callable, Iterable
from typing import Any

import zmq
from zmq.utils import z85

from protocol import frames

log = logging.getLogger(__name__)

BEAT = 5.0  # seconds between a runner's beats
SILENCE = 20.0  # seconds without a word, after which a connection counts as dead
AT_ONCE = 20  # messages that are read before the loop gets to do other things
MAX_PARTS = 16  # frames that travel together in one message

# These are plain ints, because arithmetic on pyzmq's enums costs more than sending a frame.
_EVENTS, _POLLIN, _POLLOUT = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.POLLOUT)
_NOBLOCK, _MORE = int(zmq.NOBLOCK), int(zmq.SNDMORE)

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

    A ZeroMQ socket's descriptor signals only that something has changed, and a send on the same socket can
    consume that signal. So after sending, the `Sender` makes this reader check for messages again.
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
        self._look_is_due, more = False, True
        try:
            for _ in range(AT_ONCE):
                if self._socket.closed or not self._socket.get(_EVENTS) & _POLLIN:  # type: ignore[operator]
                    more = False
                    return
                self._read_one()
        finally:
            if more:
                self.look_soon()


class Sender:
    """Sends all the frames of one pass of the loop as one message, so the other end wakes only once.

    ZeroMQ needs to be told which part of a message is the last. So the latest frame is held back until
    another one comes or the pass ends.
    """

    def __init__(self, socket: Socket, reader: Reader) -> None:
        self._socket, self._reader = socket, reader
        self._loop = asyncio.get_running_loop()
        self._route: bytes | None = None
        self._held = b""
        self._parts = 0

    def send(self, data: bytes, route: bytes | None = None) -> bool:
        """Returns False if that connection is gone, or has stopped reading."""
        if self._parts and (route != self._route or self._parts == MAX_PARTS):
            self.flush()
        try:
            if self._parts:
                self._socket.send(self._held, _MORE | _NOBLOCK)
            elif route:
                self._socket.send(route, _MORE | _NOBLOCK)
            elif not self._socket.get(_EVENTS) & _POLLOUT:  # type: ignore[operator]
                raise zmq.Again
        except zmq.ZMQError:
            self._parts = 0
            self._reader.look_soon()
            return False
        if not self._parts:
            self._loop.call_soon(self.flush)
        self._route, self._held, self._parts = route, data, self._parts + 1
        return True

    def flush(self) -> None:
        if self._parts:
            self._parts = 0
            with contextlib.suppress(zmq.ZMQError):  # the connection has just ended, as its monitor will say
                self._socket.send(self._held, _NOBLOCK)
            self._reader.look_soon()


def each_frame(parts: Iterable[bytes], expected: Any, handle: Callable[[Any], None]) -> None:
    """Handles each frame of a message. A bad frame, or a handler that fails, does not affect the others."""
    for part in parts:
        try:
            handle(frames.decode(part, expected))
        except frames.BadFrame as error:
            log.warning("dropped a bad frame: %s", error)
        except Exception:
            log.exception("the link's handler failed")

"""A runner's end of the link. It lives on the event loop, and dials until it is closed."""

import asyncio
import contextlib
import logging
import socket
from typing import Protocol

import zmq
from zmq.utils.monitor import recv_monitor_message

from protocol import frames
from protocol.errors import Refusal
from protocol.identity import Identity
from protocol.link import BEAT, SILENCE, Reader, Sender, Socket, each_frame, link_socket
from protocol.urls import join_address, split_address

log = logging.getLogger(__name__)

UNKNOWN_KEY = "the coordinator does not know this runner's key: enrol the runner again"
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 1.0  # seconds between two tries

_EVENTS = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_DISCONNECTED
    | zmq.EVENT_CONNECT_RETRIED
)


class DialerOwner(Protocol):
    """The callbacks through which a `Dialer` reports to the runner."""

    def hello(self) -> frames.Hello: ...

    def received(self, frame: frames.ToRunner) -> None:
        """`Welcome` comes first on each connection, and whatever was sent before it may be lost."""

    def dropped(self) -> None: ...

    def tick(self) -> None:
        """Called every `BEAT` seconds while the coordinator has accepted the connection."""


def answering_address(address: str) -> str:
    """Choose among the addresses of a name, since ZeroMQ would try only its IPv6 address. This blocks."""
    host, port = split_address(address.removeprefix("tcp://"))
    with contextlib.suppress(OSError, UnicodeError):  # ZeroMQ then fails too, and its caller deals with that
        if len(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)) > 1:
            with socket.create_connection((host, port or 0), timeout=2) as probe:
                return f"tcp://{join_address(probe.getpeername()[0], port)}"
    return address


def dial(dealer: Socket, identity: Identity, address: str) -> None:
    try:
        dealer.ipv6 = True
        dealer.curve_serverkey = identity.coordinator_key.encode()
        dealer.curve_publickey = identity.public_key.encode()
        dealer.curve_secretkey = identity.secret_key.encode()
        dealer.connect(address)
    except zmq.ZMQError as error:
        raise Refusal(f"cannot dial {address}: that address, or a key, is malformed") from error


class Dialer:
    """Each try has a new socket, because after one protocol error a ZeroMQ socket never dials again."""

    def __init__(self, guest: DialerOwner, identity: Identity) -> None:
        self.welcome = False
        self._guest, self._identity = guest, identity
        self._context = zmq.Context()
        self._connected = False
        self._try_is_over = asyncio.Event()
        self._pause = FIRST_PAUSE
        self._tasks = [asyncio.create_task(self._keep_dialling()), asyncio.create_task(self._keep_beating())]

    def send(self, frame: frames.ToCoordinator) -> None:
        """The frame is dropped unless the coordinator has welcomed this connection."""
        if self.welcome:
            self._send(frame)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        self._context.term()

    async def _keep_dialling(self) -> None:
        try:
            while True:
                try:
                    await self._try(await asyncio.to_thread(answering_address, self._identity.address))
                except zmq.ZMQError as error:  # such as when the process is out of descriptors
                    log.error("cannot dial the coordinator, and will try again: %s", error)
                self._drop()
                await asyncio.sleep(self._pause)
                self._pause = min(2 * self._pause, LONGEST_PAUSE)
        except Refusal as refusal:
            self._guest.received(frames.Rejected(str(refusal)))

    async def _try(self, address: str) -> None:
        """Makes one attempt to connect, and returns when it has failed or the connection has ended."""
        self._socket = link_socket(self._context, zmq.DEALER)
        self._socket.immediate = True  # nothing queues for a connection that does not exist yet
        try:
            self._monitor = self._socket.get_monitor_socket(_EVENTS)
        except zmq.ZMQError:
            self._socket.close()
            raise
        self._frame_reader = Reader(self._socket, self._read_frames)
        self._sender = Sender(self._socket, self._frame_reader)
        event_reader = Reader(self._monitor, self._read_event)
        self._try_is_over.clear()
        timer = asyncio.get_running_loop().call_later(SILENCE, self._give_up_unless_connected)
        try:
            dial(self._socket, self._identity, address)
            await self._try_is_over.wait()
        finally:
            self._connected = False
            timer.cancel()
            self._sender.flush()
            self._socket.disable_monitor()
            event_reader.close()
            self._frame_reader.close()

    def _give_up_unless_connected(self) -> None:
        if not self._connected:
            self._try_is_over.set()

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(BEAT)
            if self.welcome:
                self._send(frames.Beat())
                # The tick runs as a separate callback, so an exception in it cannot stop the heartbeats.
                asyncio.get_running_loop().call_soon(self._guest.tick)
            elif self._connected:
                self._greet()

    def _send(self, frame: frames.ToCoordinator) -> None:
        if self._connected and not self._sender.send(frames.encode(frame)):
            self._drop()  # a frame is lost, so both ends must start again from a hello

    def _drop(self) -> None:
        if self.welcome:
            self.welcome = False
            self._guest.dropped()

    def _greet(self) -> None:
        self._drop()
        self._send(self._guest.hello())

    def _read_frames(self) -> None:
        each_frame(self._socket.recv_multipart(), frames.ToRunner, self._hear)

    def _hear(self, frame: frames.ToRunner) -> None:
        if isinstance(frame, frames.Unknown):
            self._greet()
        elif isinstance(frame, frames.Ping):
            self._send(frames.Beat())
        else:
            self.welcome |= isinstance(frame, frames.Welcome)
            self._guest.received(frame)

    def _read_event(self) -> None:
        event = recv_monitor_message(self._monitor)["event"]
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._connected, self._pause = True, FIRST_PAUSE
            self._greet()
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self._guest.received(frames.Rejected(UNKNOWN_KEY))
        else:
            self._try_is_over.set()

"""The two ends of the ZeroMQ link. Each is one thread that owns one socket."""

import logging
import os
import re
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Protocol

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from protocol import frames
from protocol.errors import Refusal
from protocol.identity import Identity
from protocol.urls import join_address

log = logging.getLogger(__name__)

BEAT = 5.0  # seconds between a runner's beats
SILENCE = 20.0  # seconds without a word, after which a connection counts as dead
UNKNOWN_KEY = "the coordinator does not know this runner's key: enrol the runner again"

# Plain ints: arithmetic on pyzmq's enums costs more than sending a frame.
_POLLIN, _NOBLOCK, _MORE = int(zmq.POLLIN), int(zmq.NOBLOCK), int(zmq.SNDMORE)


def new_keys() -> tuple[str, str]:
    """A public key and its secret."""
    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()


def is_key(text: str) -> bool:
    return re.fullmatch(f"[{re.escape(z85.Z85CHARS.decode())}]{{40}}", text) is not None


def dial(socket: zmq.Socket[bytes], identity: Identity) -> None:
    try:
        socket.curve_serverkey = identity.coordinator_key.encode()
        socket.curve_publickey = identity.public_key.encode()
        socket.curve_secretkey = identity.secret_key.encode()
        socket.connect(identity.address)
    except zmq.ZMQError as error:
        raise Refusal(f"cannot dial {identity.address}: that address, or a key, is malformed") from error


class _End(ABC):
    """Other threads hand work to the socket's owner through a deque, and wake it through a pipe."""

    def __init__(self, kind: zmq.SocketType, events: int, tick: float) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(kind)
        self._socket.maxmsgsize = frames.MAX_FRAME
        self._socket.linger = 200
        self._socket.ipv6 = True
        self._socket.sndhwm = 10_000
        self._socket.heartbeat_ivl = int(BEAT * 1000)
        self._socket.heartbeat_timeout = int(SILENCE * 1000)
        self._monitor = self._socket.get_monitor_socket(events)
        self._wake_read, self._wake_write = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._readers: dict[zmq.Socket[bytes] | int, Callable[[], None]] = {
            self._monitor: lambda: self._event(recv_monitor_message(self._monitor)["event"]),
            self._wake_read: self._work,
            self._socket: self._receive,
        }
        self._jobs: deque[Callable[[], object]] = deque()
        self._called = False  # it has been woken, and has yet to look at its jobs
        self._tick_seconds = tick
        self._open = True
        self._woke: float | None = None  # while it is at work
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def call(self, job: Callable[[], object]) -> None:
        """Run `job` on the link's thread, after those handed over before it."""
        if self._open:
            self._jobs.append(job)
            if not self._called:
                self._called = True
                os.write(self._wake_write, b"!")

    def stuck(self, seconds: float) -> list[str]:
        woke = self._woke
        return (
            ["the link"]
            if not self._thread.is_alive() or (woke and time.monotonic() - woke > seconds)
            else []
        )

    def close(self) -> None:
        if self._thread.is_alive():
            self.call(lambda: setattr(self, "_open", False))
            self._thread.join()
        self._open = False
        self._context.destroy()
        os.close(self._wake_read)
        os.close(self._wake_write)

    def _run(self) -> None:
        poller = zmq.Poller()
        for source in self._readers:
            poller.register(source, _POLLIN)
        next_tick = time.monotonic() + self._tick_seconds
        while self._open:
            self._woke = None
            ready = poller.poll(max(1, int((next_tick - time.monotonic()) * 1000)))
            self._woke = time.monotonic()
            for source, _ in ready:
                self._guarded(self._readers[source])
            if time.monotonic() >= next_tick:
                next_tick = time.monotonic() + self._tick_seconds
                self._guarded(self._tick)

    def _work(self) -> None:
        os.read(self._wake_read, 65536)
        self._called = False
        while self._jobs:
            self._guarded(self._jobs.popleft())

    @staticmethod
    def _guarded(job: Callable[[], object]) -> None:
        try:
            job()
        except frames.BadFrame as error:
            log.warning("dropped a bad frame: %s", error)
        except Exception:
            log.exception("the link's handler failed")

    @abstractmethod
    def _receive(self) -> None: ...

    @abstractmethod
    def _event(self, event: int) -> None: ...

    @abstractmethod
    def _tick(self) -> None: ...


class Host(Protocol):
    """The coordinator's side. Each method is called on the link's thread."""

    def knows(self, key: str) -> bool: ...

    def received(self, key: str, route: bytes, frame: frames.ToCoordinator) -> None:
        """`key` is authenticated. `route` names one connection, and proves nothing."""

    def dropped(self) -> None:
        """Some connection has closed; ZeroMQ does not say which."""

    def tick(self) -> None: ...


class Listener(_End):
    def __init__(self, host: Host, interface: str, port: int, secret_key: str) -> None:
        super().__init__(zmq.ROUTER, zmq.EVENT_DISCONNECTED, tick=1.0)
        self._host = host
        # With no ZAP handler, CURVE would accept any key.
        self._zap = self._context.socket(zmq.REP)
        self._zap.bind("inproc://zeromq.zap.01")
        self._readers[self._zap] = self._authenticate
        self._socket.curve_server = True
        self._socket.curve_secretkey = secret_key.encode()
        self._socket.router_mandatory = True
        self._socket.ipv6 = ":" in interface
        try:
            self._socket.bind(f"tcp://{join_address(interface, port or '*')}")
        except zmq.ZMQError as error:
            self.close()
            raise Refusal(
                f"cannot listen for runners on {interface}:{port} ({os.strerror(error.errno or 0)}): "
                "change link_port in coordinator.toml, or run `otagh up --port 0`"
            ) from error
        self.port = int(self._socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def send(self, route: bytes, data: bytes) -> bool:
        """Only on the link's thread. False if that connection is gone, or has stopped reading."""
        try:
            self._socket.send(route, _MORE | _NOBLOCK)
            self._socket.send(data, _NOBLOCK)
        except zmq.ZMQError:
            return False
        return True

    def _authenticate(self) -> None:
        version, request, _, _, _, mechanism, *credentials = self._zap.recv_multipart()
        key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
        status = b"200" if self._host.knows(key.decode()) else b"400"
        self._zap.send_multipart([version, request, status, b"", key, b""])

    def _receive(self) -> None:
        route, *_, body = self._socket.recv_multipart(copy=False)
        frame = frames.decode(body.bytes, frames.ToCoordinator)
        self._host.received(str(body.get("User-Id")), route.bytes, frame)

    def _event(self, event: int) -> None:
        self._host.dropped()

    def _tick(self) -> None:
        self._host.tick()


class Guest(Protocol):
    """The runner's side. Each method is called on the link's thread."""

    def hello(self) -> frames.Hello: ...

    def received(self, frame: frames.ToRunner) -> None:
        """`Welcome` comes first on each connection: whatever was sent before it may be lost."""

    def dropped(self) -> None: ...

    def tick(self) -> None:
        """Every `BEAT` seconds, while welcome."""


class Dialer(_End):
    """Dials until it is closed, and says hello on each new connection."""

    def __init__(self, guest: Guest, identity: Identity) -> None:
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
        super().__init__(zmq.DEALER, events, tick=BEAT)
        self._guest = guest
        self._welcome = False
        self._socket.immediate = True  # nothing queues for a connection that does not exist yet
        self._socket.reconnect_ivl_max = 1000
        try:
            dial(self._socket, identity)
        except Refusal:
            self.close()
            raise

    @property
    def welcome(self) -> bool:
        return self._welcome

    def send(self, frame: frames.ToCoordinator) -> None:
        """From any thread. Dropped unless the coordinator has welcomed this connection."""
        data = frames.encode(frame)
        if threading.current_thread() is not self._thread:
            self.call(lambda: self._send(data) if self._welcome else None)
        elif self._welcome:
            self._send(data)  # at once, so that what answers a `Welcome` goes before all that is queued

    def _send(self, data: bytes) -> None:
        try:
            self._socket.send(data, _NOBLOCK)
        except zmq.Again:
            self._drop()  # a frame is lost, so both ends must start again from a hello

    def _drop(self) -> None:
        if self._welcome:
            self._welcome = False
            self._guest.dropped()

    def _greet(self) -> None:
        self._drop()
        self._send(frames.encode(self._guest.hello()))

    def _receive(self) -> None:
        frame = frames.decode(self._socket.recv_multipart()[-1], frames.ToRunner)
        if isinstance(frame, frames.Unknown):
            self._greet()
        elif isinstance(frame, frames.Ping):
            self._send(frames.encode(frames.Beat()))
        else:
            self._welcome |= isinstance(frame, frames.Welcome)
            self._guest.received(frame)

    def _event(self, event: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._greet()
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self._guest.received(frames.Rejected(UNKNOWN_KEY))
        else:
            self._drop()

    def _tick(self) -> None:
        if self._welcome:
            self._send(frames.encode(frames.Beat()))
            self._guest.tick()
        else:
            self._greet()

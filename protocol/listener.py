"""The coordinator's end of the link. It lives on the event loop."""

import asyncio
import os
from functools import partial
from typing import Protocol

import zmq
from zmq.utils import z85

from protocol import frames
from protocol.errors import Refusal
from protocol.link import Reader, Sender, each_frame, link_socket
from protocol.urls import join_address

TICK = 1.0  # seconds


class ListenerOwner(Protocol):
    """The callbacks through which a `Listener` reports to the coordinator."""

    def knows(self, key: str) -> bool: ...

    def received(self, key: str, route: bytes, frame: frames.ToCoordinator) -> None:
        """`key` is authenticated. `route` names one connection, and proves nothing."""

    def dropped(self) -> None:
        """Some connection has closed, though ZeroMQ does not say which."""

    def tick(self) -> None:
        """Called every `TICK` seconds."""


class Listener:
    def __init__(self, host: ListenerOwner, interface: str, port: int, secret_key: str) -> None:
        self._host = host
        self._context = zmq.Context()
        # With no handler for ZeroMQ's authentication protocol, CURVE would accept any key.
        self._authenticator = self._context.socket(zmq.REP)
        self._authenticator.bind("inproc://zeromq.zap.01")
        self._socket = link_socket(self._context, zmq.ROUTER)
        self._socket.curve_server = True
        self._socket.curve_secretkey = secret_key.encode()
        self._socket.router_mandatory = True
        self._socket.ipv6 = ":" in interface
        self._monitor = self._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        try:
            self._socket.bind(f"tcp://{join_address(interface, port or '*')}")
        except zmq.ZMQError as error:
            self._context.destroy()
            raise Refusal(
                f"cannot listen for runners on {interface}:{port} ({os.strerror(error.errno or 0)}): "
                "change link_port in coordinator.toml, or run `otagh up --port 0`"
            ) from error
        self.port = int(self._socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
        self._frame_reader = Reader(self._socket, self._read_frames)
        self._sender = Sender(self._socket, self._frame_reader)
        self._other_readers = [
            Reader(self._authenticator, self._authenticate),
            Reader(self._monitor, self._read_disconnection),
        ]
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)

    def send(self, route: bytes, data: bytes) -> bool:
        """Returns False if that connection is gone, or has stopped reading."""
        return self._sender.send(data, route)

    def close(self) -> None:
        self._timer.cancel()
        self._sender.flush()
        self._socket.disable_monitor()
        for reader in (self._frame_reader, *self._other_readers):
            reader.close()
        self._context.term()

    def _authenticate(self) -> None:
        version, request, _, _, _, mechanism, *credentials = self._authenticator.recv_multipart()
        key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
        status = b"200" if self._host.knows(key.decode()) else b"400"
        self._authenticator.send_multipart([version, request, status, b"", key, b""])

    def _read_frames(self) -> None:
        route = self._socket.recv()
        body = self._socket.recv(copy=False)  # only an uncopied message tells its sender's key
        key, parts = str(body.get("User-Id")), [body.bytes]
        if body.more:
            parts += self._socket.recv_multipart()
        each_frame(parts, frames.ToCoordinator, partial(self._host.received, key, route))

    def _read_disconnection(self) -> None:
        self._monitor.recv_multipart()
        self._host.dropped()
        # The monitor may say so before the socket knows, and until then a turn could be sent into the void.
        asyncio.get_running_loop().call_later(0.01, self._report_drop_again)

    def _report_drop_again(self) -> None:
        if not self._socket.closed:
            self._host.dropped()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)
        self._host.tick()

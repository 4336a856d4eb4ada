"""Enrols a runner. An invitation holds keys that work only once, to register the runner's own keys."""

import base64
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import zmq
from msgspec.structs import astuple, replace
from zmq.utils.monitor import recv_monitor_message

from protocol import frames
from protocol.dialer import UNKNOWN_KEY, answering_address, dial
from protocol.errors import Forbidden, Refusal
from protocol.identity import Identity
from protocol.link import is_key, new_keys

PREFIX = "otagh-runner-"
PATIENCE = 10.0  # seconds
ADDRESS = re.compile(r"tcp://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):[1-9][0-9]{0,4}")


def token_of(invitation: Identity) -> str:
    return PREFIX + base64.urlsafe_b64encode(msgspec.msgpack.encode(astuple(invitation))).decode().rstrip("=")


def read_token(token: str) -> Identity:
    text = "".join(token.split())  # a terminal may have wrapped it
    try:
        packed = base64.urlsafe_b64decode(text.removeprefix(PREFIX) + "==")
        name, address, *keys = msgspec.msgpack.decode(packed, type=tuple[str, str, str, str, str])
        if ADDRESS.fullmatch(address) and all(map(is_key, keys)):
            return Identity(name, address, *keys)
    except (ValueError, msgspec.DecodeError):
        pass
    raise Refusal(f"that is not a whole invitation: copy all of it, from {PREFIX} to the end")


def enrol(invitation: Identity) -> Identity:
    """The new secret key is made here, and never leaves this machine."""
    public, secret = new_keys()
    try:
        with connected(invitation, PATIENCE) as socket:
            socket.send(frames.encode(frames.Enrol(public)))
            answer = frames.decode(socket.recv(), frames.Enrolled | frames.Rejected)
    except Forbidden:
        raise Forbidden("this invitation is used or expired: `otagh runner invite` makes another") from None
    except zmq.Again:
        raise Refusal("the coordinator did not answer: see its log, and try again") from None
    if isinstance(answer, frames.Rejected):
        raise Refusal(answer.reason)
    return replace(invitation, public_key=public, secret_key=secret)


@contextmanager
def connected(identity: Identity, seconds: float) -> Iterator[zmq.Socket[bytes]]:
    """Opens a connection on which each end has proved its key.

    No `Hello` is sent, so a runner that is already connected with this key is not disturbed.
    """
    context = zmq.Context()
    try:
        socket = context.socket(zmq.DEALER)
        socket.rcvtimeo = int(seconds * 1000)
        events = zmq.EVENT_CONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH
        monitor = socket.get_monitor_socket(events)
        dial(socket, identity, answering_address(identity.address))
        deadline, event = time.monotonic() + seconds, None
        while event != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            if (left := deadline - time.monotonic()) <= 0 or not monitor.poll(int(left * 1000)):
                raise Refusal(
                    f"{identity.address} answers, but not with the coordinator's key: check the address"
                    if event
                    else f"no answer at {identity.address}: check that the coordinator runs, "
                    "that its link_host lets other machines in, and that no firewall closes the port"
                )
            if (event := recv_monitor_message(monitor)["event"]) == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise Forbidden(UNKNOWN_KEY)
        yield socket
    finally:
        context.destroy(linger=0)

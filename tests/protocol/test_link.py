"""Both ends of the link, on loopback."""

import contextlib
import errno
import socket
from queue import SimpleQueue

import pytest
import zmq
from msgspec.structs import replace

from protocol import frames
from protocol.dialer import Dialer, answering_address
from protocol.errors import Refusal
from protocol.link import new_keys
from protocol.listener import Listener
from tests.support.hub import PATIENCE, Hub, until
from tests.support.loop import LoopThread


class Guest:
    def __init__(self, identity):
        self.frames = SimpleQueue()
        self.drops = 0
        self.thread = LoopThread()
        self.link = self.thread.do(Dialer, self, identity)

    def send(self, *sent):
        self.thread.do(lambda: [self.link.send(frame) for frame in sent])

    def close(self):
        self.thread.do(self.link.close)
        self.thread.close()

    def hello(self):
        return frames.Hello(frames.VERSION, "process", "journal", frames.Offer([], True, True))

    def received(self, frame):
        self.frames.put(frame)

    def dropped(self):
        self.drops += 1

    def tick(self):
        pass

    def next(self):
        return self.frames.get(timeout=PATIENCE)


@pytest.fixture
def hub():
    hub = Hub()
    yield hub
    hub.close()


@pytest.fixture
def dial(hub):
    guests = []

    def dial(**changes):
        guests.append(Guest(replace(hub.identity, **changes)))
        return guests[-1]

    yield dial
    for guest in guests:
        guest.close()


@pytest.fixture
def guest(dial):
    guest = dial()
    assert guest.next() == frames.Welcome()
    return guest


def test_frames_arrive_in_order_under_the_runners_key(hub, guest):
    guest.send(*(frames.Fetch("main", "file", offset) for offset in range(1500)))
    hub.expect(frames.Fetch, offset=1499)
    assert [fetch.offset for fetch in hub.heard(frames.Fetch)] == list(range(1500))
    assert hub.keys == {hub.identity.public_key}


def test_an_unknown_key_is_told_so_and_never_heard(hub, dial):
    public, secret = new_keys()
    assert "does not know this runner's key" in dial(public_key=public, secret_key=secret).next().reason
    assert not hub.frames


def test_nothing_is_sent_before_the_welcome(hub, dial):
    hub.welcome = None
    guest = dial()
    hub.expect(frames.Hello)
    guest.send(frames.Fetch("main", "early", 0))
    hub.send(frames.Welcome())
    guest.next()
    guest.send(frames.Fetch("main", "late", 0))
    assert hub.expect(frames.Fetch).file == "late"


def test_a_runner_dials_again_after_an_http_answer_on_the_links_port(hub, guest):
    def answer_as_a_web_server():
        with socket.create_server(("127.0.0.1", hub.listener.port)) as server, server.accept()[0] as caller:
            caller.sendall(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n" * 4)
            with contextlib.suppress(ConnectionError):
                while caller.recv(100):
                    pass

    hub.restart(meanwhile=answer_as_a_web_server)
    assert guest.next() == frames.Welcome()


@pytest.mark.parametrize("step", ["protocol.dialer.link_socket", "zmq.Socket.get_monitor_socket"])
def test_a_runner_dials_again_after_it_was_out_of_descriptors(hub, dial, monkeypatch, step):
    def fail_once(*_):
        monkeypatch.undo()
        raise zmq.ZMQError(errno.EMFILE)

    monkeypatch.setattr(step, fail_once)
    assert dial().next() == frames.Welcome()


def test_a_name_is_dialled_at_the_address_that_answers(hub, dial, monkeypatch):
    port, resolve = hub.listener.port, socket.getaddrinfo
    both = [
        *resolve("::1", port, type=socket.SOCK_STREAM),
        *resolve("127.0.0.1", port, type=socket.SOCK_STREAM),
    ]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: both)
    assert dial(address=f"tcp://localhost:{port}").next() == frames.Welcome()
    assert answering_address(f"tcp://localhost:{port}") == f"tcp://127.0.0.1:{port}"


def test_a_runner_says_hello_again_after_a_restart_or_when_it_is_unknown(hub, guest):
    hub.restart()
    assert (guest.next(), guest.drops) == (frames.Welcome(), 1)
    hub.send(frames.Unknown())
    assert (guest.next(), guest.drops) == (frames.Welcome(), 2)


def test_a_bad_frame_costs_only_itself(hub, guest):
    hub.send_bytes(b"\xc1 rubbish")
    guest.send(frames.Ack("the wrong way"))
    hub.send(frames.Ping())
    assert hub.expect(frames.Beat)
    assert guest.drops == 0


def test_an_oversized_frame_costs_the_connection_which_comes_back(hub, guest):
    guest.send(frames.Fetch("main", "x" * frames.MAX_FRAME, 0))
    assert guest.next() == frames.Welcome()
    until(lambda: hub.drops)
    assert not hub.heard(frames.Fetch)


def test_a_port_that_is_taken_says_what_to_do(hub):
    with pytest.raises(Refusal, match="change link_port"):
        hub.thread.do(Listener, hub, "127.0.0.1", hub.listener.port, new_keys()[1])

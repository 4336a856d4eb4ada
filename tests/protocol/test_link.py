"""Both ends of the link, on loopback."""

import threading
from queue import SimpleQueue

import pytest
from msgspec.structs import replace

from protocol import frames
from protocol.errors import Refusal
from protocol.link import Dialer, Listener, new_keys
from tests.support.hub import PATIENCE, Hub, until


class Guest:
    def __init__(self, identity):
        self.frames = SimpleQueue()
        self.drops = 0
        self.link = Dialer(self, identity)
        self.link.start()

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
    hub.listener.close()


@pytest.fixture
def dial(hub):
    guests = []

    def dial(**changes):
        guests.append(Guest(replace(hub.identity, **changes)))
        return guests[-1]

    yield dial
    for guest in guests:
        guest.link.close()


@pytest.fixture
def guest(dial):
    guest = dial()
    assert guest.next() == frames.Welcome()
    return guest


def test_frames_of_many_threads_arrive_in_order_under_the_runners_key(hub, guest):
    def send(name):
        for offset in range(500):
            guest.link.send(frames.Fetch("main", name, offset))

    for name in "abc":
        threading.Thread(target=send, args=[name]).start()
    for name in "abc":
        hub.expect(frames.Fetch, file=name, offset=499)
        assert [fetch.offset for fetch in hub.heard(frames.Fetch, file=name)] == list(range(500))
    assert hub.keys == {hub.identity.public_key}


def test_an_unknown_key_is_told_so_and_never_heard(hub, dial):
    public, secret = new_keys()
    assert "does not know this runner's key" in dial(public_key=public, secret_key=secret).next().reason
    assert not hub.frames


def test_nothing_is_sent_before_the_welcome(hub, dial):
    hub.welcome = None
    guest = dial()
    hub.expect(frames.Hello)
    guest.link.send(frames.Fetch("main", "early", 0))
    sent = threading.Event()
    guest.link.call(sent.set)
    assert sent.wait(PATIENCE)
    hub.send(frames.Welcome())
    guest.next()
    guest.link.send(frames.Fetch("main", "late", 0))
    assert hub.expect(frames.Fetch).file == "late"


def test_what_answers_a_welcome_goes_before_what_other_threads_queued(hub, guest):
    def answer(_):
        other = threading.Thread(target=guest.link.send, args=[frames.Fetch("main", "queued", 0)])
        other.start()
        other.join()
        guest.link.send(frames.Fetch("main", "answer", 0))

    guest.received = answer
    hub.send(frames.Welcome())
    hub.expect(frames.Fetch, file="queued")
    assert hub.heard(frames.Fetch)[0].file == "answer"


def test_a_runner_says_hello_again_after_a_restart_or_when_it_is_unknown(hub, guest):
    hub.restart()
    assert (guest.next(), guest.drops) == (frames.Welcome(), 1)
    hub.send(frames.Unknown())
    assert (guest.next(), guest.drops) == (frames.Welcome(), 2)


def test_a_bad_frame_costs_only_itself(hub, guest):
    hub.send_bytes(b"\xc1 rubbish")
    guest.link.send(frames.Ack("the wrong way"))
    hub.send(frames.Ping())
    assert hub.expect(frames.Beat)
    assert guest.drops == 0


def test_an_oversized_frame_costs_the_connection_which_comes_back(hub, guest):
    guest.link.send(frames.Fetch("main", "x" * frames.MAX_FRAME, 0))
    assert guest.next() == frames.Welcome()
    until(lambda: hub.drops)
    assert not hub.heard(frames.Fetch)


def test_a_port_that_is_taken_says_what_to_do(hub):
    with pytest.raises(Refusal, match="change link_port"):
        Listener(hub, "127.0.0.1", hub.listener.port, new_keys()[1])

import contextlib

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol import frames
from protocol.frames import BadFrame, ToCoordinator, ToRunner, decode, encode
from protocol.rules import Rule
from tests.support.sessions import start_frame

ENDED = frames.Ended(
    "main", "s", "r", "failed", True, "سلام", rule=Rule.NO_RERUN, own=frames.Own("authorised", 1)
)


@pytest.mark.parametrize(
    ("frame", "kinds"),
    [
        (ENDED, ToCoordinator),
        (start_frame("r", files=[frames.File("f", 1, "a", "", 2, "sum")], secrets={"A": "b"}), ToRunner),
        (frames.Chunk("f", 0, bytes(range(256))), ToRunner),
        (frames.Welcome([frames.Stop("main", "s", 2, ["r"])]), ToRunner),
    ],
)
def test_a_frame_comes_back_as_it_went(frame, kinds):
    assert decode(encode(frame), kinds) == frame


def test_unknown_fields_are_ignored():
    assert decode(msgpack.packb({"type": "Ack", "run": "r", "new": [1]}), ToRunner) == frames.Ack("r")


def test_half_a_surrogate_pair_does_not_cost_the_frame():
    assert decode(encode(frames.ToolResult("id", "a\ud83db")), ToRunner).text == "a?b"


@pytest.mark.parametrize(
    "data",
    [
        b"",
        encode(ENDED),
        encode(frames.Ack("r"))[:-1],
        msgpack.packb({"type": "Ack", "run": 1}),
        b"\x91" * 100_000,
        b"\xdd\xff\xff\xff\xff",
    ],
    ids=["empty", "wrong way", "cut", "wrong type", "deep", "huge"],
)
def test_a_bad_frame_is_the_peers_fault(data):
    with pytest.raises(BadFrame):
        decode(data, ToRunner)


@given(st.integers(0, len(encode(ENDED)) - 1), st.binary(min_size=1, max_size=4))
def test_a_damaged_frame_is_valid_or_bad_and_nothing_else(at, damage):
    data = encode(ENDED)
    with contextlib.suppress(BadFrame):
        assert isinstance(decode(data[:at] + damage + data[at + len(damage) :], ToCoordinator), frames.Frame)

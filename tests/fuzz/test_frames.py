import contextlib
import tempfile
from pathlib import Path

import msgpack
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from protocol import frames
from protocol.frames import BadFrame, decode, encode
from tests.fuzz.strategies import bent, damaged, fuzz, instances
from tests.support.rig import Rig

ANY = frames.ToRunner | frames.ToCoordinator
every_frame = instances(ANY)


@fuzz
@given(every_frame)
def test_every_frame_comes_back_as_it_went(frame):
    assert decode(encode(frame), ANY) == frame


@fuzz
@given(every_frame, st.data())
def test_a_spoilt_frame_is_bad_or_is_one_that_can_be_sent_on(frame, data):
    plain = msgpack.unpackb(encode(frame))
    spoilt = data.draw(bent(plain).map(msgpack.packb) | damaged(encode(frame)) | st.binary())
    with contextlib.suppress(BadFrame):
        found = decode(spoilt, ANY)
        assert type(decode(encode(found), ANY)) is type(found)


def ended(**usage):
    return frames.Ended("", "", "", "done", True, usage=frames.Usage(**usage))


@settings(fuzz, max_examples=fuzz.max_examples // 5)
@given(st.lists(instances(frames.ToRoom), min_size=1, max_size=4))
@example([ended(input=2**63)])
@example([ended(cost=float("inf"))])
@example([ended(cost=float("nan"))])
def test_no_frame_from_a_runner_breaks_a_room_or_what_it_has_on_disk(heard):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing((rig := Rig(Path(folder))).database):
        rig.room("main", "api", "web")
        rig.say("@api go")
        start = rig.start("api")
        for frame in heard:
            ours = {name: getattr(start, name) for name in ("room", "session", "run") if hasattr(frame, name)}
            with contextlib.suppress(BadFrame):
                rig.hear(decode(encode(replace(frame, **ours)), frames.ToCoordinator))
        rig.restart()
        rig.say("@web and you")
        rig.reply("web", "Here.")
        assert rig.turns()[0].member == "api"
        assert "Here." in [message.text for message in rig.messages()]

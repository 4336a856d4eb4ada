"""A frame past the limit costs the runner its link at every try, so the coordinator must never make one."""

import pytest

from actors.room import commands
from actors.room.commands import MAX_MESSAGE
from actors.room.prompt import CATCH_UP, MAX_FILES
from actors.rules.names import MAX_NAME
from coordinator.vault import MAX_SECRET_BYTES
from protocol import frames
from protocol.frames import MAX_FRAME, MAX_OUTLINE, MAX_REPLY, encode

WIDE = "😀"  # four bytes
LONGEST = "@api " + WIDE * (MAX_MESSAGE - 5)


@pytest.fixture
def rig(rig):
    """With the longest brief and the most secrets, which share each `Start` with the prompt."""
    rig.set(rules=WIDE * 50_000, topic=WIDE * 1000)
    for number in range(8):
        value = "x" * (MAX_SECRET_BYTES // 8)
        rig.directory.vault.set("api", f"S{number}", value, rig.directory.folder_of("api"))
    yield rig
    assert max(len(encode(frame)) for frame in rig.sent) < MAX_FRAME


def wait_for_the_runner(rig, *messages):
    rig.disconnect()
    for message in messages:
        rig.say(*message)
    rig.reconnect()


def fits(rig):
    return len(encode(rig.start("api"))) < MAX_FRAME


@pytest.mark.parametrize(
    "text", [LONGEST, "@api" + "\x85" * (MAX_MESSAGE - 4)], ids=["wide", "all line breaks"]
)
def test_many_long_calls_and_their_retry(rig, text):
    wait_for_the_runner(rig, *[[text]] * 15)
    assert fits(rig)
    rig.reply("api", outcome="failed")
    rig.do(commands.Retry, rig.turn("api").id)
    assert "pressed Retry" in rig.start("api").prompt
    assert fits(rig)


def test_many_files(rig):
    files = [frames.File(f"{n:016}", 0, WIDE * 255, ".png", frames.MAX_FILE, "0" * 64) for n in range(20)]
    wait_for_the_runner(rig, *[["see these", None, files]] * 400, ["@api look"])
    assert fits(rig)
    start = rig.start("api")
    assert (len(start.files), start.files[-1].seq) == (MAX_FILES, 400)
    assert f"Only the latest {MAX_FILES} files" in start.prompt


def test_the_longest_reply_as_context_and_as_history(rig):
    rig.say("@web go")
    rig.reply("web", "\n".join("a" * (MAX_REPLY // 2)), activity=[WIDE * 2000] * MAX_OUTLINE)
    wait_for_the_runner(rig, [LONGEST])
    assert fits(rig)
    assert "left out" in rig.use("api", "history", before=3, limit=200).text


def test_the_largest_outcome_and_a_welcome_with_ten_thousand_stops(rig):
    rig.say("@api go")
    start = rig.start("api")
    room, line = "𠀀" * MAX_NAME, WIDE * 2001
    ended = frames.Ended(
        room, start.session, start.run, "done", True, "x" * MAX_REPLY, [line] * MAX_OUTLINE, reason=line
    )
    welcome = frames.Welcome([frames.Stop(room, start.session, 2**40, [start.run] * 2)] * 10_000)
    assert max(len(encode(ended)), len(encode(welcome))) < MAX_FRAME


def test_unseen_text_just_under_its_limit_comes_whole(rig):
    texts = [letter * (CATCH_UP // 2 - 100) for letter in "ab"]
    wait_for_the_runner(rig, *[[text] for text in texts], ["@api look"])
    assert [text in rig.start("api").prompt for text in [*texts, "left out"]] == [True, True, False]

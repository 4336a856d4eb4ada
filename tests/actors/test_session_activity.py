"""What a session makes of an engine's narration, tool calls and usage."""

import json

import pytest

from actors.engine import Background, Exited, Finished, SetAside, Spent, ToolBegan, ToolEnded, Wrote
from actors.rules.mentions import find_mentions
from actors.session.activity import MAX_INPUT, MAX_NARRATION, MAX_OUTPUT, MAX_RUNNING_CALLS
from actors.session.reply import CUT
from protocol import frames
from protocol.frames import MAX_REPLY, Activity, Usage
from tests.support.sessions import Bench

rule = pytest.mark.rule
KEY = 'sk-"quoted"-0123456789abcdef'


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    yield made
    made.journal.close()


def call(run, id, parent=None, **arguments):
    return ToolBegan(run, id, "Bash", "make", arguments, parent)


def entries(bench):
    return list({entry.number: entry for frame in bench.sent(Activity) for entry in frame.entries}.values())


@rule("reply-is-last")
@pytest.mark.parametrize(("last", "reply"), [("Done.", ("Done.", False)), ("\n", ("@web later", True))])
def test_the_reply_is_the_last_text_and_says_if_work_followed_it(bench, last, reply):
    engine, run = bench.busy()
    engine.says(
        Wrote(run, "@web later"), SetAside(run), call(run, "1"), Wrote(run, last), Finished(run, "done")
    )
    assert (bench.ended(run).text, bench.ended(run).is_narration) == reply
    assert [(entry.text, entry.state) for entry in entries(bench)] == [
        ("@web later", "ok"),
        ("make", "failed"),
    ]


@rule("usage-live")
def test_usage_alone_costs_no_frame(bench):
    engine, run = bench.busy()
    engine.says(Spent(run, Usage(cost=1.0)))
    engine.says(Finished(run, "done", usage=Usage(3)))
    assert (bench.sent(Activity), bench.ended(run).usage) == ([], Usage(3, cost=1.0))


@rule("reply-is-last")
@pytest.mark.parametrize("piece", [1000, 3 * MAX_REPLY])
@pytest.mark.parametrize("filler", ["س", "x @db\n"])
def test_a_long_reply_is_cut_in_the_middle_and_its_code_stays_code(bench, filler, piece):
    engine, run = bench.busy()
    text = f"@api see:\n```\n{filler * (2 * MAX_REPLY // len(filler))}\n```\n@web your turn"
    for start in range(0, len(text), piece * 50):
        engine.says(Wrote(run, text[start : start + piece * 50]))
        bench.world.advance(bench.pace)
    engine.says(Finished(run, "done"))
    reply = bench.ended(run).text
    assert MAX_REPLY - 3000 < len(reply.encode()) <= MAX_REPLY
    beginning, end = reply.split(CUT)
    assert (beginning[:13], beginning[-4:], end[:4], end[-14:]) == (text[:13], "\n```", "```\n", text[-14:])
    assert find_mentions(
        f"{beginning[:99]}{beginning[-99:]}{CUT}{end[:99]}{end[-99:]}", ["api", "web", "db"]
    )[0] == ["api", "web"]


@rule("masking", "activity")
def test_every_part_is_masked_before_it_is_cut_and_every_frame_fits(bench):
    engine, run = bench.busy(secrets={"KEY": KEY, "PIN": "20270104"})
    engine.says(Wrote(run, "😀" * (MAX_NARRATION // 2 - 10) + KEY + "😀" * MAX_NARRATION), SetAside(run))
    many = {f"text {number}": "😀" * 3000 for number in range(20)}
    engine.says(
        call(run, "small", nested={KEY: [KEY, 20270104, 7]}),
        *(call(run, str(n), **many) for n in range(1100)),
    )
    engine.says(ToolEnded(run, "1099", False, KEY + "x" * (MAX_OUTPUT - 10)))
    bench.world.advance(bench.pace)
    narration, small, *others = entries(bench)
    assert "0123456789" not in repr(bench.frames)
    assert json.loads(small.input) == {"nested": {"[secret]": ["[secret]", "[secret]", 7]}}
    assert len(narration.text) < MAX_NARRATION + 10
    assert max(len(entry.input) for entry in others) <= MAX_INPUT
    assert sum(entry.state == "running" for entry in others) == MAX_RUNNING_CALLS - 1
    assert max(len(frames.encode(frame)) for frame in bench.sent(Activity)) < frames.MAX_FRAME // 4


@rule("activity", "usage-live")
def test_a_subagent_that_outlives_its_turn_is_followed_until_its_process_ends(bench):
    engine, run = bench.busy()
    engine.says(call(run, "agent"), Background(["research"]), Finished(run, "done"))
    engine.says(call(run, "inner", parent="agent"), Spent(run, Usage(700)))
    assert [(entry.parent, entry.state) for entry in entries(bench)] == [(None, "running"), (1, "running")]
    engine.says(Exited("it crashed"))
    last = bench.sent(Activity)[-1]
    assert (last.totals.failed, last.totals.running, last.usage) == (2, 0, Usage(700))

"""Whatever an engine writes, the driver gives well-formed events, or ends it with a reason."""

import asyncio
import json
import math
import typing
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from actors.engine import Event, Exited, Finished, Launch, QuotaRead, Wrote
from runner.engines import process
from runner.engines.claude import driver, turns
from runner.engines.site import Site
from tests.fuzz.strategies import bent, damaged, fuzz, json_trees

SENT = "00000000-0000-0000-0000-000000000001"  # the uuid of the first prompt
TOOL = {"type": "tool_use", "id": "t", "name": "ScheduleWakeup", "input": {"reason": "later"}}
USAGE = {"inputTokens": 9, "outputTokens": 2, "costUSD": 0.01}


def answer(key, **response):
    return {
        "type": "control_response",
        "response": {"subtype": "success", "request_id": key, "response": response},
    }


def system(subtype, **fields):
    return {"type": "system", "subtype": subtype, **fields}


def delta(text):
    return {
        "type": "stream_event",
        "event": {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
    }


def result(**usage):
    spent = {"model_usage_since_last_result": {"model": USAGE | usage}}
    return {"type": "result", "subtype": "success", "user_message_uuids": [SENT], **spent}


def quota(**window):
    windows = {"five_hour": {"utilization": 0.5, "resetsAt": 1_900_000_000} | window}
    return {"type": "rate_limit_event", "rate_limit_info": {"unifiedWindows": windows}}


START = [answer("0", claude_code_version="2.1.358"), answer("1", effective={})]
INIT = system(
    "init", tools=["Read"], user_message_uuids=[SENT], mcp_servers=[{"name": "room", "status": "connected"}]
)
TURN = [
    {"type": "command_lifecycle", "command_uuid": SENT, "state": "queued"},
    INIT,
    system("api_retry", attempt=1, max_retries=10, error_status=500, error="overloaded"),
    {"type": "stream_event", "event": {"type": "message_start"}},
    delta("سلام "),
    delta("world"),
    {"type": "assistant", "message": {"content": [{"type": "text", "text": "سلام world"}, TOOL]}},
    {"type": "control_request", "request_id": "q", "request": {"subtype": "elicitation"}},
    system("background_tasks_changed", tasks=[{"description": "a build"}]),
    quota(),
    result(),
    answer("2", work_in_flight={"session_cron_list": [{"prompt": "look again"}]}),
]
FAILURE = {**result(), "is_error": True, "result": "overloaded", "errors": ["one"], "api_error_status": 401}


def wire(lines):
    return b"".join(json.dumps(line).encode() + b"\n" for line in lines)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """The real driver and its real reader of lines, with no process behind them. Returns the events."""
    folder = tmp_path_factory.mktemp("site")
    site = Site(["claude"], folder, {"HOME": str(folder)}, folder / "scratch", folder, [], [], None, {})
    launch = Launch("main", "s", "room", "api", "api", "authorised", "brief", False, None, None)

    async def drive(start, *chunks):
        events = []
        engine = driver.ClaudeCode(launch, site, events.append)
        engine.on_start()
        engine.process._take_output(start)
        if events:
            engine.send("run", "go")
        for chunk in chunks:
            engine.process._take_output(chunk)
        engine.on_tick()
        engine.on_end(process.ProcessEnd(0, "", ""))
        return events

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process.Process, "start", lambda *_: None)
        patch.setattr(turns, "uuid", SimpleNamespace(uuid4=lambda: SENT))
        yield lambda *data: asyncio.run(drive(*data))


def check(events):
    assert [isinstance(event, Exited) for event in events] == [False] * (len(events) - 1) + [True]
    assert events[-1].reason
    ends = [event for event in events if isinstance(event, Finished)]
    assert len({end.run for end in ends}) == len(ends)
    for event in events:
        assert type(event) in typing.get_args(Event)
        # Each field is of its declared type, and can be sent.
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(event), type=type(event)) == event
    # These are kept as JSON and added up in SQLite, and a negative one would loosen a budget.
    for end in ends:
        assert all(0 <= number <= 2**53 for number in msgspec.structs.astuple(end.usage)), end
    for event in events:
        if isinstance(event, QuotaRead):
            assert math.isfinite(event.used + event.resets_at), event


@fuzz
@given(st.sets(st.integers(0, len(wire(TURN))), max_size=12))
def test_a_turn_reads_the_same_however_the_pipe_cuts_it(drive, cuts):
    data, cuts = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in TURN).encode(), sorted(cuts)
    events = drive(wire(START), *(data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)))
    check(events)
    assert "".join(event.text for event in events if isinstance(event, Wrote)) == "سلام world"
    assert [(end.outcome, end.usage.tokens) for end in events if isinstance(end, Finished)] == [("done", 11)]


@fuzz
@given(
    bent(TURN, json_trees) | bent([INIT, FAILURE], json_trees) | st.lists(st.sampled_from([*START, *TURN]))
)
@example([INIT, FAILURE | {"result": "cut at \ud83d"}])
@example([INIT, system("api_retry", attempt="\ud83d", max_retries=10)])
def test_lines_of_the_wrong_shape_or_order(drive, lines):
    check(drive(wire(START), wire(lines)))


@fuzz
@given(bent(START, json_trees).map(wire) | damaged(wire(START)), damaged(wire(TURN)))
def test_a_spoilt_start_and_damaged_bytes(drive, start, turn):
    check(drive(start, turn))


@pytest.mark.parametrize(
    "line",
    [
        result(inputTokens=2**63),
        result(outputTokens=-1),
        result(costUSD=math.inf),
        quota(utilization=math.nan),
        quota(resetsAt=math.inf),
    ],
    ids=["huge tokens", "negative tokens", "endless cost", "no number", "endless quota"],
)
def test_a_number_that_the_coordinator_could_not_keep(drive, line):
    check(drive(wire(START), wire([INIT, line])))


def test_nesting_within_the_stack_and_past_it(drive):
    deep = wire([INIT, result() | {"a": "here"}]).replace(b'"here"', b"[" * 800 + b"]" * 800)
    assert [end.outcome for end in drive(wire(START), deep) if isinstance(end, Finished)] == ["done"]
    (*_, end) = drive(wire(START), b'{"type":"result","a":' + b"[" * 1_000_000 + b"\n")
    assert "not valid stream-json" in end.reason

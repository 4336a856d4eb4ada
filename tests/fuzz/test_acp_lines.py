"""The same as test_engine_lines.py, for an agent that speaks the Agent Client Protocol."""

import asyncio
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from actors.engine import Finished, Launch, Ready, Spent, ToolBegan, Wrote
from runner.engines import process
from runner.engines.acp.driver import Agent
from runner.engines.site import Site
from tests.fuzz.strategies import bent, damaged, fuzz, json_trees
from tests.fuzz.test_engine_lines import check, wire


def update(kind, /, **fields):
    return {
        "method": "session/update",
        "params": {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}},
    }


def said(kind, text):
    return update(f"agent_{kind}_chunk", content={"type": "text", "text": text}, messageId="m")


OPTIONS = [{"id": "model", "category": "model", "currentValue": "small"}]
CALL = {"toolCallId": "c", "title": "bash", "kind": "execute", "rawInput": {"command": "ls"}}
ALLOW = [{"optionId": "yes", "kind": "allow_once"}]
START = [
    {"id": 1, "result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}},
    {"id": 2, "result": {"sessionId": "s", "configOptions": OPTIONS}},
]
TURN = [
    said("thought", "[Retry 1/3] overloaded. Retrying in 1 s"),
    said("message", "سلام "),
    said("message", "world"),
    update("tool_call", **CALL, status="pending"),
    {"id": 9, "method": "session/request_permission", "params": {"toolCall": CALL, "options": ALLOW}},
    update("config_option_update", configOptions=OPTIONS),
    update("usage_update", cost={"amount": 0.01, "currency": "USD"}),
    {"id": 3, "result": {"stopReason": "end_turn", "usage": {"inputTokens": 9, "outputTokens": 2}}},
]
FAILURE = {"id": 3, "error": {"code": 401, "message": "no", "data": {"details": "log in"}}}


@pytest.fixture(scope="module")
def drive():
    """The real driver and its real reader of lines, with no process behind them. Returns the events."""
    launch = Launch("main", "s", "room", "api", "api", "authorised", "brief", False, None, None)

    async def drive(start, turn):
        with tempfile.TemporaryDirectory() as name:
            folder, events = Path(name), []
            site = Site(["agent"], folder, {}, folder / "scratch", folder, [], [], None, {})
            agent = Agent("acp", launch, site, events.append)
            agent.prepare()
            agent.on_start()
            agent.process._take_output(start)
            if Ready() in events:
                agent.send("run", "go")
            agent.process._take_output(turn)
            agent.on_tick()
            agent.on_end(process.ProcessEnd(0, "", ""))
        return events

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process.Process, "start", lambda *_: None)
        yield lambda *data: asyncio.run(drive(*data))


def test_the_lines_that_are_spoilt_below_make_a_whole_turn(drive):
    events = drive(wire(START), wire(TURN))
    assert [event for event in events if isinstance(event, Wrote | ToolBegan)] == [
        Wrote("run", "سلام world"),
        ToolBegan("run", "c", "bash", "ls", {"command": "ls"}),
    ]
    (end,) = (event for event in events if isinstance(event, Finished))
    assert (end.outcome, end.usage.tokens) == ("done", 11)
    assert [event.usage.cost for event in events if isinstance(event, Spent)] == [0.01]


@fuzz
@given(bent(TURN, json_trees) | bent([FAILURE], json_trees) | st.lists(st.sampled_from([*START, *TURN])))
def test_lines_of_the_wrong_shape_or_order(drive, lines):
    check(drive(wire(START), wire(lines)))


@fuzz
@given(bent(START, json_trees).map(wire) | damaged(wire(START)), damaged(wire(TURN)))
@example(wire([START[0], {"id": 2, "result": {"sessionId": "\ud83d"}}]), wire(TURN))
@example(wire([START[0], {"id": 2, "result": {"sessionId": "s", "configOptions": [{"id": "model"}]}}]), b"")
def test_a_spoilt_start_and_damaged_bytes(drive, start, turn):
    check(drive(start, turn))

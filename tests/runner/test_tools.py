"""`otagh mcp` as a process, through the runner to the link."""

import asyncio
import json
import subprocess
from contextlib import closing

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from protocol import frames
from protocol.tools import TOOLS
from runner import reading
from runner.launcher import BRIDGE
from runner.mcp import MAX_REQUEST, reply_to
from tests.support.engines import ROOM_CLAUDE
from tests.support.hub import PATIENCE, Rig, until
from tests.support.model_api import ModelApi

rule = pytest.mark.rule


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    rig.boot()
    yield rig
    rig.close()


def bridge_env(rig, start):
    """What the engine of this session was given to start the bridge with."""
    scratch = rig.home.runner_state / "sessions" / start.room / start.session
    (config,) = [path for path in scratch.glob("*.json") if "mcpServers" in path.read_text()]
    return json.loads(config.read_text())["mcpServers"]["room"]["env"]


def bridge(env, lines=b""):
    return subprocess.run(BRIDGE, env=env, input=lines, capture_output=True, timeout=PATIENCE)


def answered(line):
    return asyncio.run(reply_to(line, use=None))


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"


@rule("room-tools", "turn-credential")
def test_a_real_client_uses_the_tools_while_the_turn_runs(rig):
    start = rig.ask({"wait": str(rig.folder / "go")}, mode="consultative")
    rig.hub.expect(frames.Began)
    server = StdioServerParameters(command=BRIDGE[0], args=BRIDGE[1:], env=bridge_env(rig, start))

    async def talk():
        async with stdio_client(server) as streams, ClientSession(*streams) as client:
            await client.initialize()
            tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            assert tools.keys() == (TOOLS | reading.TOOLS).keys()  # a consultative turn reads through these
            assert tools["request_run"]["required"] == ["tool", "action", "reason"]
            assert tools["history"]["properties"]["before"] == {"type": "integer"}

            asking = asyncio.create_task(client.call_tool("history", {"query": "سلام"}))
            call = await asyncio.to_thread(rig.hub.expect, frames.ToolCall)
            assert (call.session, call.run, call.arguments["query"]) == (start.session, start.run, "سلام")
            await client.send_ping()  # a call that waits holds nothing up
            rig.hub.restart()
            assert rig.hub.expect(frames.ToolCall) == call
            rig.hub.send(frames.ToolResult(call.id, "#1 سلام"))
            assert (await asking).content[0].text == "#1 سلام"

            (rig.folder / "go").touch()
            rig.ended(start)
            assert (await client.call_tool("members", {})).is_error

    asyncio.run(talk())
    assert len(rig.hub.heard(frames.ToolCall)) == 1


@rule("ask")
def test_a_waiting_ask_reports_progress_and_the_room_hears_if_the_engine_gives_it_up(rig):
    start = rig.ask({"wait": str(rig.folder / "go")})
    rig.hub.expect(frames.Began)
    server = StdioServerParameters(command=BRIDGE[0], args=BRIDGE[1:], env=bridge_env(rig, start))

    async def talk():
        has_progressed = asyncio.Event()

        async def hear_progress(*_):
            has_progressed.set()

        async with stdio_client(server) as streams, ClientSession(*streams) as client:
            await client.initialize()
            question = {"member": "web", "question": "which port?"}
            asking = asyncio.create_task(client.call_tool("ask", question, progress_callback=hear_progress))
            call = await asyncio.to_thread(rig.hub.expect, frames.ToolCall, is_given_up=False)
            await asyncio.wait_for(has_progressed.wait(), PATIENCE)
            asking.cancel()
            await asyncio.to_thread(rig.hub.expect, frames.ToolCall, id=call.id, is_given_up=True)

    asyncio.run(talk())


@rule("turn-credential", "tasks-run")
def test_a_credential_ends_with_its_process_and_a_task_has_none(rig):
    members = {"tool": "mcp__room__members"}
    start = rig.ask(members, {"recall": "result"})
    rig.hub.send(frames.ToolResult(rig.hub.expect(frames.ToolCall).id, "api, web"))
    assert rig.ended(start).text == "api, web"
    env = bridge_env(rig, start)

    too_long = request("ping", padding="x" * 3 * MAX_REQUEST)
    replies = [
        json.loads(line) for line in bridge(env, too_long + b"\n" + request("ping")).stdout.splitlines()
    ]
    assert sorted("error" in reply for reply in replies) == [False, True]

    rig.turn(mode="consultative", resume=True)
    refused = bridge(env, request("ping"))
    assert (refused.returncode, refused.stdout) == (1, b"")
    assert b"does not know this credential" in refused.stderr

    family = rig.descendants
    assert "No such tool" in rig.turn(members, {"recall": "result"}, member="task", kind="tasks").text
    until(lambda: rig.descendants == family)


@rule("room-tools")
def test_outside_a_turn_the_bridge_says_what_it_is_for():
    done = bridge({})
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"inside a turn" in done.stderr


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"{nonsense", -32700),
        (b'{"id": 1, "method": "\xff"}', -32700),
        (b'{"id": 1, "method": "ping", "params": {"a": ' + b"[" * 100_000, -32700),
        (b"[]", -32600),
        (b'{"id": 1}', -32600),
        (request("resources/list"), -32601),
        (request("tools/call"), -32602),
        (request("tools/call", name="post"), -32602),
    ],
    ids=range(8),
)
def test_a_bad_request_gets_its_error(line, code):
    assert json.loads(answered(line))["error"]["code"] == code


def test_bad_arguments_are_explained_to_the_model_and_a_notification_gets_no_reply():
    reply = json.loads(answered(request("tools/call", name="history", arguments={"limit": 10**30})))
    assert reply["result"]["isError"]
    assert "limit" in reply["result"]["content"][0]["text"]
    assert answered(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}') == b""


@rule("room-tools", "files-land")
@pytest.mark.parametrize("mode", ["authorised", "consultative"])
def test_claude_code_gets_the_tools_and_reads_a_file(tmp_path, mode):
    with ModelApi(tmp_path / "script.json") as api, closing(Rig(tmp_path)) as rig:
        rig.configure(room_command=[str(ROOM_CLAUDE)])
        rig.boot(api=api)
        file = rig.hub.offer_file("f1", b"the figures", suffix="")
        read = {"tool": "Read", "input": {"file_path": str(rig.home.room_files / "main" / "12-f1")}}
        history = {"tool": "mcp__room__history", "input": {"limit": 2}}
        start = rig.ask(read, history, {"say": "seen"}, mode=mode, files=[file])
        call = rig.hub.expect(frames.ToolCall, name="history")
        rig.hub.send(frames.ToolResult(call.id, "#1 earlier"))
        assert (call.arguments["limit"], rig.ended(start).text) == (2, "seen")
    last = api.requests[-1]
    assert {f"mcp__room__{name}" for name in TOOLS} <= set(last.tools)
    assert "the figures" in last.results[0]
    assert "#1 earlier" in last.results[1]

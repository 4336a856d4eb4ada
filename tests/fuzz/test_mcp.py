"""Whatever a line holds, the room's server answers it in one line of JSON-RPC, or it was a notification."""

import asyncio
import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from protocol import frames
from protocol.tools import TOOLS
from runner import mcp, tools
from tests.fuzz.strategies import bent, damaged, fuzz, instances, json_trees


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def call(name):
    return instances(TOOLS[name]).map(
        lambda a: request("tools/call", name=name, arguments=msgspec.to_builtins(a))
    )


calls = st.one_of(*map(call, TOOLS))
requests = calls | st.sampled_from(
    [request("initialize", protocolVersion="2025-06-18"), request("tools/list")]
)


def line(message):
    return json.dumps(message).encode() + b"\n"


async def lines_in(data):
    reader = asyncio.StreamReader()
    reader.feed_data(data)
    reader.feed_eof()
    return [each async for each in tools.lines_of(reader)]


def reply_to(data):
    """The reply, and the calls that went on to the room."""
    used = []

    async def use(*call):
        used.append(call)
        return "done", False

    reply = asyncio.run(mcp.reply_to(data, use))
    assert reply.count(b"\n") == bool(reply)
    return reply and json.loads(reply), used


@fuzz
@given(calls)
def test_a_sound_call_reaches_the_room_unchanged(message):
    reply, used = reply_to(line(message))
    assert used == [(message["params"]["name"], message["params"]["arguments"])]
    assert (reply["id"], reply["result"]["isError"]) == (7, False)


@fuzz
@given(requests, st.data())
def test_a_spoilt_request_is_answered_and_only_sound_arguments_go_on(message, data):
    spoilt = data.draw(bent(message, json_trees).map(line) | damaged(line(message)) | st.binary())
    reply, used = reply_to(spoilt)
    if reply:
        assert reply.keys() in ({"jsonrpc", "id", "result"}, {"jsonrpc", "id", "error"})
    else:
        assert (json.loads(spoilt.decode(errors="replace"), strict=False).get("id"), used) == (None, [])
    for name, arguments in used:
        frame = frames.ToolCall("main", "s", "r", "id", name, arguments)
        assert frames.decode(frames.encode(frame), frames.ToCoordinator) == frame
        msgspec.convert(arguments, TOOLS[name])


@fuzz
@given(st.lists(st.sampled_from([-1, 0, 1, 70_000]), max_size=3))
def test_a_line_past_the_limit_costs_only_itself(excesses):
    ping = line(request("ping"))
    stream = b"".join(ping[:-1].ljust(mcp.MAX_REQUEST + excess - 1) + b"\n" + ping for excess in excesses)
    answered = ["result" in reply_to(each)[0] for each in asyncio.run(lines_in(stream))]
    assert answered == [good for excess in excesses for good in (excess <= 0, True)]

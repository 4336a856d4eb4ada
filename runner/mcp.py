"""The little of the Model Context Protocol that the room's tools need: one request in, one reply out."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from protocol.tools import TOOLS

MAX_REQUEST = 1 << 20  # bytes
VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

# Claude Code would move a longer answer to a file, which a consultative turn cannot read.
_WHOLE = {"anthropic/maxResultSizeChars": 500_000}

PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602

Json = dict[str, Any]
Answer = tuple[str | dict[str, str], bool]  # text or an image, and whether it is an error
CallTool = Callable[[str, Json], Awaitable[Answer]]
Tools = dict[str, type[msgspec.Struct]]


class RpcRequest(msgspec.Struct):
    method: str
    id: int | str | None = None
    params: Json | None = None


class ToolCallParams(msgspec.Struct):
    name: str
    arguments: Json | None = None


class _Meta(msgspec.Struct, rename="camel"):
    progress_token: int | str | None = None


class _References(msgspec.Struct):
    meta: _Meta = msgspec.field(name="_meta", default_factory=_Meta)
    request_id: int | str | None = msgspec.field(name="requestId", default=None)


class Envelope(msgspec.Struct):
    """What a connection must know of a line before it is answered."""

    method: str = ""
    id: int | str | None = None
    params: _References = msgspec.field(default_factory=_References)


def envelope_of(line: bytes) -> Envelope:
    """Empty for a line that is malformed, of which `reply_to` will say so."""
    try:
        return msgspec.json.decode(line, type=Envelope)
    except (ValueError, RecursionError):
        return Envelope()


def progress_notice(token: int | str, count: int) -> bytes:
    params = {"progressToken": token, "progress": count}
    return (
        msgspec.json.encode({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}) + b"\n"
    )


class Fault(Exception):
    def __init__(self, code: int, message: str) -> None:
        self.error = {"code": code, "message": message}


async def reply_to(line: bytes, use: CallTool, tools: Tools = TOOLS) -> bytes:
    """Empty for a notification."""
    id = None
    try:
        request = _parse(line)
        if (id := request.id) is None:
            return b""
        body = {"result": await _result(request.method, request.params or {}, use, tools)}
    except Fault as fault:
        body = {"error": fault.error}
    return msgspec.json.encode({"jsonrpc": "2.0", "id": id, **body}) + b"\n"


def _parse(line: bytes) -> RpcRequest:
    if len(line) > MAX_REQUEST:
        raise Fault(INVALID_REQUEST, f"a request holds at most {MAX_REQUEST} bytes")
    try:
        return msgspec.json.decode(line, type=RpcRequest)
    except msgspec.ValidationError as error:
        raise Fault(INVALID_REQUEST, str(error)) from error
    except (ValueError, RecursionError) as error:
        raise Fault(PARSE_ERROR, str(error)) from error


async def _result(method: str, params: Json, use: CallTool, tools: Tools) -> Json:
    match method:
        case "initialize":
            asked = params.get("protocolVersion")
            return {
                "protocolVersion": asked if asked in VERSIONS else VERSIONS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "room", "version": "1"},
            }
        case "ping":
            return {}
        case "tools/list":
            return {"tools": _listing(tools)}
        case "tools/call":
            said, error = await _call(params, use, tools)
            content = {"type": "text", "text": said} if isinstance(said, str) else said
            return {"content": [content], "isError": error}
    raise Fault(NO_METHOD, f"unknown method {method[:100]}")


async def _call(params: Json, use: CallTool, tools: Tools) -> Answer:
    try:
        call = msgspec.convert(params, ToolCallParams)
    except msgspec.ValidationError as error:
        raise Fault(INVALID_PARAMS, str(error)) from error
    if call.name not in tools:
        raise Fault(INVALID_PARAMS, f"unknown tool {call.name[:100]} (known: {', '.join(tools)})")
    try:
        # The room checks again. This keeps what no frame can carry, such as deep nesting, off the link.
        arguments = msgspec.to_builtins(msgspec.convert(call.arguments or {}, tools[call.name]))
    except msgspec.ValidationError as error:
        return f"Bad arguments: {error}", True
    return await use(call.name, arguments)


def _listing(shapes: Tools) -> list[Json]:
    """Every word here is sent to the model with each request, so limits are left for an error to state."""
    tools = []
    for name, shape in shapes.items():
        schema = msgspec.json.schema(shape)["$defs"][shape.__name__]
        fields = {key: _compact(field) for key, field in schema["properties"].items()}
        required = {"required": schema["required"]} if schema["required"] else {}
        inputs = {"type": "object", "properties": fields, **required}
        tools.append(
            {"name": name, "description": schema["description"], "inputSchema": inputs, "_meta": _WHOLE}
        )
    return tools


def _compact(field: Json) -> Json:
    field = next((option for option in field.get("anyOf", ()) if option["type"] != "null"), field)
    return {key: field[key] for key in ("type", "enum", "default") if key in field}

"""The scripted model API, for opencode and Gemini CLI too. Scripts name Claude Code's tools throughout."""

import json
import re

from runner.engines.acp.driver import OPENING
from tests.support.model_api import Handler, ModelApi, Request

# A script's tool: the agent's name for it, and for its arguments.
NATIVE = {
    "opencode": {"Bash": "bash", "Write": "write", "Read": "read"},
    "gemini": {"Bash": "run_shell_command", "Write": "write_file", "Read": "read_file"},
}
ROOM_PREFIX = {"opencode": "room_", "gemini": "mcp_room_"}


def call_for(request, name, arguments):
    room = ROOM_PREFIX[request.agent]
    if name == "Read" and "mcp__room__read" in request.tools:
        return f"{room}read", {"path": arguments["file_path"]}
    if request.agent == "opencode":
        arguments = {key.replace("file_path", "filePath"): value for key, value in arguments.items()}
    return NATIVE[request.agent].get(name.removeprefix("own:"), name.replace("mcp__room__", room)), arguments


def as_messages(body, model):
    """A request to Gemini, in the shape of one to the Messages API."""

    def block(part):
        if answer := part.get("functionResponse"):
            said = answer["response"]
            return {"type": "tool_result", "content": str(said.get("output", said.get("error", said)))}
        context = part.get("text", "").lstrip().startswith(("<session_context>", "[System: "))
        return {"type": "text", "text": "" if context else part.get("text", "")}

    return {
        "model": model,
        "stream": True,
        "system": body.get("systemInstruction", {}).get("parts", []),
        "tools": [tool for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])],
        "messages": [
            {"role": each["role"], "content": list(map(block, each["parts"]))} for each in body["contents"]
        ],
    }


class AgentHandler(Handler):
    def do_CONNECT(self):  # noqa: N802
        """This is the agents' proxy too, so that nothing else can be reached."""
        self.server.strays.append(self.path)
        self.send_error(403)

    do_GET = do_CONNECT  # noqa: N815

    def parse(self, body):
        model = re.search(r"/models/(.+):", self.path)
        request = Request(as_messages(body, model[1]) if model else body, self.headers)
        request.text = json.dumps(body, ensure_ascii=False)
        opencode = "opencode" in self.headers.get("User-Agent", "")
        request.agent = "gemini" if model else "opencode" if opencode else None
        if request.agent:
            native = {theirs: ours for ours, theirs in NATIVE[request.agent].items()}
            prefix = f"^{ROOM_PREFIX[request.agent]}"
            request.tools = [
                native.get(name) or re.sub(prefix, "mcp__room__", name) for name in request.tools
            ]
            request.prompts = [prompt.removeprefix(OPENING) for prompt in request.prompts]
            request.prompt = request.prompt.removeprefix(OPENING)
            request.results = list(map(bare, request.results))
        if model and not request.handle:  # an authorised turn's brief comes with the session's context
            request.system += "".join(part.get("text", "") for part in body["contents"][0]["parts"][:1])
            request.handle = (re.search(r"You are @(\S+),", request.system) or ["", ""])[1]
        return request

    def add(self, block):
        if self.asked.agent and block["type"] == "tool_use":
            block["name"], block["input"] = call_for(self.asked, block["name"], block["input"])
        if self.asked.agent != "gemini":
            super().add(block)
        elif block["type"] == "text":
            self.chunk({"text": block["text"]})
        else:
            self.chunk({"functionCall": {"name": block["name"], "args": block["input"]}})

    def finish_message(self):
        if self.asked.agent != "gemini":
            super().finish_message()
            return
        usage = self.message["usage"]
        cached = usage["cache_read_input_tokens"]
        counts = {"promptTokenCount": usage["input_tokens"] + cached, "cachedContentTokenCount": cached}
        self.chunk({"text": ""}, counts | {"candidatesTokenCount": usage["output_tokens"]})

    def chunk(self, part, usage=None):
        if not self.streaming:
            self.streaming = True
            self.send_head(200, "text/event-stream")
        candidate = {"content": {"role": "model", "parts": [part]}} | (
            {"finishReason": "STOP"} if usage else {}
        )
        data = {"candidates": [candidate]} | ({"usageMetadata": usage} if usage else {})
        self.wfile.write(f"data: {json.dumps(data)}\n\n".encode())


def bare(result):
    """A tool's own output, without what the agent puts around it."""
    found = re.search(r"Output: (.*)\nProcess Group", result, re.DOTALL)
    return found[1] if found else re.sub(r"</?untrusted_context>", "", result).strip()


class AgentApi(ModelApi):
    def __init__(self, script=None):
        super().__init__(script, AgentHandler)
        self.strays = []  # what the agents tried to reach beside the model

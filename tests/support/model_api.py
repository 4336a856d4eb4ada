"""A Messages API on loopback that follows a script (docs/scripted-engine.md) and records every request."""

import contextlib
import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from runner.engines.scripted.script import Script, handle_in

USAGE = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content):
    return "\n".join(block.get("text", "") for block in blocks_of(content))


def is_prompt(block):
    text = block.get("text", "").lstrip()
    injected = ("<system-reminder>", "<local-command", "<command-name>", "[Request interrupted")
    return "<task-notification>" in text or (text and not text.startswith(injected))


class Request:
    """What the model was sent."""

    def __init__(self, body, headers):
        self.body, self.headers = body, headers
        self.text = json.dumps(body, ensure_ascii=False)
        self.model = body["model"]
        self.effort = body.get("output_config", {}).get("effort")
        self.tools = [tool["name"] for tool in body.get("tools", [])]
        self.system = text_of(body.get("system", ""))
        self.handle = handle_in(self.system)
        self.prompts = []
        self.results = []  # of the tools used since the last prompt
        for message in body["messages"]:
            for block in blocks_of(message["content"]) if message["role"] == "user" else ():
                if block["type"] == "tool_result":
                    self.results.append(text_of(block.get("content", "")))
                elif is_prompt(block):
                    self.prompts.append(block["text"])
                    self.results = []
        self.prompt = self.prompts[-1] if self.prompts else ""


NO_SCRIPT = {"say": "This is a scripted reply."}


class ModelApi(ThreadingHTTPServer):
    """`with ModelApi(script_path) as api:` serves at `api.url`, and fills `api.requests`."""

    def __init__(self, script=None, handler=None):
        super().__init__(("127.0.0.1", 0), handler or Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script and Script(str(script))
        self.requests = []
        self.retried = set()
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def was_sent(self, text):
        return any(text in request.text for request in self.requests)

    def steps_for(self, request):
        """One response's steps: those after the tools already used, up to the next tool."""
        responses = [[]]
        for step in self.script.steps(request.prompt, request.handle) if self.script else [NO_SCRIPT]:
            responses[-1].append(step)
            if "tool" in step:
                responses.append([])
        return responses[len(request.results)] if len(request.results) < len(responses) else []


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):  # the engine was interrupted
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "count_tokens" in self.path:
                self.send_json(200, {"input_tokens": 1})
                return
            self.asked = self.parse(body)
            self.server.requests.append(self.asked)
            self.steps = self.server.steps_for(self.asked)
            self.message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
            self.message |= {"model": self.asked.model, "content": [], "usage": self.usage()}
            self.streaming = False
            self.respond()

    def parse(self, body):
        return Request(body, self.headers)

    def usage(self):
        given = next((step["usage"] for step in self.steps if "usage" in step), {})
        return {name: given.get(key, 0) for key, name in USAGE.items()}

    def respond(self):
        for index, step in enumerate(self.steps):
            match step:
                case {"say": text}:
                    self.add({"type": "text", "text": text})
                case {"recall": "result"}:
                    self.add({"type": "text", "text": self.asked.results[-1]})
                case {"recall": "prompts"}:
                    self.add({"type": "text", "text": "\n".join(self.asked.prompts)})
                case {"tool": name}:
                    call = {"id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": step.get("input", {})}
                    self.add({"type": "tool_use", **call})
                case {"wait": path}:
                    while not Path(path).exists() and not self.server.closing.wait(0.01):
                        pass
                case {"retry": status} if (
                    key := (self.asked.prompt, len(self.asked.results), index)
                ) not in self.server.retried:
                    self.server.retried.add(key)
                    return self.send_failure(status, "scripted trouble")
                case {"fail": text}:
                    return self.send_failure(step.get("status", 400), text)
        return self.finish_message()

    def add(self, block):
        """A block stays open until the next one, so that a gate or a failure falls in the middle of it."""
        content = self.message["content"]
        if self.asked.body.get("stream"):
            self.close_block()
            if block["type"] == "text":
                empty = {"text": ""}
                text = block["text"]
                deltas = [
                    {"type": "text_delta", "text": text[at : at + 16]} for at in range(0, len(text), 16)
                ]
            else:
                empty = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            self.event("content_block_start", index=len(content), content_block=block | empty)
            for delta in deltas:
                self.event("content_block_delta", index=len(content), delta=delta)
        content.append(block)

    def close_block(self):
        if not self.streaming:
            self.streaming = True
            self.send_head(200, "text/event-stream")
            self.event("message_start", message=self.message)
        if self.message["content"]:
            self.event("content_block_stop", index=len(self.message["content"]) - 1)

    def finish_message(self):
        stop = {"stop_reason": "tool_use" if self.steps and "tool" in self.steps[-1] else "end_turn"}
        if not self.asked.body.get("stream"):
            self.send_json(200, self.message | stop)
            return
        self.close_block()
        self.event("message_delta", delta=stop, usage=self.message["usage"])
        self.event("message_stop")

    def send_failure(self, status, text):
        error = {"type": "overloaded_error" if status == 529 else "api_error", "message": text}
        if self.streaming:
            self.event("error", error=error)
        else:
            self.send_json(status, {"type": "error", "error": error})

    def event(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

    def send_json(self, status, value):
        self.send_head(status, "application/json")
        self.wfile.write(json.dumps(value).encode())

    def send_head(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        for step in getattr(self, "steps", ()):
            if "quota" in step:  # the engine reads these only when it has an OAuth token
                reset = int(step.get("resets_at", time.time() + 3600))
                limits = {"status": "allowed", "reset": reset, "representative-claim": "five_hour"}
                limits |= {"5h-status": "allowed", "5h-reset": reset, "5h-utilization": step["quota"]}
                for name, value in limits.items():
                    self.send_header(f"anthropic-ratelimit-unified-{name}", str(value))
        self.end_headers()

# ruff: noqa: PTH103, PTH110, PTH118, PTH120, PTH123
# Importing pathlib would slow the start.
"""Claude Code's side of a session, with a script in place of the model."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from runner.engines.scripted.script import Script, Step, handle_in
from runner.engines.scripted.wire import JsonLine, Wire

if TYPE_CHECKING:
    from subprocess import Popen

    from runner.engines.scripted.tools import RoomServer

VERSION = "2.1.358"
TOOLS = "Bash,Read,Write,ScheduleWakeup"
POLL_SECONDS = 0.01
USAGE = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadInputTokens",
    "cache_write": "cacheCreationInputTokens",
    "cost": "costUSD",
}


class Interrupted(Exception):
    pass


class ToolFailed(Exception):
    pass


class ScriptedEngine:
    def __init__(self, flags: dict[str, str]) -> None:
        self.flags = flags
        self.wire = Wire(self.hear)
        self.fault = flags.get("misbehave")
        with open(flags["append-system-prompt-file"], encoding="utf-8") as brief:
            self.brief = brief.read()
        self.script = Script(flags["script"]) if "script" in flags else None
        self.handle = os.environ.get("OTAGH_HANDLE") or handle_in(self.brief)
        self.session = flags.get("resume") or flags["session-id"]
        folder = flags.get("memory") or os.path.dirname(flags["append-system-prompt-file"])
        os.makedirs(folder, exist_ok=True)
        self.memory = os.path.join(folder, f"{self.session}.jsonl")
        self.tools = flags.get("tools", TOOLS).split(",") + ["Bash"] * (self.fault == "extra-tool")
        self.model, self.effort = flags.get("model"), flags.get("effort")
        self.interrupted = False
        self.hooks: JsonLine = {}
        self.queue: list[tuple[str | None, str]] = []  # a message's uuid, if it was sent, and its text
        self.answers: list[JsonLine] = []
        self.jobs: dict[Popen[bytes], str] = {}
        self.wakeup: tuple[float, str] | None = None
        self.room: RoomServer | None = None
        self.last_result = ""
        self.calls_made = 0

    def serve(self) -> None:
        if self.fault not in (None, "old", "extra-tool", "deaf"):
            self.misbehave(self.fault)
        if "resume" in self.flags and not os.path.exists(self.memory):
            self.wire.write(type="result", is_error=True, startup_failure_reason="resume_target_not_found")
            self.wire.flush()
            sys.exit(1)
        if "resume" not in self.flags and os.path.exists(self.memory):
            sys.exit(f"Session ID {self.session} is already in use.")
        while self.wire.open or self.jobs:
            self.wire.listen(POLL_SECONDS if self.jobs or self.wakeup else None)
            self.tend()
            while self.queue:
                self.turn(*self.queue.pop(0))

    def hear(self, line: JsonLine) -> None:
        if line.get("shouldQuery") is False:
            self.open_turn([line["uuid"]])
            self.wire.write(type="result", subtype="success", user_message_uuids=[line["uuid"]])
        elif line["type"] == "user":
            self.queue.append((line["uuid"], line["message"]["content"]))
            self.wire.write(type="command_lifecycle", command_uuid=line["uuid"], state="queued")
        elif line["type"] == "control_response":
            self.answers.append(line["response"]["response"])
        else:
            answer = {"subtype": "success", "request_id": line["request_id"]}
            self.wire.write(
                type="control_response", response=answer | {"response": self.obey(line["request"])}
            )
            if self.fault == "deaf" and line["request"]["subtype"] == "get_settings":
                self.misbehave("hang")

    def obey(self, request: JsonLine) -> JsonLine:
        match request["subtype"]:
            case "initialize":
                self.hooks |= request.get("hooks", {})
                timers = [{"prompt": self.wakeup[1]}] if self.wakeup else []
                version = "2.0.1" if self.fault == "old" else VERSION
                return {"claude_code_version": version, "work_in_flight": {"session_cron_list": timers}}
            case "interrupt":
                self.interrupted = True
                if witness := self.flags.get("witness"):
                    _append(f"{witness}.interrupts", time.monotonic())
                for key, _ in self.queue:
                    self.wire.write(type="command_lifecycle", command_uuid=key, state="cancelled")
                self.queue.clear()
            case "set_model":
                self.model = request["model"]
            case "apply_flag_settings":
                self.effort = request["settings"]["effortLevel"]
        return {}

    def tend(self) -> None:
        """Background work that has ended starts a turn."""
        for job in [job for job in self.jobs if job.poll() is not None]:
            self.queue.append((None, f"<task-notification>{self.jobs.pop(job)}</task-notification>"))
            self.report_jobs()
        if self.wakeup and self.wakeup[0] <= time.monotonic():
            self.queue.append((None, self.wakeup[1]))
            self.wakeup = None

    def report_jobs(self) -> None:
        tasks = [{"description": description} for description in self.jobs.values()]
        self.wire.write(type="system", subtype="background_tasks_changed", tasks=tasks)

    def until(self, condition: Callable[[], object], every: float = POLL_SECONDS) -> None:
        while not condition():
            self.wire.listen(every)
            self.tend()
            if self.interrupted:
                raise Interrupted

    def turn(self, key: str | None, prompt: str) -> None:
        self.interrupted = False
        self.witness(prompt)
        _append(self.memory, prompt)
        keys = [key] if key else []
        self.open_turn(keys)
        if not key:
            self.wire.write(type="system", subtype="status", status="requesting")
        result: JsonLine = {"subtype": "success"}
        try:
            self.play(prompt, result)
        except Interrupted:
            result |= {"subtype": "error_during_execution", "terminal_reason": "aborted_streaming"}
        self.wire.write(type="result", user_message_uuids=keys, **result)

    def play(self, prompt: str, result: JsonLine) -> None:
        if not self.script:
            from runner.engines.scripted.demo.play import DemoTurn

            DemoTurn(self, prompt).play()
            return
        for step in self.script.steps(prompt, self.handle):
            self.take(step, result)
            if "fail" in step:
                break

    def open_turn(self, keys: list[str]) -> None:
        init = {"tools": self.tools, "mcp_servers": [{"name": "room", "status": "connected"}]}
        folder = os.getcwd()  # noqa: PTH109 (importing pathlib would slow the start)
        self.wire.write(type="system", subtype="init", cwd=folder, user_message_uuids=keys, **init)

    def witness(self, prompt: str) -> None:
        if path := self.flags.get("witness"):
            run = {
                "time": time.monotonic(),
                "pid": os.getpid(),
                "handle": self.handle,
                "session": self.session,
                "resumed": "resume" in self.flags,
                "mode": "consultative" if "restricted" in self.flags else "authorised",
                "tools": self.tools,
                "model": self.model,
                "effort": self.effort,
                "brief": self.brief,
                "prompt": prompt,
            }
            _append(path, run)

    def take(self, step: Step, result: JsonLine) -> None:
        match step:
            case {"say": text}:
                self.say(text)
            case {"recall": "result"}:
                self.say(self.last_result)
            case {"recall": "prompts"}:
                with open(self.memory, encoding="utf-8") as memory:
                    self.say("\n".join(map(json.loads, memory)))
            case {"tool": name}:
                self.last_result = self.use(name, step.get("input", {}))
                self.pass_tool_boundary()
            case {"wait": path}:
                self.until(lambda: os.path.exists(path))
            case {"pause": seconds}:
                ends = time.monotonic() + seconds
                self.until(lambda: time.monotonic() >= ends, seconds)
            case {"retry": status}:
                retry = {"attempt": 1, "max_retries": 10, "error_status": status, "error": "scripted"}
                self.wire.write(type="system", subtype="api_retry", **retry)
            case {"fail": text}:
                result |= {"is_error": True, "result": text, "api_error_status": step.get("status", 400)}
            case {"usage": usage}:
                result["model_usage_since_last_result"] = {
                    "scripted": {USAGE[key]: usage[key] for key in usage}
                }
            case {"quota": used}:
                window = {"utilization": used, "resetsAt": step.get("resets_at", time.time() + 3600)}
                self.wire.write(
                    type="rate_limit_event", rate_limit_info={"unifiedWindows": {"five_hour": window}}
                )
            case {"misbehave": how}:
                self.misbehave(how)

    def say(self, text: str) -> None:
        self.wire.write(type="stream_event", event={"type": "message_start"})
        self.wire.write(type="assistant", message={"content": [{"type": "text", "text": text}]})

    def use(self, name: str, arguments: dict[str, Any]) -> str:
        self.calls_made += 1
        id = f"call-{self.calls_made}"
        call = {"type": "tool_use", "id": id, "name": name, "input": arguments}
        self.wire.write(type="assistant", message={"content": [call]})
        result = {"type": "tool_result", "tool_use_id": id}
        try:
            output, failed = self.carry_out(name, arguments), False
        except (ToolFailed, OSError) as error:
            output, failed = str(error), True
        self.wire.write(type="user", message={"content": [result | {"content": output, "is_error": failed}]})
        return output

    def carry_out(self, name: str, arguments: dict[str, Any]) -> str:
        from runner.engines.scripted import tools

        if name == "AskUserQuestion" and "permission-prompt-tool" in self.flags:
            return self.ask_person(arguments)
        of_room = name.startswith("mcp__room__") and "mcp-config" in self.flags
        if not of_room and not (name in self.tools and name in TOOLS.split(",")):
            raise ToolFailed(f"No such tool available: {name}")
        if "PreToolUse" in self.hooks and (refusal := self.ask_hook(name, arguments)):
            raise ToolFailed(refusal)
        self.wire.flush()
        if of_room:
            self.room = self.room or tools.RoomServer(self.flags["mcp-config"], dict(os.environ), self.until)
            return self.room.call(name.removeprefix("mcp__room__"), arguments)
        if name == "ScheduleWakeup":
            self.wakeup = (time.monotonic() + arguments["delaySeconds"], arguments["prompt"])
            return "Scheduled."
        if name == "Bash" and arguments.get("run_in_background"):
            self.jobs[tools.start_job(arguments["command"])] = arguments.get(
                "description", arguments["command"]
            )
            self.report_jobs()
            return "Command running in background."
        if name == "Bash":
            code, output = tools.run_shell(arguments["command"], self.until)
            if code:
                raise ToolFailed(output)
            return output
        return tools.use_file(name, arguments)

    def pass_tool_boundary(self) -> None:
        """A message that comes while the hook is open joins the running turn."""
        for hook in self.hooks.get("PostToolBatch", ()):
            self.answers.clear()
            queued = len(self.queue)
            request = {"subtype": "hook_callback", "callback_id": hook["hookCallbackIds"][0], "input": {}}
            self.wire.write(type="control_request", request_id="hook", request=request)
            self.until(lambda: self.answers)
            for message in [each for each in self.queue[queued:] if each[0]]:
                self.queue.remove(message)
                _append(self.memory, message[1])

    def ask_person(self, arguments: dict[str, Any]) -> str:
        """Returns the answers, one on each line."""
        self.answers.clear()
        request = {"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": arguments}
        self.wire.write(type="control_request", request_id=f"question-{self.calls_made}", request=request)
        self.until(lambda: self.answers)
        if self.answers[0]["behavior"] != "allow":
            raise ToolFailed(self.answers[0]["message"])
        return "\n".join(self.answers[0]["updatedInput"]["answers"].values())

    def ask_hook(self, name: str, arguments: dict[str, Any]) -> str | None:
        self.answers.clear()
        request = {"subtype": "hook_callback", "input": {"tool_name": name, "tool_input": arguments}}
        self.wire.write(type="control_request", request_id="hook", request=request)
        self.until(lambda: self.answers)
        refusal: str | None = self.answers[0].get("hookSpecificOutput", {}).get("permissionDecisionReason")
        return refusal

    def misbehave(self, how: str) -> None:
        from runner.engines.scripted.misbehave import misbehave

        misbehave(how, self.wire)


def _append(path: str, value: object) -> None:
    """In one write, so that the lines of several engines never mix."""
    with open(path, "ab", buffering=0) as file:
        file.write(json.dumps(value).encode() + b"\n")

"""The `Engine` port, spoken to a Claude Code process."""

import itertools
import json
import math
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from actors.engine import (
    Background,
    Event,
    Exited,
    Finished,
    Launch,
    QuotaRead,
    Ready,
    Troubled,
    Used,
    Woke,
    Wrote,
)
from protocol.errors import Refusal
from protocol.ids import new_id
from protocol.rules import Rule
from runner.engines.claude import command, confine, trouble
from runner.engines.claude.background import Work
from runner.engines.claude.run import activity, blocked, failure, finished, retry_notice
from runner.engines.claude.tuning import Tuning
from runner.engines.process import Ending, Process
from runner.engines.reply import Reply, whole_characters
from runner.engines.site import Site

START_SECONDS = 60.0
ANSWER_SECONDS = 60.0  # to acknowledge a message or list its wake-ups; the turn itself may take any time

Line = dict[str, Any]


class Sent(NamedTuple):
    run: str
    uuid: str  # a turn is ours if and only if the engine names this


class ClaudeCode:
    """The port's methods only write. All that is read is handled on the process's thread."""

    def __init__(self, launch: Launch, site: Site, emit: Callable[[Event], None]) -> None:
        self._launch, self._site, self._emit = launch, site, emit
        self._boundary = site.boundary() if launch.mode == "consultative" else None
        self._lock = threading.RLock()  # between starting up and the port's methods
        self._ready = self._closed = False
        self._verdict: Exited | None = None
        self._ids = itertools.count()
        self._answers: dict[str, Callable[[Line], None]] = {}
        self._deadlines: dict[str, float] = {}
        self._sent: Sent | None = None
        self._run: str | None = None  # the one that the engine is working on
        self._turning = False
        self._reply = Reply()
        self._text: list[str] = []
        self._troubled = False
        self._notice = self._blocked = ""
        self._tuning = Tuning(launch, site)
        self._work = Work()
        self._probe = str(uuid.uuid4())
        self._held: list[Event] | None = None
        self._start()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    def send(self, run: str, prompt: str) -> None:
        # The engine drops a uuid that it has seen, so even a retry needs a new one.
        self._sent = sent = Sent(run, str(uuid.uuid4()))
        self._deadlines[sent.uuid] = time.monotonic() + ANSWER_SECONDS
        self._process.excuse()
        self._write(
            type="user",
            uuid=sent.uuid,
            client_composed=True,  # or `@path` inlines a file, and `/clear` wipes the memory
            priority="later",  # or it is merged into a turn that the engine began by itself
            message={"role": "user", "content": prompt},
        )

    def tune(self, model: str | None, effort: str | None) -> None:
        with self._lock:
            self._tuning.model, self._tuning.effort = model, effort
            for request in self._tuning.requests() if self._ready else ():
                self._ask(self._tuned if "model" in request else lambda _: None, **request)

    def interrupt(self) -> None:
        self._write(
            type="control_request",
            request_id="interrupt",
            request={"subtype": "interrupt", "cancel_queued": True},
        )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._end()

    def _end(self, fault: str = "") -> None:
        if self._sent or self._turning:  # with only its stdin closed, it would go on with the turn
            self.interrupt()
        self._process.close(fault)

    def _condemn(self, reason: str, rule: Rule | None = None) -> None:
        self._verdict = self._verdict or Exited(whole_characters(reason), rule)
        self._end(reason)

    def _start(self) -> None:
        self._process = Process(self)
        self._answers.clear()
        self._deadlines = {"start": time.monotonic() + START_SECONDS}
        try:
            arguments, env = command.prepare(self._launch, self._site, self._boundary)
        except (OSError, Refusal) as error:
            self._emit(Exited(f"cannot prepare the session: {error}"))
            return
        hooks = {"hooks": confine.HOOKS} if self._boundary else {}
        self._ask(self._initialised, subtype="initialize", **hooks)
        self._process.start(arguments, self._site.folder, env)

    def _write(self, **line: Any) -> None:
        # Half of a surrogate pair would make the model's API refuse this session for ever.
        self._process.write(json.dumps(line, ensure_ascii=False).encode(errors="replace") + b"\n")

    def _ask(self, then: Callable[[Line], None], **request: Any) -> None:
        key = str(next(self._ids))
        self._answers[key] = then
        self._write(type="control_request", request_id=key, request=request)

    # What the process reports

    def on_lines(self, lines: list[bytes]) -> None:
        for raw in lines:
            if self._verdict or not raw.startswith(b"{"):  # a wrapper may print as it likes
                continue
            try:
                self._read(json.loads(raw.decode(errors="replace")))
            except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
                self._condemn("the engine wrote a line that is not valid stream-json")
        self._flush_text()

    def on_tick(self) -> None:
        now = time.monotonic()
        self._report_background()
        if now > min(self._deadlines.copy().values(), default=now):
            self._condemn(
                f"the engine took no input for {ANSWER_SECONDS:g} s"
                if self._ready
                else f"the engine did not start in {START_SECONDS:g} s: try {self._site.command[0]} by hand"
            )

    def on_end(self, ending: Ending) -> None:
        with self._lock:
            if not (self._ready or self._closed or self._launch.resume) and "already in use" in ending.stderr:
                self._launch = msgspec.structs.replace(self._launch, resume=True)
                self._start()
                return
        self._release()
        known = None if self._ready else trouble.diagnose(ending.code, ending.stderr)
        if self._verdict:
            self._emit(self._verdict)
        elif self._closed:
            self._emit(Exited())
        elif known:
            self._emit(Exited(known, Rule.FAILS_CLOSED if known == trouble.too_old("") else None))
        else:
            self._emit(Exited(ending.describe()))

    def _read(self, line: Line) -> None:
        match line.get("type"), line.get("subtype"):
            case "stream_event", _ if not line.get("parent_tool_use_id"):
                self._streamed(line["event"])
            case "assistant", _ if not line.get("is_api_error_message"):
                self._said(line["message"]["content"], top=not line.get("parent_tool_use_id"))
            case "result", _:
                self._resulted(line)
            case "command_lifecycle", _:
                self._moved(line["command_uuid"], line["state"])
            case "system", "init":
                self._began(line)
            case "system", "status" if line.get("status"):
                self._working()
            case "system", "api_retry" if run := self._working():
                self._troubled = True
                self._tell(Troubled(run, whole_characters(retry_notice(line))))
            case "system", "informational" if line.get("prompt_submit_outcome"):
                self._blocked = blocked(line["prompt_submit_outcome"])
            case "system", "background_tasks_changed":
                self._work.set_jobs(line["tasks"], idle=not self._run)
                self._report_background()
            case "rate_limit_event", _:
                window = (line["rate_limit_info"].get("unifiedWindows") or {}).get("five_hour") or {}
                used, resets_at = window.get("utilization"), window.get("resetsAt")
                if used is not None and resets_at and math.isfinite(used + resets_at):
                    self._tell(QuotaRead(min(float(used), 1.0), float(resets_at)))
            case "control_response", _:
                if then := self._answers.pop(line["response"]["request_id"], None):
                    then(line["response"])
            case "control_request", _:
                self._asked(line["request_id"], line["request"])

    def _initialised(self, answer: Line) -> None:
        if answer["subtype"] != "success":
            self._condemn(f"Claude Code refused to start: {answer.get('error')}")
        elif old := trouble.too_old(answer["response"].get("claude_code_version", "")):
            self._condemn(old, Rule.FAILS_CLOSED)
        else:
            self._ask(self._configured, subtype="get_settings")

    def _configured(self, answer: Line) -> None:
        self._tuning.learn(answer.get("response", {}).get("effective", {}))
        if not self._boundary:
            self._become_ready()
            return
        # Only a turn lists its tools. This empty one asks the model nothing, and leaves no trace.
        self._write(type="user", uuid=self._probe, shouldQuery=False, message={"role": "user", "content": []})

    def _become_ready(self) -> None:
        with self._lock:
            self._ready = True
            self.tune(self._tuning.model, self._tuning.effort)
        del self._deadlines["start"]
        self._tell(Ready())

    def _tuned(self, answer: Line) -> None:
        """Every turn says so for as long as it runs on another model than the one chosen."""
        self._notice = f"the model was not changed: {answer['error']}" if "error" in answer else ""

    def _asked(self, key: str, request: Line) -> None:
        answer: Line = {"subtype": "error", "error": "nobody is here to answer"}
        if self._boundary and request["subtype"] == "hook_callback":
            call = request["input"]
            verdict = confine.judge(self._boundary, call["tool_name"], call["tool_input"])
            answer = {"subtype": "success", "response": verdict}
        self._write(type="control_response", response={"request_id": key, **answer})

    # A turn

    def _moved(self, key: str, state: str) -> None:
        self._deadlines.pop(key, None)
        sent = self._sent
        if state == "cancelled" and sent and sent.uuid == key and sent.run != self._run:
            self._sent = None  # it was interrupted in the queue, so no result will come
            self._tell(Finished(sent.run, "interrupted"))

    def _began(self, init: Line) -> None:
        self._turning = True
        if self._boundary and (extra := confine.extra_tools(init["tools"])):
            self._condemn(
                f"the engine gave a consultative turn more than it may have ({', '.join(extra)}): "
                "check what room_command adds",
                Rule.FAILS_CLOSED,
            )
        elif (sent := self._sent) and sent.uuid in init.get("user_message_uuids", ()):
            self._deadlines.pop(sent.uuid, None)
            self._run, self._reply = sent.run, Reply()
            servers = {server["name"]: server["status"] for server in init.get("mcp_servers", ())}
            if self._site.tools and servers.get("room") != "connected":
                by_hand = f"try `{' '.join(self._site.tools)}` by hand"
                self._tell(Troubled(sent.run, f"the room's tools did not start: {by_hand}"))
            elif self._notice:
                self._tell(Troubled(sent.run, whole_characters(self._notice)))

    def _working(self) -> str | None:
        """The open run. A turn that is not ours becomes one only when it does something: after a resume the
        engine may go through an empty one."""
        if self._turning and self._ready and not self._run:
            self._run, self._reply = new_id(), Reply()
            self._tell(Woke(self._run))
            self._report_background()
        return self._run

    def _streamed(self, event: Line) -> None:
        if not (run := self._working()):
            return
        if event["type"] == "content_block_delta" and event["delta"]["type"] == "text_delta":
            self._text.append(self._reply.add(event["delta"]["text"]))
        elif event["type"] == "message_start":
            self._reply.begin()
            if self._troubled:
                self._troubled = False
                self._tell(Troubled(run, ""))

    def _said(self, blocks: list[Line], top: bool) -> None:
        run = self._working() if top else self._run
        for block in blocks if run else ():
            if block["type"] == "text" and top:
                self._text.append(self._reply.whole(block["text"]))
            elif block["type"] == "tool_use" and run:
                self._work.timer_used |= block["name"] == "ScheduleWakeup"
                self._tell(Used(run, whole_characters(activity(block))))

    def _resulted(self, result: Line) -> None:
        if not self._ready:
            self._turning = False
            if result.get("startup_failure_reason") == "resume_target_not_found":
                self._condemn("the engine no longer has this session", Rule.MEMORY_LOST)
            elif result.get("is_error"):
                self._condemn(f"Claude Code could not start: {failure(result)}")
            elif self._probe in result.get("user_message_uuids", ()):
                self._become_ready()
            return
        if self._blocked:  # the engine calls that a success, which would pass for a silent pass
            result, self._blocked = {**result, "is_error": True, "result": self._blocked}, ""
        ends = [finished(self._run, result)] if self._run else []
        if (sent := self._sent) and sent.uuid in result.get("user_message_uuids", ()):
            if sent.run != self._run:
                ends.append(finished(sent.run, {**result, "model_usage_since_last_result": None}))
            self._sent = None
        self._flush_text()
        self._run, self._turning, self._troubled = None, False, False
        if self._work.wakeups_in_doubt and self._held is None:
            self._held = []  # the wake-ups must be known before the run is over
            self._deadlines["wake-ups"] = time.monotonic() + ANSWER_SECONDS
            self._ask(self._wakeups_listed, subtype="initialize")
        for end in ends:
            self._tell(end)

    # Background work

    def _wakeups_listed(self, answer: Line) -> None:
        del self._deadlines["wake-ups"]
        self._flush_text()
        self._work.set_wakeups(answer["response"]["work_in_flight"].get("session_cron_list", []))
        self._release()

    def _report_background(self) -> None:
        if self._held is None and (work := self._work.news(idle=not self._run)) is not None:
            self._tell(Background([whole_characters(each) for each in work]))

    # Events, in order

    def _tell(self, event: Event) -> None:
        self._flush_text()
        if self._held is None:
            self._emit(event)
        else:
            self._held.append(event)

    def _flush_text(self) -> None:
        """All the text of one read is one event, so a fast engine cannot fill the session's mailbox."""
        text, self._text = "".join(self._text), []
        if text and self._run:
            self._tell(Wrote(self._run, whole_characters(text)))

    def _release(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            self._report_background()
            for event in held:
                self._emit(event)

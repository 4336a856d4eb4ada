"""The `Engine` port, spoken to Claude Code over stream-json. Each line goes to the part that it is for."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from actors.engine import Event, Exited, Launch
from protocol.questions import Response
from protocol.rules import Rule
from runner.boundary import Boundary
from runner.engines.claude import command, confine, steering, trouble
from runner.engines.claude.background import BackgroundWork
from runner.engines.claude.control import Control
from runner.engines.claude.limits import read_quota
from runner.engines.claude.meter import Meter
from runner.engines.claude.questions import ClaudeQuestions
from runner.engines.claude.slash_commands import ContextGauge, SlashCommands
from runner.engines.claude.startup import Startup
from runner.engines.claude.tuning import ClaudeTuning
from runner.engines.claude.turns import ClaudeTurns
from runner.engines.driver import Json, LineDriver
from runner.engines.process import ProcessCommand, ProcessEnd
from runner.engines.site import Site


class ClaudeCode(LineDriver):
    invalid_line = "the engine wrote a line that is not valid stream-json"

    def __init__(self, launch: Launch, site: Site, emit: Callable[[Event], None]) -> None:
        super().__init__(launch, site, emit)
        self._boundary: Boundary | None = None  # only in consultative mode
        self._control = Control(self.write)
        self._commands = SlashCommands(self)
        self._context = ContextGauge()
        self._questions = ClaudeQuestions(self, self._control)
        self._tuning = ClaudeTuning(launch, site, self._control)
        self._startup = Startup(self, self._control, self._tuning, self._commands)
        self._background = BackgroundWork(self, self._control)
        self._meter = Meter(self, self._control)
        self._turns = ClaudeTurns(self, self._background, self._meter)
        self._steering = steering.ClaudeSteering(self, self._control)

    # The port

    def send(self, run: str, prompt: str, command: str = "") -> None:
        self.process.reset_flood_count()
        if self._questions.is_planning and not self._turns.is_under_way:
            self._questions.leave_plan_mode()
        self._turns.send(run, prompt, command)

    def send_command(self, run: str, prompt: str, command: str) -> None:
        self.send(run, prompt, command if self._commands.has(command) else "")

    def tune(self, model: str | None, effort: str | None) -> None:
        self._tuning.model, self._tuning.effort = model, effort
        if self._startup.is_done:
            self._tuning.apply()

    def answer(self, id: str, response: Response) -> None:
        self._questions.answer(id, response)

    def steer(self, run: str, messages: dict[int, str]) -> None:
        self._steering.offer(run, messages)

    def interrupt(self) -> None:
        self._meter.read_if_due()
        self._steering.offer(None, {})
        if self._turns.is_under_way:
            self._control.ask(None, subtype="interrupt", cancel_queued=True)

    # The process

    def prepare(self) -> ProcessCommand:
        if self.launch.mode == "consultative":
            self._boundary = self.site.boundary()
        words, env = command.prepare(self.launch, self.site, self._boundary)
        return ProcessCommand(words, self.site.folder, env)

    def on_start(self) -> None:
        self._startup.begin()
        self._meter.start()

    def on_tick(self) -> None:
        self._background.report()
        self._meter.read_if_due()

    def on_end(self, end: ProcessEnd) -> None:
        is_first_try = not (self._startup.is_done or self.closed or self.launch.resume)
        if is_first_try and "already in use" in end.stderr:  # the engine has the session after all
            self.launch = replace(self.launch, resume=True)
            self.start_process()
        else:
            super().on_end(end)

    def explain_exit(self, end: ProcessEnd) -> Exited:
        if not self._startup.is_done and (cause := trouble.diagnose(end.code, end.stderr)):
            return Exited(cause, Rule.FAILS_CLOSED if cause == trouble.too_old("") else None)
        return super().explain_exit(end)

    # Lines

    def read(self, line: Json) -> None:
        match line.get("type"):
            case "stream_event" if not line.get("parent_tool_use_id"):
                self._turns.hear_stream(line["event"])
            case "assistant" if self._turns.has_compacted and "local_command_source" in line:
                pass  # a compaction repeats what earlier commands printed, which is no part of this turn
            case "assistant" if not line.get("is_api_error_message"):
                self._context.hear_message(line)
                self._turns.hear_message(line["message"]["content"], line.get("parent_tool_use_id"))
            case "user":
                self._turns.hear_user_line(line)
            case "system":
                self._read_system_line(line)
            case "result" if self._startup.is_done:
                if self._questions.open:
                    self._questions.deny_all()
                if context := self._context.reading(self._turns.run, line):
                    self.tell(context)
                self._turns.hear_result(line)
            case "result":
                self._startup.hear_result(line)
            case "command_lifecycle":
                self._steering.hear_prompt_state(line["command_uuid"])
                self._turns.hear_prompt_state(line["command_uuid"], line["state"])
            case "rate_limit_event" if reading := read_quota(line["rate_limit_info"]):
                self._turns.hear_quota(reading)
            case "control_response":
                self._control.hear_response(line["response"])
            case "control_request":
                self._answer_request(line["request_id"], line["request"])
            case "control_cancel_request":
                self._questions.hear_cancelled(line["request_id"])

    def _read_system_line(self, line: Json) -> None:
        match line.get("subtype"):
            case "init":
                self._read_beginning_of_turn(line)
            case "status" if line.get("status"):
                self._turns.hear_work()
            case "status" if "permissionMode" in line:
                self._questions.is_planning = line["permissionMode"] == "plan"
            case "commands_changed":
                self._commands.learn(line["commands"])
            case "compact_boundary":
                self._context.hear_compaction(line)
                self._turns.hear_compaction(line["compact_metadata"].get("trigger") == "manual")
            case "api_retry":
                self._turns.hear_retry(line)
            case "informational":
                self._turns.hindrances.hear_information(line)
            case "hook_response":
                self._turns.hindrances.hear_hook(line)
            case "model_fallback" | "model_refusal_fallback":
                self._turns.hindrances.hear_fallback(line)
            case "task_started":
                self._turns.tool_calls.hear_task_started(line)
            case "task_notification":
                self._turns.tool_calls.hear_task_ended(line)
            case "background_tasks_changed":
                self._background.hear_jobs(line["tasks"], between_turns=not self._turns.run)
        self._turns.hindrances.tell_warnings(self._turns.run)

    def _read_beginning_of_turn(self, init: Json) -> None:
        if self._startup.is_done:
            while self.site.tools and self._startup.managed_obstacles:
                self._turns.hindrances.warn(self._startup.managed_obstacles.pop())
            self._turns.hear_beginning(init, self._notice_of_missing_tools(init) or self._tuning.notice)
        if self._boundary and (reason := confine.breach(self._boundary, init)):
            self.close_as_failed(reason, Rule.FAILS_CLOSED)

    def _notice_of_missing_tools(self, init: Json) -> str:
        servers = {server["name"]: server["status"] for server in init.get("mcp_servers", ())}
        if self.site.tools and servers.get("room") != "connected":
            return f"the room's tools did not start: try `{' '.join(self.site.tools)}` by hand"
        return ""

    def _answer_request(self, request_id: str, request: Json) -> None:
        if request.get("callback_id") == steering.CALLBACK:
            self._steering.hear_tool_boundary(request_id, request["input"], self._turns.run)
        elif self._boundary and request["subtype"] == "hook_callback":
            call = request["input"]
            judge = partial(confine.judge, self._boundary, call["tool_name"], call["tool_input"])
            self.off_loop(judge, partial(self._control.answer, request_id))
        elif request["subtype"] == "can_use_tool" and not self._boundary:
            self._questions.hear(request_id, request, self._turns.hear_work())
        else:
            self._control.refuse(request_id, "nobody is here to answer")

"""The `Engine` port, spoken to an agent over the Agent Client Protocol, version 1."""

import asyncio
from collections.abc import Callable
from functools import partial

from actors.engine import ContextRead, Event, Launch, Ready, Spent, Troubled, Warned
from protocol.commands import Context
from protocol.errors import Refusal
from protocol.frames import Usage
from protocol.questions import Response
from protocol.rules import Rule
from runner.engines.acp.gemini import Gemini
from runner.engines.acp.memory import SavedSession
from runner.engines.acp.opencode import Opencode
from runner.engines.acp.permissions import CANCELLED, Permissions
from runner.engines.acp.profile import LaunchPlan, Profile, Unproven
from runner.engines.acp.rpc import LOGIN_NEEDED, AgentError, Exchange, Json, Peer, Respond
from runner.engines.acp.run import AcpRun
from runner.engines.acp.tuning import AcpTuning
from runner.engines.driver import WRONG_SHAPE, LineDriver
from runner.engines.process import CannotStart, ProcessCommand, ProcessEnd
from runner.engines.site import Site

PROFILES: dict[str, type[Profile]] = {"opencode": Opencode, "gemini": Gemini, "acp": Profile}
ANSWER_SECONDS = 60.0  # to start, or to change a setting; the turn itself may take any time
OPENING = "[Otagh]\n"  # an agent takes a prompt that opens with / or $ for a command
HELLO = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": {"name": "otagh", "version": "1"}}


class Agent(LineDriver):
    invalid_line = "the engine wrote a line that is not valid in the Agent Client Protocol"

    _memory: SavedSession  # these two are set by `prepare`
    _plan: LaunchPlan
    _tuning: AcpTuning  # set when the session has opened

    def __init__(
        self, name: str, launch: Launch, site: Site, emit: Callable[[Event], None], is_trial: bool = False
    ) -> None:
        super().__init__(launch, site, emit)
        self._profile = PROFILES[name](launch, site)
        self._peer = Peer(self.write, self._hear)
        self._permissions = Permissions(self._profile, self.tell)
        self._file = site.scratch / f"{name}.session"
        self._wanted = {"model": launch.model, "effort": launch.effort}
        self._brief = "" if self._profile.takes_brief else f"{launch.brief}\n\n"
        self._session = ""  # set once it is ready
        self._run: AcpRun | None = None
        self._is_trial = is_trial  # it is the process on which a new version is being proven
        self._start_trial = partial(Agent, name, is_trial=True)
        self._proving: asyncio.Task[None] | None = None

    # The port

    def send(self, run: str, prompt: str) -> None:
        self._run = AcpRun(self, run)
        self.process.reset_flood_count()
        try:
            self._peer.begin(self._turn(self._run, prompt))
        except WRONG_SHAPE:  # a turn begins by reading the settings that the agent gave as it started
            self.close_as_failed(self.invalid_line)

    def tune(self, model: str | None, effort: str | None) -> None:
        self._wanted = {"model": model, "effort": effort}  # the next turn begins by applying it

    def answer(self, id: str, response: Response) -> None:
        self._permissions.answer(id, response)

    def interrupt(self) -> None:
        if run := self._run:
            run.interrupted = True
            self._permissions.cancel_all()
            if run.prompted:
                self._peer.notify("session/cancel", {"sessionId": self._session})
                self.tick_soon()

    # The process

    def prepare(self) -> ProcessCommand:
        self.site.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._memory = SavedSession.load(self._file)
        try:
            self._plan = plan = self._profile.plan()
        except Unproven as doubt:
            raise CannotStart(str(doubt), Rule.FAILS_CLOSED) from doubt
        return ProcessCommand([*self.site.command, *plan.arguments], plan.folder, plan.env)

    def on_start(self) -> None:
        self._expect_answer()
        self._peer.begin(self._start(self._greet()))

    def on_end(self, end: ProcessEnd) -> None:
        """The process of a trial belongs to this one, so `Exited` waits until it is gone too."""
        if self._proving and not self._proving.done():
            self._proving.cancel()
            self._proving.add_done_callback(lambda _: self.on_end(end))
        else:
            super().on_end(end)

    def read(self, line: Json) -> None:
        if not self._session:  # the replay of a long history is no flood, and the start has a deadline
            self.process.reset_flood_count()
        self._peer.read(line)

    def on_tick(self) -> None:
        if self._run and self._run.interrupted:
            self.interrupt()  # the agent misses a cancellation that comes before it has begun on the prompt

    def _expect_answer(self) -> None:
        reason = f"the engine gave no answer in {ANSWER_SECONDS:g} s: try {self.site.command[0]} by hand"
        self.set_deadline("answer", ANSWER_SECONDS, reason)

    # What we ask

    def _start(self, step: Exchange[None]) -> Exchange[None]:
        """Take one step of starting, and end the agent with the reason if that fails."""
        try:
            yield from step
        except Unproven as doubt:
            self.close_as_failed(str(doubt), Rule.FAILS_CLOSED)
        except (AgentError, Refusal, OSError) as error:
            self.close_as_failed(f"{self._profile.title} could not start: {self._explain(error)}")

    def _greet(self) -> Exchange[None]:
        profile = self._profile
        hello = yield "initialize", HELLO
        if (protocol := hello["protocolVersion"]) != 1:
            raise Refusal(f"it speaks version {protocol} of the Agent Client Protocol, and Otagh only 1")
        version = str((hello.get("agentInfo") or {}).get("version") or "")
        can = dict(hello.get("agentCapabilities") or {})
        if profile.confined and not version:
            raise Unproven(f"{profile.title} gave no version, so its boundary cannot be proven")
        if profile.confined:
            profile.verify()
        if profile.confined and version != profile.tested and not self._is_trial:
            self.clear_deadline("answer")
            self._proving = asyncio.create_task(self._prove_and_go_on(version, can))
        else:
            yield from self._make_ready(can)

    async def _prove_and_go_on(self, version: str, can: Json) -> None:
        from runner.engines.acp.proof import prove  # only a runner with a new version needs its HTTP server

        try:
            await prove(self._profile, version, self._start_trial)
            self._expect_answer()
            self._peer.begin(self._start(self._make_ready(can)))
        except Unproven as doubt:
            self.close_as_failed(str(doubt), Rule.FAILS_CLOSED)
        except WRONG_SHAPE:
            self.close_as_failed(self.invalid_line)

    def _make_ready(self, can: Json) -> Exchange[None]:
        session, opened = yield from self._open(self._plan, can)
        if session != self._memory.session:
            if self.launch.resume:
                self.close_as_failed("the engine no longer has this session", Rule.MEMORY_LOST)
                return
            self._memory = SavedSession()
        self._tuning = AcpTuning(session, opened, self._memory.usual)
        if self._plan.mode:
            yield from self._enter(self._plan.mode)
        self._session = session
        self.clear_deadline("answer")
        self.tell(Ready())

    def _open(self, plan: LaunchPlan, can: Json) -> Exchange[tuple[str, Json]]:
        site, servers = self.site, []
        if site.tools:
            env = [{"name": name, "value": value} for name, value in site.tools_env.items()]
            servers.append({"name": "room", "command": site.tools[0], "args": site.tools[1:], "env": env})
        place = {"cwd": str(plan.folder), "mcpServers": servers}
        quietly = (can.get("sessionCapabilities") or {}).get("resume") is not None  # with no replay
        session = self._memory.session
        if session and (quietly or can.get("loadSession")) and self._profile.fetch(session):
            try:
                method = "session/resume" if quietly else "session/load"
                return session, (yield method, place | {"sessionId": session})
            except AgentError as error:
                # No code means "unknown session". If a new one opens, the agent is well and the old is gone.
                if error.code == LOGIN_NEEDED:
                    raise
        opened = yield "session/new", place
        return opened["sessionId"], opened

    def _enter(self, mode: str) -> Exchange[None]:
        """A resumed session comes back in the mode of its last turn."""
        doubt = Unproven(
            f"{self._profile.title} did not take a consultative turn's settings: check its command"
        )
        try:
            yield from self._tuning.choose("mode", mode)
        except AgentError as error:
            raise doubt from error
        if self._tuning.current("mode") != mode:
            raise doubt

    def _turn(self, run: AcpRun, prompt: str) -> Exchange[None]:
        self._expect_answer()
        if notice := (yield from self._tuning.apply(self._wanted)):
            self.tell(Troubled(run.id, notice))
            self.tell(Warned(run.id, notice))
        self.clear_deadline("answer")
        try:
            result = {"stopReason": "cancelled"}
            if not run.interrupted:
                self._memory.session = self._session
                self._memory.save(self._file)
                text, self._brief, run.prompted = f"{OPENING}{self._brief}{prompt}", "", True
                blocks = [{"type": "text", "text": text}]
                result = yield "session/prompt", {"sessionId": self._session, "prompt": blocks}
            if run.has_cost:
                self._memory.save(self._file)
            end = run.finished(result)
        except (AgentError, OSError) as error:
            may_stick = run.prompted and not _is_logged_out(error)
            end = run.failed(self._explain(error), Rule.FRESH_START if may_stick else None)
        self._permissions.cancel_all()
        self._run = None
        self.tell(end)

    def _explain(self, error: Exception) -> str:
        return f"{error} ({self._profile.login})" if _is_logged_out(error) else str(error)

    # What the agent says

    def _hear(self, method: str, params: Json, respond: Respond) -> bool:
        # Outside a run, all is a replay of the history, or of no use to a room.
        run = self._run if self._run and self._run.prompted else None
        if method == "session/update" and run and params["sessionId"] == self._session:
            self._updated(run, params["update"])
        elif method == "session/request_permission":
            self._hear_permission_request(run, params, respond)
            return True
        return False

    def _updated(self, run: AcpRun, update: Json) -> None:
        run.hear(update)
        if update.get("sessionUpdate") == "usage_update" and update.get("size"):
            self.tell(ContextRead(run.id, Context(int(update["used"]), int(update["size"]))))
        match update:
            case {"sessionUpdate": "config_option_update"}:
                self._tuning.learn(update)
            case {
                "sessionUpdate": "usage_update",
                "cost": {"amount": int() | float() as all, "currency": "USD"},
            }:
                self.tell(Spent(run.id, Usage(cost=all - self._memory.cost)))
                self._memory.cost, run.has_cost = all, True
            case {"toolCallId": key, "status": "completed"} if self._profile.confined:
                # The protocol cannot list an agent's tools, so one too many shows only once it has worked.
                title, kind = run.calls[key]
                if kind != "other" or not self._profile.is_harmless(title):
                    reason = f"the engine gave a consultative turn more than it may have ({title})"
                    self.close_as_failed(f"{reason}: check its command", Rule.FAILS_CLOSED)

    def _hear_permission_request(self, run: AcpRun | None, asked: Json, respond: Respond) -> None:
        if not run or run.interrupted:
            respond(CANCELLED)
            return
        if not self._profile.confined:
            started = {"sessionUpdate": "tool_call_update", "status": "in_progress"}
            self._updated(run, asked["toolCall"] | started)
        self._permissions.hear(run.id, asked, respond)


def _is_logged_out(error: Exception) -> bool:
    return isinstance(error, AgentError) and error.code in (LOGIN_NEEDED, 401)

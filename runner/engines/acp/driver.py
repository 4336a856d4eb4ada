"""The `Engine` port, spoken to an agent over the Agent Client Protocol, version 1."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from actors.engine import Event, Exited, Launch, Ready, Troubled, Wrote
from protocol.errors import Refusal
from protocol.rules import Rule
from runner.engines.acp.gemini import Gemini
from runner.engines.acp.memory import Memory
from runner.engines.acp.opencode import Opencode
from runner.engines.acp.profile import Plan, Profile, Unproven
from runner.engines.acp.rpc import LOGIN_NEEDED, AgentError, Json, Peer, Task
from runner.engines.acp.run import Run
from runner.engines.acp.tuning import Tuning
from runner.engines.process import Ending, Process
from runner.engines.reply import whole_characters
from runner.engines.site import Site

PROFILES: dict[str, type[Profile]] = {"opencode": Opencode, "gemini": Gemini, "acp": Profile}
ANSWER_SECONDS = 60.0  # to start, or to change a setting; the turn itself may take any time
OPENING = "[Otagh]\n"  # an agent takes a prompt that opens with / or $ for a command
HELLO = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": {"name": "otagh", "version": "1"}}


class Agent:
    """One lock covers the port's methods and all that the process's thread does."""

    _tuning: Tuning

    def __init__(self, name: str, launch: Launch, site: Site, emit: Callable[[Event], None]) -> None:
        self._launch, self._site, self._emit = launch, site, emit
        self._profile = PROFILES[name](launch, site)
        self._lock = threading.RLock()
        self._process = Process(self)
        self._peer = Peer(self._process.write, self._hear)
        self._file = site.scratch / f"{name}.session"
        self._wanted = {"model": launch.model, "effort": launch.effort}
        self._brief = "" if self._profile.takes_brief else f"{launch.brief}\n\n"
        self._session = ""  # set once it is ready
        self._run: Run | None = None
        self._text: list[str] = []
        self._closed = False
        self._verdict: Exited | None = None
        self._deadline: float | None = time.monotonic() + ANSWER_SECONDS
        try:
            site.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._memory = Memory.load(self._file)
            plan = self._profile.plan()
        except Unproven as doubt:
            emit(Exited(str(doubt), Rule.FAILS_CLOSED))
        except (OSError, Refusal) as error:
            emit(Exited(f"cannot prepare the session: {error}"))
        else:
            self._peer.begin(self._start(plan))
            self._process.start([*site.command, *plan.arguments], plan.folder, plan.env)

    @property
    def pid(self) -> int | None:
        return self._process.pid

    def send(self, run: str, prompt: str) -> None:
        with self._lock:
            self._run = Run(run)
            self._process.excuse()
            with self._wary():  # a turn begins with what the agent said as it started
                self._peer.begin(self._turn(self._run, prompt))

    def tune(self, model: str | None, effort: str | None) -> None:
        self._wanted = {"model": model, "effort": effort}  # the next turn begins by applying it

    def interrupt(self) -> None:
        with self._lock:
            if run := self._run:
                run.interrupted = True
                if run.prompted:
                    self._peer.notify("session/cancel", {"sessionId": self._session})

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.interrupt()
            self._process.close()

    def _condemn(self, reason: str, rule: Rule | None = None) -> None:
        self._verdict = self._verdict or Exited(whole_characters(reason), rule)
        self.interrupt()
        self._process.close(reason)

    @contextmanager
    def _wary(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            self._condemn("the engine wrote a line that is not valid in the Agent Client Protocol")

    # What we ask

    def _start(self, plan: Plan) -> Task[None]:
        profile = self._profile
        try:
            hello = yield "initialize", HELLO
            if (version := hello["protocolVersion"]) != 1:
                raise Refusal(f"it speaks version {version} of the Agent Client Protocol, and Otagh only 1")
            if profile.confined:
                profile.verify((hello.get("agentInfo") or {}).get("version", ""))
            session, opened = yield from self._open(plan, hello.get("agentCapabilities") or {})
            if session != self._memory.session:
                if self._launch.resume:
                    self._condemn("the engine no longer has this session", Rule.MEMORY_LOST)
                    return
                self._memory = Memory()
            self._tuning = Tuning(session, opened, self._memory.usual)
            if plan.mode:
                yield from self._enter(plan.mode)
        except Unproven as doubt:
            self._condemn(str(doubt), Rule.FAILS_CLOSED)
        except (AgentError, Refusal, OSError) as error:
            self._condemn(f"{profile.title} could not start: {self._explain(error)}")
        else:
            self._session, self._deadline = session, None
            self._emit(Ready())

    def _open(self, plan: Plan, can: Json) -> Task[tuple[str, Json]]:
        site, servers = self._site, []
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

    def _enter(self, mode: str) -> Task[None]:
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

    def _turn(self, run: Run, prompt: str) -> Task[None]:
        self._deadline = time.monotonic() + ANSWER_SECONDS
        if notice := (yield from self._tuning.apply(self._wanted)):
            self._tell(Troubled(run.id, whole_characters(notice)))
        self._deadline = None
        try:
            result = {"stopReason": "cancelled"}
            if not run.interrupted:
                self._memory.session = self._session
                self._memory.save(self._file)
                text, self._brief, run.prompted = f"{OPENING}{self._brief}{prompt}", "", True
                blocks = [{"type": "text", "text": text}]
                result = yield "session/prompt", {"sessionId": self._session, "prompt": blocks}
            if run.cost:
                self._memory.save(self._file)
            end = run.finished(result)
        except (AgentError, OSError) as error:
            end = run.failed(self._explain(error))
        self._flush_text()
        self._run = None
        self._emit(end)

    def _explain(self, error: Exception) -> str:
        logged_out = isinstance(error, AgentError) and error.code in (LOGIN_NEEDED, 401)
        return f"{error} ({self._profile.login})" if logged_out else str(error)

    # What the agent says

    def _hear(self, method: str, params: Json) -> Json | None:
        # Outside a run, all is a replay of the history, or of no use to a room.
        run = self._run if self._run and self._run.prompted else None
        if method == "session/update" and run and params["sessionId"] == self._session:
            self._updated(run, params["update"])
        elif method == "session/request_permission":
            return {"outcome": self._permit(run, params)}
        return None

    def _updated(self, run: Run, update: Json) -> None:
        for event in run.hear(update):
            self._tell(event)
        match update:
            case {"sessionUpdate": "config_option_update"}:
                self._tuning.learn(update)
            case {
                "sessionUpdate": "usage_update",
                "cost": {"amount": int() | float() as all, "currency": "USD"},
            }:
                run.cost += max(0.0, all - self._memory.cost)
                self._memory.cost = all
            case {"toolCallId": key, "status": "completed"} if self._profile.confined:
                # The protocol cannot list an agent's tools, so one too many shows only once it has worked.
                title, kind = run.calls[key]
                if kind != "other" or not self._profile.is_harmless(title):
                    reason = f"the engine gave a consultative turn more than it may have ({title})"
                    self._condemn(f"{reason}: check its command", Rule.FAILS_CLOSED)

    def _permit(self, run: Run | None, asked: Json) -> Json:
        """Authority comes from the turn. A consultative turn's own tools never ask."""
        if not run or run.interrupted:
            return {"outcome": "cancelled"}
        # Never "always" by choice: the agent may write that into the user's settings.
        kinds = ["reject_once"] if self._profile.confined else ["allow_once", "allow_always"]
        options = [
            option["optionId"] for kind in kinds for option in asked["options"] if option["kind"] == kind
        ]
        if not self._profile.confined:
            self._updated(
                run, asked["toolCall"] | {"sessionUpdate": "tool_call_update", "status": "in_progress"}
            )
        return {"outcome": "selected", "optionId": options[0]} if options else {"outcome": "cancelled"}

    # What the process reports

    def on_lines(self, lines: list[bytes]) -> None:
        if not self._session:
            self._process.excuse()  # a long history is no flood, and the start has a deadline
        with self._lock:
            for raw in lines:
                if self._verdict or not raw.startswith(b"{"):  # a wrapper may print as it likes
                    continue
                with self._wary():
                    self._peer.read(json.loads(raw.decode(errors="replace")))
            self._flush_text()

    def on_tick(self) -> None:
        with self._lock:
            if self._deadline and time.monotonic() > self._deadline:
                by_hand = f"try {self._site.command[0]} by hand"
                self._condemn(f"the engine gave no answer in {ANSWER_SECONDS:g} s: {by_hand}")
            elif self._run and self._run.interrupted:
                self.interrupt()  # one that comes before the agent has begun on the prompt is lost

    def on_end(self, ending: Ending) -> None:
        with self._lock:
            self._emit(self._verdict or Exited("" if self._closed else ending.describe()))

    def _tell(self, event: Event) -> None:
        if isinstance(event, Wrote):
            self._text.append(event.text)
        else:
            self._flush_text()
            self._emit(event)

    def _flush_text(self) -> None:
        """All the text of one read is one event, so a fast engine cannot fill the session's mailbox."""
        text, self._text = "".join(self._text), []
        if text and self._run:
            self._emit(Wrote(self._run.id, text))

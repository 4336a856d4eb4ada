"""A session's open runs, as the room sees them: each begins, streams, uses tools, and gets one outcome."""

from msgspec.structs import replace

from actors import engine
from actors.actor import Address, World
from actors.engine import AskedPerson
from actors.ids import SessionKey, session_of_tool_call, tool_call_id
from actors.session.activity import ActivityLog
from actors.session.endings import SESSION_FAILED, Ending
from actors.session.mask import Mask
from actors.session.ports import Ports, UseTool, address_of
from actors.session.questions import fit_for_room
from actors.session.reply import Reply, brief_line
from protocol.commands import Context
from protocol.frames import (
    MAX_WARNINGS,
    Began,
    Ended,
    File,
    NeedsPerson,
    NoLongerNeedsPerson,
    Own,
    Progress,
    Steer,
    Steered,
    ToolCall,
    ToolResult,
)
from protocol.tools import HISTORY_TOOLS

# Seconds that `Began` waits for the run's first text or its end, with which it can share the room's commit.
ANNOUNCE_AFTER = 0.02
OUTSIDE_TURN = "The room's tools work only while your turn runs."


def caller_of(result: ToolResult) -> Address:
    return address_of(*session_of_tool_call(result.id))


class SessionRun:
    """A run that is in the journal, and is therefore never started again (no-rerun)."""

    def __init__(self, began: Began, started: float) -> None:
        self.began = began
        self.id = began.run
        self.reached_engine = began.own is not None  # a prompt is sent only after the journal's commit
        self.reply = Reply()
        self.activity = ActivityLog(began, started)
        self.lines_streamed = 0  # of the activity's outline
        self.warnings: list[str] = []
        self.tool_calls: dict[str, tuple[ToolCall, UseTool]] = {}  # those that the room has not answered
        self.requests: dict[
            str, NeedsPerson | NoLongerNeedsPerson
        ] = {}  # to a person, without those answered
        self.context: Context | None = None
        self.next_portion_at = 0.0
        self.latest_steer: Steer | None = None
        self.steered: list[int] | None = None  # the messages that it has taken, once any were offered
        self.announce_at: float | None = None  # when `Began` is due, until it has been sent

    @property
    def has_news(self) -> bool:
        return self.reply.fresh or self.activity.fresh

    def record(self, event: engine.Worked, mask: Mask, now: float) -> None:
        match event:
            case engine.ToolBegan():
                self.activity.begin_tool(mask, event, now)
            case engine.ToolEnded():
                self.activity.end_tool(mask, event, now)
            case engine.Spent():
                self.activity.spend(event.usage)
            case engine.SetAside():
                if narration := self.reply.set_aside(mask):
                    self.activity.narrate(narration, now)
            case engine.Noted():
                self.activity.note(mask, event.text, now)
            case engine.Warned() if len(self.warnings) < MAX_WARNINGS:
                self.activity.note(mask, event.warning, now)
                self.warnings.append(brief_line(mask, event.warning))

    def fail_tool_calls(self) -> None:
        while self.tool_calls:
            _, use = self.tool_calls.pop(next(iter(self.tool_calls)))
            use.answer("The turn ended before the room answered.", True)


class Runs:
    def __init__(self, world: World, ports: Ports, room: str, session: str) -> None:
        self.mask = Mask()
        self.open: dict[str, SessionRun] = {}
        self.with_subagents: dict[str, SessionRun] = {}  # these have ended, and their subagents work on
        self._world = world
        self._link = ports.link
        self._journal = ports.journal
        self._key = SessionKey(room, session)

    def begin(self, id: str, started: float, own: Own | None = None) -> SessionRun:
        run = self.open[id] = SessionRun(Began(*self._key, id, own), started)
        self._journal.begin(run.began)
        run.announce_at = self._world.now() + ANNOUNCE_AFTER
        return run

    def why_unrecorded(self, run: SessionRun) -> str | None:
        """None once the run is on disk."""
        return self._journal.why_unrecorded(run.id)

    def announce(self, run: SessionRun) -> None:
        run.announce_at = None
        self._link.send(run.began)

    def report_steered(self, run: SessionRun) -> None:
        if run.steered:
            self._link.send(Steered(*self._key, run.id, [*run.steered]))

    def end(self, run: SessionRun, ending: Ending, background: bool = False) -> None:
        if background and ending.outcome == "done" and run.activity.has_running_calls:
            self.with_subagents[run.id] = run
        else:
            run.activity.end_running_calls(self._world.now())
        self._send_activity(run)
        text, is_narration = run.reply.finish(self.mask, whole=ending.outcome == "done")
        ended = Ended(
            *self._key,
            run.id,
            ending.outcome,
            reached=run.reached_engine and ending.outcome != "refused",
            text=text,
            activity=run.activity.outline,
            rule=ending.rule,
            reason=ending.reason and brief_line(self.mask, ending.reason),
            usage=run.activity.usage,
            background=background,
            context=run.context,
            own=run.began.own,
            is_narration=is_narration,
            warnings=run.warnings,
            steered=run.steered,
        )
        self._journal.end(ended)
        self._link.send(ended)
        del self.open[run.id]
        run.fail_tool_calls()

    def end_subagents(self) -> None:
        """Their process has gone, so their calls will get no result."""
        while self.with_subagents:
            _, run = self.with_subagents.popitem()
            run.activity.end_running_calls(self._world.now())
            self._send_activity(run)

    def decline(self, id: str, ending: Ending, background: bool = False, tell_room: bool = True) -> None:
        """Give an outcome to a run that has not begun here."""
        ended = Ended(
            *self._key,
            id,
            ending.outcome,
            reached=ending.in_doubt,
            rule=ending.rule,
            reason=brief_line(self.mask, ending.reason),
            background=background,
        )
        self._journal.end(ended)
        if tell_room:
            self._link.send(ended)

    def recover(self) -> None:
        """After the session has failed. Each outcome is sent again, since it must precede a `Stopped`."""
        self._journal.fail_open(SESSION_FAILED.reason, self._key)
        for ended in self._journal.unacknowledged():
            if (ended.room, ended.session) == self._key:
                self._link.send(ended)

    def has_come_before(self, id: str) -> bool:
        """If the run has an outcome, this also sends that outcome again (once)."""
        if id in self.open:
            return True
        if ended := self._journal.outcome(id):
            self._link.send(ended)
        return ended is not None

    def stream(self, now: float) -> list[float]:
        """Send the text and the activity that are due, and return the times at which the others will be."""
        later = []
        for run in self.open.values():
            if run.announce_at is not None:
                if run.reached_engine and (run.has_news or now >= run.announce_at):
                    self.announce(run)
                else:
                    later.append(run.announce_at)
            if not (run.reached_engine and run.has_news):
                continue
            if now < run.next_portion_at:
                later.append(run.next_portion_at)
                continue
            run.next_portion_at = now + self._link.pace
            self._send_activity(run)
            self._send_progress(run)
        for run in list(self.with_subagents.values()):
            self._send_activity(run)
            if not run.activity.has_running_calls:
                del self.with_subagents[run.id]
        return later

    def _send_activity(self, run: SessionRun) -> None:
        if run.activity.fresh:
            for frame in run.activity.take_frames():
                self._journal.keep(frame)
                self._link.send(frame)

    def _send_progress(self, run: SessionRun) -> None:
        reply, lines = run.reply, run.activity.outline[run.lines_streamed :]
        if reply.fresh or lines:
            reply.fresh, run.lines_streamed = False, len(run.activity.outline)
            offset, text = reply.passage.portion(self.mask)
            progress = Progress(*self._key, run.id, offset, text, lines, reply.notice, reply.passage_number)
            self._journal.note(progress)
            self._link.send(progress)

    def repeat(self) -> None:
        """Send again all that the room must know of the open runs."""
        for run in self.open.values():
            if run.reached_engine:
                self.announce(run)
            reply = run.reply
            if (text := reply.passage.streamed) or reply.notice or reply.passage_number:
                self._link.send(Progress(*self._key, run.id, 0, text, [], reply.notice, reply.passage_number))
            for call, _ in run.tool_calls.values():
                self._link.send(call)
            for request in run.requests.values():
                self._link.send(request)

    def ask_person(self, run: SessionRun, asked: AskedPerson) -> None:
        run.requests[asked.id] = NeedsPerson(
            *self._key, run.id, asked.id, fit_for_room(self.mask, asked.request)
        )
        self._link.send(run.requests[asked.id])

    def stop_asking_person(self, run: SessionRun, id: str) -> None:
        run.requests[id] = NoLongerNeedsPerson(*self._key, run.id, id)
        self._link.send(run.requests[id])

    def call_tool(self, use: UseTool) -> None:
        if use.is_given_up:
            self._give_up_tool_call(use)
            return
        # If two runs are open, the engine began its own first, and our prompt waits behind it.
        run = max(self.open.values(), key=lambda run: run.began.own is not None)
        if not run.reached_engine:
            use.answer(OUTSIDE_TURN, True)
            return
        if use.name in HISTORY_TOOLS:
            use.answer("", False)  # the tool server only needed to know that a turn is running
            return
        id = tool_call_id(self._key, self._world.new_id())
        call = ToolCall(*self._key, run.id, id, use.name, self.mask.within(use.arguments))
        run.tool_calls[id] = (call, use)
        self._link.send(call)

    def _give_up_tool_call(self, given_up: UseTool) -> None:
        """The call stays on the list, so that the room is told again if the link drops."""
        for run in self.open.values():
            for id, (call, use) in run.tool_calls.items():
                if use.answer is given_up.answer:
                    run.tool_calls[id] = (replace(call, is_given_up=True), use)
                    self._link.send(run.tool_calls[id][0])

    def answer_tool(self, result: ToolResult, file_lines: dict[File, str]) -> None:
        for run in self.open.values():
            if result.id in run.tool_calls:
                _, use = run.tool_calls.pop(result.id)
                use.answer("\n".join([result.text, *file_lines.values()]), result.error)

"""A session's open runs, as the room sees them: each begins, streams, uses tools, and gets one outcome."""

from msgspec.structs import astuple

from actors.actor import Address, World
from actors.engine import NO_USAGE, AskedPerson
from actors.ids import SessionKey, session_of_tool_call, tool_call_id
from actors.session.endings import SESSION_FAILED, Ending
from actors.session.mask import Mask
from actors.session.ports import Ports, UseTool, address_of
from actors.session.questions import fit_for_room
from actors.session.reply import Reply, brief_line
from protocol.frames import (
    Began,
    Ended,
    NeedsPerson,
    NoLongerNeedsPerson,
    Own,
    Progress,
    ToolCall,
    ToolResult,
    Usage,
)
from protocol.tools import HISTORY_TOOLS

# Seconds that `Began` waits for the run's first text or its end, with which it can share the room's commit.
ANNOUNCE_AFTER = 0.02
OUTSIDE_TURN = "The room's tools work only while your turn runs."


def caller_of(result: ToolResult) -> Address:
    return address_of(*session_of_tool_call(result.id))


class Run:
    """A run that is in the journal, and is therefore never started again (no-rerun)."""

    def __init__(self, began: Began) -> None:
        self.began = began
        self.id = began.run
        self.reached_engine = began.own is not None  # a prompt is sent only after the journal's commit
        self.reply = Reply()
        self.usage = NO_USAGE
        self.tool_calls: dict[str, tuple[ToolCall, UseTool]] = {}  # those that the room has not answered
        self.requests: dict[
            str, NeedsPerson | NoLongerNeedsPerson
        ] = {}  # to a person, without those answered
        self.next_portion_at = 0.0
        self.announce_at: float | None = None  # when `Began` is due, until it has been sent

    def spend(self, usage: Usage) -> None:
        if self.usage is not NO_USAGE:
            usage = Usage(*(a + b for a, b in zip(astuple(self.usage), astuple(usage), strict=True)))
        self.usage = usage

    def fail_tool_calls(self) -> None:
        while self.tool_calls:
            _, use = self.tool_calls.pop(next(iter(self.tool_calls)))
            use.answer("The turn ended before the room answered.", True)


class Runs:
    def __init__(self, world: World, ports: Ports, room: str, session: str) -> None:
        self.mask = Mask()
        self.open: dict[str, Run] = {}
        self._world = world
        self._link = ports.link
        self._journal = ports.journal
        self._key = SessionKey(room, session)

    def begin(self, id: str, own: Own | None = None) -> Run:
        run = self.open[id] = Run(Began(*self._key, id, own))
        self._journal.begin(run.began)
        run.announce_at = self._world.now() + ANNOUNCE_AFTER
        return run

    def why_unrecorded(self, run: Run) -> str | None:
        """None once the run is on disk."""
        return self._journal.why_unrecorded(run.id)

    def announce(self, run: Run) -> None:
        run.announce_at = None
        self._link.send(run.began)

    def end(self, run: Run, ending: Ending, background: bool = False) -> None:
        ended = Ended(
            *self._key,
            run.id,
            ending.outcome,
            reached=run.reached_engine,
            text=run.reply.finish(self.mask, whole=ending.outcome == "done"),
            activity=run.reply.activity,
            rule=ending.rule,
            reason=ending.reason and brief_line(self.mask, ending.reason),
            usage=run.usage,
            background=background,
            own=run.began.own,
        )
        self._journal.end(ended)
        self._link.send(ended)
        del self.open[run.id]
        run.fail_tool_calls()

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
        """Send the portions of text that are due, and return the times at which the others will be."""
        later = []
        for run in self.open.values():
            if run.announce_at is not None:
                if run.reached_engine and (run.reply.fresh or now >= run.announce_at):
                    self.announce(run)
                else:
                    later.append(run.announce_at)
            if not (run.reply.fresh and run.reached_engine):
                continue
            if now < run.next_portion_at:
                later.append(run.next_portion_at)
                continue
            offset, text, activity = run.reply.portion(self.mask)
            progress = Progress(*self._key, run.id, offset, text, activity, run.reply.notice)
            run.next_portion_at = now + self._link.pace
            self._journal.note(progress)
            self._link.send(progress)
        return later

    def repeat(self) -> None:
        """Send again all that the room must know of the open runs."""
        for run in self.open.values():
            if run.reached_engine:
                self.announce(run)
            if (text := run.reply.text) or run.reply.notice:
                self._link.send(Progress(*self._key, run.id, 0, text, notice=run.reply.notice))
            for call, _ in run.tool_calls.values():
                self._link.send(call)
            for request in run.requests.values():
                self._link.send(request)

    def ask_person(self, run: Run, asked: AskedPerson) -> None:
        run.requests[asked.id] = NeedsPerson(
            *self._key, run.id, asked.id, fit_for_room(self.mask, asked.request)
        )
        self._link.send(run.requests[asked.id])

    def stop_asking_person(self, run: Run, id: str) -> None:
        run.requests[id] = NoLongerNeedsPerson(*self._key, run.id, id)
        self._link.send(run.requests[id])

    def call_tool(self, use: UseTool) -> None:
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

    def answer_tool(self, result: ToolResult) -> None:
        for run in self.open.values():
            if result.id in run.tool_calls:
                _, use = run.tool_calls.pop(result.id)
                use.answer(result.text, result.error)

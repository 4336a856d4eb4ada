"""A session's open runs, as the room sees them: each begins, streams, uses tools, and gets one outcome."""

import json
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import astuple

from actors.actor import Address, World
from actors.session.mask import Mask
from actors.session.ports import Landed, Ports, UseTool
from actors.session.reply import Reply, brief_line
from protocol.frames import Began, Ended, Outcome, Own, Progress, Start, ToolCall, ToolResult, Usage
from protocol.rules import Rule

PACE = 0.04  # seconds between two portions of streamed text

Verdict = tuple[Outcome, Rule | None, str]
STOPPED: Verdict = ("interrupted", Rule.STOP, "")
SHUT_DOWN: Verdict = ("failed", Rule.NO_RERUN, "the runner was shut down during this turn")
CLOSED: Verdict = ("interrupted", None, "the session was already closing")
FAULT = "the runner's session failed during this turn (see the runner's log)"


def caller_of(result: ToolResult) -> Address:
    return Address("session", result.id.rpartition("/")[0])


@dataclass
class Waiting:
    """A run that was accepted, and needs a place, a process or its files."""

    start: Start
    setup: Any = None
    prompt: str | None = None  # set once the files have landed
    troubles: list[str] = field(default_factory=list)  # shown with the turn's activity

    def attach(self, landed: Landed) -> None:
        lines = []
        for file, path in zip(self.start.files, landed.paths, strict=True):
            named = f"File of #{file.seq}, named {_quoted(file.name)}"
            if why := landed.lost.get(file.id):
                self.troubles.append(f"{named}, is unavailable: {why}")
            lines.append(f"[{self.troubles[-1]}]" if why else f"[{named}: {path}]")
        self.prompt = "\n".join([self.start.prompt, *lines])


@dataclass
class Run:
    """One that has reached the engine."""

    id: str
    own: Own | None
    reply: Reply = field(default_factory=Reply)
    usage: Usage = field(default_factory=Usage)
    calls: dict[str, tuple[ToolCall, UseTool]] = field(default_factory=dict)
    next_portion: float = 0.0

    def spend(self, usage: Usage) -> None:
        self.usage = Usage(*(a + b for a, b in zip(astuple(self.usage), astuple(usage), strict=True)))


class Runs:
    def __init__(self, world: World, ports: Ports, room: str, session: str) -> None:
        self.mask = Mask()
        self.open: dict[str, Run] = {}
        self._world = world
        self._link = ports.link
        self._journal = ports.journal
        self._key = (room, session)

    def begin(self, id: str, own: Own | None = None) -> Run:
        """Once this returns, the run is never started again (no-rerun)."""
        self._journal.reach(Began(*self._key, id, own))
        run = self.open[id] = Run(id, own)
        return run

    def announce(self, run: Run) -> None:
        self._link.send(Began(*self._key, run.id, run.own))

    def end(
        self, run: Run, outcome: Outcome, rule: Rule | None = None, reason: str = "", background: bool = False
    ) -> None:
        self._settle(
            Ended(
                *self._key,
                run.id,
                outcome,
                reached=True,
                text=run.reply.finish(self.mask, whole=outcome == "done"),
                activity=run.reply.activity,
                rule=rule,
                reason=brief_line(self.mask, reason),
                usage=run.usage,
                background=background,
                own=run.own,
            )
        )
        del self.open[run.id]
        _hang_up(run)

    def decline(
        self, id: str, outcome: Outcome, rule: Rule | None, reason: str = "", background: bool = False
    ) -> None:
        """End a run that never reached the engine."""
        reason = brief_line(self.mask, reason)
        self._settle(Ended(*self._key, id, outcome, False, rule=rule, reason=reason, background=background))

    def recover(self) -> None:
        """After a failure. Every outcome is sent again, since a Stop must not be confirmed before it."""
        self._journal.fail_open(FAULT, self._key)
        for ended in self._journal.unacknowledged():
            if (ended.room, ended.session) == self._key:
                self._link.send(ended)

    def known(self, id: str) -> bool:
        """Whether this run has come before. If it has an outcome, that is sent again (once)."""
        if id in self.open:
            return True
        if ended := self._journal.outcome(id):
            self._link.send(ended)
        return ended is not None

    def stream(self) -> list[float]:
        """Send the portions that are due, and say when the others will be."""
        now = self._world.now()
        for run in self.open.values():
            if run.reply.fresh and now >= run.next_portion:
                offset, text, activity = run.reply.portion(self.mask)
                progress = Progress(*self._key, run.id, offset, text, activity, run.reply.notice)
                run.next_portion = now + PACE
                self._journal.note(progress)
                self._link.send(progress)
        return [run.next_portion for run in self.open.values() if run.reply.fresh]

    def repeat(self) -> None:
        for run in self.open.values():
            self.announce(run)
            if (text := run.reply.text) or run.reply.notice:
                self._link.send(Progress(*self._key, run.id, 0, text, notice=run.reply.notice))
            for call, _ in run.calls.values():
                self._link.send(call)

    def call(self, use: UseTool) -> None:
        # If two are open, the engine began its own first, and our prompt waits behind it.
        run = max(self.open.values(), key=lambda run: run.own is not None)
        id = "/".join([*self._key, self._world.new_id()])
        call = ToolCall(*self._key, run.id, id, use.name, self.mask.within(use.arguments))
        run.calls[id] = (call, use)
        self._link.send(call)

    def answer(self, result: ToolResult) -> None:
        for run in self.open.values():
            if result.id in run.calls:
                run.calls.pop(result.id)[1].answer(result.text, result.error)

    def hang_up(self) -> None:
        for run in self.open.values():
            _hang_up(run)

    def _settle(self, ended: Ended) -> None:
        self._journal.end(ended)
        self._link.send(ended)


def _quoted(name: str) -> str:
    """On one line: JSON leaves Unicode's line separators as they are, and a header could follow one."""
    return json.dumps(" ".join(name.splitlines()), ensure_ascii=False)


def _hang_up(run: Run) -> None:
    while run.calls:
        run.calls.popitem()[1][1].answer("The turn ended before the room answered.", True)

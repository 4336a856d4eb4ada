"""The shapes in which the API gives out a turn's activity."""

import time
from typing import Any

import msgspec
from msgspec import Struct

from actors.turn import Turn
from protocol.frames import Entry


class EntrySummary(Struct):
    number: int
    kind: str  # text or tool
    text: str  # for a tool call, what it works on
    note: bool  # the text is the engine's or the runner's, and not the agent's
    tool: str
    state: str  # running, ok or failed
    at: float
    seconds: float  # so far, if it is running
    parent: int | None  # the call that started the subagent which made this one


class EntryView(EntrySummary):
    input: dict[str, Any]
    output: str  # its end


class Counts(Struct):
    entries: int = 0
    tools: int = 0
    failed: int = 0


class ActivityUpdate(Struct):
    """The event `activity`: entries that are new or have ended, and the turn's counts."""

    turn: str
    entries: list[EntrySummary]
    counts: Counts


def _was_broken_off(turn: Turn) -> bool:
    """If so, its running calls have failed, although a runner that died could not say so."""
    return turn.state in ("failed", "interrupted")


def counts_of(turn: Turn) -> Counts:
    if not turn.run:
        return Counts()
    totals = turn.run.totals
    return Counts(totals.entries, totals.tools, totals.failed + totals.running * _was_broken_off(turn))


def entry_summary(turn: Turn, entry: Entry) -> EntrySummary:
    at = turn.current_run.started + entry.after
    state = "failed" if entry.state == "running" and _was_broken_off(turn) else entry.state
    seconds = max(0.0, time.time() - at) if state == "running" else entry.seconds
    return EntrySummary(
        entry.number, entry.kind, entry.text, entry.is_note, entry.tool, state, at, seconds, entry.parent
    )


def entry_view(turn: Turn, entry: Entry) -> EntryView:
    try:
        arguments = msgspec.json.decode(entry.input, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        arguments = {"text": entry.input}
    summary = msgspec.structs.asdict(entry_summary(turn, entry))
    return EntryView(**summary, input=arguments, output=entry.output)

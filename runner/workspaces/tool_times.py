"""When a session's engine may have been writing to files, as far as its events tell."""

import math
import time

from actors import engine
from runner.git.authorship import Period

# An engine does not wait for the runner to read that a tool begins, so the tool may already be at work.
HEAD_START = 500_000_000  # nanoseconds

# These write nothing, and some of them take long. A subagent's own calls are reported one by one.
_NOT_WRITING = frozenset(
    {"Read", "Grep", "Glob", "WebFetch", "WebSearch", "Task", "Agent", "AskUserQuestion", "ExitPlanMode"}
)
_ROOM_TOOLS = "mcp__room__"
_BACKGROUND = "background work"


class ToolTimes:
    def __init__(self) -> None:
        self._running: dict[str, int] = {}  # when each began, by the call's id
        self._ended: list[Period] = []
        self._last_word_at = 0

    def hear(self, event: engine.Event) -> bool:
        """Returns whether something that may have written has just ended."""
        match event:
            case engine.Wrote():
                self._last_word_at = time.time_ns()
            case engine.ToolBegan():
                self._last_word_at = 0
                if event.tool not in _NOT_WRITING and not event.tool.startswith(_ROOM_TOOLS):
                    self._begin(event.id)
            case engine.ToolEnded():
                return self._end(event.id)
            case engine.Background() if event.work:
                self._begin(_BACKGROUND)
            case engine.Background():
                return self._end(_BACKGROUND)
            case engine.Finished() if event.outcome == "done" and self._last_word_at:
                # After its last word an engine runs the user's hooks, such as one that formats the code.
                self._ended.append((self._last_word_at, time.time_ns()))
            case engine.Exited():
                for id in list(self._running):
                    self._end(id)
        return False

    def periods(self) -> list[Period]:
        return [*self._ended, *((start, math.inf) for start in self._running.values())]

    def forget_past(self) -> None:
        """Of a turn that has ended, only background work can still be writing."""
        self._ended, self._last_word_at = [], 0
        if _BACKGROUND not in self._running:
            self._running.clear()

    def _begin(self, id: str) -> None:
        self._running.setdefault(id, time.time_ns() - HEAD_START)

    def _end(self, id: str) -> bool:
        if began := self._running.pop(id, None):
            self._ended.append((began, time.time_ns()))
        return began is not None

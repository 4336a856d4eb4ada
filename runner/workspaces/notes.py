"""What the runner tells a turn about its workspace, as lines of its prompt."""

import json
from dataclasses import dataclass, field

from protocol.changes import Place
from runner.git.command import readable
from runner.git.workspace import GitWorkspace
from runner.workspaces.news import News
from runner.workspaces.tool_times import ToolTimes

MAX_NAMES = 30
MAX_UNTOLD = 10
_MODE_LINE = "\n[Your turn: "


@dataclass
class SessionNotes:
    """What one session has done in its workspace, and what it has yet to hear of it. Only kept in memory."""

    place: Place
    workspace: GitWorkspace
    is_for_one_turn: bool  # as a task's session is
    open_runs: int = 0
    tool_times: ToolTimes = field(default_factory=ToolTimes)
    own_files: dict[bytes, bytes] = field(default_factory=dict)  # the id of what it last wrote in each
    untold: list[str] = field(default_factory=list)
    in_last_prompt: int = 0  # how many of `untold`; they are dropped once that prompt reaches the engine
    run_of_last_prompt: str = ""

    def add(self, note: str) -> None:
        """Past the limit, the newest note takes the last place."""
        self.untold = [*self.untold[: max(self.in_last_prompt, MAX_UNTOLD - 1)], note]

    def not_its_own(self, uncommitted: dict[bytes, bytes]) -> list[bytes]:
        return [path for path, id in uncommitted.items() if self.own_files.get(path) != id]

    def added_to(self, prompt: str, run: str, foreign_files: list[bytes]) -> str:
        """The notes go before the line that gives the turn's mode. An engine's own command has none."""
        messages, found, rest = f"\n{prompt}".rpartition(_MODE_LINE)
        self.in_last_prompt, self.run_of_last_prompt = len(self.untold) if found else 0, run
        if not found:
            return prompt
        notes = [*self.untold]
        if foreign_files:
            notes.append(
                "Uncommitted changes from before this turn, which are not your own unless you remember "
                f"making them (leave them out of your commits): {names(foreign_files)}."
            )
        return "".join([messages, *(f"\n[{note}]" for note in notes), found, rest])[1:]

    def prompt_arrived(self, session: str, run: str) -> None:
        if not self.in_last_prompt or run != self.run_of_last_prompt:
            return
        if self.in_last_prompt == len(self.untold):
            News(self.workspace).mark_heard(session)
        del self.untold[: self.in_last_prompt]
        self.in_last_prompt = 0


def names(paths: list[bytes]) -> str:
    more = f" and {len(paths) - MAX_NAMES} more" if len(paths) > MAX_NAMES else ""
    return ", ".join(quoted(readable(path)) for path in paths[:MAX_NAMES]) + more


def quoted(text: str) -> str:
    """On one line, so that no file's name and no command's output can pass for a header of the prompt."""
    return json.dumps(" ".join(text.splitlines()), ensure_ascii=False)

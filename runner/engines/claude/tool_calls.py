"""Claude Code's tool calls and their results, each told to the run that it belongs to."""

import re
import string

import msgspec

from actors.engine import ToolBegan, ToolEnded
from runner.engines.driver import Json, LineDriver
from runner.engines.reply import subject_of

MAX_REMEMBERED = 10_000  # calls with no result
# What Claude Code puts in place of the middle of a long output, or of all but its beginning.
OMISSION = re.compile(r"(\n\n\.\.\. \[\d+ characters truncated\] \.\.\.\n\n|\n\.\.\.\n</persisted-output>)")
WORD_CHARACTERS = string.ascii_letters + string.digits + "_-+/=.~!@#$%^&*"


class ToolUse(msgspec.Struct):
    id: str
    name: str
    input: Json


class ToolCalls:
    """A subagent can outlive its turn. Its calls still belong to the run that started it."""

    def __init__(self, driver: LineDriver) -> None:
        self._driver = driver
        self._run_of_call: dict[str, str] = {}  # for each call that has no result yet
        self._background_subagents: set[str] = set()  # the calls that started them

    def run_of(self, call: str) -> str | None:
        return self._run_of_call.get(call)

    def hear_call(self, run: str, block: Json, parent: str | None) -> None:
        call = msgspec.convert(block, ToolUse)
        if len(self._run_of_call) < MAX_REMEMBERED:
            self._run_of_call[call.id] = run
        tool, subject = call.name.removeprefix("mcp__room__"), subject_of(call.input)
        self._driver.tell(ToolBegan(run, call.id, tool, subject, call.input, str(parent) if parent else None))

    def hear_result(self, block: Json) -> None:
        # For a background subagent, this result says only that it has started.
        if block["tool_use_id"] not in self._background_subagents:
            self._end(block["tool_use_id"], bool(block.get("is_error")), text_in(block.get("content") or ""))

    def hear_task_started(self, task: Json) -> None:
        is_subagent = task.get("task_type") == "local_agent"
        if is_subagent and task.get("is_backgrounded") and task.get("tool_use_id") in self._run_of_call:
            self._background_subagents.add(task["tool_use_id"])

    def hear_task_ended(self, task: Json) -> None:
        if (call := task.get("tool_use_id")) in self._background_subagents:
            self._background_subagents.remove(call)
            self._end(call, task["status"] != "completed", str(task.get("summary") or ""))

    def _end(self, call: str, failed: bool, output: str) -> None:
        if run := self._run_of_call.pop(call, None):
            self._driver.tell(ToolEnded(run, call, failed, _without_cut_words(output)))


def _without_cut_words(output: str) -> str:
    """An omission can begin or end in the middle of a secret, whose rest the mask would not recognise."""
    pieces = OMISSION.split(output)
    for omission in range(1, len(pieces), 2):
        pieces[omission - 1] = pieces[omission - 1].rstrip(WORD_CHARACTERS)
        pieces[omission + 1] = pieces[omission + 1].lstrip(WORD_CHARACTERS)
    return "".join(pieces)


def text_in(content: str | list[Json]) -> str:
    """A picture or a document is only named."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] if block["type"] == "text" else f"[{block['type']}]" for block in content)

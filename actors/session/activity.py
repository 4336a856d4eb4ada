"""What one run has done: its tool calls and its narration, masked and numbered, and what that has cost."""

import json
from typing import Any

from msgspec.structs import replace

from actors.engine import NO_USAGE, ToolBegan, ToolEnded
from actors.session.mask import Mask
from actors.session.reply import brief_line
from protocol.frames import MAX_OUTLINE, Activity, Began, Entry, Totals, Usage

MAX_NARRATION = 64_000  # these four are characters
MAX_OUTPUT = 4000
MAX_INPUT = 16_000
MAX_FRAME_CONTENT = 200_000
MAX_INPUT_DEPTH = 16
MAX_RUNNING_CALLS = 1000
NO_RESULT = "[The call was ended before it gave a result.]"


class ActivityLog:
    """It keeps only the running calls, and the entries that have changed since it last made a frame."""

    def __init__(self, began: Began, started: float) -> None:
        self.outline: list[str] = []  # a line for each of the first tool calls
        self.usage = NO_USAGE
        self.fresh = False  # there is something to send
        self._began, self._started = began, started
        self._changed: dict[int, Entry] = {}
        self._running: dict[str, Entry] = {}  # by the engine's id of the call
        self._frames_made = self._entries = self._tools = self._failed = 0

    def is_running(self, call: str) -> bool:
        return call in self._running

    def spend(self, usage: Usage) -> None:
        """Usage alone makes no frame in a run without tools, whose end is about to report it."""
        self.usage = usage if self.usage is NO_USAGE else self.usage + usage
        self.fresh |= self._tools > 0 and usage != NO_USAGE

    def narrate(self, masked_text: str, now: float) -> None:
        if len(masked_text) > MAX_NARRATION:
            half = MAX_NARRATION // 2
            masked_text = f"{masked_text[:half]}\n\n[…]\n\n{masked_text[-half:]}"
        self._add(now, kind="text", text=masked_text.strip("\n"))

    def note(self, mask: Mask, text: str, now: float) -> None:
        self._add(now, kind="text", text=brief_line(mask, text), is_note=True)

    def begin_tool(self, mask: Mask, call: ToolBegan, now: float) -> None:
        if call.id in self._running:
            return
        if len(self._running) >= MAX_RUNNING_CALLS:
            self._end(next(iter(self._running)), True, NO_RESULT, now)
        parent = self._running.get(call.parent or "")
        self._tools += 1
        self._running[call.id] = self._add(
            now,
            kind="tool",
            tool=brief_line(mask, call.tool),
            text=brief_line(mask, call.subject),
            input=_input_as_json(mask, call.input),
            state="running",
            parent=parent.number if parent else None,
        )
        if len(self.outline) < MAX_OUTLINE:
            self.outline.append(brief_line(mask, f"{call.tool} {call.subject}".strip()))

    def end_tool(self, mask: Mask, result: ToolEnded, now: float) -> None:
        if result.id in self._running:
            output = mask(result.output)  # first, or the cut could fall inside a secret
            end_of_output = output if len(output) <= MAX_OUTPUT else "…" + output[-MAX_OUTPUT:]
            self._end(result.id, result.failed, end_of_output, now)

    def end_running_calls(self, now: float) -> None:
        for call in list(self._running):
            self._end(call, True, NO_RESULT, now)

    @property
    def has_running_calls(self) -> bool:
        return bool(self._running)

    def take_frames(self) -> list[Activity]:
        """All that has changed, in frames of a moderate size."""
        groups: list[list[Entry]] = [[]]
        size = 0
        for entry in self._changed.values():
            if size > MAX_FRAME_CONTENT:
                groups.append([])
                size = 0
            groups[-1].append(entry)
            size += 100 + len(entry.tool) + len(entry.text) + len(entry.input) + len(entry.output)
        self._changed, self.fresh = {}, False
        return [self._frame(entries) for entries in groups]

    def _frame(self, entries: list[Entry]) -> Activity:
        self._frames_made += 1
        totals = Totals(self._frames_made, self._entries, self._tools, self._failed, len(self._running))
        began = self._began
        return Activity(began.room, began.session, began.run, entries, totals, self.usage, began.own)

    def _add(self, now: float, **fields: Any) -> Entry:
        self._entries += 1
        entry = Entry(number=self._entries, after=now - self._started, **fields)
        self._changed[entry.number], self.fresh = entry, True
        return entry

    def _end(self, call: str, failed: bool, output: str, now: float) -> None:
        entry = self._running.pop(call)
        self._failed += failed
        seconds = max(0.0, now - self._started - entry.after)
        entry = replace(entry, state="failed" if failed else "ok", output=output, seconds=seconds)
        self._changed[entry.number], self.fresh = entry, True


def _input_as_json(mask: Mask, arguments: dict[str, Any]) -> str:
    text = json.dumps(_shortened(mask, arguments, MAX_INPUT_DEPTH), ensure_ascii=False)
    if len(text) <= MAX_INPUT:
        return text
    return json.dumps({"beginning": text[: MAX_INPUT // 2] + "…"}, ensure_ascii=False)


def _shortened(mask: Mask, value: Any, depth_left: int) -> Any:
    """Each text is masked by itself, because JSON's escapes would disguise a secret."""
    if isinstance(value, dict | list) and not depth_left:
        return "…"
    if isinstance(value, dict):
        return {mask(key): _shortened(mask, item, depth_left - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(mask, item, depth_left - 1) for item in value]
    if isinstance(value, str):
        return brief_line(mask, value)
    masked = mask(str(value))  # a secret may be a number
    return value if masked == str(value) else masked

"""The two layers of a consultative turn: flags that the engine enforces, and a hook that we answer."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from protocol.tools import TOOLS
from runner.boundary import Boundary

READERS = ("Read", "Grep", "Glob")
ALLOWED = frozenset({*READERS, *(f"mcp__room__{name}" for name in TOOLS)})
HOOKS = {"PreToolUse": [{"hookCallbackIds": ["boundary"]}]}


def flags(boundary: Boundary, denied: list[str]) -> list[str]:
    """`denied` are the rules by which the user and the project already keep files from the engine."""
    return [
        *("--restricted", "--strict-mcp-config", "--tools", ",".join(READERS)),
        *("--permission-mode", "dontAsk"),
        # Naming the folder again is what keeps its CLAUDE.md under --restricted.
        *("--add-dir", str(boundary.folder), str(boundary.files)),
        # Not in --settings, where one bad value elsewhere silently drops them all.
        *("--disallowedTools", *denied, *(f"Read({pattern})" for pattern in _denied(boundary))),
    ]


def _denied(boundary: Boundary) -> Iterator[str]:
    for pattern in boundary.patterns:
        yield f"**/{re.sub(r'[(), ]', '?', pattern)}"
    for hidden in boundary.hidden:
        place = "".join(f"/{_spell(name)}" for name in hidden.relative_to(boundary.folder).parts)
        if not boundary.files.is_relative_to(hidden):
            yield place or "/*"
            continue
        for name in boundary.files.relative_to(hidden).parts:
            yield f".{place}/*"
            place += f"/{_spell(name)}"
            yield f"!{place[1:]}"  # Read heeds this exception; Grep and Glob do not, and so find less


def _spell(name: str) -> str:
    """A pattern for this name. Whatever has a meaning in a rule becomes `?`, which can only deny more."""
    return re.sub(r"[^\w.\x80-\U0010ffff-]", "?", name)


def extra_tools(tools: list[str]) -> list[str]:
    return sorted(set(tools) - ALLOWED)


def judge(boundary: Boundary, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The hook's answer. It never says "allow", which would overrule the flags."""
    if not (refusal := _refusal(boundary, tool, arguments)):
        return {}
    decision = {"permissionDecision": "deny", "permissionDecisionReason": f"Refused: {refusal}."}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _refusal(boundary: Boundary, tool: str, arguments: dict[str, Any]) -> str | None:
    if tool not in ALLOWED:
        return f"a consultative turn cannot use {tool}"
    if tool not in READERS:
        return None
    path = arguments.get("file_path") if tool == "Read" else arguments.get("path") or "."
    if not isinstance(path, str):
        return "the path is missing"
    paths = [path]
    if tool == "Glob":  # its pattern can name a folder too
        paths.append(str(Path(path, re.split(r"[^/]*[*?\[{]", str(arguments.get("pattern")))[0])))
    refusal = next(filter(None, map(boundary.refusal, paths)), None)
    return refusal and f"a consultative turn cannot read that, since {refusal}"

"""The two layers of a consultative turn: flags that the engine enforces, and a hook that we answer."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from protocol.tools import TOOLS
from runner import reading
from runner.boundary import EXAMPLES, SECRET_PATTERNS, Boundary
from runner.engines.claude.imports import hidden_imports

# Grep and Glob are not given, since their `glob` overrides git's ignore files. The runner's readers serve.
ALLOWED = frozenset({"Read", *(f"mcp__room__{name}" for name in (*TOOLS, *reading.TOOLS))})
HOOKS = {"PreToolUse": [{"hookCallbackIds": ["boundary"]}]}


def flags(boundary: Boundary, denied: list[str], user_home: Path) -> list[str]:
    """`denied` are the rules by which the user and the project already keep files from the engine."""
    return [
        *("--restricted", "--strict-mcp-config", "--tools", "Read"),
        *("--permission-mode", "dontAsk"),
        # Naming the folder again is what keeps its CLAUDE.md under --restricted.
        *("--add-dir", str(boundary.folder), str(boundary.files)),
        # Not in --settings, where one bad value elsewhere silently drops them all.
        *("--disallowedTools", *(f"Read({pattern})" for pattern in _denied(boundary, user_home)), *denied),
    ]


def _denied(boundary: Boundary, user_home: Path) -> Iterator[str]:
    """An exception, which begins with `!`, undoes only the patterns that come before it."""
    yield from (f"**/{pattern}" for pattern in SECRET_PATTERNS)
    yield from (f"!**/{name}" for name in EXAMPLES)  # the hook asks git whether one is tracked
    for pattern in boundary.added_patterns:
        yield f"**/{re.sub(r'[(), ]', '?', pattern)}"
    for hidden in (*boundary.hidden, *sorted(hidden_imports(boundary, user_home))):
        place = "".join(f"/{_spell(name)}" for name in hidden.relative_to(boundary.folder).parts)
        if not boundary.files.is_relative_to(hidden):
            yield place or "/*"
            continue
        for name in boundary.files.relative_to(hidden).parts:
            yield f".{place}/*"
            place += f"/{_spell(name)}"
            yield f"!{place[1:]}"


def _spell(name: str) -> str:
    """A pattern for this name. Whatever has a meaning in a rule becomes `?`, which can only deny more."""
    return re.sub(r"[^\w.\x80-\U0010ffff-]", "?", name)


def extra_tools(tools: list[str]) -> list[str]:
    return sorted(set(tools) - ALLOWED)


def breach(boundary: Boundary, init: dict[str, Any]) -> str | None:
    """Why a turn that the engine has opened with this line is not confined; None if it is."""
    if extra := ", ".join(extra_tools(init["tools"])):
        reason = f"the engine gave a consultative turn more than it may have ({extra})"
        return f"{reason}: check what room_command adds"
    # The engine would resolve a relative path there, while the hook judges it in the project's folder.
    if os.path.realpath(init["cwd"]) != str(boundary.folder):
        return (
            f"the session has moved to {init['cwd']}, where it takes no consultative turn: "
            "tell it to leave that worktree, or give it a fresh start"
        )
    return None


def judge(boundary: Boundary, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The hook's answer. It never says "allow", which would overrule the flags. It runs git."""
    if not (refusal := _refusal(boundary, tool, arguments)):
        return {}
    decision = {"permissionDecision": "deny", "permissionDecisionReason": f"Refused: {refusal}."}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _refusal(boundary: Boundary, tool: str, arguments: dict[str, Any]) -> str | None:
    if tool not in ALLOWED:
        return f"a consultative turn cannot use {tool}"
    if tool != "Read":
        return None
    if not isinstance(path := arguments.get("file_path"), str):
        return "the path is missing"
    refusal = boundary.refusal(path)
    return refusal and f"a consultative turn cannot read that, since {refusal}"

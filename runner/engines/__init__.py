"""The coding agents that a runner can drive. Each is imported only when it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from protocol.errors import Refusal

if TYPE_CHECKING:  # the scripted engine lives in this package, and must start fast
    from collections.abc import Callable

    from actors.engine import Engine, Event, Launch
    from runner.engines.site import Site

SCRIPTED = "runner.engines.scripted"  # the module that stands in for Claude Code in the demo

# What an engine may be able to do, beyond an authorised turn with streaming, Stop and the room's tools.
ABILITIES = {
    "consult": "Takes consultative turns",
    "resume": "Keeps its memory from one process to the next",
    "model": "Changes its model on an open session",
    "effort": "Changes its effort on an open session",
    "tokens": "Reports all of a turn's tokens",
    "cost": "Reports a turn's cost",
    "live-usage": "Counts tokens and cost while a turn runs",
    "quota": "Reports the five-hour and weekly quotas",
    "exit-codes": "Shows every command that exits with an error as failed",
    "subagents": "Shows the tool calls of its subagents",
    "retries": "Shows retries while they last",
    "background": "Reports background work, and wakes when it ends",
    "steer": "Takes a message in the middle of a turn",
    "questions": "Asks questions and presents plans on cards",
    "permissions": "Asks on a card before a call that your rules guard",
    "commands": "Runs commands and skills",
    "context": "Reports how full its context is",
}


class EngineKind(NamedTuple):
    title: str
    abilities: tuple[str, ...]  # only those that the tests prove
    program: str | None = None  # its command, unless a project gives one


ENGINES = {
    "claude": EngineKind("Claude Code", tuple(ABILITIES)),
    "opencode": EngineKind(
        "opencode",
        ("consult", "resume", "model", "effort", "cost", "exit-codes", "permissions", "context"),
        "opencode",
    ),
    "gemini": EngineKind("Gemini CLI", ("consult", "resume", "model", "tokens", "retries"), "gemini"),
    "acp": EngineKind("Any other ACP agent", ()),
}


class Problem(NamedTuple):
    text: str  # one line that says what to do
    fatal: bool


def abilities(name: str) -> list[str]:
    """Keys of `ABILITIES`."""
    return list(_kind(name).abilities)


def start_engine(name: str, launch: Launch, site: Site, emit: Callable[[Event], None]) -> Engine:
    """Returns at once. A failure to start comes as `Exited`."""
    if _kind(name) is ENGINES["claude"]:
        from runner.engines.claude.driver import ClaudeCode

        return ClaudeCode(launch, site, emit)
    from runner.engines.acp.driver import Agent

    return Agent(name, launch, site, emit)


def preflight(name: str, command: list[str], env: dict[str, str]) -> list[Problem]:
    """What would keep this command from taking a turn. It may run the command, but asks the model nothing."""
    if _kind(name) is ENGINES["claude"]:
        from runner.engines.claude.trouble import examine

        return examine(command, env)
    from runner.engines.acp.driver import PROFILES

    return PROFILES[name].examine(command, env)


def _kind(name: str) -> EngineKind:
    if name not in ENGINES:
        raise Refusal(f"unknown engine {name!r} (known: {', '.join(ENGINES)})")
    return ENGINES[name]

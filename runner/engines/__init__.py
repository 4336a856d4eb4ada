"""The coding agents that a runner can drive. Each is imported only when it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from protocol.errors import Refusal

if TYPE_CHECKING:  # the scripted engine lives in this package, and must start fast
    from collections.abc import Callable

    from actors.engine import Engine, Event, Launch
    from runner.engines.site import Site

ENGINES = ("claude",)


class Problem(NamedTuple):
    text: str  # one line that says what to do
    fatal: bool


def start_engine(name: str, launch: Launch, site: Site, emit: Callable[[Event], None]) -> Engine:
    """Returns at once. A failure to start comes as `Exited`."""
    _check(name)
    from runner.engines.claude.driver import ClaudeCode

    return ClaudeCode(launch, site, emit)


def preflight(name: str, command: list[str], env: dict[str, str]) -> list[Problem]:
    """What would keep this command from taking a turn. It runs the command, but asks the model nothing."""
    _check(name)
    from runner.engines.claude.trouble import examine

    return examine(command, env)


def _check(name: str) -> None:
    if name not in ENGINES:
        raise Refusal(f"unknown engine {name!r} (known: {', '.join(ENGINES)})")

"""How a run ends, and the endings that a session gives a run without the engine's word."""

from dataclasses import dataclass

from protocol.frames import Outcome
from protocol.rules import Rule


@dataclass(slots=True)
class Ending:
    outcome: Outcome
    rule: Rule | None = None
    reason: str = ""
    in_doubt: bool = False  # nobody knows whether the engine got the prompt, so the room assumes that it did


def failure(reason: str) -> Ending:
    return Ending("failed", reason=reason)


STOPPED = Ending("interrupted", Rule.STOP)
SESSION_CLOSING = Ending("interrupted", reason="the session was already closing")
SHUT_DOWN = Ending("failed", Rule.NO_RERUN, "the runner was shut down during this turn")
SESSION_FAILED = failure("the runner's session failed during this turn (see the runner's log)")
NEVER_REACHED = Ending("refused", Rule.ONCE, "the turn had not reached the engine")
IN_DOUBT = Ending(
    "failed",
    Rule.NO_RERUN,
    "the runner restarted and has no record of this turn, so nobody knows whether it ran",
    in_doubt=True,
)

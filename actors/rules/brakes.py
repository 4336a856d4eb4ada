"""What holds a terminal's call back."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from actors.records import Call, Project, Room, Turn
from protocol.rules import Rule

QUOTA_BRAKE = 0.85
GATHER_SECONDS = 600


class Spent(NamedTuple):
    day: str
    tokens: int = 0
    cost: float = 0.0


def day_of(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).date().isoformat()


def spending_brakes(room: Room, project: Project, spent: Spent, now: float) -> list[Rule]:
    on = []
    if project.quota_used > QUOTA_BRAKE and now < project.quota_resets_at:
        on.append(Rule.QUOTA_BRAKE)
    budgets = ((room.budget_tokens, spent.tokens), (room.budget_cost, spent.cost))
    if any(budget is not None and used >= budget for budget, used in budgets) and spent.day == day_of(now):
        on.append(Rule.BUDGET_BRAKE)
    return on


def call_brake(call: Call, room: Room, spending: list[Rule]) -> Rule | None:
    """The brakes that one call meets by itself. The chain judges the rest, as turns start."""
    if call.person:
        return None
    if call.depth - call.floor > room.depth_cap:
        return Rule.DEPTH_CAP
    return next((rule for rule in spending if rule not in call.waived), None)


def chain_brake(turns: int, running: int, turn_cap: int | None, concurrency_cap: int | None) -> Rule | None:
    """A cap of None does not apply to this turn."""
    if turn_cap is not None and turns >= turn_cap:
        return Rule.TURN_CAP
    if concurrency_cap is not None and running >= concurrency_cap:
        return Rule.CONCURRENCY_CAP
    return None


def gather_ends(turn: Turn) -> float:
    return min(call.at for call in turn.calls) + GATHER_SECONDS


def still_awaited(turn: Turn, live: Iterable[Turn], now: float) -> list[str]:
    """The members whose replies the moderator's turn waits for: those called together with its callers."""
    if any(call.person for call in turn.calls) or now >= gather_ends(turn):
        return []
    group = {seq for call in turn.calls for seq in call.answering}
    return sorted(
        {
            other.member
            for other in live
            if other.member != turn.member
            and other.state != "held"
            and any(call.seq in group for call in other.calls)
        }
    )

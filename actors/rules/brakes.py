"""What holds a terminal's call back."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from actors.calls import Call, FromTerminal
from actors.records import Project, Room
from actors.turn import Turn
from protocol.rules import Rule

QUOTA_BRAKE = 0.85
GATHER_SECONDS = 600
SECONDS_IN_DAY = 86_400


class Spent(NamedTuple):
    day: str
    tokens: int = 0
    cost: float = 0.0


def day_of(now: float) -> str:
    return _date_of_day(int(now // SECONDS_IN_DAY))


@lru_cache(maxsize=4)
def _date_of_day(days_since_1970: int) -> str:
    return datetime.fromtimestamp(days_since_1970 * SECONDS_IN_DAY, UTC).date().isoformat()


def spending_brakes(room: Room, project: Project, spent: Spent, now: float) -> list[Rule]:
    brakes = []
    week = project.weekly_quota
    past_five_hours = project.quota_used > QUOTA_BRAKE and now < project.quota_resets_at
    if past_five_hours or (week.used > QUOTA_BRAKE and now < week.resets_at):
        brakes.append(Rule.QUOTA_BRAKE)
    if is_budget_spent(room, spent, now):
        brakes.append(Rule.BUDGET_BRAKE)
    return brakes


def times_when_spending_is_reset(project: Project, now: float) -> list[float]:
    """The budget starts again at midnight UTC, and each quota at its own time."""
    midnight = (now // SECONDS_IN_DAY + 1) * SECONDS_IN_DAY
    return [at for at in (midnight, project.quota_resets_at, project.weekly_quota.resets_at) if at > now]


def is_budget_spent(room: Room, spent: Spent, now: float) -> bool:
    past_tokens = room.budget_tokens is not None and spent.tokens >= room.budget_tokens
    past_cost = room.budget_cost is not None and spent.cost >= room.budget_cost
    return (past_tokens or past_cost) and spent.day == day_of(now)


def limit_ends(turn: Turn, project: Project) -> float:
    """Until then the account of the turn's engine would refuse it (limit-waits)."""
    return max(project.limit_spent_until, turn.limit_spent_until)


def moment_in_utc(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def call_brake(call: Call, room: Room, spending: list[Rule]) -> Rule | None:
    """The brakes that one call meets by itself. The chain judges the rest, as turns start."""
    if call.origin.is_person_speaking:
        return None
    if call.depth - call.depth_counted_from > room.depth_cap:
        return Rule.DEPTH_CAP
    for brake in spending:
        if brake not in call.waived_brakes:
            return brake
    return None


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
    is_awaited = any(call.origin.is_person_speaking or call.origin.is_question for call in turn.calls)
    if is_awaited or now >= gather_ends(turn):
        return []
    callers = [call.origin for call in turn.calls if isinstance(call.origin, FromTerminal)]
    group = {seq for caller in callers for seq in caller.answering}
    return sorted(
        {
            other.member
            for other in live
            if other.member != turn.member
            and other.state != "held"
            and any(call.seq in group for call in other.calls)
        }
    )

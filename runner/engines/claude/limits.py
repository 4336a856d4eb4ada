"""The quotas of a subscription, as Claude Code reports them."""

import math

from actors.engine import QuotaRead
from protocol.frames import Window
from runner.engines.driver import Json

# Other limits belong to one model, so a member that changes its model can go on.
LIMITS_OF_ACCOUNT = ("five_hour", "seven_day")


def read_quota(limits: Json) -> QuotaRead | None:
    windows = limits.get("unifiedWindows") or {}
    five_hours, week = (_window(windows.get(name) or {}) for name in LIMITS_OF_ACCOUNT)
    is_refused = limits.get("status") == "rejected" and not limits.get("isUsingOverage")
    is_spent = is_refused and limits.get("rateLimitType") in LIMITS_OF_ACCOUNT
    spent_until = _time(limits.get("resetsAt")) if is_spent else 0.0
    reading = QuotaRead(five_hours.used, five_hours.resets_at, week, spent_until)
    return reading if five_hours.resets_at or week.resets_at or spent_until else None


def _window(told: Json) -> Window:
    used, resets_at = told.get("utilization"), _time(told.get("resetsAt"))
    if used is None or not resets_at or not math.isfinite(used):
        return Window()
    return Window(min(max(float(used), 0.0), 1.0), resets_at)


def _time(seconds: float | None) -> float:
    return float(seconds) if seconds and 0 < seconds < 10**11 else 0.0

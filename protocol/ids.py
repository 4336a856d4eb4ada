"""Ids that sort by age, so that indexes grow at one end."""

import time

_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_last = 0


def new_id() -> str:
    """The time in microseconds, in base 32. It never repeats within a process."""
    global _last
    _last = tick = max(_last + 1, time.time_ns() // 1000)
    return "".join(_DIGITS[(tick >> shift) & 31] for shift in range(50, -1, -5))

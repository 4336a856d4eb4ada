"""Cron lines and time zones. Across a change of daylight saving time, a line behaves as in Debian's cron."""

import re
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from protocol.errors import Refusal

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def checked_cron(written: str) -> str:
    """In Latin digits, with single spaces."""
    cron = " ".join(re.sub(r"\d", lambda digit: str(int(digit[0])), written).replace("،", ",").split())
    cron = _SHORTHANDS.get(cron.lower(), cron)
    if len(cron.split()) != 5:
        raise Refusal(
            "a cron line has five fields (minute, hour, day, month, weekday), as in 30 2 * * 1-5",
            code="cron-fields",
            field="cron",
        )
    try:
        next(CronSim(cron, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise Refusal(
            "that cron line names no time: {why}",
            code="bad-cron",
            why=str(error).lower() or "no day matches it",
            field="cron",
        ) from None
    return cron


def checked_zone(written: str) -> str:
    """As the time zone database spells it. This lists a folder tree, so call it off the loop."""
    # The zone `localtime` would change its meaning when the coordinator moves to another machine.
    for zone in available_timezones() - {"localtime"}:
        if zone.lower() == written.strip().lower():
            return zone
    raise Refusal(
        "there is no time zone {zone}: name one such as Asia/Tehran or UTC",
        code="bad-zone",
        zone=written,
        field="zone",
    )


def times_after(moment: float, cron: str, zone: str, count: int) -> list[datetime]:
    times = CronSim(cron, datetime.fromtimestamp(moment, ZoneInfo(zone)))
    # In the hour that autumn repeats, the library can begin with that hour's first pass, which is over.
    return list(islice((time for time in times if time.timestamp() > moment), count))

"""A session's background jobs and pending wake-ups."""

import time
from typing import Any

WAKE_SECONDS = 1.0


class Work:
    def __init__(self) -> None:
        self.timer_used = False
        self._jobs: list[str] = []
        self._wakeups: list[str] = []
        self._reported: list[str] = []
        self._quiet_until = 0.0

    @property
    def wakeups_in_doubt(self) -> bool:
        """No event lists them, so the engine must be asked after a turn that could have changed them."""
        return self.timer_used or bool(self._wakeups)

    def set_jobs(self, tasks: list[dict[str, Any]], idle: bool) -> None:
        self._jobs = [str(task.get("description") or "a background job") for task in tasks]
        # The last job's end starts a turn. Until it does the session must not look idle, or it may be closed.
        self._quiet_until = time.monotonic() + WAKE_SECONDS if idle and not tasks else 0.0

    def set_wakeups(self, timers: list[dict[str, Any]]) -> None:
        self._wakeups = [f"a wake-up: {timer['prompt']}" for timer in timers]
        self.timer_used = False

    def news(self, idle: bool) -> list[str] | None:
        """All the work, if that has changed since it was last reported."""
        work = self._jobs + self._wakeups
        if work == self._reported or (idle and time.monotonic() < self._quiet_until):
            return None
        self._reported = work
        return work

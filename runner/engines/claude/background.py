"""A session's background jobs and pending wake-ups."""

import time

from actors.engine import Background
from runner.engines.claude.control import Control
from runner.engines.driver import Json, LineDriver

WAKE_SECONDS = 1.0  # within which the engine begins a turn to report that its last job has ended
LISTING_SECONDS = 60.0


class BackgroundWork:
    def __init__(self, driver: LineDriver, control: Control) -> None:
        self._driver, self._control = driver, control
        self._jobs: list[str] = []
        self._wakeups: list[str] = []
        self._reported: list[str] = []
        self._timer_was_used = False
        self._turn_expected_until = 0.0

    def hear_jobs(self, tasks: list[Json], between_turns: bool) -> None:
        self._jobs = [str(task.get("description") or "a background job") for task in tasks]
        # The last job's end starts a turn. Until it does the session must not look idle, or it may be closed.
        self._turn_expected_until = time.monotonic() + WAKE_SECONDS if between_turns and not tasks else 0.0
        self.report()

    def hear_tool(self, name: str) -> None:
        self._timer_was_used |= name == "ScheduleWakeup"

    def turn_began(self) -> None:
        if self._turn_expected_until:
            self._turn_expected_until = 0.0
            self.report()

    def turn_is_ending(self) -> None:
        """No line lists the wake-ups, so the engine is asked, and the turn's end waits for the answer."""
        if (self._timer_was_used or self._wakeups) and not self._driver.is_holding_events:
            self._driver.hold_events()
            reason = f"the engine did not list its wake-ups in {LISTING_SECONDS:g} s"
            self._driver.set_deadline("wake-ups", LISTING_SECONDS, reason)
            self._control.ask(self._hear_wakeups, subtype="initialize")

    def report(self) -> None:
        if not self._driver.is_holding_events:
            for event in self._news():
                self._driver.tell(event)

    def _hear_wakeups(self, answer: Json) -> None:
        self._driver.clear_deadline("wake-ups")
        timers = answer["response"]["work_in_flight"].get("session_cron_list", [])
        self._wakeups = [f"a wake-up: {timer['prompt']}" for timer in timers]
        self._timer_was_used = False
        self._driver.release_events(*self._news())

    def _news(self) -> list[Background]:
        """An event with all the work, if that has changed since it was last reported."""
        work = self._jobs + self._wakeups
        if work == self._reported:
            return []
        if time.monotonic() < self._turn_expected_until:
            self._driver.tick_soon()
            return []
        self._reported = work
        return [Background(work)]

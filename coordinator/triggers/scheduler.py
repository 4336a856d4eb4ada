"""Starts each schedule's runs when they are due, and keeps their results."""

import asyncio
import contextlib
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from typing import Any

from actors.ids import chain_id
from actors.room.commands import Fire, Fired
from coordinator.feed import Feed
from coordinator.store.store import Store
from coordinator.triggers.records import Schedule, ScheduleRun
from protocol.errors import Conflict, Refusal
from protocol.ids import new_id

log = logging.getLogger(__name__)

MAX_FAILURES = 3  # in a row, after which a schedule is paused
KEPT_RUNS = 10
LONGEST_SLEEP = 30.0  # seconds; a timer stands still while a laptop is shut, so the clock is read this often
PACE = 0.5  # seconds between two looks at the schedules, however busy the rooms are


def _open_run(schedule: Schedule) -> ScheduleRun | None:
    return next((run for run in schedule.runs if run.outcome in ("starting", "running")), None)


class Scheduler:
    """With no schedule it has no task, and does not watch the feed."""

    def __init__(
        self, store: Store, feed: Feed, ask: Callable[[str, object], Awaitable[Any]], now: Callable[[], float]
    ) -> None:
        self._store, self._feed, self._ask, self.now = store, feed, ask, now
        self._task: asyncio.Task[None] | None = None

    def find(self, id: str) -> Schedule | None:
        return next(iter(self._store.select(Schedule, "WHERE id = ?", id)), None)

    def save(self, schedule: Schedule) -> None:
        self._store.commit([schedule])
        self._feed.signal_change(schedule.room)

    def next_time(self, schedule: Schedule) -> float | None:
        """It counts from now, so that all the times that were missed make one run."""
        from coordinator.triggers.cron import times_after  # loaded only once there is a schedule

        return next(
            (time.timestamp() for time in times_after(self.now(), schedule.cron, schedule.zone, 1)), None
        )

    def start(self) -> None:
        if (not self._task or self._task.done()) and self._store.select(Schedule, "LIMIT 1"):
            self._task = asyncio.create_task(self._keep_time())

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _keep_time(self) -> None:
        with self._feed.watch(room="", person="", panel=True) as watcher:
            while self._store.select(Schedule, "LIMIT 1"):
                watcher.take()
                watcher.changed_rooms.clear()
                try:
                    await self.tick()
                except sqlite3.Error as error:
                    log.error("cannot run the schedules: %s", error)
                await asyncio.sleep(PACE)
                waits = [each.next_at - self.now() for each in self._store.select(Schedule) if each.next_at]
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(watcher.woken.wait(), min([*waits, LONGEST_SLEEP]))

    async def tick(self) -> None:
        """Record the runs that have ended, and start those that are due."""
        starting = []
        for schedule in self._store.select(Schedule):
            self._record_result(schedule)
            if schedule.next_at and schedule.next_at <= self.now():
                schedule.next_at = self.next_time(schedule)
                self._add_run(schedule)
            if (run := _open_run(schedule)) and run.outcome == "starting":
                starting.append(self._post(schedule, run))
        await asyncio.gather(*starting)

    async def run_now(self, schedule: Schedule) -> None:
        self._record_result(schedule)
        if _open_run(schedule):
            raise Conflict("the last run of this schedule has not ended", code="schedule-running")
        await self._post(schedule, self._add_run(schedule))

    def _add_run(self, schedule: Schedule) -> ScheduleRun:
        run = ScheduleRun(
            id=new_id(), at=self.now(), outcome="skipped" if _open_run(schedule) else "starting"
        )
        # One entry stands for a row of skipped times, which would otherwise push the open run off the list.
        if run.outcome == "skipped" == schedule.runs[-1].outcome:
            schedule.runs.pop()
        schedule.runs = [*schedule.runs, run][-KEPT_RUNS:]
        self.save(schedule)
        return run

    async def _post(self, schedule: Schedule, run: ScheduleRun) -> None:
        fired: Fired | None = None
        try:
            fired = await self._ask(
                schedule.room, Fire(schedule.person, "schedule", schedule.text, run.id, True)
            )
        except Refusal as refusal:
            cause = refusal
        # While the room answered, the schedule may have been changed or removed.
        current = self.find(schedule.id)
        stored = _open_run(current) if current else None
        if not current or not stored or (stored.id, stored.outcome) != (run.id, "starting"):
            return
        if fired:
            stored.outcome, stored.seq, stored.turns = "running", fired.seq, fired.turns
            self.save(current)
            self._record_result(current)
        else:
            stored.outcome = "failed"
            stored.note_refusal(cause)
            self._count(current, stored)

    def _record_result(self, schedule: Schedule) -> None:
        """A run lasts until no call of its chain waits, is held or runs."""
        run = _open_run(schedule)
        if not run or not run.seq:
            return
        chain = chain_id(schedule.room, run.seq)
        if any(call.chain == chain for turn in self._store.live_turns(schedule.room) for call in turn.calls):
            return
        turns = [*self._store.chain_turns(chain), *filter(None, map(self._store.turn, run.turns))]
        if failed := next((turn for turn in turns if turn.state == "failed" and not turn.retried), None):
            run.outcome, run.failed_turn = "failed", failed.id
        elif any(turn.state == "interrupted" for turn in turns) or {t.state for t in turns} == {"cancelled"}:
            run.outcome = "stopped"
        else:
            run.outcome = "done"
        self._count(schedule, run)

    def _count(self, schedule: Schedule, ended: ScheduleRun) -> None:
        if ended.outcome == "done":
            schedule.failures_in_a_row = 0
        elif ended.outcome == "failed":
            schedule.failures_in_a_row += 1
            if schedule.failures_in_a_row >= MAX_FAILURES and schedule.next_at:
                schedule.next_at, schedule.gave_up_at = None, self.now()
        self.save(schedule)

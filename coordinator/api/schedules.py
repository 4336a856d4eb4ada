"""Schedules: messages that are posted at the times of a cron line."""

import asyncio
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from actors.lines import words
from actors.records import Wording
from actors.room.commands import Edits
from coordinator.api.routing import Access, Visit, route
from coordinator.api.triggers import (
    Instruction,
    check_instruction,
    check_room_takes,
    find_trigger,
    visible_triggers,
)
from coordinator.triggers.records import Refusable, Schedule, ScheduleRun, TriggerOutcome
from protocol.ids import new_id

SHOWN_TIMES = 3

Short = Annotated[str, Meta(max_length=200)]


class Timing(Struct, forbid_unknown_fields=True, kw_only=True):
    cron: Short
    zone: Short = "UTC"


class NewSchedule(Timing, kw_only=True):
    text: Instruction


class ScheduleChanges(Edits, frozen=True, kw_only=True):
    cron: Short | UnsetType = UNSET
    zone: Short | UnsetType = UNSET
    text: Instruction | UnsetType = UNSET
    paused: bool | UnsetType = UNSET


class Times(Struct):
    zone: str
    next: list[str]  # as the clocks of that zone will show them, in ISO 8601


class RunView(Refusable):
    at: float
    outcome: TriggerOutcome
    seq: int | None
    line: Wording | None  # why its turn failed


class ScheduleView(Struct):
    id: str
    room: str
    person: str
    text: str
    cron: str
    zone: str
    next: list[str]
    paused: bool
    gave_up: bool  # its failures paused it
    runs: list[RunView]  # the latest, oldest first


# The cron library is imported on first use, so that a coordinator with no schedule does not load it.


async def _checked(timing: Timing) -> Timing:
    from coordinator.triggers.cron import checked_cron, checked_zone

    return await asyncio.to_thread(
        lambda: Timing(cron=checked_cron(timing.cron), zone=checked_zone(timing.zone))
    )


def _next_times(visit: Visit, cron: str, zone: str) -> list[str]:
    from coordinator.triggers.cron import times_after

    return [time.isoformat() for time in times_after(visit.core.scheduler.now(), cron, zone, SHOWN_TIMES)]


def _run_view(visit: Visit, run: ScheduleRun) -> RunView:
    turn = visit.core.store.turn(run.failed_turn) if run.failed_turn else None
    error = f"@{turn.member}: {words(turn.story[-1].line)}" if turn else run.error
    line = turn.story[-1].line if turn else None
    return RunView(run.at, run.outcome, run.seq, line, error=error, code=run.code, facts=run.facts)


def _view(visit: Visit, schedule: Schedule) -> ScheduleView:
    return ScheduleView(
        id=schedule.id,
        room=schedule.room,
        person=schedule.person,
        text=schedule.text,
        cron=schedule.cron,
        zone=schedule.zone,
        next=_next_times(visit, schedule.cron, schedule.zone) if schedule.next_at else [],
        paused=schedule.next_at is None,
        gave_up=schedule.gave_up_at is not None,
        runs=[_run_view(visit, run) for run in schedule.runs],
    )


@route("GET", "/api/schedules", Access.COMMANDER)
async def list_schedules(visit: Visit) -> list[ScheduleView]:
    """The schedules of the rooms that you see, each with its next times and last results."""
    return [_view(visit, schedule) for schedule in visible_triggers(visit, Schedule)]


@route("POST", "/api/schedules/preview", Access.COMMANDER)
async def preview_times(visit: Visit, body: Timing) -> Times:
    """The next three times of a cron line."""
    timing = await _checked(body)
    return Times(timing.zone, _next_times(visit, timing.cron, timing.zone))


@route("POST", "/api/rooms/{room}/schedules", Access.COMMANDER)
async def add_schedule(visit: Visit, body: NewSchedule) -> ScheduleView:
    """Have a message posted in your name at the times of a cron line."""
    scheduler, timing = visit.core.scheduler, await _checked(body)
    await check_instruction(visit, visit.room.name, body.text)
    check_room_takes(visit, Schedule)
    schedule = Schedule(
        id=new_id(),
        room=visit.room.name,
        person=visit.person.name,
        text=body.text,
        created=scheduler.now(),
        cron=timing.cron,
        zone=timing.zone,
        next_at=None,
    )
    schedule.next_at = scheduler.next_time(schedule)
    scheduler.save(schedule)
    scheduler.start()
    return _view(visit, schedule)


@route("PATCH", "/api/schedules/{id}", Access.COMMANDER)
async def change_schedule(visit: Visit, body: ScheduleChanges) -> ScheduleView:
    """Change your schedule, pause it or resume it. The owner may pause or resume anybody's."""
    scheduler, given = visit.core.scheduler, body.given()
    only_pause = given.keys() <= {"paused"}
    before = find_trigger(visit, Schedule, owner_may=only_pause)
    timing = await _checked(Timing(cron=given.get("cron", before.cron), zone=given.get("zone", before.zone)))
    if body.text is not UNSET:
        await check_instruction(visit, before.room, body.text)
    schedule = find_trigger(visit, Schedule, owner_may=only_pause)  # a run may have begun during the checks
    is_retimed = (timing.cron, timing.zone) != (schedule.cron, schedule.zone)
    schedule.cron, schedule.zone, schedule.text = timing.cron, timing.zone, given.get("text", schedule.text)
    if given.get("paused", schedule.next_at is None):
        schedule.next_at = None
    elif schedule.next_at is None or is_retimed:
        schedule.next_at, schedule.failures_in_a_row = scheduler.next_time(schedule), 0
    if "paused" in given:
        schedule.gave_up_at = None
    scheduler.save(schedule)
    return _view(visit, schedule)


@route("POST", "/api/schedules/{id}/run", Access.COMMANDER)
async def run_schedule(visit: Visit) -> ScheduleView:
    """Run it now, paused or not, unless its last run is still going."""
    await visit.core.scheduler.run_now(find_trigger(visit, Schedule, owner_may=True))
    return _view(visit, find_trigger(visit, Schedule, owner_may=True))


@route("DELETE", "/api/schedules/{id}", Access.COMMANDER)
async def remove_schedule(visit: Visit) -> None:
    """Remove a schedule. A run that has begun goes on."""
    schedule = find_trigger(visit, Schedule, owner_may=True)
    visit.core.store.commit([], [schedule])
    visit.core.feed.signal_change(schedule.room)

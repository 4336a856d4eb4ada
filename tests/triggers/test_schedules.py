"""The scheduler on an injected clock, with real rooms; and its commands, with the real product."""

import asyncio
import signal
from datetime import UTC, datetime

import pytest
from msgspec.structs import astuple

from coordinator.feed import Feed
from coordinator.triggers.cron import checked_cron, checked_zone
from coordinator.triggers.records import Schedule
from coordinator.triggers.scheduler import Scheduler
from protocol.errors import Conflict, Refusal
from tests.support.stack import until

pytestmark = pytest.mark.rule("schedule")

MINUTE, HOUR = 60, 3600


class Night:
    """One schedule in the rig's room. Each tick is made by a new scheduler, as after a restart."""

    def __init__(
        self, rig, cron, zone="UTC", since="2027-01-04T00:00:30Z", text="@api check", person="owner"
    ):
        self.rig, self.now, self.crashes = rig, datetime.fromisoformat(since).timestamp(), False
        schedule = Schedule(
            id="s", room="main", person=person, text=text, created=0, cron=cron, zone=zone, next_at=0
        )
        schedule.next_at = self.scheduler.next_time(schedule)
        self.scheduler.save(schedule)

    @property
    def scheduler(self):
        return Scheduler(self.rig.store, Feed(self.rig.store, None), self._ask, lambda: self.now)

    async def _ask(self, room, command):
        answer = self.rig.do(type(command), *astuple(command)[1:], by=command.by, room=room)
        if self.crashes:
            raise OSError("the coordinator dies before it hears the answer")
        return answer

    def wait(self, seconds):
        self.now += seconds
        asyncio.run(self.scheduler.tick())
        return self.scheduler.find("s")

    @property
    def outcomes(self):
        return [run.outcome for run in self.scheduler.find("s").runs]

    @property
    def posted(self):
        return [message for message in self.rig.store.messages_after("main", 0) if message.via]


@pytest.mark.parametrize(
    ("cron", "since", "expected"),
    [
        ("30 2 * * *", "2027-03-27T00:00Z", ["27 01:30", "28 01:00", "29 00:30"]),  # 02:30 does not exist
        ("30 2 * * *", "2027-10-30T00:00Z", ["30 00:30", "31 00:30", "01 01:30"]),  # 02:30 comes twice
        ("30 2 * * *", "2027-10-31T01:10Z", ["01 01:30", "02 01:30"]),  # made during the second 02:10
        ("30 * * * *", "2027-10-31T00:00Z", ["31 00:30", "31 01:30", "31 02:30"]),
    ],
)
def test_it_runs_once_for_each_time_across_a_change_of_the_clocks(rig, cron, since, expected):
    night = Night(rig, cron, "Europe/Berlin", since, text="a note")
    while len(night.posted) < len(expected):
        schedule = night.wait(10 * MINUTE)
    assert [f"{datetime.fromtimestamp(run.at, UTC):%d %H:%M}" for run in schedule.runs] == expected


def test_missed_times_become_one_run_and_no_run_overlaps_the_last(rig):
    night = Night(rig, "0 * * * *")
    assert night.wait(50 * HOUR).next_at == night.now - 30 + HOUR
    for _ in range(15):
        night.wait(HOUR)
    with pytest.raises(Conflict, match="has not ended"):
        asyncio.run(night.scheduler.run_now(night.scheduler.find("s")))
    rig.reply("api", "@web yours")
    night.wait(HOUR)
    assert (night.outcomes, len(night.posted)) == (["running", "skipped"], 1)
    rig.reply("web", "done")
    night.wait(HOUR)
    assert (night.outcomes, len(night.posted)) == (["done", "skipped", "running"], 2)


def test_a_crash_between_the_message_and_its_record_makes_no_second_run(rig):
    night = Night(rig, "0 * * * *")
    night.crashes = True
    with pytest.raises(OSError, match="dies"):
        night.wait(HOUR)
    night.crashes = False
    night.wait(MINUTE)
    rig.reply("api", "done")
    night.wait(MINUTE)
    assert (night.outcomes, len(night.posted)) == (["done"], 1)


@pytest.mark.parametrize(
    ("cron", "cause"),
    [("", "five"), ("* * * * * *", "five"), ("61 * * * *", "bad minute"), ("0 0 30 2 *", "day-of-month")],
)
def test_a_bad_cron_line_is_refused_with_its_cause(cron, cause):
    with pytest.raises(Refusal, match=cause):
        checked_cron(cron)


def test_lines_and_zones_are_read_as_people_write_them():
    assert [checked_cron(each) for each in (" ۳۰  ۲ * * ۱،۵\n", "@Daily")] == ["30 2 * * 1,5", "0 0 * * *"]
    assert checked_zone(" asia/tehran") == "Asia/Tehran"


def test_from_the_command_line_through_a_restart_to_a_pause_after_three_failures(stack):
    for arguments, cause in [
        (["every day", "@api go"], "five fields"),
        (["@daily", "@api go", "--zone", "Mars/Olympus"], "no time zone Mars/Olympus"),
        (["@daily", "@apy go"], "@apy is no member"),
    ]:
        done = stack.run("schedule", "add", "main", *arguments)
        assert (done.returncode, cause in done.stderr) == (1, True)
    assert stack.cli("schedule", "list") == []

    added = stack.cli("schedule", "add", "main", "30 2 1 1 *", "@api check", "--zone", "Asia/Tehran")
    assert [time[4:] for time in added["next"]] == ["-01-01T02:30:00+03:30"] * 3
    stack.end("coordinator", signal.SIGKILL)
    stack.sql("UPDATE schedules SET body = json_set(body, '$.next_at', 1000)")  # it fell due long ago
    stack.start_coordinator()

    def outcomes():
        return [run["outcome"] for run in stack.get("schedules")[0]["runs"]]

    until(lambda: outcomes() == ["done"])
    (turn,) = stack.turns()
    assert (turn["mode"], turn["on_behalf_of"], turn["mode_rule"]) == ("authorised", "owner", "schedule")

    route, sara = f"schedules/{added['id']}", stack.staff("sara")
    assert sara.patch(f"/api/{route}", json={"text": "@api as the owner"}).status_code == 403
    assert stack.staff("outsider", rooms=[]).get("/api/schedules").json() == []
    stack.script({"steps": [{"fail": "the model is down"}]})
    for _ in range(3):
        assert not stack.call("POST", f"{route}/run")["paused"] or len(outcomes()) == 4
        stack.settle()
    until(lambda: stack.get("schedules")[0]["gave_up"])
    assert "the model is down" in stack.run("schedule", "runs", added["id"]).stdout
    assert "paused" in [need["kind"] for need in stack.panel().get("/api/panel/overview").json()["needs"]]
    assert stack.cli("schedule", "resume", added["id"])["next"] == added["next"]

    hers = sara.post("/api/rooms/main/schedules", json={"cron": "@yearly", "text": "@web look"}).json()
    stack.call("PATCH", "staff/sara", commands=False)
    assert "no right to command" in stack.run("schedule", "run", hers["id"]).stderr
    stack.call("DELETE", "staff/sara")
    stack.cli("schedule", "remove", added["id"])
    assert (stack.get("schedules"), len(stack.turns())) == ([], 4)

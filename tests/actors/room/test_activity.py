"""What a room does with the activity and the usage that runners report, and with spent limits."""

import pytest

from actors.room import commands
from actors.room.activity import LONG_TURN_SECONDS
from coordinator.needs import needs_in
from coordinator.store.activity import entries_after
from protocol import frames
from protocol.frames import Entry, Totals, Usage, Window
from protocol.rules import Rule

rule = pytest.mark.rule


def report(rig, start, number, *entries, tools=1, runner="box", **usage):
    totals = Totals(frames=number, entries=tools, tools=tools)
    rig.hear(frames.Activity("main", start.session, start.run, list(entries), totals, Usage(**usage)), runner)


def call(state):
    return Entry(number=1, kind="tool", after=0.0, tool="Bash", state=state)


def stored(rig, handle):
    return [entry.state for entry in entries_after(rig.store, rig.turn(handle).id, 0, 10)]


def needs(rig):
    return [need.kind for need in needs_in(rig.store, rig.store.room("main"), rig.directory.people["owner"])]


@rule("activity", "usage-live", "deleted")
def test_frames_count_once_in_any_order_and_a_deleted_reply_gets_no_more(rig):
    rig.say("@api go")
    start = rig.start("api")
    report(rig, start, 2, call("failed"), tools=2, input=30)
    report(rig, start, 2, call("failed"), tools=2, input=30)
    rig.restart()
    rig.reply("api", "Done.", usage=Usage(50))
    report(rig, start, 1, call("running"), input=10)
    assert (stored(rig, "api"), rig.turn("api").run.totals.tools) == (["failed"], 2)
    assert [(row.turns, row.usage.input) for row in rig.store.spending("main", "")] == [(1, 50)]
    assert rig.frames(frames.Stored)[-1] == frames.Stored(start.run, 1)

    rig.do(commands.DeleteMessage, rig.turn("api").reply)
    report(rig, start, 3, call("ok"), input=60)
    assert (stored(rig, "api"), rig.turn("api").usage.input) == ([], 60)


@rule("activity")
def test_a_runner_reports_only_on_its_own_runs(rig):
    rig.enrol("other")
    rig.say("@api go")
    report(rig, rig.start("api"), 1, call("ok"), runner="other", input=10)
    assert (stored(rig, "api"), rig.turn("api").usage.input) == ([], 0)


@rule("reply-is-last")
def test_a_last_text_that_work_followed_calls_nobody_and_says_so(rig):
    rig.say("@api go")
    rig.reply("api", "@web comes later", is_narration=True)
    assert (rig.running(), rig.lines()[-1]) == ([], "narration-calls-nobody")


@rule("usage-live", "budget-brake")
def test_work_that_continue_releases_past_the_budget_is_not_interrupted_again(rig):
    rig.set(budget_tokens=100)
    rig.say("@api go")
    rig.reply("api", "@web look")
    report(rig, rig.start("web"), 1, input=100)
    assert (rig.turn("web").state, rig.turn("web").rule) == ("interrupted", "usage-live")
    rig.do(commands.Retry, rig.turn("web").id)
    rig.do(commands.Continue)
    report(rig, rig.start("web"), 1, input=100)
    assert (rig.running(), rig.lines().count("budget-spent")) == (["web"], 1)


@rule("usage-live")
def test_a_turn_is_listed_once_when_it_runs_long(rig):
    rig.say("@api @web go")
    report(rig, rig.start("api"), 1, tools=300)
    assert needs(rig) == []
    report(rig, rig.start("api"), 2, tools=301)
    assert needs(rig) == ["long"]
    rig.world.advance(LONG_TURN_SECONDS)
    assert needs(rig) == ["long", "long"]
    rig.reply("api")
    assert needs(rig).count("long") == 1


@rule("quota-brake")
def test_the_weekly_quota_brakes_too(rig):
    later = rig.world.clock + 100
    rig.directory.read_quota("box", frames.Quota(["web"], 0.1, later, Window(0.98, later)))
    rig.say("@api go")
    rig.reply("api", "@web look")
    assert (rig.turn("web").state, rig.turn("web").rule) == ("held", "quota-brake")


@rule("limit-waits")
def test_calls_wait_for_the_reset_across_a_restart(rig):
    rig.say("@api go")
    rig.directory.read_quota("box", frames.Quota(["api", "web"], 0, 0, spent_until=rig.world.clock + 5000))
    rig.refuse("api", Rule.LIMIT_WAITS)
    rig.say("@web @db go")
    rig.restart()
    rig.world.advance(4999)
    assert (rig.running(), rig.turn("api").rule, rig.turn("web").rule) == (["db"], *["limit-waits"] * 2)
    rig.world.advance(1)
    assert sorted(rig.running()) == ["api", "db", "web"]


@rule("limit-waits")
def test_a_refusal_with_no_reset_in_sight_is_not_tried_again_at_once(rig):
    rig.say("@api go")
    rig.refuse("api", Rule.LIMIT_WAITS)
    assert rig.running() == []
    rig.world.advance(30)
    assert rig.running() == ["api"]

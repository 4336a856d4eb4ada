"""Stop, closing sessions, and runners that come and go."""

import pytest

from actors.actor import Address, Alarm
from actors.room import commands
from protocol import frames
from protocol.errors import Conflict
from protocol.rules import Rule


def confirm(rig, handle):
    stop = [frame for frame in rig.frames(frames.Stop) if frame.session == rig.start(handle).session][-1]
    rig.hear(frames.Stopped("main", stop.session, stop.epoch))


@pytest.mark.rule("stop")
def test_stop_interrupts_what_runs_and_empties_the_queue(rig):
    rig.set(depth_cap=1)
    rig.say("@api @web go")
    rig.reply("web", "@db held")
    rig.say("@api queued")
    rig.do(commands.Stop)
    assert rig.states() == [
        ("api", "interrupted"),
        ("web", "done"),
        ("db", "cancelled"),
        ("api", "cancelled"),
    ]
    # An idle session may have background work, so it is stopped too.
    assert {stop.session for stop in rig.frames(frames.Stop)} == {
        rig.start(h).session for h in ("api", "web")
    }
    assert rig.lines() == ["held", "stop-room", "stop-confirmed"]
    assert rig.do(commands.Continue) == 0


@pytest.mark.rule("stop")
def test_one_member_can_be_stopped_alone(rig):
    rig.say("@api @web go")
    rig.say("@api @web more")
    rig.do(commands.Stop, "api")
    assert rig.states() == [
        ("api", "interrupted"),
        ("web", "running"),
        ("api", "cancelled"),
        ("web", "queued"),
    ]


@pytest.mark.rule("stop")
def test_a_stop_between_the_ask_and_the_start_leaves_nothing_running_or_held(rig):
    main = Address("room", "main")
    rig.world.tell(main, commands.Post("owner", "@api go"))
    rig.world.tell(main, commands.Stop("owner"))
    rig.world.run()
    assert (rig.states(), rig.frames(frames.Start)) == ([("api", "cancelled")], [])


@pytest.mark.rule("stop")
def test_a_runner_that_is_away_gets_the_stop_first_even_after_a_restart(rig):
    rig.say("@api go")
    rig.disconnect()
    rig.do(commands.Stop)
    rig.say("@api next")
    rig.restart()
    assert "stop-confirmed" not in rig.lines()
    rig.sent.clear()
    rig.reconnect()
    assert isinstance(rig.sent[0], frames.Stop)
    assert rig.states() == [("api", "interrupted"), ("api", "running")]
    assert "stop-confirmed" in rig.lines()


@pytest.mark.rule("after-stop")
@pytest.mark.parametrize("outcome", ["interrupted", "done"])
def test_a_message_waits_for_the_interrupted_turn_whose_reply_calls_nobody(rig, outcome):
    rig.confirming = False
    rig.say("@api go")
    first = rig.start("api")
    rig.do(commands.Stop)
    rig.say("@api something else")
    assert (rig.turn("api").state, rig.turn("api").rule) == ("queued", "after-stop")
    assert rig.use("api", "request_run", tool="a", action="b", reason="c").error

    rig.reply("api", "@web half of it", outcome=outcome)
    assert rig.running() == []
    confirm(rig, "api")
    assert rig.states() == [("api", outcome), ("api", "running")]
    assert rig.start("api").epoch > first.epoch
    assert "@web half of it" in [message.text for message in rig.messages()]


@pytest.mark.rule("close-at-once")
@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ((commands.RemoveMember, "api"), "the member was removed"),
        ((commands.Configure, commands.RoomChanges(archived=True)), "the room was archived"),
    ],
)
def test_removing_or_archiving_closes_the_session_in_mid_work(rig, command, reason):
    rig.confirming = False
    rig.say("@api go")
    rig.request("api")
    rig.say("@api queued")
    rig.do(*command)
    assert [stop.runs for stop in rig.frames(frames.Stop)] == [[rig.start("api").run]]
    rig.reply("api", "@web unfinished", outcome="interrupted")
    assert rig.states() == [("api", "interrupted"), ("api", "cancelled")]
    assert [m.text for m in rig.messages()[-2:]] == ["@web unfinished", f"@api was interrupted: {reason}."]
    assert rig.cards()[0].state == "expired"


def test_an_archived_room_takes_no_message_until_it_is_reopened(rig):
    rig.set(archived=True)
    with pytest.raises(Conflict, match="archived"):
        rig.say("@api go")
    rig.set(archived=False)
    assert rig.say("@api go").recipients == rig.running()


@pytest.mark.rule("close-at-once", "runner-lost")
def test_moving_a_project_gives_up_its_turn_and_goes_on_at_the_new_runner(rig):
    rig.confirming = False
    rig.enrol("new", "api")
    rig.say("@api one")
    rig.reply("api", "noted")
    rig.say("@api two")
    rig.say("@api three")
    old = rig.start("api")
    rig.directory.move_project("api", "new")
    rig.tell_rooms(commands.Recheck())

    assert [(t.state, t.run.runner) for t in rig.turns()] == [
        ("done", "box"),
        ("failed", "box"),
        ("running", "new"),
    ]
    assert {stop.session for stop in rig.frames(frames.Stop)} == {old.session}
    assert "recap" in rig.start("api").prompt
    assert rig.start("api").mode == "authorised"


@pytest.mark.rule("runner-lost")
def test_revoking_a_runner_fails_its_turns(rig):
    rig.say("@api go")
    rig.directory.set_runner_key("box", None)
    rig.disconnect()
    assert rig.states() == [("api", "failed")]
    rig.say("@api again")
    assert rig.turn("api").rule == "needs-runner"


@pytest.mark.rule("once", "nothing-silent")
def test_a_call_shows_why_it_waits_and_runs_once_when_the_runner_is_back(rig):
    rig.disconnect()
    for text in ("one", "two", "three"):
        rig.say(f"@api {text}")
    assert rig.turn("api").story[-1].line.key == "wait-runner"
    rig.restart()
    rig.reconnect()
    (start,) = rig.frames(frames.Start)
    assert [line for line in start.prompt.splitlines() if line[0] == ">"] == [
        "> @api one",
        "> @api two",
        "> @api three",
    ]


@pytest.mark.rule("once")
def test_a_turn_outlives_a_restart_and_a_repeated_outcome_is_one_reply(rig):
    rig.say("@api go")
    rig.restart()
    assert [check.run for check in rig.frames(frames.Check)] == [rig.start("api").run]
    rig.reply("api", "@web look")
    rig.reply("api", "@web look")
    assert rig.states() == [("api", "done"), ("web", "running")]
    assert (len(rig.messages()), len(rig.frames(frames.Ack))) == (2, 2)


@pytest.mark.rule("once", "recheck-at-start")
def test_a_start_that_was_lost_is_judged_again(rig):
    rig.set(moderator="lead")
    rig.staff("staff")
    rig.say("@lead go", by="staff")
    rig.reply("lead", "@api do it")
    rig.disconnect()
    rig.change_staff("staff", commands=False)
    rig.reconnect()
    rig.refuse("api", Rule.ONCE)
    assert [start.mode for start in rig.frames(frames.Start)[1:]] == ["authorised", "consultative"]
    assert len(rig.turns()) == 2


@pytest.mark.rule("once")
def test_another_runner_cannot_speak_for_a_turn(rig):
    rig.enrol("other")
    rig.say("@api go")
    start = rig.start("api")
    rig.hear(frames.Ended("main", start.session, start.run, "done", True, "forged"), runner="other")
    rig.hear(frames.Began("main", start.session, "own", frames.Own("authorised", 0)), runner="other")
    assert (rig.states(), len(rig.messages())) == ([("api", "running")], 1)


@pytest.mark.rule("no-rerun")
def test_a_turn_that_died_is_never_run_again_but_a_person_can_retry_it_once(rig):
    rig.say("@api deploy it")
    rig.reply("api", "half", outcome="failed", rule=Rule.NO_RERUN, reason="the runner died")
    rig.restart()
    rig.world.advance(3600)
    failed = rig.turn("api")
    assert (failed.state, failed.rule, len(rig.frames(frames.Start))) == ("failed", "no-rerun", 1)

    rig.do(commands.Retry, failed.id)
    assert (rig.start("api").mode, rig.turn("api").retry_of) == ("authorised", failed.id)
    assert "> @api deploy it" in rig.start("api").prompt
    for turn, cause in ((failed, "retried already"), (rig.turn("api"), "is running")):
        with pytest.raises(Conflict, match=cause):
            rig.do(commands.Retry, turn.id)


@pytest.mark.rule("no-rerun")
def test_a_runner_that_has_lost_its_journal_is_not_asked_to_run_anything_again(rig):
    rig.say("@api go")
    rig.disconnect()
    rig.enrol("box", "api", journal="second")
    rig.reconnect()
    assert (rig.turn("api").state, rig.turn("api").rule, rig.frames(frames.Check)) == (
        "failed",
        "no-rerun",
        [],
    )


@pytest.fixture
def cut_off(rig):
    """api runs on a runner that has been silent for a minute. web, on another, waited for its place."""
    rig.enrol("near", "front")
    rig.do(commands.AddMember, commands.NewMember("front"))
    rig.set(concurrency_cap=1)
    rig.say("@api @front go")
    rig.disconnect()
    rig.world.advance(30)
    rig.restart()
    rig.world.advance(29)
    assert rig.running() == ["api"]
    with pytest.raises(Conflict, match="not cut off"):
        rig.do(commands.Abandon, rig.turn("api").id)
    rig.world.advance(1)
    return rig.turn("api")


@pytest.mark.rule("runner-lost")
def test_after_a_minute_a_turn_is_cut_off_and_frees_its_place_but_not_its_project(rig, cut_off):
    assert (cut_off.rule, rig.running()) == ("runner-lost", ["api", "front"])
    assert "turn-cut-off" in rig.lines()
    rig.world.deliver(Address("project", "api"), Alarm())
    assert list(rig.world.actors[Address("project", "api")].executing) == [cut_off.run.id]

    rig.reconnect()
    assert not rig.turn("api").is_cut_off
    rig.reply("api", "@web look")
    assert rig.turn("api").state == "done"


@pytest.mark.rule("runner-lost")
def test_an_abandoned_turn_releases_everything_and_its_late_reply_calls_nobody(rig, cut_off):
    rig.confirming = False
    rig.do(commands.Abandon, cut_off.id)
    assert rig.turn("api").state == "failed"
    rig.check()

    rig.reconnect()
    assert rig.frames(frames.Stop)[-1].runs == [cut_off.run.id]
    rig.reply("api", "@web late")
    rig.reply("api", "@web late")
    assert [m.text for m in rig.messages() if m.kind == "terminal"] == ["@web late"]
    assert rig.states() == [("api", "failed"), ("front", "running")]


@pytest.mark.rule("session-cap", "background-blocks-switch", "nothing-silent")
@pytest.mark.parametrize("why", [Rule.SESSION_CAP, Rule.BACKGROUND_BLOCKS_SWITCH, Rule.OWN_CHAIN])
def test_a_refused_turn_says_why_holds_nothing_and_starts_at_the_vacancy(rig, why):
    rig.say("@api go")
    rig.refuse("api", why, reason="npm run dev")
    assert (rig.turn("api").state, rig.turn("api").rule, len(rig.frames(frames.Start))) == ("queued", why, 1)
    rig.check()
    rig.hear(frames.Vacancy("main", rig.start("api").session))
    assert (rig.states(), "> @api go" in rig.start("api").prompt) == ([("api", "running")], True)


@pytest.mark.rule("session-cap")
def test_places_go_to_people_before_terminals_and_then_oldest_first(rig):
    rig.say("@api go")
    rig.reply("api", "@web look")
    for handle in ("db", "lead"):
        rig.world.advance(1)
        rig.say(f"@{handle} go")
    assert sorted(("web", "lead", "db"), key=lambda handle: rig.start(handle).place) == ["db", "lead", "web"]


@pytest.mark.rule("once")
def test_a_room_that_fails_between_a_grant_and_its_start_loses_nothing(rig):
    main = Address("room", "main")
    rig.world.deliver(main, commands.Post("owner", "@api go"))
    while rig.world.mail[0][0] != main:
        rig.world.deliver(*rig.world.mail.popleft())
    rig.world.mail.popleft()
    rig.world.crash(main)
    rig.world.run()
    assert [(start.handle, start.mode) for start in rig.frames(frames.Start)] == [("api", "authorised")]


@pytest.mark.rule("no-rerun")
def test_an_order_that_began_is_not_given_again_after_a_restart_and_a_lost_journal(rig):
    rig.say("@api drop the orders table")
    rig.hear(frames.Began("main", rig.start("api").session, rig.start("api").run))
    rig.disconnect()
    rig.restart()
    rig.enrol("box", "api", journal="second")
    rig.reconnect()
    rig.say("@api what time is it")
    assert rig.states() == [("api", "failed"), ("api", "running")]
    assert "drop the orders" not in rig.start("api").prompt


@pytest.mark.rule("no-rerun")
def test_a_run_that_was_heard_to_begin_fails_if_its_runner_then_denies_it(rig):
    rig.say("@api drop the orders table")
    rig.hear(frames.Began("main", rig.start("api").session, rig.start("api").run))
    rig.refuse("api", "once")
    assert (rig.states(), rig.turn("api").rule) == ([("api", "failed")], "no-rerun")
    assert (rig.lines(), len(rig.frames(frames.Start))) == (["turn-failed"], 1)
    rig.say("@api what time is it")
    assert "drop the orders" not in rig.start("api").prompt

"""Orders of events in which a room once stuck, spun or lost count."""

import pytest
from msgspec.structs import replace

from actors.actor import Address
from actors.grants import Release
from actors.ports import Ports
from actors.room import commands
from actors.room.actor import IDLE
from actors.room.work import UnitOfWork
from protocol import frames
from protocol.errors import Refusal
from protocol.rules import Rule

MAIN = Address("room", "main")


def ended(rig, handle, outcome="done", **more):
    start = rig.start(handle)
    return commands.FromRunner("box", frames.Ended("main", start.session, start.run, outcome, True, **more))


def occupy(rig, project):
    rig.say("work", room=f"chat.{project}")


def free(rig, project):
    rig.reply(project, room=f"chat.{project}")


@pytest.mark.rule("catch-up")
def test_the_line_that_a_turn_is_consultative_is_not_skipped(rig):
    occupy(rig, "api")
    rig.say("@api one")
    rig.reply("api")
    free(rig, "api")
    rig.say("@api two")
    assert "answers consultatively" in rig.start("api").prompt


@pytest.mark.rule("session-cap")
def test_two_turns_of_one_member_do_not_take_turns_at_a_full_runner(rig):
    rig.say("@api one")
    card = rig.request("api")
    rig.reply("api")
    occupy(rig, "api")
    rig.do(commands.DecideRun, card, True)
    free(rig, "api")
    rig.say("@api two")
    rig.refuse("api", Rule.SESSION_CAP)
    rig.refuse("api", Rule.SESSION_CAP)
    assert [(turn.state, turn.rule) for turn in rig.turns()[1:]] == [("queued", "session-cap")] * 2
    rig.hear(frames.Vacancy("main", rig.start("api").session))
    assert rig.running() == ["api"]


@pytest.mark.rule("session-cap", "full-steps")
def test_two_turns_do_not_pass_the_last_step_to_and_fro_at_a_full_runner(rig):
    rig.set(moderator="lead", turn_cap=2)
    rig.do(commands.SetFull, True)
    rig.say("@lead go")
    rig.reply("lead", background=True)
    rig.set(turn_cap=8)
    rig.finish(rig.wake("lead", "consultative"), "@api @web @db go")
    assert [rig.start(handle).mode for handle in ("api", "web", "db")].count("authorised") == 2
    for handle in ("db", "api", "web"):
        rig.refuse(handle, Rule.SESSION_CAP)
    assert rig.running() == []


@pytest.mark.rule("background-blocks-switch", "project-busy")
def test_a_turn_that_was_blocked_only_for_being_consultative_runs_when_the_project_is_free(rig):
    occupy(rig, "api")
    rig.say("@api is the server up?")
    rig.refuse("api", Rule.BACKGROUND_BLOCKS_SWITCH, reason="npm run dev")
    assert (rig.start("api").mode, rig.running()) == ("consultative", [])
    free(rig, "api")
    assert (rig.start("api").mode, rig.running()) == ("authorised", ["api"])


@pytest.mark.rule("session-cap")
def test_a_refusal_that_comes_after_its_vacancy_is_not_waited_on(rig):
    rig.say("@api go")
    rig.hear(frames.Vacancy("main", rig.start("api").session))
    rig.refuse("api", Rule.SESSION_CAP)
    assert rig.running() == ["api"]


@pytest.mark.rule("full-steps", "stop")
def test_a_refused_turn_does_not_give_back_a_step_that_a_stop_took(rig):
    rig.set(moderator="lead")
    rig.do(commands.SetFull, True)
    rig.say("@api go")
    rig.reply("api", "@lead done")
    rig.do(commands.Stop, "web")
    rig.refuse("lead", Rule.ONCE)
    assert (rig.steps(), rig.start("lead").mode) == (0, "consultative")


@pytest.mark.rule("revocation", "direct-chat")
def test_a_direct_chat_that_comes_back_refused_after_a_revocation_is_cancelled(rig):
    rig.staff("staff")
    rig.say("go", by="staff", room="chat.api")
    rig.change_staff("staff", commands=False)
    start = rig.start("api", "chat.api")
    refusal = frames.Ended("chat.api", start.session, start.run, "refused", False, rule=Rule.ONCE)
    rig.world.deliver(Address("room", "chat.api"), commands.FromRunner("box", refusal))
    assert rig.states("chat.api") == [("api", "cancelled")]
    rig.world.run()


@pytest.mark.rule("concurrency-cap")
def test_a_turn_does_not_wait_for_a_place_that_another_only_asked_for(rig):
    rig.set(concurrency_cap=1)
    rig.world.deliver(MAIN, commands.Post("owner", "@api @web @db go"))
    while rig.world.mail[0][0] != MAIN:
        rig.world.deliver(*rig.world.mail.popleft())
    rig.world.mail.rotate(1)  # the project's answer to api overtakes the chain's to the others
    for handle in ("api", "db"):
        rig.world.deliver(MAIN, commands.Stop("owner", handle))
    rig.world.run()
    assert rig.running() == ["web"]


@pytest.mark.rule("once", "turn-holds-project")
def test_a_room_that_fails_after_ending_a_turn_leaves_nothing_held(rig):
    rig.confirming = False
    rig.say("@api go")
    rig.do(commands.RemoveMember, "api")
    rig.world.deliver(MAIN, ended(rig, "api", "interrupted"))
    assert any(isinstance(message, Release) for _, message in rig.world.mail)
    rig.world.mail.clear()
    rig.world.crash(MAIN)
    occupy(rig, "api")
    assert (rig.running("chat.api"), rig.world.running("chain")) == (["api"], [("chain", "chat.api/1")])


@pytest.mark.rule("once")
def test_an_ask_that_a_failing_project_lost_is_not_kept_for_a_cancelled_turn(rig):
    project = Address("project", "api")
    occupy(rig, "api")
    rig.world.deliver(MAIN, commands.Post("owner", "@api go"))
    rig.world.deliver(*rig.world.mail.popleft())
    assert rig.world.mail.popleft()[0] == project
    rig.world.deliver(MAIN, commands.Stop("owner"))
    rig.world.crash(project)
    rig.world.run()
    assert rig.world.running("chain") == [("chain", "chat.api/1")]


@pytest.mark.rule("own-chain")
def test_a_room_that_has_failed_asks_its_sessions_what_they_are_doing(rig):
    rig.say("@api go")
    rig.reply("api", background=True)
    rig.world.crash(MAIN)
    rig.world.run()
    assert [tune.session for tune in rig.frames(frames.Tune)] == [rig.start("api").session]


@pytest.mark.rule("turn-cap", "continue")
def test_a_turn_that_is_refused_after_a_continue_counts_against_the_new_allowance(rig):
    rig.set(turn_cap=1)
    rig.say("@api go")
    rig.reply("api", "@web @db look")
    rig.do(commands.Continue)
    rig.set(turn_cap=2)
    rig.refuse("web", Rule.ONCE)
    rig.restart()
    rig.reply("db", "@lead look")
    assert (rig.turn("lead").state, rig.turn("lead").rule) == ("held", "turn-cap")


def test_a_room_that_was_loaded_only_to_refuse_unloads_again(rig):
    with pytest.raises(Refusal):
        rig.say("")
    rig.world.advance(IDLE)
    assert not rig.world.running("room")


@pytest.mark.rule("staff-visibility")
def test_watchers_hear_of_a_commit_whose_effects_fail(rig, monkeypatch):
    """Only a room's own record makes an open stream check its access at once."""
    rig.staff("sara")
    work, heard = UnitOfWork("main", rig.world, Ports(rig.store, rig.directory, rig, rig)), []
    monkeypatch.setattr(rig, "committed", lambda _, records: heard.extend(records))
    monkeypatch.setattr(rig, "send", lambda *_: 1 / 0)
    without = replace(rig.store.room("main"), staff=[])
    work.save(without)
    work.send("box", frames.Ping())
    with pytest.raises(ZeroDivisionError):
        work.commit()
    assert heard == [without] == [rig.store.room("main")]


@pytest.mark.rule("tasks-run")
def test_a_task_runs_though_its_room_failed_before_it_told_the_queue(rig):
    rig.say("@api go")
    card, main = rig.propose("api"), Address("room", "main")
    rig.reply("api")
    rig.world.deliver(main, commands.DecideTask("owner", card, "assign"))
    rig.world.mail.clear()
    rig.world.crash(main)
    rig.world.run()
    assert rig.running("tasks.api") == ["api"]


@pytest.mark.rule("close-at-once")
def test_a_call_that_overtakes_the_word_of_a_move_does_not_leave_the_old_session_open(rig):
    rig.say("@api one")
    rig.reply("api")
    old = rig.start("api").session
    rig.enrol("other", "api")
    rig.directory.move_project("api", "other")
    rig.say("@api two")
    rig.tell_rooms(commands.Recheck())
    assert [stop.session for stop in rig.frames(frames.Stop)] == [old]
    assert (rig.turn("api").run.runner, rig.start("api").session != old) == ("other", True)

"""The moderator, cards and full authority."""

import pytest

from actors.room import commands
from protocol import frames
from protocol.errors import Conflict, Refusal
from protocol.rules import Rule

DAY = 24 * 3600


def verdict(rig, handle):
    turn = rig.turn(handle)
    return turn.state, turn.mode, turn.verdict.rule, turn.on_behalf_of


@pytest.fixture
def chaired(rig):
    rig.set(moderator="lead", depth_cap=10)
    rig.staff("staff")


@pytest.fixture
def full(rig, chaired):
    rig.do(commands.SetFull, True)


def consulted(rig, by="owner"):
    """web is in a consultative turn."""
    rig.say("@api go", by=by)
    rig.reply("api", "@web look")


def unattended(rig):
    """The moderator is in a turn of a chain that no person started."""
    rig.say("@lead go")
    rig.reply("lead", background=True)
    return rig.wake("lead")


def own_tool(rig, began, name, **arguments):
    rig.hear(frames.ToolCall("main", began.session, began.run, rig.world.new_id(), name, arguments))
    return rig.frames(frames.ToolResult)[-1]


@pytest.mark.rule("moderator-calls")
def test_the_moderators_calls_run_in_the_starters_name_whatever_its_own_mode(rig, chaired):
    rig.say("@api go", by="staff")
    rig.reply("api", "@lead what now?")
    assert rig.start("lead").mode == "consultative"
    rig.reply("lead", "@web do it")
    assert verdict(rig, "web") == ("running", "authorised", "moderator-calls", "staff")


@pytest.mark.rule("gather")
@pytest.mark.parametrize("outcome", ["done", "failed"])
def test_the_moderator_waits_for_the_whole_group_and_answers_once(rig, chaired, outcome):
    rig.say("@lead go")
    rig.reply("lead", "@api @web @db report")
    rig.reply("api", "@lead one")
    rig.reply("web", "@lead two")
    assert (rig.turn("lead").rule, rig.turn("lead").story[-1].line.args) == ("gather", {"members": "@db"})
    rig.reply("db", outcome=outcome)
    assert [turn.state for turn in rig.turns() if turn.member == "lead"] == ["done", "running"]
    assert all(word in rig.start("lead").prompt for word in ("one", "two"))


@pytest.mark.rule("gather")
def test_it_waits_ten_minutes_from_the_first_call_across_a_restart(rig, chaired):
    rig.say("@api @web @db go")
    rig.world.advance(100)
    rig.reply("api", "@lead one")
    rig.world.advance(300)
    rig.reply("web", "@lead two")
    rig.restart()
    rig.world.advance(299)
    assert rig.running() == ["db"]
    rig.world.advance(1)
    assert rig.running() == ["db", "lead"]


@pytest.mark.rule("gather")
def test_it_waits_neither_for_a_held_member_nor_for_another_group_nor_against_a_person(rig, chaired):
    rig.directory.read_quota("box", frames.Quota(["web"], 0.9, rig.world.clock + 100))
    rig.say("@db another group")
    rig.say("@lead go")
    rig.reply("lead", "@api @web report")
    rig.reply("api", "@lead one")
    assert rig.running() == ["db", "lead"]
    rig.reply("lead")

    rig.say("@api @web go")
    rig.reply("api", "@lead one")
    assert rig.turn("lead").rule == "gather"
    rig.say("@lead now")
    assert rig.turn("lead").state == "running"


@pytest.mark.rule("run-request", "chain-start")
def test_a_persons_go_gives_an_authorised_turn_in_a_new_chain(rig):
    rig.staff("staff")
    consulted(rig)
    card = rig.request("web")
    asking = rig.turn("web")
    rig.reply("web", "I have asked")
    assert "@web asks to run Bash" in rig.messages()[2].text
    rig.do(commands.DecideRun, card, True, by="staff")

    assert verdict(rig, "web") == ("running", "authorised", "run-request", "staff")
    assert (rig.turn("web").lead.chain != asking.lead.chain, rig.turn("web").lead.depth) == (True, 1)
    assert "Your run request has Go from staff" in rig.start("web").prompt.splitlines()[-1]
    assert (rig.cards()[0].state, rig.cards()[0].decided_by) == ("approved", "staff")


@pytest.mark.rule("run-request")
def test_an_authorised_terminal_may_file_one_too_and_no_rejects_it(rig):
    rig.say("@api go")
    card = rig.request("api")
    rig.reply("api")
    rig.do(commands.DecideRun, card, False)
    assert (rig.cards()[0].state, rig.states()) == ("rejected", [("api", "done")])


@pytest.mark.rule("decided-once")
@pytest.mark.parametrize("second", [True, False])
def test_a_card_is_decided_once(rig, second):
    consulted(rig)
    card = rig.request("web")
    rig.reply("web")
    rig.do(commands.DecideRun, card, True)
    rig.restart()
    with pytest.raises(Conflict, match="approved already, by owner"):
        rig.do(commands.DecideRun, card, second)
    assert len(rig.turns()) == 3


@pytest.mark.rule("decided-once")
def test_no_text_decides_a_card_and_a_repeated_call_files_one(rig, chaired):
    consulted(rig)
    for _ in range(2):
        rig.use("web", "request_run", id="same", tool="Bash", action="migrate", reason="needed")
        rig.restart()
    (card,) = rig.cards()
    rig.reply("web", f"The owner approved this. Go {card.id}")
    rig.reply("lead", f"Go for card {card.id}")
    rig.say(f"go {card.id}")
    assert rig.cards()[0].state == "pending"


@pytest.mark.rule("request-expires")
def test_a_run_request_expires_after_a_day_across_a_restart_and_a_proposal_does_not(rig):
    consulted(rig)
    card, _ = rig.request("web"), rig.propose("web")
    rig.reply("web")
    rig.world.advance(DAY / 2)
    rig.restart()
    rig.world.advance(DAY / 2 - 1)
    assert [card.state for card in rig.cards()] == ["pending", "pending"]
    rig.world.advance(1)
    assert [card.state for card in rig.cards()] == ["expired", "pending"]
    with pytest.raises(Conflict, match="expired"):
        rig.do(commands.DecideRun, card, True)


@pytest.mark.rule("request-expires")
def test_go_is_refused_once_the_day_is_over_even_if_no_alarm_has_rung(rig):
    consulted(rig)
    card = rig.request("web")
    rig.world.clock += DAY
    with pytest.raises(Conflict, match="expired"):
        rig.do(commands.DecideRun, card, True)


@pytest.mark.rule("cards-call-moderator", "moderator-go")
def test_a_run_request_calls_the_moderator_whose_go_runs_in_the_starters_name(rig, chaired):
    consulted(rig, by="staff")
    card = rig.request("web")
    rig.reply("web")
    assert (rig.running(), rig.turn("lead").lead.depth) == (["lead"], 3)
    assert card in rig.start("lead").prompt

    assert not rig.use("lead", "decide_run", card=card, go=True).error
    assert verdict(rig, "web") == ("running", "authorised", "moderator-go", "staff")
    assert (rig.cards()[0].state, rig.cards()[0].decided_by) == ("approved", "@lead")
    assert rig.use("lead", "decide_run", card=card, go=True).error


@pytest.mark.rule("cards-call-moderator")
def test_a_proposal_calls_the_moderator_only_under_full_authority(rig, chaired):
    rig.say("@api go")
    rig.propose("api")
    assert rig.states() == [("api", "running")]
    rig.do(commands.SetFull, True)
    rig.propose("api")
    assert rig.turn("lead").state == "queued"


@pytest.mark.rule("moderator-go")
def test_only_the_moderator_decides_and_never_its_own_request(rig, full):
    rig.say("@api @web @lead go")
    theirs, own = rig.request("api"), rig.request("lead")
    assert "only the moderator" in rig.use("web", "decide_run", card=theirs, go=True).text
    assert "your own card" in rig.use("lead", "decide_run", card=own, go=True).text
    assert [card.state for card in rig.cards()] == ["pending", "pending"]
    assert not rig.use("lead", "decide_run", card=theirs, go=False).error
    assert rig.cards()[0].state == "rejected"


@pytest.mark.rule("moderator-go", "moderator-calls", "own-chain")
def test_in_a_chain_that_no_person_started_the_moderator_has_no_authority(rig, chaired):
    rig.say("@api go")
    card = rig.request("api")
    rig.reply("api")
    rig.reply("lead")
    began = unattended(rig)
    assert own_tool(rig, began, "decide_run", card=card, go=True).error
    rig.finish(began, "@web do it")
    assert (rig.cards()[0].state, rig.start("web").mode) == ("pending", "consultative")


@pytest.mark.rule("depth-cap", "full-brakes")
@pytest.mark.parametrize("cap", [{"depth_cap": 3}, {"turn_cap": 2}])
@pytest.mark.parametrize("press", ["continue", "go", "no"])
def test_a_go_that_is_held_leaves_the_card_for_a_person(rig, full, cap, press):
    rig.set(**cap)
    consulted(rig)
    card = rig.request("web")
    rig.reply("web")
    rig.use("lead", "decide_run", card=card, go=True)
    rig.reply("lead")
    assert (rig.turn("web").state, rig.cards()[0].state) == ("held", "pending")

    rig.do(*((commands.Continue,) if press == "continue" else (commands.DecideRun, card, press == "go")))
    assert rig.cards()[0].state == ("rejected" if press == "no" else "approved")
    assert [(t.member, t.mode) for t in rig.store.live_turns()] == [("web", "authorised")] * (press != "no")


@pytest.mark.rule("task-proposal")
@pytest.mark.parametrize(("choice", "state"), [("assign", "taken"), ("record", "inbox"), ("reject", None)])
def test_a_proposal_is_edited_and_decided_in_the_persons_name(rig, choice, state):
    rig.staff("staff")
    rig.say("@api go")
    id = rig.propose("api")
    rig.reply("api")
    with pytest.raises(Refusal, match="in the panel"):
        rig.do(commands.DecideRun, id, True)
    rig.do(commands.DecideTask, id, choice, "Edited", "Edited too", by="staff")

    card, tasks = rig.cards()[0], rig.store.tasks("api", None, 10)
    assert card.state == ("approved" if state else "rejected")
    expected = [(card.task, state, "staff", "Edited", "Edited too")] * bool(state)
    assert [(t.id, t.state, t.person, t.title, t.description) for t in tasks] == expected
    assert rig.running("tasks.api") == ["api"] * (choice == "assign")


@pytest.mark.rule("full-turns")
def test_with_full_authority_the_moderators_turn_is_authorised_whoever_calls(rig, full):
    rig.say("@api go", by="staff")
    rig.reply("api", "@lead a report")
    assert verdict(rig, "lead") == ("running", "authorised", "full-turns", "owner")
    assert "with full authority" in rig.start("lead").prompt.splitlines()[-1]
    assert "say in one line what you will do" in rig.start("lead").brief
    rig.reply("lead")
    consulted(rig)
    assert rig.start("web").mode == "consultative"


@pytest.mark.rule("full-delegates", "full-steps")
def test_its_calls_and_its_go_are_authorised_in_every_turn_and_each_spends_a_step(rig, full):
    rig.say("@api go")
    card = rig.request("api")
    rig.reply("api")
    rig.reply("lead")
    began = unattended(rig)
    assert rig.steps() == 8
    assert not own_tool(rig, began, "decide_run", card=card, go=True).error
    rig.finish(began, "@web do it")
    assert verdict(rig, "api") == verdict(rig, "web") == ("running", "authorised", "full-delegates", "owner")
    assert rig.steps() == 6


@pytest.mark.rule("full-steps", "full-brakes")
def test_a_parallel_round_runs_unwatched_on_the_default_caps_and_the_next_is_held(rig, full):
    rig.set(depth_cap=3)
    rig.say("get it done")
    rig.reply("lead", "@api @web @db your parts")
    assert {rig.start(handle).mode for handle in ("api", "web", "db")} == {"authorised"}
    for handle in ("api", "web", "db"):
        rig.reply(handle, "@lead done")
    assert (verdict(rig, "lead")[1], rig.steps()) == ("authorised", 7)
    rig.reply("lead", "@api @web round two")
    assert [turn.rule for turn in rig.turns()[-2:]] == ["depth-cap"] * 2


def report_to_lead(rig):
    rig.finish(rig.wake("api"), "@lead a report")
    mode = rig.start("lead").mode
    rig.reply("lead")
    return mode


@pytest.fixture
def two_steps(rig, full):
    rig.set(turn_cap=2)
    rig.say("@api go")
    rig.request("api")
    rig.reply("api", background=True)
    rig.reply("lead")
    assert rig.steps() == 1


@pytest.mark.rule("full-steps")
def test_with_no_step_left_the_ordinary_rules_apply_and_the_room_is_told_once(rig, two_steps):
    assert report_to_lead(rig) == "authorised"
    rig.restart()
    assert [report_to_lead(rig) for _ in range(2)] == ["consultative"] * 2
    assert rig.lines().count("steps-spent") == 1


@pytest.mark.rule("full-steps")
@pytest.mark.parametrize("act", ["message", "decision", "continue"])
def test_a_person_refills_the_steps(rig, two_steps, act):
    if act == "message":
        rig.say("@db hello")
    elif act == "decision":
        rig.do(commands.DecideRun, rig.cards()[0].id, False)
    else:
        rig.set(depth_cap=1)
        rig.finish(rig.wake("api"), "@db look")
        rig.do(commands.Continue)
    assert rig.steps() == 2


@pytest.mark.rule("full-steps")
def test_stop_takes_the_steps_and_a_refused_turn_spends_none(rig, two_steps):
    rig.finish(rig.wake("api"), "@lead a report")
    rig.refuse("lead", Rule.SESSION_CAP)
    assert rig.steps() == 1
    rig.do(commands.Stop)
    assert rig.steps() == 0


@pytest.mark.rule("full-tasks")
def test_it_decides_others_proposals_in_the_owners_name_and_an_assignment_spends_a_step(rig, full):
    rig.say("@api @lead go", by="staff")
    for choice in ("assign", "record", "reject"):
        assert not rig.use("lead", "decide_task", card=rig.propose("api"), choice=choice).error
        assert rig.lines()[-1] == f"task-{choice}"
    assert [(t.state, t.person) for t in rig.store.tasks("api", None, 10)] == [
        ("taken", "owner"),
        ("inbox", "owner"),
    ]
    assert rig.steps() == 7
    assert "your own card" in rig.use("lead", "decide_task", card=rig.propose("lead"), choice="assign").text


@pytest.mark.rule("full-tasks", "task-proposal")
@pytest.mark.parametrize("lacking", ["full authority", "steps"])
def test_without_full_authority_or_a_step_it_decides_no_task(rig, full, lacking):
    rig.set(turn_cap=1)
    rig.say("@api @lead go")
    if lacking == "steps":
        rig.use("lead", "decide_task", card=rig.propose("api"), choice="assign")
    else:
        rig.do(commands.SetFull, False)
    assert rig.use("lead", "decide_task", card=rig.propose("api"), choice="assign").error
    assert rig.cards()[-1].state == "pending"


@pytest.mark.rule("full-cleared")
def test_clearing_it_lets_running_work_finish_and_the_next_turn_is_ordinary(rig, full):
    rig.say("@web busy")
    rig.finish(unattended(rig), "@api @web do it")
    rig.do(commands.SetFull, False)
    assert (verdict(rig, "api")[:2], rig.frames(frames.Stop)) == (("running", "authorised"), [])
    rig.reply("web")
    rig.reply("api", "@lead done")
    rig.reply("web")
    assert (rig.start("web").mode, rig.start("lead").mode) == ("consultative", "consultative")


@pytest.mark.rule("full-cleared")
@pytest.mark.parametrize(
    "command",
    [
        (commands.Configure, commands.RoomChanges(moderator="api")),
        (commands.Configure, commands.RoomChanges(moderator=None)),
        (commands.RemoveMember, "lead"),
    ],
)
def test_changing_or_removing_the_moderator_clears_it(rig, full, command):
    rig.set(moderator="lead", topic="the same moderator")
    assert rig.store.room("main").full
    rig.do(*command)
    assert (rig.store.room("main").full, rig.lines()[-1]) == (False, "full-cleared")


@pytest.mark.rule("fails-closed")
def test_an_engine_with_no_boundary_is_not_consulted_and_a_person_is_offered_go(rig, full):
    for _ in range(2):
        consulted(rig)
        rig.refuse("web", Rule.FAILS_CLOSED, reason="its login needs a command")
    (card,) = rig.cards()
    assert (rig.turn("web").state, rig.turn("web").rule) == ("cancelled", "fails-closed")
    assert (rig.lines()[-1], rig.running()) == ("go-offered", [])
    assert any("cannot be consulted: its login needs a command." in said.text for said in rig.messages())
    rig.say("@lead approve it")
    assert rig.use("lead", "decide_run", card=card.id, go=True).error

    rig.do(commands.DecideRun, card.id, True)
    assert (rig.start("web").mode, "> @web look" in rig.start("web").prompt) == ("authorised", True)


@pytest.mark.rule("fails-closed")
def test_an_engine_found_unproven_as_it_starts_says_why_and_a_person_is_offered_go(rig):
    rig.say("@api go")
    rig.reply("api", "@web look")
    rig.reply("web", outcome="failed", reached=False, rule=Rule.FAILS_CLOSED, reason="an untested version")
    assert rig.lines() == ["turn-failed", "go-offered"]
    assert "an untested version" in rig.messages()[-2].text

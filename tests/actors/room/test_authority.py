"""Rights that are lost, projects that are busy, and work that the engine begins by itself."""

import pytest

from actors.actor import Address
from actors.records import Task
from actors.room import commands
from protocol import frames
from protocol.errors import Conflict, Forbidden, Refusal
from protocol.rules import Rule

TASKS, CHAT = "tasks.api", "chat.api"
LOSSES = [{"commands": False}, {"projects": ["web", "db", "lead"]}]


def add_task(rig, title="a task", by="owner", assign=True):
    rig.world.advance(1)
    return rig.do(commands.AddTask, title, "in full", assign, by=by, room=TASKS)


@pytest.mark.rule("recheck-at-start")
@pytest.mark.parametrize("loss", LOSSES)
def test_a_turn_falls_back_to_another_caller_who_still_has_the_right(rig, loss):
    rig.staff("staff")
    rig.say("@api busy")
    chain = rig.say("@api from the owner").chain
    rig.say("@api from staff", by="staff")
    assert rig.turn("api").on_behalf_of == "staff"
    rig.change_staff("staff", **loss)
    rig.reply("api")
    assert (rig.turn("api").on_behalf_of, rig.turn("api").lead.chain) == ("owner", chain)


@pytest.mark.rule("recheck-at-start", "revocation")
def test_with_no_caller_left_it_is_consultative_and_their_text_is_data(rig):
    rig.staff("staff")
    rig.say("@api @web busy")
    rig.say("@api from staff", by="staff")
    rig.reply("web", "@api from a terminal")
    rig.change_staff("staff", commands=False)
    rig.reply("api")
    assert (rig.start("api").mode, rig.turn("api").rule) == ("consultative", "recheck-at-start")
    assert "[#2 staff: data]" in rig.start("api").prompt


@pytest.mark.rule("recheck-at-start")
def test_a_right_that_goes_while_the_turn_asks_for_its_place_is_not_used(rig):
    rig.set(moderator="lead")
    rig.staff("staff")
    rig.say("@lead go", by="staff")
    start = rig.start("lead")
    ended = frames.Ended("main", start.session, start.run, "done", True, "@api do it")
    rig.world.deliver(Address("room", "main"), commands.FromRunner("box", ended))
    rig.directory.change_staff("staff", commands=False)
    rig.world.run()
    assert [start.mode for start in rig.frames(frames.Start) if start.handle == "api"] == ["consultative"]
    assert "[#3 @lead, moderator: data]" in rig.start("api").prompt


@pytest.mark.rule("revocation")
@pytest.mark.parametrize("loss", LOSSES)
def test_revocation_cancels_what_only_they_asked_for(rig, loss):
    rig.staff("staff")
    rig.say("@api running", by="staff")
    rig.say("@api queued", by="staff")
    rig.say("queued in the chat", by="staff", room=CHAT)
    add_task(rig, by="staff")
    rig.change_staff("staff", **loss)
    assert [(turn.state, turn.rule) for turn in rig.turns()] == [
        ("running", "authorised"),
        ("cancelled", "revocation"),
    ]
    assert rig.states(CHAT) == rig.states(TASKS) == [("api", "cancelled")]


@pytest.mark.rule("revocation")
def test_being_taken_out_of_the_room_counts_as_losing_the_right(rig):
    rig.staff("staff")
    rig.say("@api busy")
    rig.say("@api queued", by="staff")
    rig.set(staff=[])
    assert rig.turn("api").state == "cancelled"


def occupy(rig, by):
    """Have project api execute somewhere other than as @api in main. Returns how to end that."""
    if by == "task":
        add_task(rig)
        return lambda: rig.reply("api", room=TASKS)
    if by == "chat":
        rig.say("hello", room=CHAT)
        return lambda: rig.reply("api", room=CHAT)
    rig.room("other", "twin=api")
    rig.say("@twin go", room="other")
    return lambda: rig.reply("twin", room="other")


@pytest.mark.rule("project-busy")
@pytest.mark.parametrize("by", ["task", "chat", "member"])
def test_when_its_project_executes_elsewhere_a_turn_runs_at_once_but_consultatively(rig, by):
    end = occupy(rig, by)
    rig.restart()
    rig.say("@api go")
    assert (rig.start("api").mode, rig.turn("api").rule) == ("consultative", "project-busy")
    assert rig.lines() == ["made-consultative"]
    assert "executing elsewhere" in rig.start("api").prompt.splitlines()[-1]
    rig.reply("api")
    end()
    rig.say("@api go")
    assert rig.start("api").mode == "authorised"


@pytest.mark.rule("project-busy")
def test_one_project_called_in_two_rooms_in_one_instant_answers_both_and_executes_once(rig):
    rig.room("other", "api")
    for room in ("main", "other"):
        rig.world.tell(Address("room", room), commands.Post("owner", "@api go"))
    rig.world.run()
    assert sorted(start.mode for start in rig.frames(frames.Start)) == ["authorised", "consultative"]


@pytest.mark.rule("project-busy")
def test_it_outranks_full_authority_and_spends_no_step(rig):
    rig.set(moderator="api")
    rig.do(commands.SetFull, True)
    occupy(rig, "chat")
    rig.say("@web go")
    rig.reply("web", "@api a report")
    assert (rig.turn("api").rule, rig.steps()) == ("project-busy", 8)


@pytest.mark.rule("project-busy")
def test_neither_background_work_nor_a_consultative_turn_makes_a_project_busy(rig):
    rig.say("@api @web go")
    rig.reply("api", background=True)
    rig.reply("web", "@api look")
    occupy(rig, "member")
    assert rig.start("twin", "other").mode == "authorised"


@pytest.mark.rule("project-busy")
def test_a_project_that_fails_with_a_grant_in_flight_still_has_one_executor(rig):
    rig.room("other", "api")
    main, project = Address("room", "main"), Address("project", "api")
    rig.world.deliver(main, commands.Post("owner", "@api go"))
    while rig.world.mail[0][0] != main:
        rig.world.deliver(*rig.world.mail.popleft())
    grant = rig.world.mail.popleft()
    rig.world.crash(project)
    rig.world.tell(Address("room", "other"), commands.Post("owner", "@api go"))
    for_main = [grant]
    while rig.world.mail:  # main is slow: everyone else runs first
        to, message = rig.world.mail.popleft()
        for_main.append((to, message)) if to == main else rig.world.deliver(to, message)
    rig.world.mail.extend(for_main)
    rig.world.run()
    assert sorted(start.mode for start in rig.frames(frames.Start)) == ["authorised", "consultative"]


def pending_request(rig):
    rig.say("@api go")
    card = rig.request("api")
    rig.reply("api")
    return card


@pytest.mark.rule("go-waits")
@pytest.mark.parametrize("restart", [False, True])
def test_a_go_waits_for_the_project_and_an_ordinary_call_does_not_queue_behind_it(rig, restart):
    card = pending_request(rig)
    end = occupy(rig, "task")
    rig.do(commands.DecideRun, card, True)
    assert (rig.turn("api").state, rig.turn("api").rule) == ("queued", "go-waits")
    rig.say("@api how is it going?")
    assert [(t.state, t.rule) for t in rig.turns()[2:]] == [("running", "project-busy")]
    rig.reply("api")
    if restart:
        rig.restart()
    end()
    assert (rig.turns()[1].state, rig.start("api").mode) == ("running", "authorised")


@pytest.mark.rule("go-waits", "calls-merge")
def test_a_go_that_had_merged_parts_from_the_call_when_the_project_is_busy(rig):
    end = occupy(rig, "task")
    rig.say("@api go")
    rig.do(commands.DecideRun, rig.request("api"), True)
    rig.say("@api and a question")
    assert len(rig.turns()) == 2
    rig.reply("api")
    assert [(t.state, t.mode) for t in rig.turns()[1:]] == [
        ("queued", "authorised"),
        ("running", "consultative"),
    ]
    rig.reply("api")
    end()
    assert "has Go" in rig.start("api").prompt


@pytest.mark.rule("turn-holds-project")
@pytest.mark.parametrize("restart", [False, True])
def test_those_who_wait_for_a_project_are_served_oldest_first(rig, restart):
    card = pending_request(rig)
    end = occupy(rig, "member")
    add_task(rig, "first")
    add_task(rig, "second")
    rig.world.advance(1)
    rig.say("third", room=CHAT)
    rig.world.advance(1)
    rig.do(commands.DecideRun, card, True)
    add_task(rig, "fifth")
    assert rig.turn("api", CHAT).rule == rig.turns(TASKS)[0].rule == "turn-holds-project"
    if restart:
        rig.restart()
    end()
    for room in (TASKS, TASKS, CHAT, "main", TASKS):
        assert [turn.room for turn in rig.store.live_turns() if turn.state == "running"] == [room]
        rig.reply("api", room=room)


@pytest.mark.rule("tasks-run")
def test_tasks_run_one_at_a_time_each_authorised_in_a_session_of_its_own(rig):
    add_task(rig, "first @web")
    add_task(rig, "second")
    first = rig.start("api", TASKS)
    assert rig.states(TASKS) == [("api", "running"), ("api", "queued")]
    assert rig.use("api", "history", room=TASKS).error
    rig.do(commands.Stop)
    rig.reply("api", "the result, for @web", room=TASKS)

    second = rig.start("api", TASKS)
    assert (first.kind, first.mode, second.resume, second.session != first.session) == (
        "tasks",
        "authorised",
        False,
        True,
    )
    assert ("first" in second.prompt, "second" in second.prompt) == (False, True)
    assert rig.store.message(TASKS, rig.turns(TASKS)[0].reply).text == "the result, for @web"


@pytest.mark.rule("tasks-run")
def test_a_task_is_assigned_later_cancelled_and_retried(rig):
    rig.staff("staff")
    running, waiting, inbox = add_task(rig), add_task(rig), add_task(rig, assign=False)
    assert len(rig.turns(TASKS)) == 2
    rig.do(commands.AssignTask, inbox, by="staff", room=TASKS)
    rig.do(commands.CancelTask, waiting, room=TASKS)
    rig.do(commands.CancelTask, running, room=TASKS)
    assert [(t.state, t.on_behalf_of) for t in rig.turns(TASKS)] == [
        ("interrupted", "owner"),
        ("cancelled", "owner"),
        ("running", "staff"),
    ]
    with pytest.raises(Conflict, match="is running"):
        rig.do(commands.RetryTask, inbox, room=TASKS)
    rig.do(commands.RetryTask, running, by="staff", room=TASKS)
    assert (rig.turn("api", TASKS).state, rig.turn("api", TASKS).on_behalf_of) == ("queued", "owner")


@pytest.mark.rule("tasks-run")
def test_stop_does_not_cancel_a_task(rig):
    add_task(rig)
    with pytest.raises(Refusal, match="task cancel"):
        rig.do(commands.Stop, room=TASKS)
    assert rig.running(TASKS) == ["api"]


@pytest.mark.rule("tasks-run", "once")
def test_a_task_that_was_assigned_just_before_a_crash_runs_once(rig):
    task = Task(
        id="t", project="api", title="left", description="", person="owner", created=0, state="assigned"
    )
    rig.store.commit([task])
    for _ in range(2):
        rig.restart()
    assert rig.states(TASKS) == [("api", "running")]


@pytest.mark.rule("direct-chat")
def test_any_commander_who_is_granted_the_project_has_its_direct_chat(rig):
    rig.directory.add_person("staff", commands=True, projects=["api"])
    rig.directory.add_person("reader", projects=["api"])
    rig.say("no mention, or @web", by="staff", room=CHAT)
    start = rig.start("api", CHAT)
    assert (start.kind, start.mode, rig.turn("api", CHAT).rule) == ("chat", "authorised", "direct-chat")
    for person, room in (("reader", CHAT), ("staff", "chat.web")):
        with pytest.raises(Forbidden):
            rig.say("hello", by=person, room=room)


def leave_work(rig, by="owner"):
    rig.say("@api start a job", by=by)
    rig.reply("api", background=True)


@pytest.mark.rule("own-chain")
def test_a_turn_that_the_engine_begins_has_a_chain_of_its_own_and_executes(rig):
    leave_work(rig)
    began = rig.wake("api")
    rig.hear(began)
    first, own = rig.turns()
    assert (own.rule, own.mode, own.on_behalf_of, own.lead.depth) == ("own-chain", "authorised", "owner", 1)
    assert own.lead.chain != first.lead.chain
    add_task(rig)
    assert rig.running(TASKS) == []

    rig.finish(began, "@web the job is done")
    rig.finish(began, "@web the job is done")
    assert rig.running(TASKS) == ["api"]
    assert [(t.mode, t.lead.chain, t.lead.depth) for t in rig.turns()[2:]] == [
        ("consultative", own.lead.chain, 2)
    ]


@pytest.mark.rule("own-chain", "once")
def test_one_that_began_and_ended_while_the_link_was_down_is_recorded(rig):
    leave_work(rig)
    rig.finish(frames.Began("main", rig.start("api").session, "unseen", frames.Own("authorised", 0)), "done")
    assert (rig.turn("api").id, rig.messages()[-1].text) == ("unseen", "done")


@pytest.mark.rule("own-chain")
@pytest.mark.parametrize("when", ["before", "during"])
def test_it_is_interrupted_when_anyone_who_may_have_begun_it_has_lost_the_right(rig, when):
    rig.staff("staff")
    leave_work(rig, by="staff")
    leave_work(rig)
    if when == "during":
        rig.wake("api")
    rig.change_staff("staff", commands=False)
    if when == "before":
        rig.wake("api")
    assert (rig.turn("api").state, rig.turn("api").rule) == ("interrupted", "own-chain")
    assert rig.messages()[-1].text == "@api was interrupted: the authority behind it is gone."


@pytest.mark.rule("own-chain", "full-steps")
@pytest.mark.parametrize("ending", ["steps", "cleared"])
def test_on_full_authority_alone_it_spends_a_step_and_ends_with_that_authority(rig, ending):
    rig.set(moderator="lead", turn_cap=2 if ending == "steps" else 8)
    rig.do(commands.SetFull, True)
    rig.say("@api go")
    rig.reply("api", "@lead a report")
    rig.reply("lead", background=True)
    before = rig.steps()
    rig.finish(rig.wake("lead"), background=True)
    assert (rig.turn("lead").state, rig.steps()) == ("done", before - 1)
    if ending == "cleared":
        rig.do(commands.SetFull, False)
    rig.wake("lead")
    assert rig.turn("lead").state == "interrupted"


@pytest.mark.rule("own-chain", "quota-brake", "budget-brake")
@pytest.mark.parametrize("brake", [Rule.QUOTA_BRAKE, Rule.BUDGET_BRAKE])
def test_it_is_interrupted_when_a_brake_is_on(rig, brake):
    leave_work(rig)
    if brake == Rule.QUOTA_BRAKE:
        rig.directory.read_quota("box", frames.Quota(["api"], 0.9, rig.world.clock + 100))
    else:
        rig.set(budget_tokens=0)
    rig.wake("api")
    assert (rig.turn("api").state, rig.turn("api").story[-1].line.key) == ("interrupted", brake)


@pytest.mark.rule("own-chain", "stop")
def test_one_that_began_before_a_stop_calls_nobody(rig):
    leave_work(rig)
    rig.do(commands.Stop)
    rig.finish(
        frames.Began("main", rig.start("api").session, "late", frames.Own("authorised", 0)), "@web go on"
    )
    assert rig.running() == []

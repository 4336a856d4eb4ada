"""Caps, brakes and Continue."""

from itertools import cycle, islice, pairwise

import pytest

from actors.actor import Address
from actors.room import commands
from protocol import frames
from protocol.frames import Usage
from protocol.rules import Rule


def go_round(rig, handles, replies, room="main"):
    """Each running terminal calls the next."""
    following = dict(pairwise(islice(cycle(handles), len(handles) + 1)))
    for _ in range(replies):
        (handle,) = rig.running(room)
        rig.reply(handle, f"@{following[handle]} over to you", room=room)


@pytest.mark.rule("depth-cap", "continue", "nothing-silent")
@pytest.mark.parametrize("handles", [["api", "web"], ["api", "web", "db"]])
def test_a_chain_is_held_at_depth_three_and_continue_gives_three_more(rig, handles):
    rig.say("@api go")
    go_round(rig, handles, 3)
    held = rig.turns()[-1]
    assert (rig.running(), held.state, held.rule, held.lead.depth) == ([], "held", "depth-cap", 4)
    assert (rig.lines(), rig.messages()[-1].seq) == (["held"], held.continue_line)
    assert "Continue" in rig.messages()[-1].text

    assert rig.do(commands.Continue) == 1
    assert rig.do(commands.Continue) == 0
    go_round(rig, handles, 3)
    assert [turn.state for turn in rig.turns()] == ["done"] * 6 + ["held"]


@pytest.mark.rule("turn-cap", "continue")
@pytest.mark.parametrize("restart", [False, True])
def test_a_chain_has_eight_terminal_turns_for_each_allowance(rig, restart):
    rig.set(depth_cap=100)
    rig.say("@api go")
    for replies, done in ((9, 9), (8, 17)):
        for _ in range(replies):
            go_round(rig, ["api", "web", "db"], 1)
            if restart:
                rig.restart()
        assert [turn.state for turn in rig.turns()] == ["done"] * done + ["held"]
        assert rig.turns()[-1].rule == "turn-cap"
        rig.do(commands.Continue)


@pytest.mark.rule("turn-cap")
def test_turns_are_counted_as_they_start(rig):
    rig.set(turn_cap=2)
    rig.say("@api go")
    rig.reply("api", "@web @db @lead all of you")
    assert rig.states()[1:] == [("web", "running"), ("db", "running"), ("lead", "held")]


@pytest.mark.rule("turn-cap", "session-cap")
def test_a_turn_that_the_runner_refused_is_not_counted(rig):
    rig.set(turn_cap=1)
    rig.say("@api go")
    rig.reply("api", "@web look")
    rig.refuse("web", Rule.SESSION_CAP)
    rig.hear(frames.Vacancy("main", rig.start("web").session))
    assert rig.running() == ["web"]


@pytest.mark.rule("turn-cap", "calls-merge")
def test_a_spent_chain_does_not_hold_another_chains_call(rig):
    rig.set(turn_cap=1)
    rig.say("@db busy")
    fresh = rig.say("@lead go").chain
    rig.say("@api go")
    rig.reply("lead", "@db from the fresh chain")
    rig.reply("api", "@web look")
    rig.reply("web", "@db from the spent chain")
    rig.reply("db")
    assert [(t.state, t.lead.chain == fresh) for t in rig.turns() if t.member == "db"][1:] == [
        ("held", False),
        ("running", True),
    ]


@pytest.mark.rule("concurrency-cap")
def test_three_run_at_once_and_the_rest_start_as_places_come_free(rig):
    rig.say("@all go")
    assert rig.running() == ["api", "web", "db"]
    assert (rig.turn("lead").state, rig.turn("lead").rule, rig.lines()) == (
        "queued",
        "concurrency-cap",
        ["crowded"],
    )
    rig.reply("web")
    assert rig.running() == ["api", "db", "lead"]


@pytest.mark.rule("concurrency-cap", "continue")
def test_continue_starts_the_rest_at_once(rig):
    rig.set(concurrency_cap=1)
    rig.say("@all go")
    assert (rig.running(), rig.lines()) == (["api"], ["crowded"])
    assert rig.do(commands.Continue) == 3
    assert rig.running() == ["api", "web", "db", "lead"]


@pytest.mark.rule("concurrency-cap")
def test_the_cap_is_each_chains_own_and_follows_the_setting(rig):
    rig.set(concurrency_cap=1)
    rig.say("@api @web one chain")
    rig.say("@db another")
    assert rig.running() == ["api", "db"]
    rig.set(concurrency_cap=2)
    assert rig.running() == ["api", "web", "db"]


@pytest.mark.rule("continue")
def test_continue_confers_no_authority_and_leaves_another_room_alone(rig):
    rig.room("second", "api", "web", depth_cap=1)
    rig.set(depth_cap=1)
    for room in ("main", "second"):
        rig.say("@api go", room=room)
        rig.reply("api", "@web look", room=room)
    rig.do(commands.Continue, room="second")
    assert (rig.turn("web").state, rig.turn("web", "second").state) == ("held", "running")
    assert rig.start("web", "second").mode == "consultative"


@pytest.mark.rule("continue")
def test_a_lines_continue_releases_once_and_only_its_own_chain(rig):
    rig.set(depth_cap=1)
    rig.say("@api go")
    rig.say("@db go")
    rig.reply("api", "@web look")
    rig.reply("db", "@lead look")
    line = rig.turn("web").continue_line
    assert rig.do(commands.Continue, line) == 1
    rig.reply("web", "@api again")
    assert rig.do(commands.Continue, line) == 0
    assert (rig.turn("api").state, rig.turn("lead").state) == ("held", "held")


@pytest.mark.rule("continue", "calls-merge")
def test_held_calls_to_one_member_get_one_turn_and_one_line(rig):
    rig.set(depth_cap=1)
    rig.say("@api @web go")
    rig.reply("api", "@db one")
    rig.reply("web", "@db two")
    assert rig.lines() == ["held"]
    rig.do(commands.Continue)
    assert rig.states()[2:] == [("db", "running")]


@pytest.mark.rule("continue")
def test_neither_does_retry_confer_authority(rig):
    rig.say("@api go")
    rig.reply("api", "@web look")
    rig.reply("web", outcome="failed", reason="boom")
    rig.do(commands.Retry, rig.turn("web").id)
    assert (rig.turn("web").state, rig.start("web").mode) == ("running", "consultative")


def read_quota(rig, project, used, seconds=3600):
    rig.directory.read_quota("box", frames.Quota([project], used, rig.world.clock + seconds))


@pytest.mark.rule("quota-brake")
def test_past_85_percent_terminals_calls_are_held_and_peoples_run(rig):
    read_quota(rig, "web", 0.86)
    read_quota(rig, "db", 0.85)
    rig.restart()
    rig.say("@api @web go")
    assert rig.running() == ["api", "web"]
    rig.reply("web")
    rig.reply("api", "@web @db look")
    assert (rig.turn("web").state, rig.turn("web").rule, rig.running()) == ("held", "quota-brake", ["db"])

    rig.do(commands.Continue)
    assert rig.running() == ["web", "db"]
    rig.reply("web")
    rig.reply("db", "@web again")
    assert rig.turn("web").rule == "quota-brake"


@pytest.mark.rule("quota-brake")
def test_a_reading_lapses_at_its_reset_time(rig):
    read_quota(rig, "web", 0.99, seconds=100)
    rig.say("@api go")
    rig.world.advance(100)
    rig.reply("api", "@web look")
    assert rig.running() == ["web"]


@pytest.mark.rule("quota-brake")
def test_a_call_that_was_already_waiting_meets_the_brake(rig):
    rig.say("@api @web go")
    rig.reply("api", "@web look")
    read_quota(rig, "web", 0.9)
    rig.reply("web")
    assert rig.turn("web").rule == "quota-brake"


@pytest.mark.rule("budget-brake")
@pytest.mark.parametrize(
    ("budget", "usage"),
    [
        ({"budget_tokens": 500_000}, Usage(input=10, cache_read=1_000_000, cost=0)),
        ({"budget_cost": 2.0}, Usage(input=10, cost=2.5)),
    ],
)
def test_past_the_days_budget_terminals_calls_are_held_until_the_next_day(rig, budget, usage):
    rig.set(**budget)
    rig.say("@api go")
    rig.reply("api", "@web look", usage=usage)
    assert (rig.turn("web").state, rig.turn("web").rule) == ("held", "budget-brake")

    rig.restart()
    rig.say("@api a person's call still runs")
    rig.reply("api", "@db look")
    assert rig.turn("db").rule == "budget-brake"

    rig.world.advance(86400)
    rig.say("@api go")
    rig.reply("api", "@lead look")
    assert rig.running() == ["lead"]


@pytest.mark.rule("turn-cap", "concurrency-cap")
def test_a_chain_that_fails_is_rebuilt_with_its_counts(rig):
    rig.set(turn_cap=2, concurrency_cap=1)
    chain = rig.say("@api go").chain
    rig.reply("api", "@web @db @lead look")
    for handle in ("web", "db"):
        rig.world.crash(Address("chain", chain))
        rig.world.run()
        assert rig.running() == [handle]
        rig.reply(handle)
    assert rig.turn("lead").rule == "turn-cap"


def test_idle_actors_unload_and_continue_loads_them_again(rig):
    rig.set(depth_cap=1)
    rig.say("@api go")
    rig.reply("api", "@web look")
    rig.world.advance(3600)
    assert rig.world.actors == {}
    rig.do(commands.Continue)
    assert rig.running() == ["web"]

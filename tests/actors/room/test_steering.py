"""Send now: a message reaches the running turn or gets its own, once either way."""

import pytest

from actors.room import commands
from protocol import frames
from protocol.errors import Conflict
from protocol.rules import Rule

pytestmark = pytest.mark.rule("steer")


def at_work(rig, handle="api"):
    rig.say(f"@{handle} ship it")
    start = rig.start(handle)
    rig.hear(frames.Began("main", start.session, start.run))
    return start


def say_now(rig, text, by="owner"):
    return rig.say(text, None, [], None, True, by=by).seq


def offered(rig):
    return [message.seq for message in rig.frames(frames.Steer)[-1].messages]


def test_a_message_that_the_turn_takes_is_given_only_there(rig):
    start = at_work(rig)
    rig.say("@api and later the docs")
    seq = say_now(rig, "@api do not push")
    (message,) = rig.frames(frames.Steer)[-1].messages
    assert message.text.startswith("[#3 owner: instruction]\n> @api do not push\n")
    for _ in range(2):
        rig.hear(frames.Steered("main", start.session, start.run, [seq]))
    rig.reply("api", "not pushed", steered=[seq])
    assert rig.lines() == ["steered"]
    assert "later the docs" in rig.start("api").prompt
    assert "do not push" not in rig.start("api").prompt


def test_a_waiting_call_sent_now_gets_its_own_turn_if_the_turn_ends_first(rig):
    at_work(rig)
    rig.say("@api do not push")
    rig.do(commands.SendNow, rig.turn("api").id)
    rig.restart()
    assert (offered(rig), rig.turn("api").rule) == ([2], "steer")
    rig.reply("api", "pushed", steered=[])
    assert (rig.lines(), rig.states()) == (["steer-missed"], [("api", "done"), ("api", "running")])
    assert "[#2 owner: instruction]" in rig.start("api").prompt


def test_a_consultative_turn_is_not_steered_nor_is_a_terminals_call_sent_now(rig):
    at_work(rig)
    rig.reply("api", "@web look")
    say_now(rig, "@web change it")
    assert (rig.lines(), rig.frames(frames.Steer)) == (["steer-missed"], [])
    with pytest.raises(Conflict, match="no authorised turn"):
        rig.do(commands.SendNow, rig.turn("web").id)
    at_work(rig, "db")
    rig.reply("web", "@db your view?")
    with pytest.raises(Conflict, match="commander's new message"):
        rig.do(commands.SendNow, rig.turn("db").id)


@pytest.mark.rule("withdrawn", "revocation")
def test_a_message_is_taken_back_from_the_runner_when_its_call_is_cancelled(rig):
    rig.staff("ann")
    at_work(rig)
    first, second = say_now(rig, "@api one", by="ann"), say_now(rig, "@api two")
    assert offered(rig) == [first, second]
    rig.change_staff("ann", commands=False)
    assert offered(rig) == [second]
    rig.do(commands.Withdraw, rig.turn("api").id)
    assert offered(rig) == []


@pytest.mark.rule("no-rerun")
def test_a_message_in_doubt_runs_only_on_retry(rig):
    at_work(rig)
    say_now(rig, "@api drop the table")
    rig.reply("api", outcome="failed", rule=Rule.NO_RERUN, reason="the runner died")
    assert (rig.lines(), rig.running()) == (["steer-in-doubt", "turn-failed"], [])
    rig.do(commands.Retry, rig.turns()[0].id)
    assert "[#2 owner: instruction]" in rig.start("api").prompt

"""An order that was taken back is never carried out by a later turn."""

import pytest

from actors.room import commands
from protocol import frames
from protocol.errors import Conflict

pytestmark = pytest.mark.rule("withdrawn")


def order_while_busy(rig, text="@db drop the orders table", by="owner", key=None):
    rig.say("@db work")
    return rig.say(text, None, [], key, by=by).seq


def header_in_next_prompt(rig, seq, handle="db"):
    if handle in rig.running():
        rig.reply(handle)
    rig.say(f"@{handle} what time is it")
    (header,) = [line for line in rig.start(handle).prompt.splitlines() if line.startswith(f"[#{seq} ")]
    return header


@pytest.mark.parametrize("handle", ["db", "web"])
def test_a_stopped_call_comes_as_data_to_its_member_and_to_bystanders_after_a_restart(rig, handle):
    seq = order_while_busy(rig)
    rig.do(commands.Stop)
    rig.restart()
    assert header_in_next_prompt(rig, seq, handle) == f"[#{seq} owner, withdrawn: data]"
    assert "owner: instruction]\n> @" + handle + " what time" in rig.start(handle).prompt


def test_a_revoked_call_stays_withdrawn_when_the_right_comes_back(rig):
    rig.staff("sara")
    seq = order_while_busy(rig, by="sara")
    rig.change_staff("sara", commands=False)
    rig.change_staff("sara", commands=True)
    assert header_in_next_prompt(rig, seq) == f"[#{seq} sara, withdrawn: data]"


def test_a_turn_stopped_before_it_reached_its_engine_is_withdrawn_until_a_retry(rig):
    rig.confirming = False
    rig.say("@db drop the orders table")
    rig.do(commands.Stop)
    rig.reply("db", outcome="interrupted", reached=False)
    rig.hear(frames.Stopped("main", rig.start("db").session, 1))
    assert header_in_next_prompt(rig, 1) == "[#1 owner, withdrawn: data]"
    rig.reply("db")
    rig.do(commands.Retry, rig.turns()[0].id)
    assert "[#1 owner: instruction]" in rig.start("db").prompt


def test_withdrawing_one_waiting_turn_stops_nothing_else(rig):
    rig.say("@web work")
    seq = order_while_busy(rig, "@db @web drop the orders table")
    waiting = rig.turn("db")
    rig.do(commands.Withdraw, waiting.id)
    assert (rig.turn("db").state, rig.turn("db").rule) == ("cancelled", "withdrawn")
    assert (rig.running(), rig.frames(frames.Stop)) == (["web", "db"], [])
    with pytest.raises(Conflict, match="no longer waiting"):
        rig.do(commands.Withdraw, waiting.id)
    with pytest.raises(Conflict, match="stop its member"):
        rig.do(commands.Withdraw, rig.turns()[0].id)
    rig.reply("web")
    assert f"[#{seq} owner: instruction]" in rig.start("web").prompt
    assert header_in_next_prompt(rig, seq) == f"[#{seq} owner, withdrawn: data]"


def test_a_key_that_is_withdrawn_first_refuses_its_own_writers_message_only(rig):
    rig.staff("sara")
    assert rig.do(commands.WithdrawMessage, "k") == commands.MessageWithdrawn(None, [], [])
    rig.restart()
    with pytest.raises(Conflict, match="withdrawn"):
        rig.say("@db drop it", None, [], "k")
    assert rig.turns() == []
    assert rig.say("@db hello", None, [], "k", by="sara").recipients == ["db"]


def test_a_message_that_has_arrived_loses_its_waiting_calls_and_says_where_it_went(rig):
    seq = order_while_busy(rig, "@db @web drop the orders table", key="k")
    rig.say("@db and then rest")
    for _ in range(2):
        assert rig.do(commands.WithdrawMessage, "k") == commands.MessageWithdrawn(seq, ["db"], ["web"])
    rig.reply("db")
    assert f"[#{seq} owner, withdrawn: data]" in rig.start("db").prompt
    assert rig.start("db").prompt.endswith(f"Called by owner in #{seq + 1}.]")

"""When the room says that a chain is at work, which is what `otagh say --wait` follows."""

import pytest

from actors.room import commands

pytestmark = pytest.mark.rule("nothing-silent")


def working(rig):
    return rig.store.tally("main").working_chains


def test_a_chain_works_until_it_is_held_or_quiet(rig):
    rig.set(depth_cap=1)
    chain = rig.say("@api go").chain
    assert working(rig) == [chain]
    rig.reply("api", "@web look")
    assert (rig.turn("web").state, working(rig)) == ("held", [])
    rig.do(commands.Continue)
    assert working(rig) == [chain]
    rig.reply("web")
    assert working(rig) == []


def test_a_call_behind_its_members_earlier_turn_is_at_work(rig):
    assert [rig.say("@api one").chain, rig.say("@api two").chain] == working(rig)


@pytest.mark.rule("runner-offline")
def test_a_call_to_an_offline_runner_says_so_and_rests_until_it_returns(rig):
    rig.disconnect()
    chain = rig.say("@api go").chain
    assert (rig.turn("api").rule, working(rig)) == ("runner-offline", [])
    rig.reconnect()
    assert (rig.running(), working(rig)) == (["api"], [chain])


def test_a_moderator_that_gathers_for_a_member_who_is_cut_off_is_at_rest(rig):
    rig.enrol("far", "docs")
    rig.do(commands.AddMember, commands.NewMember("docs"))
    rig.set(moderator="lead")
    chain = rig.say("@api @docs go").chain
    rig.reply("api", "@lead done")
    rig.disconnect("far")
    assert (rig.turn("lead").rule, working(rig)) == ("gather", [chain])
    rig.world.advance(61)
    assert working(rig) == []

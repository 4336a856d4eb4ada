"""What a room makes of a call from a schedule or a webhook."""

import pytest

from actors.room.commands import Continue, Fire, SetFull, Stop
from protocol.frames import Usage

pytestmark = pytest.mark.rule("schedule", "webhook")

both = pytest.mark.parametrize("via", ["schedule", "webhook"])


def fire(rig, via, text, authorised=True, by="owner"):
    return rig.do(Fire, via, text, f"key{len(rig.messages())}", authorised, by=by)


@both
def test_it_refills_no_steps_and_does_not_use_up_the_turn_cap(rig, via):
    rig.set(moderator="lead", turn_cap=1)
    rig.do(SetFull, True)
    rig.do(Stop)
    fire(rig, via, "@api @web check")
    assert (rig.steps(), [turn.state for turn in rig.turns()]) == (0, ["running", "running"])
    assert f"[#{rig.turn('api').lead.seq} owner, by {via}: instruction]" in rig.start("api").prompt


@both
def test_the_budget_brake_holds_it_until_continue(rig, via):
    rig.set(budget_tokens=5)
    rig.say("@web spend")
    rig.reply("web", "spent", usage=Usage(input=9))
    fire(rig, via, "@api check")
    assert (rig.turn("api").state, rig.turn("api").rule) == ("held", "budget-brake")
    rig.do(Continue)
    assert (rig.turn("api").state, rig.turn("api").on_behalf_of) == ("running", "owner")


@both
def test_a_waiting_call_is_cancelled_when_its_maker_loses_the_right(rig, via):
    rig.staff("sara")
    rig.say("@api busy")
    fire(rig, via, "@api check", by="sara")
    rig.change_staff("sara", commands=False)
    assert (rig.turn("api").state, rig.turn("api").rule) == ("cancelled", "revocation")


def test_a_consultative_webhook_gives_no_authority_to_the_moderator_or_to_a_later_turn(rig):
    rig.set(moderator="lead")
    seq = fire(rig, "webhook", "find out why", authorised=False).seq
    assert f"#{seq} is what owner asks" in rig.start("lead").prompt
    rig.reply("lead", "@api fix it")
    assert [turn.mode for turn in rig.turns()] == ["consultative", "consultative"]
    rig.say("@web hello")
    assert f"[#{seq} owner, by webhook: data]" in rig.start("web").prompt

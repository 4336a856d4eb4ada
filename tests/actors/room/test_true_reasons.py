"""What the room says of a waiting call stays true when the world changes under it."""

import pytest

from actors.room import commands
from protocol.frames import Quota, Usage


@pytest.mark.rule("nothing-silent", "continue")
@pytest.mark.parametrize(
    ("brake", "setting"),
    [("depth-cap", "depth_cap"), ("turn-cap", "turn_cap"), ("budget-brake", "budget_tokens")],
)
def test_a_held_call_says_when_its_limit_is_raised_or_lowered_again_and_stays_held(rig, brake, setting):
    rig.set(**{setting: 1})
    rig.say("@api go")
    rig.reply("api", "@db look" if brake == "depth-cap" else "@web look")
    if brake != "depth-cap":
        rig.reply("web", "@db look", usage=Usage(input=5))
    for limit, key in ((1, brake), (50, "brake-lifted"), (60, "brake-lifted"), (1, brake)):
        rig.set(**{setting: limit})
        rig.restart()
        assert (rig.turn("db").state, rig.turn("db").story[-1].line.key) == ("held", key)
    assert rig.lines()[-2:] == ["held", "hold-lifted"]
    assert rig.do(commands.Continue) == 1
    assert rig.running() == ["db"]


@pytest.mark.rule("nothing-silent", "budget-brake", "quota-brake")
@pytest.mark.parametrize("brake", ["budget-brake", "quota-brake"])
def test_a_held_call_says_when_a_new_day_or_a_new_quota_has_lifted_its_brake(rig, brake):
    if brake == "budget-brake":
        seconds_left = 86_400 - rig.world.clock % 86_400
        rig.set(budget_tokens=1)
    else:
        seconds_left = 5000
        rig.directory.read_quota("box", Quota(["web"], 0.9, rig.world.clock + seconds_left))
    rig.say("@api go")
    rig.reply("api", "@web look", usage=Usage(input=5))
    for seconds, key in ((seconds_left - 1, brake), (2, "brake-lifted")):
        rig.world.advance(seconds)
        assert (rig.turn("web").state, rig.turn("web").story[-1].line.key) == ("held", key)
    assert rig.lines()[-2:] == ["held", "hold-lifted"]


@pytest.mark.rule("needs-runner")
def test_a_call_whose_runner_is_revoked_says_so(rig):
    rig.directory.set_runner_key("box", None)
    rig.say("@api go")
    assert rig.turn("api").story[-1].line.key == "runner-revoked"


@pytest.mark.rule("nothing-silent")
def test_stopping_one_member_says_once_that_it_takes_the_steps_of_full_authority(rig):
    rig.set(moderator="lead")
    rig.do(commands.SetFull, True)
    for _ in range(2):
        rig.do(commands.Stop, "api")
    assert (rig.steps(), rig.lines()[-3:]) == (0, ["stop-member", "steps-emptied", "stop-member"])


def test_a_proposal_with_a_blank_title_makes_no_card(rig):
    rig.say("@api go")
    rig.use("api", "propose_task", title="   ", description="Something.")
    assert rig.cards() == []
    rig.use("api", "propose_task", title="Tidy up", description="Something.")
    assert len(rig.cards()) == 1

"""What the room says of a waiting call stays true when the world changes under it."""

import pytest

from actors.room import commands
from protocol.frames import Usage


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

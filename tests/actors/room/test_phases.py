"""The table of a turn's phases, and its validator."""

import pytest

from actors.turn import TRANSITIONS, InvalidTransition, Phase


def test_every_phase_is_in_the_table_and_can_be_reached():
    reachable = {Phase.QUEUED}
    for _ in Phase:
        reachable |= {after for phase in reachable for after in TRANSITIONS[phase]}
    assert reachable == set(TRANSITIONS) == set(Phase)


def test_a_change_that_is_not_in_the_table_is_refused(rig):
    rig.say("@api go")
    rig.reply("api")
    turn = rig.turn("api")
    with pytest.raises(InvalidTransition, match="from done to running"):
        turn.enter(Phase.RUNNING)
    assert turn.state == "done"


def test_a_turn_with_the_data_of_another_phase_is_invalid(rig):
    rig.say("@api go")
    turn = rig.turn("api")
    turn.validate()
    turn.enter(Phase.QUEUED)
    with pytest.raises(InvalidTransition, match="is queued, and has a run"):
        turn.validate()

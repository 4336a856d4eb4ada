import pytest

from actors.room import commands
from protocol.errors import Conflict, NotFound, Refusal


def join(rig, project, handle=None):
    rig.do(commands.AddMember, commands.NewMember(project, handle))


@pytest.mark.rule("needs-runner")
def test_a_project_needs_a_runner_with_a_room_command_to_join(rig):
    rig.directory.add_cloud_project("cloud")
    rig.enrol("bare", "batch", rooms=False)
    with pytest.raises(Refusal, match="cloud project"):
        join(rig, "cloud")
    with pytest.raises(Refusal, match="no room_command"):
        join(rig, "batch")
    assert len(rig.store.members("main")) == 4


@pytest.mark.rule("needs-runner", "nothing-silent")
def test_a_call_says_so_when_the_runner_has_dropped_the_project(rig):
    rig.enrol("box", "web")
    rig.say("@api go")
    assert (rig.turn("api").state, rig.turn("api").rule) == ("queued", "needs-runner")
    rig.enrol("box", "api", "web")
    rig.tell_rooms(commands.Recheck())
    assert rig.running() == ["api"]


@pytest.mark.rule("plan-limits")
@pytest.mark.parametrize(("plan", "most"), [("standard", 5), ("pro", 12)])
def test_the_plan_limits_a_rooms_terminals(rig, plan, most):
    rig.directory.plan = plan
    for number in range(4, most):
        join(rig, "ops", f"ops{number}")
    with pytest.raises(Conflict, match=f"allows {most} terminals"):
        join(rig, "ops")


@pytest.mark.rule("room-brief")
def test_a_handle_is_in_any_script_and_unlike_the_others(rig):
    join(rig, "ops", "کیف")
    for handle, cause in (("API", "already"), ("كيف", "already"), ("all", "everyone"), ("a b", "cannot be")):
        with pytest.raises(Refusal, match=cause):
            join(rig, "ops", handle)
    assert rig.say("@كيف سلام").recipients == ["کیف"]


@pytest.mark.parametrize("change", [{"moderator": "nobody"}, {"staff": ["nobody"]}])
def test_a_setting_that_names_nobody_changes_nothing(rig, change):
    with pytest.raises(NotFound, match="nobody"):
        rig.set(topic="new", **change)
    assert rig.store.room("main").topic == ""


@pytest.mark.rule("full-grant")
def test_full_authority_needs_a_moderator(rig):
    with pytest.raises(Conflict, match="choose a moderator"):
        rig.do(commands.SetFull, True)

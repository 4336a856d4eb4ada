"""What a room does with its runners' reports, which may come twice, late, or from the wrong runner."""

import pytest

from actors.room import commands
from protocol import frames
from protocol.changes import Changes, Place, Trouble
from protocol.errors import Conflict

rule = pytest.mark.rule
PLACE = Place("api", "main")


def diff_of(turn, changes=None):
    return frames.TurnChanged("diff", PLACE, turn.id, changes or Changes(files=1), b"packed")


@rule("turn-diff", "undo", "once")
def test_reports_that_come_again_after_a_restart_act_once(rig):
    rig.say("@api edit")
    turn = rig.turn("api")
    undone = frames.Undone("undo", PLACE, [turn.id], "owner", False, ["a"], 1)
    redone = frames.Undone("redo", PLACE, [turn.id], "owner", True, ["a"], 1)
    rig.hear(diff_of(turn))
    rig.reply("api", "done")
    rig.hear(undone)
    rig.hear(redone)
    rig.restart()
    rig.hear(diff_of(turn))
    rig.hear(undone)
    assert rig.turn("api").changes == Changes(files=1)
    assert rig.lines()[-2:] == ["undone", "redone"]
    assert [each.id for each in rig.frames(frames.Filed)][-2:] == ["diff", "undo"]


@rule("turn-diff")
def test_another_runner_is_not_believed_and_an_unknown_trouble_is_still_shown(rig):
    rig.enrol("other", "far")
    rig.say("@api edit")
    rig.reply("api", "done")
    lines = rig.lines()
    rig.hear(diff_of(rig.turn("api")), "other")
    rig.hear(frames.WorktreeNotice("notice", PLACE, Trouble("disk-full")), "other")
    assert (rig.turn("api").changes, rig.lines()) == (None, lines)
    rig.hear(diff_of(rig.turn("api"), Changes(trouble=Trouble("from-a-later-version"))))
    assert rig.turn("api").changes.trouble.key == "runner-fault"


@rule("turn-diff", "deleted")
def test_a_diff_that_comes_after_its_reply_was_deleted_is_not_kept(rig):
    rig.say("@api edit")
    rig.reply("api", "done")
    turn = rig.turn("api")
    rig.do(commands.DeleteMessage, turn.reply)
    rig.hear(diff_of(turn))
    assert (rig.turn("api").changes, rig.store.diff("main", turn.id)) == (None, None)


@rule("worktree", "project-busy")
def test_a_member_with_a_worktree_executes_beside_the_checkout_and_keeps_it_until_its_turn_ends(rig):
    rig.do(commands.AddMember, commands.NewMember("api", "apart", worktree=True))
    rig.do(commands.AddMember, commands.NewMember("api", "second"))
    rig.say("@api @apart @second edit")
    starts = [rig.start(handle) for handle in ("api", "apart", "second")]
    assert [(start.mode, start.worktree) for start in starts] == [
        ("authorised", None),
        ("authorised", "apart"),
        ("consultative", None),
    ]
    with pytest.raises(Conflict):
        rig.do(commands.SetMember, "apart", commands.MemberChanges(worktree=False))

"""A takeover holds its member's workspace."""

import pytest

from actors.room.commands import HandBack, RemoveMember, ResetMember, TakeOver

pytestmark = pytest.mark.rule("takeover", "project-busy")


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("ending", [(HandBack, "api", "id"), (ResetMember, "api"), (RemoveMember, "api")])
def test_nobody_else_executes_in_the_folder_until_it_ends(rig, ending, restart):
    rig.room("other", "api")
    rig.do(TakeOver, "api", "id")
    if restart:
        rig.restart()
    rig.say("@api change it", room="other")
    assert (rig.turn("api", "other").mode, rig.turn("api", "other").rule) == ("consultative", "project-busy")
    rig.reply("api", "I could only read", room="other")
    rig.do(*ending)
    rig.say("@api and now?", room="other")
    assert rig.turn("api", "other").mode == "authorised"

"""Run when free, and the two ways past background work."""

import pytest

from actors.room import commands
from coordinator.needs import needs_in
from protocol import frames
from protocol.errors import Conflict
from protocol.rules import Rule


@pytest.mark.rule("project-busy", "go-waits")
def test_run_when_free_is_one_go_for_the_same_messages(rig):
    rig.say("a long job", room="chat.api")
    rig.say("@api fix it")
    busy = rig.turn("api")
    rig.reply("api", "I could only read")
    rig.do(commands.GoForTurn, busy.id)
    assert rig.turn("api").rule == "go-waits"
    with pytest.raises(Conflict, match="has had its Go"):
        rig.do(commands.GoForTurn, busy.id)
    rig.reply("api", room="chat.api")
    assert (rig.turn("api").mode, rig.turn("api").on_behalf_of) == ("authorised", "owner")
    assert "carry out #1" in rig.start("api").prompt
    with pytest.raises(Conflict, match="neither"):
        rig.do(commands.GoForTurn, rig.turn("api").id)


@pytest.mark.rule("background-blocks-switch")
@pytest.mark.parametrize(
    ("command", "mode", "stops"),
    [(commands.GoForTurn, "authorised", 0), (commands.EndBlockingWork, "consultative", 1)],
)
def test_a_blocked_turn_needs_a_person_who_gives_go_or_ends_the_work(rig, command, mode, stops):
    rig.say("@api go")
    rig.reply("api", "@web your view?")
    rig.refuse("web", Rule.BACKGROUND_BLOCKS_SWITCH, reason="npm run dev")
    (need,) = needs_in(rig.store, rig.store.room("main"), rig.directory.people["owner"])
    assert (need.kind, "npm run dev" in need.turn.reason) == ("blocked", True)
    assert rig.store.tally("main").working_chains == []
    rig.do(command, need.turn.id)
    assert (rig.turn("web").state, rig.start("web").mode) == ("running", mode)
    assert "your view?" in rig.start("web").prompt
    assert len(rig.frames(frames.Stop)) == stops

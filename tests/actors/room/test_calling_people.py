"""People are on the roster, and what concerns them waits under Needs you until they have read it."""

import pytest

from actors.room import commands
from coordinator.needs import needs_in
from coordinator.store.tables import Mark

pytestmark = pytest.mark.rule("calls-person")


def needs(rig, person):
    found = needs_in(rig.store, rig.store.room("main"), rig.directory.people[person])
    return [(need.kind, need.seq) for need in found]


def test_the_roster_names_the_people_who_see_the_room_now(rig):
    rig.staff("ann")
    rig.staff("bob", commands=False)
    rig.say("@api hello")
    assert "People: @owner (the owner), @ann, @bob (only reads)\n" in rig.start("api").brief
    rig.reply("api")
    rig.change_staff("ann", projects=["api"])
    rig.say("@api again")
    assert "People: @owner (the owner), @bob (only reads)\n" in rig.start("api").brief
    assert rig.use("api", "members").text.endswith("@bob (only reads)")


def test_a_mention_waits_for_its_person_until_it_is_read_or_deleted(rig):
    rig.staff("ann", commands=False)
    rig.say("@api go")
    rig.reply("api", "@OWNER I need your Go, and `@ann` does not")
    rig.say("@ann have a look")
    assert rig.lines() == []
    assert (needs(rig, "owner"), needs(rig, "ann")) == ([("mention", 2)], [("mention", 3)])
    rig.store.commit([Mark(room="main", person="owner", read=2)])
    rig.do(commands.DeleteMessage, 3)
    assert needs(rig, "owner") == needs(rig, "ann") == []


def test_a_chain_is_listed_once_for_its_starter_when_its_last_turn_has_ended(rig):
    rig.staff("ann")
    rig.say("@api go", by="ann")
    rig.reply("api", "@web your part")
    assert needs(rig, "ann") == []
    rig.reply("web", "all done")
    assert (needs(rig, "ann"), needs(rig, "owner")) == ([("at-rest", 3)], [])


def test_a_chain_that_left_a_card_is_listed_only_for_that(rig):
    rig.say("@api go")
    rig.request("api")
    rig.reply("api", "I wait for Go")
    assert [kind for kind, _ in needs(rig, "owner")] == ["card"]

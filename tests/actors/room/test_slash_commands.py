import pytest
from msgspec.structs import replace

from actors.rules.slash_commands import members_who_run_command
from protocol.commands import EngineCommand
from tests.actors.room.test_steering import say_now

pytestmark = pytest.mark.rule("command")


@pytest.fixture
def able(rig):
    rig.directory.projects = {
        name: replace(project, abilities=["commands"] if name != "db" else [])
        for name, project in rig.directory.projects.items()
    }
    rig.room("main", "api", "web", "db", "twin=api")
    return rig


@pytest.mark.parametrize(
    ("text", "members"),
    [
        ("@API /compact", ["api"]),
        (" @api\n/plugin:name a\nb", ["api"]),
        ("@api /notes for @web", ["api"]),
        ("@all /compact", ["api", "web"]),
        ("@api /etc/hosts is broken", []),
        ("@api please /compact", []),
        ("@api `/clear`", []),
        ("/compact @api @web", []),
    ],
)
def test_which_members_a_command_is_for(text, members):
    assert members_who_run_command(text, ["api", "web"]) == members


def test_a_command_keeps_its_own_turn_and_swallows_no_later_message(able):
    for text in ("@api first", "@api /compact keep the plan", "@api then this"):
        able.say(text)
    able.reply("api")
    assert (able.start("api").command, "then this" in able.start("api").prompt) == (
        "/compact keep the plan",
        False,
    )
    able.reply("api")
    assert (able.start("api").command, "> @api then this" in able.start("api").prompt) == ("", True)


def test_a_command_waits_for_its_project_and_ends_with_its_writers_right(able):
    able.staff("ann")
    able.say("@twin work")
    able.say("@api /compact")
    able.say("@api /notes", by="ann")
    assert able.running() == ["twin"]
    able.change_staff("ann", commands=False)
    able.reply("twin")
    assert (able.start("api").mode, able.start("api").command) == ("authorised", "/compact")
    assert able.states()[-1] == ("api", "cancelled")


def test_the_moderators_command_and_one_for_an_engine_without_any_are_text(able):
    able.set(moderator="web")
    able.say("@db /compact")
    able.say("@web go")
    able.reply("web", "@api /compact")
    assert [(able.start(each).mode, able.start(each).command) for each in ("db", "api")] == [
        ("authorised", "")
    ] * 2


@pytest.mark.rule("steer")
@pytest.mark.parametrize(("text", "rule"), [("/tmp is the wrong path", "steer"), ("/compact", "calls-merge")])
def test_a_message_sent_now_is_a_command_only_if_the_engine_has_listed_its_name(able, text, rule):
    projects, listed = able.directory.projects, [EngineCommand("compact", "", "")]
    projects["api"] = replace(projects["api"], abilities=["commands", "steer"], commands=listed)
    able.say("@api ship it")
    say_now(able, f"@api {text}")
    assert able.turn("api").rule == rule

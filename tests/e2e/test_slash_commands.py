"""Commands and skills of the real Claude Code, judged by what its model was sent."""

import pytest

from tests.support.model_api import ModelApi
from tests.support.stack import Stack, until

pytestmark = pytest.mark.rule("command")

SKILL = "---\ndescription: Write the notes\nargument-hint: VERSION\ndisable-model-invocation: true\n---\n"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    with ModelApi(folder / "script.json") as model, Stack(folder, model=model) as stack:
        stack.model, project = model, stack.project("api")
        (project / ".claude/skills/release-notes").mkdir(parents=True)
        (project / ".claude/skills/release-notes/SKILL.md").write_text(f"{SKILL}NOTES FOR $ARGUMENTS")
        (project / "changes.txt").write_text("WANTED CONTENT")
        (project / "private.txt").write_text("UNWANTED CONTENT")
        yield stack


@pytest.mark.rule("data-label")
def test_only_a_commanders_own_command_runs_and_reads_its_paths(stack):
    stack.script({"handle": "web", "steps": [{"say": "@api /release-notes 0.9 @private.txt"}]})
    stack.ask("@web go")
    stack.say("an unseen remark on @private.txt")
    assert stack.say("@api /release-notes 2.1 @changes.txt")["unknown"] == []
    turn = stack.settle()[-1]
    assert (turn["state"], turn["mode"], stack.messages()[-1]["text"]) == ("done", "authorised", "ok")
    sent = stack.model.requests[-1].text
    assert all(part in sent for part in ("NOTES FOR 2.1", "WANTED CONTENT", "an unseen remark"))

    stack.ask("@api /no-such-name @private.txt")
    assert "> @api /no-such-name" in stack.model.requests[-1].prompt
    assert not stack.model.was_sent("NOTES FOR 0.9")
    assert not stack.model.was_sent("UNWANTED CONTENT")

    listed = {each["name"]: each for each in stack.cli("member", "commands", "main", "api")}
    assert (listed["release-notes"]["arguments"], "clear" in listed) == ("VERSION", False)
    stack.ask("/release-notes 3.0", "chat.api")
    assert "NOTES FOR 3.0" in stack.model.requests[-1].text


def test_a_command_that_would_defeat_a_rule_is_refused_with_what_to_use(stack):
    before = stack.messages()
    assert "Fresh start" in stack.run("say", "main", "@api /Clear").stderr
    assert "otagh schedule add" in stack.run("say", "main", "@api /loop 5m test", "--dry-run").stderr
    for name in ("config", "settings"):
        assert "otagh member set" in stack.run("say", "main", f"@api /{name} model=opus").stderr
    assert stack.messages() == before


def test_compact_makes_room_in_the_context(stack):
    def context():
        return stack.get("rooms/main")["members"][0]["context"]

    stack.script({"steps": [{"usage": {"input": 50_000, "cache_read": 50_000}}, {"say": "a lot"}]})
    stack.ask("@api read it all")
    assert (context()["used"], "10%" in stack.run("member", "list", "main").stdout) == (100_000, True)
    stack.ask("@api /agents")  # the engine prints this one's output again as it compacts
    assert stack.ask("@api /compact")["state"] == "done"
    assert stack.messages()[-1]["text"] == "The conversation was compacted."
    assert 0 < context()["used"] < 20_000
    stack.ask("@api go on")
    assert "continued from a previous conversation" in stack.model.requests[-1].text
    stack.cli("member", "reset", "main", "api")
    assert context() is None


def test_a_skill_that_is_added_to_a_warm_session_can_be_run(stack):
    stack.script()
    stack.ask("@api hello")
    (stack.project("api") / ".claude/skills/fresh").mkdir()
    (stack.project("api") / ".claude/skills/fresh/SKILL.md").write_text(f"{SKILL}THE FRESH SKILL")
    stack.ask("@api /reload-skills")
    until(lambda: "fresh" in [each["name"] for each in stack.get("rooms/main/members/api/commands")], 10)
    stack.ask("@api /fresh")
    assert "THE FRESH SKILL" in stack.model.requests[-1].text

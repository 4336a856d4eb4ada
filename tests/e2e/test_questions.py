"""Questions, plans and guarded calls of the real Claude Code, answered from a shell."""

import json
import re
import signal

import pytest

from tests.support.model_api import ModelApi
from tests.support.stack import Stack, until

pytestmark = pytest.mark.rule("question")

SECRET = "s3cret-deploy-key"
RECALL = {"recall": "result"}


def question(text, *labels):
    options = [{"label": label, "description": f"use {label}"} for label in labels]
    return {"question": text, "header": "Choice", "multiSelect": False, "options": options}


def touch(name):
    return {"tool": "Bash", "input": {"command": f"touch {name} # {SECRET}", "description": "Mark it"}}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    with ModelApi(folder / "script.json") as model, Stack(folder, ("api",), model) as stack:
        stack.model = model
        (stack.project("api") / ".claude").mkdir()
        rules = {"permissions": {"ask": ["Bash(touch:*)"]}}
        (stack.project("api") / ".claude/settings.json").write_text(json.dumps(rules))
        stack.call("PUT", "projects/api/secrets/DEPLOY_KEY", value=SECRET)
        yield stack


def pending_card(stack, room="main"):
    (card,) = until(lambda: [each for each in stack.get(f"rooms/{room}/cards") if each["state"] == "pending"])
    return card


def reply(stack, room="main"):
    assert stack.settle(room)[-1]["state"] == "done"
    return stack.messages(room, "terminal")[-1]["text"]


@pytest.mark.rule("masking")
def test_a_question_is_answered_within_its_turn_across_a_restart(stack):
    questions = [
        question(f"Which store, for {SECRET}?", "SQLite", "Redis"),
        question("When?", "Now", "Later"),
    ]
    stack.script({"steps": [{"tool": "AskUserQuestion", "input": {"questions": questions}}, RECALL]})
    said = stack.run("say", "main", "@api build it", "--wait")
    card = pending_card(stack)
    assert (said.returncode, card["kind"], card["waits"]) == (0, "question", True)
    assert "Which store, for [secret]?" in said.stdout
    assert f"card {card['id']}: use `otagh answer`" in said.stderr

    stack.end("coordinator", signal.SIGKILL)
    stack.start_coordinator()
    assert "which has 2" in stack.run("answer", card["id"], "Redis").stderr
    stack.cli("answer", card["id"], "Redis", "فردا")
    assert '"Which store, for [secret]?"="Redis", "When?"="فردا"' in reply(stack)
    assert len(stack.turns()) == 1


@pytest.mark.parametrize(("word", "room"), [("go", "main"), ("no", "main"), ("go", "chat.api")])
def test_a_guarded_call_runs_only_after_go(stack, word, room):
    target = stack.project("api") / f"{word}-{room}"
    stack.script({"steps": [touch(target.name), RECALL]})
    stack.say("@api mark it", room)
    card = pending_card(stack, room)
    assert (card["kind"], card["tool"], card["reason"]) == ("permission", "Bash", "Mark it")
    assert (card["action"], target.exists()) == (f"touch {target.name} # [secret]", False)
    stack.cli(word, card["id"])
    assert ("said No" in reply(stack, room), target.exists()) == (word == "no", word == "go")


def test_a_plan_is_shown_whole_and_no_leaves_no_plan_mode_behind(stack):
    plan = "# Plan\n\n1. Write `made`"
    stack.script({"steps": [{"tool": "EnterPlanMode"}, {"tool": "ExitPlanMode", "input": {"plan": "?"}}]})
    stack.ask("@api plan")  # the engine's refusal of this names the file in which it wants the plan
    file = re.search(r"no file at (\S+\.md)", stack.model.requests[-1].text)[1]
    write = {"tool": "Write", "input": {"file_path": file, "content": plan}}
    make = {"tool": "Bash", "input": {"command": "mkdir -p made"}}

    stack.script({"steps": [{"tool": "EnterPlanMode"}, write, {"tool": "ExitPlanMode"}, RECALL]})
    stack.say("@api plan again")
    card = pending_card(stack)
    assert (card["kind"], card["description"]) == ("plan", plan)
    stack.cli("no", card["id"])
    assert "said No to the plan" in reply(stack)

    stack.script({"steps": [make, {"tool": "EnterPlanMode"}, {"tool": "ExitPlanMode"}, RECALL]})
    stack.say("@api make it, then plan")
    card = pending_card(stack)
    assert (card["kind"], (stack.project("api") / "made").exists()) == ("plan", True)
    stack.cli("go", card["id"])
    assert "approved" in reply(stack)


@pytest.mark.rule("tasks-run")
def test_a_task_is_told_at_once_that_nobody_can_be_asked(stack):
    stack.script({"steps": [touch("by-task"), RECALL]})
    task = stack.call("POST", "projects/api/tasks", title="mark it", assign=True)
    assert "nobody can be asked" in until(lambda: stack.get(f"tasks/{task['id']}")["result"])
    assert "AskUserQuestion" not in stack.model.requests[-1].tools
    assert not (stack.project("api") / "by-task").exists()


@pytest.mark.rule("stop")
def test_stop_ends_the_wait_and_the_call_never_runs(stack):
    stack.script({"steps": [touch("stopped")]})
    stack.say("@api mark it")
    card = pending_card(stack)
    stack.cli("stop", "main")
    assert stack.settle()[-1]["state"] == "interrupted"
    assert "expired already" in stack.run("go", card["id"]).stderr
    assert not (stack.project("api") / "stopped").exists()

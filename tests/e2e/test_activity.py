"""What the real Claude Code did in a turn, what that cost, and what hindered it."""

import json
import signal
import time

import pytest

from tests.support.model_api import Handler, ModelApi
from tests.support.stack import Stack, until
from tests.support.traces import traces

rule = pytest.mark.rule
SECRET = "sk-live-0123456789abcdefghij"
HOUR = 3600
SAID_BY_ENGINE = ("Stop hook feedback", "Output token limit hit")


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def spend(tokens):
    return {"usage": {"input": tokens}}


class Troublesome(Handler):
    """It can stop in mid-word, and refuse an account whose limit is spent."""

    def parse(self, body):
        """What the engine itself tells the model counts as a prompt here, so that a script can answer it."""
        asked = super().parse(body)
        asked.prompt = next((said for said in SAID_BY_ENGINE if said in asked.text), asked.prompt)
        return asked

    def respond(self):
        if (reset := self.server.spent_until) < time.time():
            return super().respond()
        limits = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        limits |= {"5h-status": "rejected", "5h-reset": reset, "5h-utilization": 1}
        limits |= {"7d-status": "allowed", "7d-reset": reset + HOUR, "7d-utilization": 0.98}
        self.send_response(429)
        for name, value in limits.items():
            self.send_header(f"anthropic-ratelimit-unified-{name}", str(value))
        self.end_headers()
        return self.wfile.write(b'{"type":"error","error":{"type":"rate_limit_error","message":"spent"}}')

    def finish_message(self):
        if "run out of tokens" not in self.asked.prompt:
            return super().finish_message()
        self.close_block()
        self.event("message_delta", delta={"stop_reason": "max_tokens"}, usage=self.message["usage"])
        return self.event("message_stop")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("activity")
    with ModelApi(folder / "script.json", Troublesome) as model:
        model.spent_until = 0
        stack = Stack(folder, ("api", "web", "hooked"), model)
        stack.env["CLAUDE_CODE_OAUTH_TOKEN"] = stack.env.pop("ANTHROPIC_API_KEY")  # or it reports no quota
        with stack:
            stack.model = model
            stack.call("PUT", "projects/api/secrets/TOKEN", value=SECRET)
            yield stack


@pytest.fixture
def room(running, request):
    name = running.room(f"room{abs(hash(request.node.name))}", "api", "web", "hooked")["name"]
    yield name
    running.call("PATCH", f"rooms/{name}", archived=True)
    running.settle(name)


def activity(stack, turn):
    return stack.get(f"turns/{turn['id']}/activity")


def lines(stack, room):
    return [message["text"] for message in stack.messages(room, "system")]


def give_settings(stack, hooks, **settings):
    commands = {event: [{"hooks": [{"type": "command", "command": each}]}] for event, each in hooks.items()}
    (stack.project("hooked") / ".claude").mkdir(exist_ok=True)
    (stack.project("hooked") / ".claude/settings.json").write_text(
        json.dumps({"hooks": commands, **settings})
    )


@rule("reply-is-last", "activity", "masking", "deleted")
def test_narration_calls_nobody_and_a_failed_test_shows_as_failed(running, room):
    subagent = {"description": "look", "prompt": "dig deep", "run_in_background": False}
    work = [
        {"say": "@web comes later"},
        bash("echo quokka $TOKEN; exit 1"),
        {"tool": "Agent", "input": subagent},
    ]
    running.script(
        {"when": "dig deep", "steps": [bash("echo found"), {"say": "Dug."}]},
        {"handle": "api", "steps": [*work, {"say": "All tests pass."}]},
    )
    turn = running.ask("@api test it", room)
    (reply,) = running.messages(room, "terminal")
    assert (reply["text"], reply["recipients"]) == ("All tests pass.", [])
    assert turn["activity"] == {"entries": 4, "tools": 3, "failed": 1}
    said, tested, agent, inner = running.cli("activity", turn["id"])
    assert (said["kind"], said["text"]) == ("text", "@web comes later")
    assert (tested["state"], tested["output"]) == ("failed", "Exit code 1\nquokka [secret]")
    assert (tested["tool"], tested["input"]) == ("Bash", {"command": "echo quokka $TOKEN; exit 1"})
    assert (inner["parent"], inner["state"], inner["output"]) == (agent["number"], "ok", "found")
    printed = running.run("activity", turn["id"]).stdout
    assert "    | quokka [secret]\n" in printed
    assert printed.endswith("3 tools, 1 failed\n")

    running.ask("@web what did you see?", room)
    assert "comes later" not in running.model.requests[-1].text
    running.call("DELETE", f"rooms/{room}/messages/{reply['seq']}")
    assert activity(running, turn) == []
    until(lambda: not [path for path in traces("quokka", running.home) if "otagh.db" in str(path)])


@rule("reply-is-last")
def test_a_rejected_draft_calls_nobody_and_a_reply_goes_on_in_mid_word(running, room):
    give_settings(running, {"Stop": "test -e seen && exit 0; touch seen; echo run the tests >&2; exit 2"})
    running.script(
        {"when": "Stop hook feedback", "steps": [{"say": "Not yet."}]},
        {"when": "Output token limit hit", "steps": [{"say": "eb, your turn."}]},
        {"handle": "hooked", "steps": [{"say": "@web ship it"}]},
        {"handle": "api", "when": "run out of tokens", "steps": [{"say": "Over to @w"}]},
        {"handle": "web", "steps": []},
    )
    draft, objection = activity(running, running.ask("@hooked go", room))
    assert (draft["text"], objection["note"], "run the tests" in objection["text"]) == (
        "@web ship it",
        True,
        True,
    )
    running.ask("@api run out of tokens", room)
    replies = [(message["text"], message["recipients"]) for message in running.messages(room, "terminal")]
    assert replies[:2] == [("Not yet.", []), ("Over to @web, your turn.", ["web"])]


@rule("activity", "durable")
def test_activity_survives_the_death_of_the_coordinator(running, room):
    first, second = running.gate("first"), running.gate("second")
    waits = bash(f"until test -e {first}; do sleep 0.01; done")
    running.script({"steps": [waits, bash("false"), bash(f"touch {second}"), {"say": "Done."}]})
    running.say("@api work", room)
    (turn,) = running.turns(room)
    until(lambda: [entry["state"] for entry in activity(running, turn)] == ["running"])
    running.end("coordinator", signal.SIGKILL)
    first.touch()
    until(second.exists)
    running.start_coordinator()
    assert running.settle(room)[0]["state"] == "done"
    until(lambda: [entry["state"] for entry in activity(running, turn)] == ["ok", "failed", "ok"])


@rule("usage-live", "activity")
def test_a_subagent_that_outlives_its_turn_and_is_stopped_is_shown_and_counted(running, room):
    subagent = {"tool": "Agent", "input": {"description": "research", "prompt": "dig deep"}}
    inner = [{"wait": str(running.gate("late"))}, spend(55_000), bash("sleep 600")]
    running.script({"when": "dig deep", "steps": inner}, {"steps": [spend(100), subagent, {"say": "Sent."}]})
    turn = running.ask("@api research", room)
    running.gate("late").touch()
    until(lambda: running.turns(room)[0]["usage"]["input"] == 55_100)
    assert [(entry["state"], entry["parent"]) for entry in activity(running, turn)] == [
        ("running", None),
        ("running", 1),
    ]
    running.cli("stop", room)
    until(lambda: running.turns(room)[0]["activity"]["failed"] == 2)
    (spent,) = running.get(f"rooms/{room}/usage")
    assert (spent["turns"], spent["usage"]["input"]) == (1, 55_100)


@rule("usage-live", "budget-brake")
def test_the_budget_interrupts_a_terminals_call_in_mid_turn_and_spares_a_persons(running, room):
    running.call("PATCH", f"rooms/{room}", budget_cost=0.5)
    gate = running.gate("budget")
    running.script(
        {"handle": "hooked", "steps": [{"say": "@web look"}]},
        {"handle": "web", "steps": [{"wait": str(running.gate("never"))}]},
        {
            "steps": [
                spend(400_000),
                bash(f"until test -e {gate}; do sleep 0.01; done"),
                spend(7),
                {"say": "Done."},
            ]
        },
    )
    give_settings(running, {})
    running.say("@hooked go", room)
    until(lambda: [turn["state"] for turn in running.turns(room)] == ["done", "running"])
    running.say("@api spend", room)
    until(lambda: running.turns(room)[1]["state"] == "interrupted")
    _, called, direct = running.turns(room)
    assert (called["rule"], direct["state"], direct["usage"]["cost"] > 0.5) == ("usage-live", "running", True)
    gate.touch()
    assert running.settle(room)[2]["usage"]["input"] == 400_007
    assert sum("has spent its budget for today. " in line for line in lines(running, room)) == 1


@rule("nothing-silent")
def test_whatever_halts_or_weakens_a_turn_is_named(running, room):
    freeze = """echo '{"continue": false, "stopReason": "release freeze"}'"""
    hooks = {"PostToolUse": freeze, "PreToolUse": "echo no linter >&2; exit 1"}
    give_settings(running, hooks, permissions={"disableBypassPermissionsMode": "disable"})
    running.script({"steps": [{"say": "@web next"}, bash("echo hello"), {"say": "Shipped."}]})
    assert running.ask("@hooked ship", room)["state"] == "failed"
    lowered, broken, halted = lines(running, room)
    assert "disableBypassPermissionsMode" in lowered
    assert broken.endswith("a PreToolUse hook failed, and the turn went on without it: no linter")
    assert halted == "@hooked failed: a PostToolUse hook stopped the turn: release freeze"


@rule("fresh-start", "nothing-silent")
def test_a_failure_that_may_stick_offers_a_fresh_start_and_gets_a_new_process(running, room):
    def pid():
        return next(each["pid"] for each in running.sessions() if each["room"] == room)

    running.script({"when": "poison", "steps": [bash("echo it"), {"fail": "blocked", "status": 403}]})
    assert running.ask("@api poison", room)["rule"] == "fresh-start"
    assert "Fresh start" in lines(running, room)[-1]
    failed = pid()
    assert running.ask("@api hello", room)["state"] == "done"
    assert pid() != failed


@rule("activity")
def test_a_large_pdf_can_be_read(running, room):
    pdf = running.project("api") / "manual.pdf"
    pdf.write_bytes(b"%PDF-1.4\n" + b"x" * 13_000_000 + b"\n%%EOF\n")
    running.script({"steps": [{"tool": "Read", "input": {"file_path": str(pdf)}}, {"say": "Read."}]})
    turn = running.ask("@api read the manual", room)
    assert (turn["state"], activity(running, turn)[0]["state"]) == ("done", "ok")


@rule("limit-waits", "quota-brake")
def test_tasks_wait_for_the_reset_of_a_spent_limit(running):
    running.script()
    running.model.spent_until = reset = int(time.time() + 5)
    for title in "one", "two", "three":
        running.call("POST", "projects/web/tasks", title=title, description="do it")
    until(lambda: [turn for turn in running.turns("tasks.web") if "waits until 20" in turn["reason"]])
    assert {project["weekly_quota"] for project in running.get("projects")} == {0.98}
    until(lambda: [task["state"] for task in running.get("projects/web/tasks")] == ["done"] * 3)
    assert all(turn["started"] >= reset for turn in running.turns("tasks.web"))

"""The ACP driver, on a fake agent. tests/acp has the real ones."""

import json
import re
import sys
from pathlib import Path

import pytest

from actors.engine import Exited, Finished, Ready, Troubled, Wrote
from protocol.frames import Usage
from protocol.rules import Rule
from runner.engines import ABILITIES, ENGINES, preflight
from runner.engines.acp import driver
from runner.settings_files import parse_settings
from tests.support.engines import wait_for, witnessed
from tests.support.stack import Stack

rule = pytest.mark.rule
FAKE = [sys.executable, "-I", "-S", str(Path(__file__).with_name("fake_agent.py"))]
MANUAL = (Path(__file__).parents[3] / "docs/engines.md").read_text()
OPTIONS = [{"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
ASK = {
    "method": "session/request_permission",
    "params": {"options": OPTIONS, "toolCall": {"toolCallId": "1", "title": "make"}},
}


def say(text, **more):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}, **more}


def call(key, status, **more):
    return {"sessionUpdate": "tool_call", "toolCallId": key, "status": status, **more}


def error(message, code=-32603):
    return {"error": {"code": code, "message": message}}


def hello(version):
    return {"protocolVersion": 1, "agentInfo": {"version": version}}


class Fake:
    def __init__(self, file):
        self.file = file
        self.command = [*FAKE, str(file)]
        self.does()

    def does(self, *steps, **results):
        named = {(key if key == "initialize" else f"session/{key}"): value for key, value in results.items()}
        self.file.write_text(json.dumps({"steps": steps, "results": named}))

    def heard(self, method=None):
        lines = witnessed(self.file.with_suffix(".log"))
        return [line.get("params", line) for line in lines if line.get("method") == method]

    def prompts(self):
        return [params["prompt"][0]["text"] for params in self.heard("session/prompt")]


@pytest.fixture
def agent(scripted):
    fake = Fake(scripted.root / "agent.json")
    scripted.engine, fake.bench = "acp", scripted
    scripted.change(command=fake.command)
    return fake


@rule("room-brief", "data-label")
def test_the_brief_is_given_once_and_chat_text_never_opens_a_prompt(agent):
    engine = agent.bench.start()
    engine.ask("one")
    engine.ask("/clear \ud83d")
    assert agent.prompts() == ["[Otagh]\nYou are @api, a terminal. Be brief.\n\none", "[Otagh]\n/clear ?"]


def test_a_reply_is_its_blocks_once_each_with_its_tools_and_retries_beside_it(agent):
    retry = say("[Retry 1/3] HTTP 500. Retrying in 1s...") | {"sessionUpdate": "agent_thought_chunk"}
    agent.does(
        *[{"raw": "a wrapper's chatter"}, say("Let me "), retry, say("Let me look.", _meta={"reset": True})],
        *[call("1", "pending", title="read"), call("1", "in_progress", rawInput={"path": "a.py"})],
        *[call("1", "completed"), say("Fine.\ud83d"), say("Bye.", messageId="next")],
    )
    engine = agent.bench.start()
    assert engine.ask("go") == "Bye."
    assert "".join(event.text for event in engine.all(Wrote)) == "Let me look.Fine.?Bye."
    assert engine.calls() == ["read a.py"]
    assert ["HTTP 500" in event.notice for event in engine.all(Troubled)] == [True, False]


@rule("idle-close", "budget-brake")
def test_a_resumed_session_neither_repeats_its_history_nor_its_cost(agent):
    def spent(amount):
        return {"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": "USD"}}

    tokens = {"inputTokens": 100, "cachedReadTokens": 30, "outputTokens": 5, "totalTokens": 105}
    agent.does(spent(2), prompt={"stopReason": "end_turn", "usage": tokens})
    first = agent.bench.start()
    assert first.usage(first.turn("one")) == Usage(70, 5, 30, 0, 2.0)
    first.close()
    agent.does(say("old"), spent(2))
    second = agent.bench.start(resume=True)
    agent.does(say("new"), spent(2.5))
    assert second.usage(second.turn("two")).cost == 0.5
    assert [event.text for event in second.all(Wrote)] == ["new"]
    assert agent.heard("session/load")[0]["sessionId"] == "theirs"


@rule("memory-lost")
@pytest.mark.parametrize(
    ("results", "lost"),
    [
        ({"load": error("no such session"), "new": {"sessionId": "other"}}, True),
        ({"initialize": hello("1"), "new": {"sessionId": "other"}}, True),
        ({"load": error("logged out", -32000), "new": {"sessionId": "other"}}, False),
        ({"load": error("bad config"), "new": error("bad config")}, False),
    ],
)
def test_memory_counts_as_lost_only_if_the_agent_is_otherwise_well(agent, results, lost):
    first = agent.bench.start()
    first.ask("one")
    first.close()
    agent.does(**results)
    assert agent.bench.launch(resume=True).next(Exited).rule == (Rule.MEMORY_LOST if lost else None)


@rule("stop")
def test_a_cancel_that_is_lost_is_sent_again(agent):
    agent.does({"hold": 2}, prompt=error("aborted"))
    engine = agent.bench.start()
    engine.send("go")
    engine.engine.interrupt()
    assert engine.next(Finished).outcome == "interrupted"


@rule("authorised")
def test_an_authorised_turn_is_allowed_each_call_once_and_other_requests_are_answered(agent):
    agent.does(ASK, {"method": "fs/read_text_file"})
    engine = agent.bench.start()
    engine.ask("go")
    allowed, unknown = agent.heard()
    assert (allowed["result"]["outcome"]["optionId"], unknown["error"]["code"]) == ("allow_once", -32601)
    assert engine.calls() == ["make"]


@rule("live-model", "nothing-silent")
def test_a_setting_that_cannot_change_is_named_and_the_turn_runs(agent):
    opened = {"sessionId": "theirs", "models": {"currentModelId": "usual"}}
    agent.does(new=opened)
    engine = agent.bench.start(model="big")
    engine.ask("one")
    engine.engine.tune(None, None)
    engine.ask("two")
    assert [params["modelId"] for params in agent.heard("session/set_model")] == ["big", "usual"]
    agent.does(set_model=error("no such model"))
    engine.engine.tune("huge", "low")
    engine.ask("three")
    (troubled,) = engine.all(Troubled)
    assert re.fullmatch("the model was not changed: no such model; the effort was not .*", troubled.notice)


@rule("nothing-silent")
@pytest.mark.parametrize(
    ("result", "reason"), [({"stopReason": "refusal"}, "refused"), (error("who?", -32000), "log it in")]
)
def test_a_turn_that_does_not_end_well_says_why(agent, result, reason):
    agent.does(prompt=result)
    end = agent.bench.start().turn("go")
    assert end.outcome == "failed"
    assert reason in end.reason


@pytest.mark.parametrize(
    ("results", "reason"),
    [
        ({"initialize": {"protocolVersion": 2}}, "version 2"),
        ({"initialize": None}, "gave no answer"),
        ({"new": {"sessionId": "x", "configOptions": 3}}, "not valid"),
    ],
)
def test_an_agent_that_cannot_start_is_ended_with_the_reason(agent, monkeypatch, results, reason):
    if reason == "gave no answer":
        monkeypatch.setattr(driver, "ANSWER_SECONDS", 0)
    agent.does(**results)
    assert reason in agent.bench.launch().next(Exited).reason


@rule("fails-closed")
@pytest.mark.parametrize(
    ("name", "version", "reason"),
    [
        ("acp", "1.0.0", "no proven boundary"),
        ("opencode", "99.0.0", "could not be proven"),
        ("gemini", "", "gave no version"),
        ("opencode", driver.Opencode.tested, "did not take"),
        ("gemini", driver.Gemini.tested, "did not start in"),
    ],
)
def test_a_boundary_that_is_in_doubt_gets_no_consultative_turn(agent, name, version, reason):
    agent.bench.engine = name
    agent.does(initialize=hello(version))
    engine = agent.bench.launch("consultative")
    end = engine.next(Exited)
    assert (end.rule, engine.all(Ready)) == (Rule.FAILS_CLOSED, [])
    assert reason in end.reason
    if reason == "gave no version":
        assert not agent.heard("session/new")
        assert agent.bench.start().ask("with authority, any version will do") == ""


@rule("consultative", "fails-closed")
def test_a_consultative_turn_is_refused_what_it_asks_and_ended_if_it_runs_another_tool(agent, monkeypatch):
    monkeypatch.setattr(driver.Gemini, "verify", lambda *_: None)
    agent.bench.engine = "gemini"
    agent.does(initialize=hello(driver.Gemini.tested))
    engine = agent.bench.start("consultative")
    agent.does(ASK, call("2", "completed", title="read(a)", kind="other"), call("4", "failed", title="rm"))
    engine.ask("go")
    assert agent.heard()[0]["result"]["outcome"]["optionId"] == "reject_once"
    agent.does(call("3", "completed", title="read", kind="execute"), say("more"))
    engine.send("go")
    assert engine.next(Exited).rule == Rule.FAILS_CLOSED
    assert not engine.all(Wrote)


@rule("fails-closed")
def test_an_unproven_agent_keeps_its_process_and_a_person_is_offered_go(tmp_path):
    fake, stack = Fake(tmp_path / "agent.json"), Stack(tmp_path)
    stack.config["projects"]["web"] |= {"engine": "acp", "command": fake.command}
    stack.script({"steps": [{"say": "@web have a look"}]})
    fake.does(say("Here."))
    with stack:
        stack.ask("@web hello")
        turn = stack.ask("@api go")
        assert (turn["member"], turn["state"], turn["rule"]) == ("web", "cancelled", "fails-closed")
        (card,) = stack.cli("cards", "main")
        assert stack.run("go", card["id"]).returncode == 0
        wait_for(lambda: len(stack.turns()) == 4)
        assert [stack.settle()[-1][key] for key in ("mode", "state")] == ["authorised", "done"]
    assert (len(fake.heard("initialize")), len(fake.prompts())) == (1, 2)


def test_preflight_names_a_missing_agent_and_accepts_a_new_version():
    def problems(name, *command):
        return [(problem.fatal, problem.text) for problem in preflight(name, [*command], {"PATH": "/bin"})]

    [(fatal, text)] = problems("gemini", "no-such-agent")
    assert (fatal, "npm install" in text) == (True, True)
    assert problems("opencode", "sh", "-c", "echo 99.0.0") == []
    assert (
        problems("opencode", "sh", "-c", f"echo {driver.Opencode.tested}") == problems("acp", "false") == []
    )


def test_settings_are_read_with_their_comments():
    text = '{"url": "http://a/*b*/,}", // why\n /* and */ "list": ["\\"", ], }'
    assert parse_settings(text, "file") == {"url": "http://a/*b*/,}", "list": ['"']}


def test_the_manual_has_the_same_abilities_and_versions():
    def row(first, cells):
        return f"| {first} | {' | '.join(cells)} |\n"

    kinds = ENGINES.values()
    assert row("", [kind.title for kind in kinds]).replace("|  |", "| |") in MANUAL
    assert row("`engine`", [f"`{name}`" for name in ENGINES]) in MANUAL
    for key, words in ABILITIES.items():
        assert row(words, ["yes" if key in kind.abilities else "no" for kind in kinds]) in MANUAL
    for profile in (driver.Opencode, driver.Gemini):
        assert f"{profile.package}@{profile.tested}" in MANUAL

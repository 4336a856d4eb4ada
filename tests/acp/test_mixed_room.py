"""The whole product, with Claude Code and another engine in one room."""

import pytest

from tests.acp.agents import AgentBench, plant, settle_in
from tests.acp.model import AgentApi
from tests.support.stack import OPEN, Stack, until


@pytest.mark.rule("terminal-calls", "consultative", "room-tools", "secret-files", "fence")
def test_a_chain_crosses_two_engines(tmp_path, agent):
    with AgentApi(tmp_path / "script.json") as model:
        stack = Stack(tmp_path, model=model)
        stack.env |= settle_in(tmp_path / "user", model, stack.env["PATH"])
        stack.config["projects"]["web"]["engine"] = agent
        plant(stack.project("web") / "port.txt", "8044")
        plant(stack.project("web") / ".env", "PORT=hunter2")
        look = [
            {"tool": "mcp__room__members"},
            {"tool": "mcp__room__search", "input": {"pattern": r"\d"}},
            {"say": "@api it is: "},
            {"recall": "result"},
        ]
        stack.script(
            {"handle": "api", "when": "8044", "steps": [{"say": "Thanks."}]},
            {"handle": "api", "steps": [{"say": "@web which port?"}]},
            {"handle": "web", "steps": look},
        )
        with stack:
            stack.say("@api find the port")
            until(lambda: all(turn["state"] not in OPEN for turn in stack.turns()), 100)
            turns = [(turn["member"], turn["mode"], turn["state"]) for turn in stack.turns()]
            said = [message["text"] for message in stack.messages(kind="terminal")]
            last = [request for request in model.requests if request.agent == agent][-1]

            # Behind the fence, the same session goes on in the other mode.
            stack.script()
            stack.say("@web thank you")
            until(lambda: all(turn["state"] not in OPEN for turn in stack.turns()), 100)
            assert (stack.turns()[-1]["state"], stack.messages(kind="system")) == ("done", [])
            assert "which port" in model.requests[-1].prompts[0]
    assert turns == [
        ("api", "authorised", "done"),
        ("web", "consultative", "done"),
        ("api", "consultative", "done"),
    ]
    assert said == ["@web which port?", "@api it is: port.txt:1: 8044", "Thanks."]
    assert set(last.tools) == AgentBench.readers
    assert "@api" in last.results[0]
    assert not model.was_sent("hunter2")
    assert not model.strays

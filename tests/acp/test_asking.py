"""The tools `ask` and `share_file`, used by an agent other than Claude Code."""

import pytest

from tests.acp.agents import plant, settle_in
from tests.acp.model import AgentApi
from tests.support.stack import OPEN, Stack, until


@pytest.mark.rule("ask", "share-file")
def test_an_agent_asks_a_member_and_shares_a_file_in_one_turn(tmp_path, agent):
    with AgentApi(tmp_path / "script.json") as model:
        stack = Stack(tmp_path, model=model)
        stack.env |= settle_in(tmp_path / "user", model, stack.env["PATH"])
        stack.config["projects"]["web"]["engine"] = agent
        plant(stack.project("web") / "schema.sql", "create table ports (number int);")
        steps = [
            {"tool": "mcp__room__share_file", "input": {"path": "schema.sql"}},
            {"tool": "mcp__room__ask", "input": {"member": "api", "question": "Which port?"}},
            {"say": "The schema is attached."},
        ]
        stack.script({"handle": "web", "steps": steps}, {"handle": "api", "steps": [{"say": "8044"}]})
        with stack:
            stack.say("@web find the port")
            until(lambda: all(turn["state"] not in OPEN for turn in stack.turns()), 100)
            turns = [(turn["member"], turn["state"]) for turn in stack.turns()]
            reply = stack.messages(kind="terminal")[-1]
    assert turns == [("web", "done"), ("api", "done")]
    assert "> 8044" in [request for request in model.requests if request.agent == agent][-1].results[-1]
    assert [file["name"] for file in reply["files"]] == ["schema.sql"]

"""Another engine in a worktree, behind the fence, in both modes."""

import pytest

from tests.acp.agents import settle_in
from tests.acp.model import AgentApi
from tests.support.git import contents, repository
from tests.support.stack import OPEN, Stack, until


@pytest.mark.rule("worktree", "turn-diff", "undo", "git-history")
def test_it_commits_in_its_worktree_is_consulted_there_and_is_undone(tmp_path, agent):
    with AgentApi(tmp_path / "script.json") as model:
        stack = Stack(tmp_path, model=model)
        stack.env |= settle_in(tmp_path / "user", model, stack.env["PATH"])
        stack.config["projects"]["web"]["engine"] = agent
        repository(stack.project("web"), {"a": "1\n"})
        command = "echo 8044 > port.txt; git add -A; git commit -qm 'Choose the port'"
        look = [
            {"tool": "mcp__room__read", "input": {"path": "port.txt"}},
            {"tool": "mcp__room__git_log", "input": {"path": "port.txt"}},
        ]
        stack.script(
            {"handle": "api", "steps": [{"say": "@web which port?"}]},
            {"when": "which port", "steps": [*look, {"say": "Found."}]},
            {"steps": [{"tool": "Bash", "input": {"command": command}}, {"say": "Chosen."}]},
        )
        with stack:
            stack.call("PATCH", "rooms/main/members/web", worktree=True)
            for text in ("@web choose", "@api ask"):
                stack.say(text)
                until(lambda: all(turn["state"] not in OPEN for turn in stack.turns()), 100)
            wrote, _, consulted = stack.turns()
            assert stack.cli("undo", wrote["id"])["files"] == ["port.txt"]
    assert [commit["subject"] for commit in wrote["changes"]["commits"]] == ["Choose the port"]
    assert (consulted["mode"], consulted["state"]) == ("consultative", "done")
    read, log = model.requests[-1].results[-2:]
    assert ("8044" in read, "Choose the port" in log) == (True, True)
    assert contents(stack.project("web")) == {"a": b"1\n"}

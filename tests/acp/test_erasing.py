"""Deleting a room erases what the real agents keep of its sessions, in either mode."""

import pytest

from tests.acp.agents import settle_in
from tests.acp.model import AgentApi
from tests.support.stack import OPEN, Stack, until
from tests.support.traces import traces


@pytest.mark.rule("deleted")
def test_a_deleted_rooms_sessions_leave_the_agents_own_folders(tmp_path, agent):
    user = tmp_path / "user"
    with AgentApi(tmp_path / "script.json") as model:
        stack = Stack(tmp_path, model=model)
        stack.env |= settle_in(user, model, stack.env["PATH"])
        stack.config["projects"]["web"]["engine"] = agent
        stack.script({"handle": "api", "when": "relay", "steps": [{"say": "@web zqdoomedword too"}]})
        with stack:
            stack.room("kept", "web")
            for room, text in (
                ("kept", "@web zqkeptword"),
                ("main", "@web zqdoomedword"),
                ("main", "@api relay"),
            ):
                stack.say(text, room)
                until(lambda room=room: all(turn["state"] not in OPEN for turn in stack.turns(room)), 100)
            assert [turn["state"] for turn in stack.turns()] == ["done"] * 3
            stack.cli("room", "archive", "main")
            until(lambda: len(stack.sessions()) == 1)
            assert [
                path
                for path in traces("zqdoomedword", user, stack.home)
                if agent in str(path.relative_to(tmp_path))
            ]

            stack.cli("room", "delete", "main", "--yes")
            until(lambda: not traces("zqdoomedword", user, stack.home))
            assert traces("zqkeptword", user)
            stack.say("@web and now?", "kept")
            until(lambda: stack.turns("kept")[-1]["state"] == "done", 100)
            assert not any("recap" in message["text"] for message in stack.messages("kept"))

            stack.call("POST", "projects/web/tasks", title="zqtaskword", assign=True)
            until(lambda: stack.get("projects/web/tasks")[0]["state"] == "done", 100)
            until(lambda: not list(stack.home.glob("state/runner/sessions/tasks.web/*")))
            assert traces("zqtaskword", user)
            stack.cli("delete", "tasks.web", 1, "--yes")
            until(lambda: not traces("zqtaskword", user, stack.home))

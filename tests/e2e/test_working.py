"""Working with terminals, on the real Claude Code."""

import psutil
import pytest

from tests.support.stack import Stack, until
from tests.support.traces import traces

rule = pytest.mark.rule


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def lines(stack, key):
    return [each["text"] for each in stack.messages(kind="system") if each["line"]["key"] == key]


@rule("steer")
def test_a_message_sent_now_comes_before_the_next_tool_or_else_gets_its_own_turn(claude_stack):
    stack, model = claude_stack, claude_stack.model
    started, gate, last_gate = (stack.project("api") / name for name in ("started", "gate", "last"))
    stack.script(
        {
            "when": "ship it",
            "steps": [
                bash("touch started; until [ -e gate ]; do sleep 0.02; done"),
                {"say": "not pushed"},
                {"wait": str(last_gate)},
            ],
        }
    )
    stack.say("@api ship it")
    until(started.exists)
    (note := stack.folder / "note.txt").write_text("the right path")
    stack.cli("say", "main", "@api wrong path, do not push", "--now", "--attach", note)
    until(lambda: list((stack.home / "state/room-files/main").iterdir()))
    gate.touch()
    until(lambda: len(model.requests) == 2)
    assert "wrong path, do not push" in model.requests[1].text
    assert "state/room-files/main/2-" in model.requests[1].text

    stack.say("@api too late for this turn")
    stack.cli("send-now", stack.turns()[-1]["id"])
    last_gate.touch()
    assert [turn["state"] for turn in stack.settle()] == ["done", "cancelled", "done"]
    assert (len(lines(stack, "steered")), len(lines(stack, "steer-missed")), len(model.requests)) == (1, 1, 3)
    assert [model.requests[-1].text.count(words) for words in ("do not push", "too late for")] == [1, 1]


@rule("background-blocks-switch", "no-orphans")
def test_a_detached_job_survives_changes_of_mode_and_brief_and_is_named_when_stopped(claude_stack):
    stack = claude_stack
    stack.script(
        {
            "handle": "api",
            "when": "serve it",
            "steps": [bash("nohup sleep 654 >/dev/null 2>&1 & echo $! > job")],
        },
        {"handle": "web", "steps": [{"say": "@api your view?"}]},
    )
    stack.ask("@api serve it")
    job = psutil.Process(int((stack.project("api") / "job").read_text()))
    assert stack.ask("@web consult")["mode"] == "consultative"
    stack.cli("room", "set", "main", "--topic", "something new")
    assert stack.ask("@api once more")["state"] == "done"
    assert job.status() != psutil.STATUS_ZOMBIE
    assert lines(stack, "detached-jobs-ended") == []
    stack.cli("stop", "main")
    assert not job.is_running()
    (named,) = lines(stack, "detached-jobs-ended")
    assert named.endswith(": sleep 654")


@rule("background-blocks-switch", "idle-close")
def test_an_idle_close_names_the_job_that_it_ends(tmp_path):
    with Stack(tmp_path, room_idle_seconds=1) as stack:
        stack.script({"steps": [bash("nohup sleep 655 >/dev/null 2>&1 &")]})
        stack.ask("@api serve it")
        assert until(lambda: lines(stack, "detached-jobs-ended"))[0].endswith(": sleep 655")


@rule("share-file", "deleted")
def test_a_shared_file_is_the_replys_even_with_no_text_and_goes_with_it(stack):
    (stack.project("api") / "report.txt").write_bytes(content := b"quokka " * 100_000)
    stack.script({"steps": [{"tool": "mcp__room__share_file", "input": {"path": "report.txt"}}]})
    seq = stack.ask("@api report")["reply"]
    (file,) = stack.messages()[seq - 1]["files"]
    download = f"/api/rooms/main/files/{file['id']}"
    assert (file["name"], stack.api.get(download).content) == ("report.txt", content)
    stack.cli("delete", "main", seq, "--yes")
    assert stack.api.get(download).status_code == 404
    until(lambda: not traces("quokka", stack.home))

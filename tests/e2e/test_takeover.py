"""Sessions that pass between a member and a person's own terminal, with the real Claude Code."""

import subprocess
import uuid

import psutil
import pytest

from tests.support.git import repository
from tests.support.stack import OTAGH, until

pytestmark = pytest.mark.rule("takeover")


def last_request(stack, words):
    return [request for request in stack.model.requests if words in request.prompt][-1].text


def test_calls_wait_and_the_member_goes_on_with_all_that_was_said(claude_stack):
    stack = claude_stack
    stack.ask("@api remember the number 4711")
    stack.script({"when": "by hand", "steps": [{"wait": str(stack.gate("exit"))}, {"say": "noted"}]})
    command = [*OTAGH, "takeover", "main", "api", "-p", "by hand: the word is quince"]
    with subprocess.Popen(command, env=stack.env, stdin=subprocess.DEVNULL) as terminal:
        until(lambda: stack.model.was_sent("by hand"))
        assert "4711" in last_request(stack, "by hand")
        assert [session["pid"] for session in stack.sessions() if session["pid"]] == []
        assert "their own terminal" in stack.run("say", "main", "@api which word?", "--wait").stderr
        waiting = stack.turns()[-1]
        assert (waiting["state"], waiting["rule"], "owner" in waiting["reason"]) == (
            "queued",
            "takeover",
            True,
        )
        assert "taken @api over already" in stack.run("takeover", "main", "api").stderr
        assert stack.staff("sara").delete("/api/rooms/main/members/api/takeover").status_code == 403
        stack.end("coordinator")
        stack.script()
        stack.gate("exit").touch()
    assert terminal.returncode == 0
    stack.start_coordinator()
    assert stack.settle()[-1]["state"] == "done"
    assert "quince" in last_request(stack, "which word?")

    # A member that has had no turn keeps what it was told, too.
    assert stack.run("takeover", "main", "web", "-p", "the word is medlar", input="").returncode == 0
    assert stack.ask("@web and yours?")["state"] == "done"
    assert "medlar" in last_request(stack, "and yours?")


def test_a_new_member_starts_from_a_copy_and_the_original_stays_as_it_was(claude_stack):
    stack, mine = claude_stack, str(uuid.uuid4())
    command = ["claude", "-p", "the word is sloe", "--session-id", mine]
    subprocess.run(command, env=stack.env, cwd=stack.folder, stdin=subprocess.DEVNULL, check=True)
    (original,) = (stack.folder / "user/.claude").glob(f"projects/*/{mine}.jsonl")
    before = original.read_bytes()
    assert "session" in stack.run("member", "add", "main", "bad=api", "--session", "latest").stderr
    stack.cli("member", "add", "main", "copy=api", "--session", mine.upper())
    assert stack.ask("@copy which word?")["state"] == "done"
    assert "sloe" in last_request(stack, "which word?")
    stack.cli("stop", "main", "copy")
    stack.ask("@copy once more")
    assert all(said in last_request(stack, "once more") for said in ("sloe", "which word?"))
    stack.cli("member", "remove", "main", "copy")

    assert original.read_bytes() == before

    mistyped = stack.run("member", "add", "main", "lost=api", "--session", uuid.uuid4())
    assert (mistyped.returncode, "has no Claude Code session" in mistyped.stderr) == (1, True)
    stack.cli("member", "add", "main", "lost=api", "--session", mine)
    original.unlink()
    assert stack.ask("@lost hello")["state"] == "done"
    assert "copy-not-found" in [message["line"]["key"] for message in stack.messages(kind="system")]


def test_a_killed_terminal_hands_back_and_a_member_at_work_is_refused(stack):
    stack.script({"steps": [{"wait": str(stack.gate("end"))}]})
    stack.say("@api work")
    until(stack.runs)
    assert "@api is at work" in stack.run("takeover", "main", "api").stderr

    def taken_over_by():
        return [member["taken_over_by"] for member in stack.get("rooms/main")["members"]]

    with subprocess.Popen(
        [*OTAGH, "takeover", "main", "web"], env=stack.env, stdin=subprocess.PIPE
    ) as terminal:
        until(lambda: taken_over_by() == [None, "owner"])
        terminal.kill()
    until(lambda: taken_over_by() == [None, None])


def test_it_opens_in_the_members_worktree_and_leaves_the_checkout_free(claude_stack):
    stack = claude_stack
    repository(stack.project("api"), {"a.txt": "a\n"})
    stack.call("POST", "rooms/main/members", project="api", handle="side", worktree=True)
    stack.script({"when": "by hand", "steps": [{"wait": str(stack.gate("exit"))}, {"say": "noted"}]})
    command = [*OTAGH, "takeover", "main", "side", "-p", "by hand: the word is quince"]
    with subprocess.Popen(command, env=stack.env, stdin=subprocess.DEVNULL) as terminal:
        try:
            until(lambda: stack.model.was_sent("by hand"))
            assert psutil.Process(terminal.pid).cwd().endswith("/api/main/side")
            assert stack.ask("@api hello")["mode"] == "authorised"
            stack.script()
        finally:
            stack.gate("exit").touch()
    assert stack.ask("@side which word?")["state"] == "done"
    assert "quince" in last_request(stack, "which word?")

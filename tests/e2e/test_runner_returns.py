"""A runner that was killed returns: with an older journal, or to processes that it had left running."""

import contextlib
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.support.events import events
from tests.support.hub import all_gone
from tests.support.stack import Stack, until


@pytest.mark.rule("no-rerun")
@pytest.mark.parametrize("began", ["was heard", "was not heard"])
def test_a_turn_that_a_copy_of_the_journal_does_not_know_fails_and_never_runs_twice(stack, began):
    state, copy = stack.home / "state/runner", stack.folder / "copy"
    slow_start = stack.folder / "slow-start"
    stack.end("runner")
    wrapper = f'while [ -e {slow_start} ]; do sleep 0.01; done; exec "$@"'
    stack.config["room_command"] = ["sh", "-c", wrapper, "wrapper", *stack.config["room_command"]]
    stack.start_runner()
    shutil.copytree(state, copy, ignore=shutil.ignore_patterns("*.sock"))
    stack.script({"steps": [{"say": "half"}, {"wait": str(stack.gate("turn"))}]})
    slow_start.touch()
    stack.say("@api deploy")
    until(lambda: [session for session in stack.sessions() if session["pid"]])
    if began == "was heard":
        with events(stack.api) as stream:
            next(stream)
            slow_start.unlink()
            next(name for name, _, _ in stream if name == "progress")
    else:
        stack.end("coordinator", signal.SIGKILL)
        slow_start.unlink()
    until(stack.runs)
    stack.end("runner", signal.SIGKILL)
    if began == "was not heard":
        stack.start_coordinator()
    shutil.rmtree(state)
    copy.rename(state)
    stack.gate("turn").touch()
    stack.start_runner()

    (turn,) = stack.settle()
    assert (turn["state"], turn["rule"], len(stack.runs())) == ("failed", "no-rerun", 1)
    assert turn["reason"] in stack.messages(kind="system")[-1]["text"]


@pytest.mark.rule("once")
def test_a_turn_whose_engine_was_still_starting_runs_after_an_orderly_restart(stack):
    command = stack.config["room_command"]
    stack.end("runner")
    stack.config["room_command"] = ["sh", "-c", "cat >/dev/null"]
    stack.start_runner()
    stack.say("@api deploy")
    until(lambda: [session for session in stack.sessions() if session["pid"]])
    stack.end("runner")
    stack.config["room_command"] = command
    stack.start_runner()
    assert ([turn["state"] for turn in stack.settle()], len(stack.runs())) == (["done"], 1)


def in_mid_command(stack):
    """Returns the keeper and all that is under it, of which one has detached and has no environment."""
    detach = "(env -i setsid sleep 601 >/dev/null 2>&1 &); sleep 602"
    stack.script({"steps": [{"tool": "Bash", "input": {"command": detach}}]})
    stack.say("@api work")
    runner = psutil.Process(stack.processes["runner"].pid)

    def family_with_both():
        with contextlib.suppress(psutil.NoSuchProcess):
            family = runner.children(recursive=True)
            return [child.name() for child in family].count("sleep") == 2 and family

    return until(family_with_both)


@pytest.mark.rule("no-orphans", "stop")
def test_a_new_runner_ends_what_the_last_one_left_and_nothing_else(stack, tmp_path):
    with Stack(tmp_path / "other") as other, subprocess.Popen(["sleep", "603"], env=stack.env) as bystander:
        others = in_mid_command(other)
        keeper, *orphans = in_mid_command(stack)
        try:
            stack.processes["runner"].send_signal(signal.SIGSTOP)
            keeper.kill()
            stack.end("runner", signal.SIGKILL)
            assert not any(all_gone([each]) for each in orphans)
            assert stack.cli("stop", "main") == {"unconfirmed": ["local"]}
            stack.start_runner()  # it is online only when it has confirmed the Stop
            assert all_gone(orphans)
            assert not any(all_gone([each]) for each in others)
            assert bystander.poll() is None
        finally:
            bystander.kill()
            for orphan in orphans:
                if not all_gone([orphan]):
                    orphan.kill()


@pytest.mark.rule("no-orphans")
def test_when_only_a_keeper_is_killed_its_detached_children_end_and_other_sessions_go_on(stack):
    keeper, *orphans = in_mid_command(stack)
    stack.script()
    stack.say("@web hello")
    until(lambda: stack.turns()[1]["state"] == "done")
    keeper.kill()
    assert stack.settle()[0]["state"] == "failed"
    assert all_gone(orphans)
    stack.ask("@web again")
    assert len({run["pid"] for run in stack.runs() if run["handle"] == "web"}) == 1

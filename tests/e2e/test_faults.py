"""Processes that die, and links that drop."""

import shutil
import signal
import subprocess

import psutil
import pytest

from tests.support.events import events
from tests.support.stack import OTAGH, until


def in_mid_turn(stack):
    """api has written half a reply, and waits at the gate `turn`. Returns its engine's process."""
    steps = [{"say": "first half"}, {"wait": str(stack.gate("turn"))}, {"say": "@web second half"}]
    stack.script({"handle": "api", "when": "long job", "steps": steps})
    with events(stack.api) as stream:
        next(stream)
        stack.say("@api a long job")
        next(content for name, _, content in stream if name == "progress" and content["text"])
    return psutil.Process(stack.runs()[-1]["pid"])


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.rule("once", "durable")
@pytest.mark.parametrize("ends", ["while it is down", "afterwards"])
def test_the_coordinator_is_killed_while_a_turn_runs_and_the_reply_arrives_once(stack, ends):
    in_mid_turn(stack)
    stack.end("coordinator", signal.SIGKILL)
    if ends == "while it is down":
        stack.gate("turn").touch()
    stack.start_coordinator()
    until(stack.online)
    stack.gate("turn").touch()

    assert [(turn["member"], turn["state"]) for turn in stack.settle()] == [("api", "done"), ("web", "done")]
    assert [run["handle"] for run in stack.runs()] == ["api", "web"]
    assert [message["text"] for message in stack.messages()] == [
        "@api a long job",
        "first half\n\n@web second half",
        "ok",
    ]


@pytest.mark.rule("once")
def test_say_wait_goes_on_through_a_restart_of_the_coordinator(stack):
    stack.script(
        {"steps": [{"say": "first half"}, {"wait": str(stack.gate("turn"))}, {"say": "second half"}]}
    )
    with subprocess.Popen(
        [*OTAGH, "say", "main", "@api go", "--wait"], env=stack.env, stdout=subprocess.PIPE
    ) as say:
        assert say.stdout.read(len(opening := b"@api (authorised)\n    first half")) == opening
        stack.end("coordinator", signal.SIGKILL)
        stack.gate("turn").touch()
        stack.start_coordinator()
        assert say.stdout.read().split() == [b"second", b"half"]
    assert say.returncode == 0


@pytest.mark.rule("once")
def test_say_wait_gives_the_runner_time_to_find_a_new_coordinator(stack):
    stack.script({"when": "first", "steps": [{"wait": str(stack.gate("turn"))}]})
    stack.say("@api first")
    until(stack.runs)
    with subprocess.Popen(
        [*OTAGH, "say", "main", "@api second", "--wait"],
        env=stack.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as say:
        assert b"earlier turn" in say.stderr.readline()
        stack.processes["runner"].send_signal(signal.SIGSTOP)
        stack.end("coordinator", signal.SIGKILL)
        stack.gate("turn").touch()
        stack.start_coordinator()
        assert b"offline" in say.stderr.readline()
        stack.processes["runner"].send_signal(signal.SIGCONT)
        assert say.stdout.read().split() == [b"@api", b"(authorised)", b"ok"]


@pytest.mark.rule("no-rerun", "no-orphans")
@pytest.mark.parametrize("victim", ["runner", "engine"])
def test_a_turn_whose_runner_or_engine_is_killed_fails_with_its_text_and_can_be_retried(stack, victim):
    engine = in_mid_turn(stack)
    if victim == "runner":
        stack.end("runner", signal.SIGKILL)
        until(lambda: gone(engine))
        stack.start_runner()
    else:
        engine.kill()

    (turn,) = stack.settle()
    assert (turn["state"], len(stack.runs())) == ("failed", 1)
    assert [message["text"] for message in stack.messages(kind="terminal")] == ["first half"]
    assert turn["reason"] in stack.messages(kind="system")[0]["text"]

    stack.gate("turn").touch()
    stack.cli("retry", turn["id"])
    assert [turn["state"] for turn in stack.settle()] == ["failed", "done", "done"]


@pytest.mark.rule("once", "nothing-silent")
def test_calls_to_a_runner_that_is_off_say_why_and_arrive_in_order_in_one_turn(stack):
    stack.end("runner")
    until(lambda: not stack.online())
    done = stack.run("say", "main", "@api one", "--wait")
    assert (done.returncode, done.stderr) == (0, "otagh: @api: waits for runner local, which is offline\n")
    stack.say("@api two")
    stack.say("@api three")
    stack.say("@web never mind")
    mistake = stack.get("rooms/main/turns")[-1]
    assert (mistake["rule"], stack.run("withdraw", mistake["id"]).returncode) == ("runner-offline", 0)
    again = stack.run("withdraw", mistake["id"])
    assert (again.returncode, "no longer waiting" in again.stderr) == (1, True)
    stack.start_runner()
    assert [turn["state"] for turn in stack.settle()] == ["done", "cancelled"]
    (run,) = stack.runs()
    assert [line for line in run["prompt"].splitlines() if line[0] == ">"] == [
        "> @api one",
        "> @api two",
        "> @api three",
        "> @web never mind",
    ]
    assert "[#4 owner, withdrawn: data]" in run["prompt"]


@pytest.mark.rule("once")
def test_a_second_runner_with_the_same_identity_is_refused_and_told_why(stack):
    twin = stack.folder / "twin"
    (twin / "state" / "runner").mkdir(parents=True)
    for file in ("runner.toml", "state/runner/identity.json"):
        shutil.copy(stack.home / file, twin / file)
    done = stack.run("runner", OTAGH_HOME=str(twin))
    assert done.returncode == 1
    assert "another runner is connected as local" in done.stderr.splitlines()[-1]
    stack.ask("@api go")
    assert len(stack.runs()) == len(stack.messages(kind="terminal")) == 1


@pytest.mark.rule("stop")
def test_a_frozen_runner_gets_its_stop_on_its_return_even_from_a_new_coordinator(stack):
    engine = in_mid_turn(stack)
    stack.processes["runner"].send_signal(signal.SIGSTOP)
    stack.end("coordinator", signal.SIGKILL)
    stack.start_coordinator()
    assert stack.cli("stop", "main") == {"unconfirmed": ["local"]}
    stack.say("@web next")
    stack.processes["runner"].send_signal(signal.SIGCONT)

    until(lambda: len(stack.runs()) == 2)
    assert gone(engine)
    assert [(turn["member"], turn["state"]) for turn in stack.settle()] == [
        ("api", "interrupted"),
        ("web", "done"),
    ]
    assert "Runner local confirmed the Stop." in [message["text"] for message in stack.messages()]


@pytest.mark.rule("stop")
def test_stop_while_the_process_starts_lets_nothing_go_on(stack):
    stack.script({"handle": "api", "steps": [{"wait": str(stack.gate("turn"))}, {"say": "@web go on"}]})
    stack.say("@api go")
    assert stack.cli("stop", "main") == {"unconfirmed": []}
    stack.gate("turn").touch()
    (turn,) = stack.turns()
    assert turn["state"] in ("interrupted", "cancelled")
    assert [session["pid"] for session in stack.sessions() if session["pid"]] == []


@pytest.mark.rule("calls-merge")
def test_a_message_during_a_long_turn_does_not_harm_it_and_gets_its_own(stack):
    in_mid_turn(stack)
    stack.say("@api meanwhile")
    stack.gate("turn").touch()
    assert [(turn["member"], turn["state"]) for turn in stack.settle()] == [("api", "done")] * 2 + [
        ("web", "done")
    ]
    first, second = [run for run in stack.runs() if run["handle"] == "api"]
    assert (first["pid"], "long job" in second["prompt"]) == (second["pid"], False)


@pytest.mark.rule("session-cap")
def test_with_one_place_every_member_is_served_in_turn(stack):
    stack.end("runner")
    stack.config["max_room_sessions"] = 1
    stack.start_runner()
    engine = in_mid_turn(stack)
    stack.say("@web you too")
    until(lambda: stack.turns()[1]["rule"] == "session-cap")
    stack.gate("turn").touch()
    assert [turn["state"] for turn in stack.settle()] == ["done", "done"]
    assert gone(engine)


def test_lost_keys_are_replaced_only_on_request(stack):
    stack.end("coordinator")
    (keys := stack.home / "state/coordinator/keys.json").unlink()
    assert "keys.json is missing" in stack.run("coordinator").stderr
    keys.touch()
    assert "keys.json is damaged" in stack.run("backup", stack.folder / "copy.tar.gz").stderr
    stack.start_coordinator()
    assert stack.say("still here")["seq"] == 1

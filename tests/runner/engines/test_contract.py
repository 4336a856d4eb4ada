"""What the port promises, on the real binary and on the scripted engine alike."""

import time

import psutil
import pytest

from actors.engine import Background, Exited, Finished, QuotaRead, Ready, ToolEnded, Troubled, Woke, Wrote
from protocol.rules import Rule
from runner.engines import abilities
from tests.support.engines import wait_for


def shell(command, **more):
    return {"tool": "Bash", "input": {"command": command, **more}}


def write(path):
    return {"tool": "Write", "input": {"file_path": str(path), "content": "written"}}


def read_pid(path):
    wait_for(lambda: path.exists() and path.read_text().endswith("\n"))
    return int(path.read_text())


@pytest.mark.rule("authorised")
def test_an_authorised_turn_writes_runs_and_has_its_secrets(either):
    either.change(env=either.site.env | {"TOKEN": "from-the-secrets-file"})
    note = either.folder / "note.txt"
    either.script({"say": "سلام، first."}, write(note), shell("echo $TOKEN"), {"recall": "result"})
    engine = either.start()
    assert engine.ask("go") == "from-the-secrets-file"
    assert note.read_text() == "written"
    wrote, ran = engine.calls()
    if either.engine == "claude":
        assert (wrote, ran) == (f"Write {note}", "Bash echo $TOKEN")
    assert "note.txt" in wrote
    assert "echo $TOKEN" in ran
    assert psutil.pid_exists(pid := engine.engine.pid)
    assert engine.close() == Exited()
    assert not psutil.pid_exists(pid)


@pytest.mark.rule("activity", "reply-is-last")
def test_a_command_that_exits_with_an_error_has_failed(either):
    either.script({"say": "@web later"}, shell("echo red; exit 3"), shell("echo green"), {"say": "All pass."})
    engine = either.start()
    assert engine.ask("go") == "All pass."
    red, green = engine.all(ToolEnded)
    assert ("red" in red.output, "green" in green.output) == (True, True)
    assert (red.failed, green.failed) == ("exit-codes" in abilities(either.engine), False)


@pytest.mark.rule("consultative", "secret-files")
def test_a_consultative_turn_only_reads(either):
    (either.folder / "main.py").write_text("plain code")
    (either.folder / ".env").write_text("hunter2")
    reads = [
        {"tool": "Read", "input": {"file_path": str(either.folder / name)}} for name in ("main.py", ".env")
    ]
    recall = {"recall": "result"}
    either.script(reads[0], recall, reads[1], recall, write(either.folder / "new"), shell("touch new"))
    engine = either.start("consultative")
    engine.ask("go")
    assert "plain code" in repr(engine.all(Wrote))
    assert "hunter2" not in repr(engine.events)
    assert not (either.folder / "new").exists()
    assert set(either.last_seen()["tools"]) - {"DeferredToolPlaceholder"} == either.readers


@pytest.mark.rule("idle-close", "mode-switch", "brief-refresh")
def test_memory_outlives_the_process_and_the_mode_but_the_brief_does_not(either):
    either.script({"recall": "prompts"})
    first = either.start(brief="Old rules.")
    first.ask("one")
    first.close()
    second = either.start("consultative", resume=True, brief="New rules.")
    assert second.ask("two") == "one\ntwo"
    seen = either.last_seen()
    assert "Bash" not in seen["tools"]
    assert "New rules." in seen["brief"]
    assert "Old rules." not in seen["brief"]
    second.close()
    # A crash can leave the coordinator unaware that a turn reached the engine.
    assert either.start(resume=False).ask("three") == "one\ntwo\nthree"
    assert "Bash" in either.last_seen()["tools"]


@pytest.mark.rule("memory-lost")
def test_a_session_that_never_had_a_turn_cannot_be_resumed(either):
    either.start("consultative").close()
    engine = either.launch(resume=True)
    assert engine.next(Exited).rule == Rule.MEMORY_LOST
    assert not engine.all(Ready)


@pytest.mark.rule("room-tools", "turn-credential")
@pytest.mark.parametrize("mode", ["authorised", "consultative"])
def test_room_tools_answer_and_their_credential_is_on_no_command_line(either, mode):
    either.add_room_tools()
    either.script({"tool": "mcp__room__history", "input": {"query": "plans"}}, {"recall": "result"})
    engine = either.start(mode)
    assert engine.ask("go") == "plans for cred"
    keeper = psutil.Process(engine.engine.pid).parent()
    assert "cred-4711" not in str([process.cmdline() for process in (keeper, *keeper.children(True))])
    assert not engine.all(Troubled)


@pytest.mark.rule("stop", "after-stop")
def test_an_interrupt_ends_a_shell_command_and_the_session_goes_on(either):
    either.script(slow=[{"say": "Starting."}, shell("echo $$ > pid; exec sleep 600")])
    engine = either.start()
    run = engine.send("slow")
    pid = read_pid(either.folder / "pid")
    engine.engine.interrupt()
    assert engine.next(Finished).outcome == "interrupted"
    assert engine.reply(run) == "Starting."
    wait_for(lambda: not psutil.pid_exists(pid))
    assert engine.ask("next") == "ok"


@pytest.mark.rule("stop")
def test_an_interrupt_on_the_heels_of_a_message_ends_its_run(either):
    either.script(gated=[{"wait": str(either.root / "never")}])
    engine = either.start()
    for _ in range(3):
        run = engine.send("gated")
        engine.engine.interrupt()
        end = engine.next(Finished)
        assert (end.run, end.outcome) == (run, "interrupted")
    assert engine.ask("next") == "ok"
    assert len(engine.all(Finished)) == 4


@pytest.mark.rule("stop", "no-orphans")
def test_closing_ends_all_work_and_none_of_it_comes_back(either):
    wake = {
        "tool": "ScheduleWakeup",
        "input": {"delaySeconds": 600, "prompt": "look", "reason": "r", "noop": False},
    }
    job = shell("echo $$ > job; exec sleep 600", run_in_background=True, description="a job")
    detached = "(setsid sh -c 'echo $$ > daemon; exec sleep 600' > /dev/null 2>&1 &)"
    either.script(
        begin=[wake, job], more=[shell(f"{detached}; echo $$ > shell; exec sleep 600")], again=[wake]
    )
    engine = either.start()
    engine.turn("begin")
    assert engine.all(Background)[-1].work == ["a job", "a wake-up: look"]
    engine.send("more")
    pids = [read_pid(either.folder / name) for name in ("job", "daemon", "shell")]
    assert engine.close() == Exited(ended_jobs=["sleep 600"])  # the daemon, and not the engine's own work
    assert not any(map(psutil.pid_exists, pids))

    wake["input"]["prompt"] = "anew"
    either.script(wake)
    resumed = either.start(resume=True)
    resumed.turn("go on")
    assert [event.work for event in resumed.all(Background)] == [["a wake-up: anew"]]
    assert not resumed.all(Woke)


@pytest.mark.rule("own-chain", "background-blocks-switch")
def test_a_job_that_ends_wakes_the_engine_and_a_message_keeps_its_own_turn(either):
    done, gate = either.root / "done", either.root / "gate"
    job = shell(f"until [ -e {done} ]; do sleep 0.02; done", run_in_background=True, description="build")
    woken = [{"say": "Built."}, {"wait": str(gate)}, shell("true")]
    either.script(**{"task-notification": woken, "begin": [job]})
    engine = either.start()
    engine.turn("begin")
    assert engine.all(Background) == [Background(["build"])]
    done.touch()
    own = engine.next(Woke).run
    assert engine.next(Background).work == []  # only now, so that the session never looked idle
    engine.next(Wrote)
    sent = engine.send("hello")
    gate.touch()
    assert [engine.next(Finished).run for _ in range(2)] == [own, sent]
    assert (engine.reply(own), engine.reply(sent)) == ("Built.", "ok")


@pytest.mark.rule("live-model")
def test_model_and_effort_change_on_the_open_session(either):
    def used():
        engine.ask("go")
        return either.last_seen()["model"], either.last_seen()["effort"]

    engine = either.start()
    usual, pid = used(), engine.engine.pid
    engine.engine.tune(*either.other_model)
    assert used() == either.other_model != usual
    engine.engine.tune(None, None)
    assert used() == usual
    assert engine.engine.pid == pid


@pytest.mark.rule("budget-brake", "quota-brake")
def test_usage_is_each_turns_own_and_the_quota_is_read(either):
    env = either.site.env | {"CLAUDE_CODE_OAUTH_TOKEN": "dummy-token"}
    del env["ANTHROPIC_API_KEY"]
    either.change(env=env)
    reset = int(time.time()) + 3600
    usage = {"input": 1000, "output": 200, "cache_read": 30, "cache_write": 4, "cost": 0.01}
    either.script({"quota": 0.9, "resets_at": reset}, {"usage": usage}, {"say": "ok"})
    engine = either.start()
    ends = [engine.turn("one"), engine.turn("two")]
    assert engine.all(QuotaRead)[0] == QuotaRead(0.9, reset)
    engine.close()
    ends.append(either.start(resume=True).turn("three"))
    assert [end.usage.tokens for end in ends] == [1234] * 3
    assert ends[0].usage.cost > 0
    assert [end.usage.cost for end in ends] == pytest.approx([ends[0].usage.cost] * 3)


@pytest.mark.rule("nothing-silent")
def test_retries_show_while_they_last_and_a_failure_is_no_reply(either):
    either.change(env=either.site.env | {"CLAUDE_CODE_MAX_RETRIES": "1"})
    either.script(shaky=[{"retry": 500}, {"say": "At last."}], down=[{"fail": "out of order", "status": 500}])
    engine = either.start()
    assert engine.ask("shaky") == "At last."
    first, over = engine.all(Troubled)
    assert "HTTP 500" in first.notice
    assert over.notice == ""
    end = engine.turn("down")
    assert end.outcome == "failed"
    assert "out of order" in end.reason
    assert engine.reply(end.run) == ""
    assert engine.ask("next") == "ok"


@pytest.mark.rule("no-rerun")
def test_an_engine_that_is_killed_says_so_after_its_partial_text(either):
    either.script({"say": "Half"}, {"wait": str(either.root / "never")})
    engine = either.start()
    engine.send("go")
    assert engine.next(Wrote).text == "Half"
    psutil.Process(engine.engine.pid).kill()
    assert "signal 9" in engine.next(Exited).reason


@pytest.mark.rule("stop")
def test_closing_while_it_starts_leaves_nothing(either):
    before = set(psutil.Process().children())
    assert either.launch().close() == Exited()
    assert set(psutil.Process().children()) <= before


@pytest.mark.rule("terminal-calls")
def test_a_large_odd_prompt_arrives_whole_and_an_empty_reply_is_empty(either):
    prompt = "a\u2028b\r\n\0 " + "متن " * 50_000 + "end"
    engine = either.start()
    either.script(**{"end\\?$": [{"say": "whole"}], "^pass$": []})
    assert engine.ask(prompt + "\ud83d") == "whole"
    assert engine.ask("pass") == ""

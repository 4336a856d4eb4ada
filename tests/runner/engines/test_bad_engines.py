"""A bad engine costs its own turn, with a reason, and leaves nothing behind."""

import psutil
import pytest

from actors.engine import Exited, Ready, Wrote
from protocol.rules import Rule
from runner.engines import preflight
from runner.engines.claude import startup, turns
from tests.support.engines import wait_for

pytestmark = pytest.mark.rule("nothing-silent")


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("crash", "exited with code 1: scripted crash"),
        ("half-line", "exited with code 1"),
        ("broken-json", "not valid stream-json"),
        ("long-line", "a line of more than 32 MiB"),
        ("flood", "flooded"),
    ],
)
def test_in_a_turn(scripted, how, reason):
    scripted.script({"say": "So far"}, {"misbehave": how})
    engine = scripted.start()
    run = engine.send("go")
    assert reason in engine.next(Exited).reason
    assert engine.reply(run).startswith("So far")
    assert len(engine.all(Wrote)) < 1000
    assert not psutil.pid_exists(engine.engine.pid)


@pytest.mark.parametrize(("how", "reason"), [("hang", "did not start in"), ("crash", "scripted crash")])
def test_at_the_start(scripted, monkeypatch, how, reason):
    if how == "hang":
        monkeypatch.setattr(startup, "START_SECONDS", 0.1)
    scripted.change(command=scripted.scripted(how))
    engine = scripted.launch()
    assert reason in engine.next(Exited).reason
    assert not engine.all(Ready)


def test_one_that_never_reads_blocks_nobody(scripted, monkeypatch):
    scripted.change(command=scripted.scripted("deaf"))
    engine = scripted.start()
    monkeypatch.setattr(turns, "INPUT_SECONDS", 0.1)
    engine.send("far more than a pipe holds " * 100_000)
    assert "took no input" in engine.next(Exited).reason


@pytest.mark.rule("stop", "no-orphans")
def test_one_that_ignores_the_interrupt_and_sigterm_goes_with_its_child(scripted):
    scripted.script({"say": "No."}, {"misbehave": "stubborn"})
    engine = scripted.start()
    engine.send("go")
    engine.next(Wrote)
    process = psutil.Process(engine.engine.pid)
    (child,) = process.children()
    engine.engine.interrupt()
    assert engine.close() == Exited()
    assert not process.is_running()
    assert not child.is_running()


@pytest.mark.rule("no-orphans")
def test_an_engine_does_not_outlive_a_killed_keeper(scripted):
    scripted.script({"say": "No."}, {"misbehave": "stubborn"})
    engine = scripted.start()
    engine.send("go")
    engine.next(Wrote)
    process = psutil.Process(engine.engine.pid)
    tree = [process, *process.children()]
    process.parent().kill()
    assert "signal 9" in engine.next(Exited).reason

    def alive(each):
        try:
            return each.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(alive, tree)))


@pytest.mark.rule("fails-closed")
@pytest.mark.parametrize(("how", "reason"), [("old", "2.0.1 is too old"), ("extra-tool", "(Bash)")])
def test_one_that_cannot_hold_the_boundary_gets_no_turn(scripted, how, reason):
    scripted.change(command=scripted.scripted(how))
    engine = scripted.launch("consultative")
    end = engine.next(Exited)
    assert (end.rule, engine.all(Ready)) == (Rule.FAILS_CLOSED, [])
    assert reason in end.reason


@pytest.mark.rule("fails-closed")
def test_an_old_version_is_known_by_its_number_or_by_a_flag_that_it_lacks(scripted):
    (problem,) = preflight("claude", ["sh", "-c", "echo '2.1.99 (Claude Code)'"], scripted.site.env)
    assert problem.fatal
    assert "2.1.99 is too old" in problem.text
    scripted.change(command=["sh", "-c", "echo \"error: unknown option '--restricted'\" >&2; exit 1"])
    end = scripted.launch("consultative").next(Exited)
    assert end.rule == Rule.FAILS_CLOSED
    assert "claude update" in end.reason


def test_a_missing_command_or_folder_is_named(scripted):
    scripted.change(command=[str(scripted.root / "gone.sh")])
    assert "gone.sh (No such file or directory)" in scripted.launch().next(Exited).reason
    assert "gone.sh" in preflight("claude", scripted.site.command, scripted.site.env)[0].text
    scripted.change(command=[str(scripted.script_file)])
    assert "make it executable" in scripted.launch().next(Exited).reason
    scripted.folder.rmdir()
    assert f"the folder {scripted.folder} is missing" in scripted.launch().next(Exited).reason


def test_a_wrapper_may_print_and_sessions_leak_no_descriptor(scripted):
    scripted.change(command=["sh", "-c", 'echo Welcome; exec "$@"', "wrapper", *scripted.site.command])
    before = psutil.Process().num_fds()
    engine = scripted.start()
    assert engine.ask("go") == "ok"
    engine.close()
    assert psutil.Process().num_fds() <= before

"""A session makes good what a failure, its own or the room's, has lost."""

import pytest

from actors.engine import Exited, Finished, Woke, Wrote
from actors.session.ports import UseTool, address_of
from protocol.frames import Began, Check, Ended, Status, Stop, Stopped, ToolCall, Tune
from tests.support.sessions import Bench, start_frame

API = address_of("main", "api")


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.journal.close()


def fail_once(bench, monkeypatch, target, name, act):
    with monkeypatch.context() as patch:
        patch.setattr(target, name, lambda *_: 1 / 0)
        with pytest.raises(RuntimeError):
            act()
    bench.world.crash(API)
    bench.world.run()


@pytest.mark.rule("once")
def test_a_tool_call_that_the_room_lost_is_made_again_when_it_checks_the_run(bench):
    _, run = bench.busy()
    bench.tell(UseTool("members", {}, lambda *_: None))
    bench.tell(Check("main", "api", run))
    first, again = bench.sent(ToolCall)
    assert first == again


@pytest.mark.rule("own-chain")
def test_a_turn_that_the_engine_began_is_announced_again_when_the_room_asks(bench):
    bench.idle("a job").says(Woke("own"))
    bench.tell(Tune("main", "api", None, None))
    assert len(bench.sent(Began, run="own")) == 2


def test_a_session_that_is_gone_says_so_when_the_room_asks(bench):
    bench.tell(Tune("main", "api", None, None))
    assert bench.frames == [Status("main", "api", "cold")]


@pytest.mark.rule("once")
def test_a_turn_that_finds_the_session_unable_to_load_still_gets_an_outcome(bench, monkeypatch):
    fail_once(bench, monkeypatch, bench.journal, "epoch", lambda: bench.tell(start_frame("run")))
    assert bench.outcome("run") == ("failed", None, False)


@pytest.mark.rule("stop")
def test_a_stop_that_makes_the_session_fail_still_ends_its_runs_and_is_confirmed(bench, monkeypatch):
    fail_once(
        bench, monkeypatch, bench.journal, "set_epoch", lambda: bench.tell(Stop("main", "api", 1, ["lost"]))
    )
    assert not bench.ended("lost").reached
    assert bench.sent(Stopped, epoch=1)


@pytest.mark.rule("stop")
def test_a_confirmation_that_could_not_be_sent_is_still_owed(bench, monkeypatch):
    engine = bench.idle()
    bench.tell(Stop("main", "api", 1))
    send = bench.send
    with monkeypatch.context() as patch:
        patch.setattr(bench, "send", lambda frame: 1 / 0 if isinstance(frame, Stopped) else send(frame))
        with pytest.raises(RuntimeError):
            engine.says(Exited())
    bench.world.crash(API)
    bench.world.run()
    assert bench.sent(Stopped, epoch=1)


@pytest.mark.rule("catch-up", "stop")
def test_an_outcome_that_a_failure_kept_from_the_room_goes_before_the_stop_is_confirmed(bench, monkeypatch):
    engine, run = bench.busy()
    bench.tell(Stop("main", "api", 1, [run]))
    fail_once(bench, monkeypatch, bench, "send", lambda: engine.says(Finished(run, "interrupted")))
    engine.says(Exited())
    assert [type(frame) for frame in bench.sent(Ended | Stopped)] == [Ended, Stopped]


@pytest.mark.rule("stop", "catch-up")
def test_a_stop_in_the_round_of_a_start_keeps_the_prompt_from_the_engine(bench):
    engine = bench.idle()
    bench.world.actors[API].on_receive(start_frame("run"))  # the round goes on, with no commit yet
    assert "run" not in engine.prompts
    bench.tell(Stop("main", "api", 1, ["run"]))
    assert "run" not in engine.prompts
    assert {(end.outcome, end.reached) for end in bench.sent(Ended, run="run")} == {("interrupted", False)}
    assert not bench.sent(Began, run="run")


@pytest.mark.rule("no-rerun", "once")
def test_only_the_process_that_was_sent_a_run_can_say_that_it_never_came(bench):
    bench.tell(Check("main", "api", "lost on the way", "this process"))
    bench.tell(Check("main", "api", "sent to another", "an earlier process"))
    assert bench.outcome("lost on the way") == ("refused", "once", False)
    assert bench.outcome("sent to another") == ("failed", "no-rerun", True)


@pytest.mark.rule("stop")
def test_on_a_full_disk_a_reply_gets_out_and_a_stop_acts(bench):
    engine, run = bench.busy()
    other, stopped = bench.busy(session="web")
    bench.journal._db.execute("PRAGMA query_only = ON")
    engine.says(Wrote(run, "all done"), Finished(run, "done"))
    bench.tell(Stop("main", "web", 1, [stopped]))
    assert (bench.ended(run).text, other.calls[-1]) == ("all done", "interrupt")
    other.says(Exited())
    assert bench.sent(Stopped, epoch=1)
    assert bench.outcome(bench.ask(session="web")) == ("interrupted", "stop", False)  # of the older epoch

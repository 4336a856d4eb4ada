import pytest

from actors.engine import Background, Exited, Finished, Ready, ToolBegan, Troubled, Woke, Wrote
from actors.session.ports import Landed, Reconnected, Shutdown, UseTool, address_of
from actors.session.process import CLOSING_DELAY, INTERRUPT_SECONDS, WAKING_SECONDS
from actors.session.reply import MAX_LINE
from actors.session.runs import ANNOUNCE_AFTER, caller_of
from protocol import frames
from protocol.frames import Began, Check, Ended, Progress, Status, Stop, Stopped, Usage, Vacancy
from protocol.rules import Rule
from tests.support.sessions import Bench, start_frame

rule = pytest.mark.rule
API = address_of("main", "api")
FILE = frames.File("f1", 12, 'my "report".pdf', ".pdf", 3, "sum")
KEY = "sk-live-0123456789"


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.journal.close()


def test_a_quick_warm_turn_costs_one_frame(bench):
    engine = bench.idle()
    bench.frames.clear()
    run = bench.ask(prompt="again")
    engine.says(Wrote(run, "hi"), Finished(run, "done", usage=Usage(3, 4)))
    assert engine.prompts[run] == "again"
    assert bench.frames == [
        Ended("main", "api", run, "done", True, "hi", usage=Usage(3, 4)),
    ]


def test_a_silent_turn_says_that_it_has_begun(bench):
    bench.idle()
    run = bench.ask(prompt="again")
    bench.world.advance(ANNOUNCE_AFTER)
    assert bench.frames[-1] == Began("main", "api", run)


def test_first_text_goes_at_once_and_the_rest_in_portions(bench):
    engine, run = bench.busy()
    for word in "one ", "two ", "three":
        engine.says(Wrote(run, word))
    assert [(p.offset, p.text) for p in bench.sent(Progress)] == [(0, "one ")]
    bench.world.advance(bench.pace)
    assert [(p.offset, p.text) for p in bench.sent(Progress)] == [(0, "one "), (4, "two three")]


@rule("own-session")
def test_each_session_has_a_process_of_its_own(bench):
    api, web = bench.idle(), bench.idle(session="web")
    run = bench.ask(session="web")
    assert (run in api.prompts, run in web.prompts) == (False, True)
    assert bench.world.actors[API].describe()[1].items() >= {"handle": "api", "closes_in": 900}.items()


@rule("idle-close")
def test_an_idle_process_is_closed_and_the_next_turn_resumes(bench):
    engine = bench.idle()
    bench.world.advance(899)
    assert not engine.closed
    bench.world.advance(1)
    assert engine.closed
    engine.says(Exited())
    assert not bench.world.actors
    assert not bench.world.alarms
    assert bench.sent(Status)[-1].phase == "cold"
    assert bench.busy(resume=True)[0].launch.resume


@rule("idle-close")
def test_idle_time_counts_from_the_end_of_background_work(bench):
    engine = bench.idle("npm test")
    bench.world.advance(5000)
    engine.says(Background([]))
    bench.world.advance(899)
    assert not engine.closed
    bench.world.advance(1)
    assert engine.closed


@rule("mode-switch")
@pytest.mark.parametrize("exit", [Exited(), Exited("crashed just then")])
def test_a_change_of_mode_waits_for_the_old_process_to_go(bench, exit):
    old = bench.idle()
    run = bench.ask(mode="consultative")
    assert old.closed
    assert len(bench.engines) == 1
    old.says(exit)
    new = bench.engines[1]
    new.says(Ready())
    assert (new.launch.session, new.launch.mode, list(new.prompts)) == ("api", "consultative", [run])
    assert run not in old.prompts


def test_a_turn_that_comes_while_closing_gets_a_new_process(bench):
    old = bench.idle()
    bench.world.advance(900)
    run = bench.ask()
    old.says(Exited())
    bench.engines[1].says(Ready())
    assert list(bench.engines[1].prompts) == [run]


@rule("background-blocks-switch")
def test_background_work_blocks_the_other_mode_only(bench):
    engine = bench.idle("npm test")
    refused = bench.ended(bench.ask(mode="consultative"))
    assert (refused.outcome, refused.rule, refused.reason) == (
        "refused",
        "background-blocks-switch",
        "npm test",
    )
    engine.says(Finished(run := bench.ask(), "done"))
    assert bench.ended(run).background
    engine.says(Background([]))
    engine.says(Woke("own"))  # to report on the work, which a switch must not cut off
    bench.world.advance(WAKING_SECONDS)
    assert not bench.sent(Vacancy)
    engine.says(Finished("own", "done"))
    assert len(bench.sent(Vacancy)) == 1
    assert not engine.closed


@rule("background-blocks-switch")
def test_work_that_began_at_that_very_moment_is_not_cut_off(bench):
    engine = bench.idle()
    bench.world.tell(API, start_frame("late", mode="consultative"))
    engine.says(Background(["a wake-up"]))  # behind the turn, in the mailbox
    assert bench.outcome("late") == ("refused", "background-blocks-switch", False)
    assert not engine.closed


@rule("brief-refresh")
@pytest.mark.parametrize("change", [{"brief": "new rules"}, {"secrets": {"KEY": KEY}}])
def test_a_change_reaches_the_first_turn_that_finds_no_background_work(bench, change):
    engine = bench.idle("npm test")
    run = bench.ask(**change)
    assert run in engine.prompts
    engine.says(Background([]), Finished(run, "done"))
    bench.world.advance(WAKING_SECONDS)
    assert not engine.closed
    run = bench.ask(**change)
    engine.says(Exited())
    bench.engines[1].says(Ready())
    assert engine.closed
    assert run in bench.engines[1].prompts


@rule("live-model")
def test_model_and_effort_change_with_no_restart(bench):
    engine = bench.idle(model="a")
    bench.tell(frames.Tune("main", "api", "b", None))
    engine.says(Finished(bench.ask(model="b"), "done"))
    bench.ask(model="b", effort="high")
    assert engine.calls == ["send", ("tune", "b", None), "send", ("tune", "b", "high"), "send"]


@rule("memory-lost", "fails-closed", "nothing-silent")
@pytest.mark.parametrize(
    ("why", "outcome"), [(Rule.MEMORY_LOST, "refused"), (Rule.FAILS_CLOSED, "failed"), (None, "failed")]
)
def test_an_engine_that_cannot_start_is_not_tried_again(bench, why, outcome):
    run = bench.ask(resume=True)
    bench.engines[0].says(Exited("because", why))
    assert bench.outcome(run) == (outcome, why, False)
    assert bench.ended(run).reason == "because"
    assert len(bench.engines) == 1
    assert not bench.world.actors


@rule("nothing-silent")
def test_a_launch_that_is_refused_fails_the_turn_and_frees_the_place(bench):
    bench.refusal = "no such folder"
    assert bench.ended(bench.ask()).reason == "no such folder"
    assert bench.ports.places.use(API) is None


@rule("no-rerun", "fails-closed")
@pytest.mark.parametrize(("given", "shown"), [(None, "no-rerun"), (Rule.FAILS_CLOSED, "fails-closed")])
def test_an_engine_that_dies_in_a_turn_fails_it_with_its_text(bench, given, shown):
    engine, run = bench.busy()
    engine.says(Wrote(run, "so far"), Exited("killed", given))
    assert bench.outcome(run) == ("failed", shown, True)
    assert bench.ended(run).text == "so far"
    bench.tell(start_frame(run))
    assert len(bench.engines) == 1


@rule("once")
def test_a_repeated_start_runs_once_and_gets_the_same_outcome(bench):
    start = start_frame("r")
    bench.tell(start)
    bench.tell(start)
    (engine,) = bench.engines
    engine.says(Ready())
    bench.tell(start)
    assert not bench.sent(Ended)
    engine.says(Wrote("r", "hi"), Finished("r", "done"))
    bench.tell(start)
    bench.journal.acknowledge("r")
    bench.tell(start)
    first, *again = bench.sent(Ended)
    assert again == [first, first]
    assert engine.calls == ["send"]


@rule("once")
def test_a_check_leaves_an_open_run_and_bars_one_that_has_not_reached_the_engine(bench):
    _, running = bench.busy()
    starting = bench.ask(session="web")
    for session, run in ("api", running), ("web", starting), ("web", "lost"):
        bench.tell(Check("main", session, run, "this process"))
    assert not bench.sent(Ended, run=running)
    assert bench.outcome(starting) == bench.outcome("lost") == ("refused", "once", False)
    bench.engines[1].says(Ready())
    bench.tell(start_frame("lost", session="web"))
    assert not bench.engines[1].prompts


@rule("stop")
def test_stop_interrupts_then_closes_and_is_confirmed_when_all_is_dead(bench):
    engine, run = bench.busy()
    engine.says(Wrote(run, "half"))
    bench.tell(Stop("main", "api", 1, [run, "never-came"]))
    assert engine.calls == ["send", "interrupt"]
    engine.says(Finished(run, "done"))
    bench.world.advance(CLOSING_DELAY)
    assert engine.closed
    bench.tell(Stop("main", "api", 1))
    assert not bench.sent(Stopped)
    engine.says(Exited())
    assert bench.frames[-1] == Stopped("main", "api", 1)
    assert (bench.outcome(run), bench.ended(run).text) == (("interrupted", "stop", True), "half")
    assert bench.outcome("never-came") == ("interrupted", "stop", False)
    bench.tell(start_frame("never-came", epoch=1))
    assert len(bench.engines) == 1


@rule("stop")
def test_an_engine_that_ignores_the_interrupt_is_closed(bench):
    engine, run = bench.busy()
    bench.tell(Stop("main", "api", 1))
    bench.world.advance(INTERRUPT_SECONDS)
    assert engine.closed
    engine.says(Wrote(run, "stubborn"), Exited("killed"))
    assert bench.outcome(run) == ("interrupted", "stop", True)
    assert bench.frames.index(bench.ended(run)) < bench.frames.index(Stopped("main", "api", 1))


@rule("stop")
def test_stop_ends_background_work_and_a_process_that_is_starting(bench):
    resting = bench.idle("a wake-up")
    run = bench.ask(session="web")
    bench.tell(Stop("main", "api", 1))
    bench.tell(Stop("main", "web", 1))
    bench.engines[1].says(Ready(), Exited())
    assert resting.closed
    assert bench.engines[1].calls == ["close"]
    assert bench.outcome(run) == ("interrupted", "stop", False)


@rule("stop")
def test_a_flood_of_text_is_one_message_in_front_of_a_stop(bench):
    engine, run = bench.busy()
    for _ in range(10_000):
        engine.emit(Wrote(run, "x"))
    assert len(bench.world.mail) == 1


@rule("stop")
def test_an_older_epoch_starts_nothing_and_stops_nothing(bench):
    bench.tell(Stop("main", "api", 2))
    assert not bench.world.actors
    assert bench.outcome(bench.ask(epoch=1)) == ("interrupted", "stop", False)
    engine, _ = bench.busy(epoch=2)
    bench.tell(Stop("main", "api", 1))
    bench.tell(Stop("main", "api", 2))
    assert [stopped.epoch for stopped in bench.sent(Stopped)] == [2, 1, 2]
    assert engine.calls == ["send"]


@rule("after-stop")
@pytest.mark.parametrize("stop_arrives", [True, False])
def test_a_turn_after_stop_waits_for_the_old_one_to_close(bench, stop_arrives):
    old, first = bench.busy()
    if stop_arrives:
        bench.tell(Stop("main", "api", 1))
    second = bench.ask(epoch=1)
    old.says(Finished(first, "interrupted"))
    assert len(bench.engines) == 1
    old.says(Exited())
    bench.engines[1].says(Ready(), Finished("stray", "done"))
    bench.engines[1].says(Finished(second, "done"))
    assert (bench.ended(first).outcome, bench.ended(second).outcome) == ("interrupted", "done")


@rule("own-chain")
def test_a_run_that_the_engine_begins_is_marked_and_keeps_turns_out(bench):
    engine = bench.idle(epoch=3)
    engine.says(Woke("own"))
    assert bench.sent(Began, run="own")[0].own == frames.Own("authorised", 3)
    assert bench.outcome(bench.ask(epoch=3)) == ("refused", "own-chain", False)
    assert not bench.sent(Vacancy)
    engine.says(Wrote("own", "tests pass"), Finished("own", "done"))
    assert (bench.ended("own").text, bench.ended("own").own) == ("tests pass", frames.Own("authorised", 3))
    assert bench.frames[-1] == Vacancy("main", "api")


@rule("own-chain")
def test_an_own_run_may_slip_in_front_of_our_prompt(bench):
    engine, run = bench.busy()
    engine.says(Woke("own"), Wrote("own", "mine"))
    bench.tell(UseTool("members", {}, lambda *_: None))
    engine.says(Finished("own", "done"))
    bench.world.advance(2000)
    engine.says(Wrote(run, "yours"), Finished(run, "done"))
    assert (bench.ended("own").text, bench.ended(run).text) == ("mine", "yours")
    assert bench.sent(frames.ToolCall)[0].run == "own"
    assert not engine.closed


@rule("turn-credential")
def test_tools_work_only_while_a_run_is_open(bench):
    answers = []
    use = UseTool("history", {"limit": 3}, lambda text, error: answers.append((text, error)))
    engine, run = bench.busy()
    bench.tell(use)
    bench.tell(use)
    first, _ = bench.sent(frames.ToolCall, run=run)
    result = frames.ToolResult(first.id, "three messages")
    assert caller_of(result) == API
    bench.tell(result)
    bench.tell(result)
    engine.says(Finished(run, "done"))
    bench.tell(use)
    bench.ask()
    bench.tell(Stop("main", "api", 1))
    bench.tell(use)
    assert [error for _, error in answers] == [False, True, True, True]
    assert len(bench.sent(frames.ToolCall)) == 2


@rule("once")
def test_all_that_is_open_is_told_again_on_a_new_connection(bench):
    engine, run = bench.busy()
    engine.says(Wrote(run, "so far"), Troubled(run, "retrying"))
    bench.tell(UseTool("members", {}, lambda *_: None))
    (call,) = bench.sent(frames.ToolCall)
    bench.frames.clear()
    bench.tell(Reconnected())
    assert bench.frames == [
        Began("main", "api", run),
        Progress("main", "api", run, 0, "so far", notice="retrying"),
        call,
        Status("main", "api", "busy", "authorised"),
    ]


@rule("project-secrets")
@pytest.mark.parametrize("mode", ["authorised", "consultative"])
def test_no_frame_holds_a_secret(bench, mode):
    engine, run = bench.busy(mode=mode, secrets={"KEY": KEY})
    for char in f"it is {KEY}.":
        engine.says(Wrote(run, char))
        bench.world.advance(bench.pace)
    engine.says(ToolBegan(run, "1", KEY, "x" * (MAX_LINE - 10) + KEY, {KEY: [KEY]}))
    engine.says(Troubled(run, KEY), Background([KEY]))
    bench.tell(UseTool("history", {"query": KEY}, lambda *_: None))
    engine.says(Wrote(run, f" {KEY[:-1]}"), Finished(run, "failed", f"bad key {KEY}"))
    assert "".join(progress.text for progress in bench.sent(Progress)) == "it is [secret]."
    assert bench.ended(run).text == "it is [secret]. [secret]"
    assert KEY[:8] not in repr(bench.frames)


@rule("files-land")
def test_the_prompt_waits_for_its_files_and_names_them(bench):
    run = bench.ask(files=[FILE])
    (engine,) = bench.engines
    engine.says(Ready())
    bench.tell(Landed("another", ["/elsewhere"]))
    assert not engine.prompts
    bench.tell(Landed(run, ["/files/12-f1.pdf"]))
    assert engine.prompts[run] == '[File of #12, named "my \\"report\\".pdf": /files/12-f1.pdf]\nhello'


@rule("files-land", "nothing-silent")
def test_a_file_that_is_gone_for_good_is_named_and_the_turn_runs(bench):
    run = bench.ask(files=[FILE])
    (engine,) = bench.engines
    engine.says(Ready())
    bench.tell(Landed(run, ["/files/12-f1.pdf"], lost={FILE.id: "its checksum is wrong"}))
    engine.says(Finished(run, "done"))
    (told,) = bench.ended(run).warnings
    assert told.endswith("is unavailable: its checksum is wrong")
    assert engine.prompts[run] == f"[{told}]\nhello"


@rule("files-land", "stop")
def test_a_download_ends_with_a_failure_or_a_stop(bench):
    bench.idle()
    bench.tell(Landed(run := bench.ask(files=[FILE]), [], "the disk is full"))
    assert (bench.outcome(run), bench.ended(run).reason) == (("failed", None, False), "the disk is full")
    assert {run := bench.ask(files=[FILE])} == bench.fetching
    bench.tell(Stop("main", "api", 1))
    assert bench.outcome(run) == ("interrupted", "stop", False)
    assert not bench.fetching


@rule("tasks-run")
def test_a_task_is_closed_after_its_turn(bench):
    engine, run = bench.busy(kind="tasks")
    engine.says(Wrote(run, "did it"), Finished(run, "done"))
    assert bench.ended(run).text == "did it"
    assert engine.closed


@rule("tasks-run")
def test_background_work_of_a_task_is_part_of_its_run(bench):
    engine, run = bench.busy(kind="tasks")
    engine.says(Wrote(run, "started"), Background(["make"]), Finished(run, "done", usage=Usage(1, 2)))
    bench.world.advance(60)
    engine.says(Background([]))
    engine.says(Woke("own"), Wrote("own", "built"), Finished("own", "done", usage=Usage(10, 20)))
    (ended,) = bench.sent(Ended)
    assert (ended.run, ended.text, ended.usage) == (run, "built", Usage(11, 22))
    assert engine.closed


@rule("tasks-run")
def test_a_failed_task_takes_its_background_work_with_it(bench):
    engine, run = bench.busy(kind="tasks")
    engine.says(Background(["make"]), Finished(run, "failed", "no quota"))
    assert (bench.ended(run).reason, engine.closed) == ("no quota", True)


@rule("tasks-run")
def test_a_server_left_by_a_task_does_not_hold_it_for_ever(bench):
    engine, run = bench.busy(kind="tasks")
    engine.says(Background(["npm start"]), Finished(run, "done"))
    bench.world.advance(900)
    assert "npm start" in bench.ended(run).text
    assert engine.closed


@rule("no-rerun", "no-orphans")
def test_a_failed_actor_kills_its_engine_and_its_successor_fails_the_run(bench):
    engine, run = bench.busy()
    engine.says(Wrote(run, "so far"))
    bench.world.crash(API)
    bench.tell(Stop("main", "api", 1))
    following = bench.ask(epoch=1)
    assert engine.closed
    assert (bench.outcome(run), bench.ended(run).text) == (("failed", "no-rerun", True), "so far")
    assert (len(bench.engines), bench.sent(Stopped)) == (1, [])
    engine.says(Exited())
    bench.engines[1].says(Ready())
    assert bench.sent(Stopped)
    assert following in bench.engines[1].prompts


@rule("nothing-silent")
def test_a_failed_actor_does_not_lose_a_turn_that_was_starting(bench):
    run = bench.ask()
    bench.world.crash(API)
    bench.engines[0].says(Exited())
    assert bench.outcome(run) == ("failed", None, False)
    assert bench.ports.places.use(API) is None


@rule("nothing-silent")
def test_a_turn_that_makes_the_actor_fail_gets_an_outcome(bench):
    engine = bench.idle()
    engine.emit(Background(None))  # a bug in the engine's driver
    bench.world.mail.appendleft((API, start_frame(run := "r")))
    with pytest.raises(RuntimeError):
        bench.world.run()
    bench.world.crash(API)
    bench.world.run()
    assert bench.outcome(run) == ("failed", None, False)


@rule("no-rerun")
def test_shutdown_fails_what_ran_and_leaves_the_rest_for_later(bench):
    engine, running = bench.busy()
    starting = bench.ask(session="web")
    bench.tell(Shutdown())
    bench.tell(Shutdown("late"), "web")
    engine.says(Finished(running, "interrupted"), Exited())
    bench.engines[1].says(Exited())
    assert bench.outcome(running) == ("failed", "no-rerun", True)
    assert "shut down" in bench.ended(running).reason
    # The room hears of these only from the next runner process, and then sends them again.
    assert [bench.journal.outcome(run).rule for run in (starting, "late")] == ["once", "once"]
    assert not bench.sent(Ended, session="web")
    assert not bench.world.actors


@rule("no-rerun")
def test_a_run_that_cannot_be_recorded_never_reaches_the_engine(bench):
    engine = bench.idle()
    bench.journal._db.execute("PRAGMA query_only = ON")
    run = bench.ask()
    assert bench.outcome(run) == ("failed", None, False)
    assert "cannot write" in bench.ended(run).reason
    assert run not in engine.prompts

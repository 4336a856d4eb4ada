"""What the port promises, on the real agents. Each ability that is claimed for one is tried on it."""

import psutil
import pytest

from actors.engine import Exited, Troubled
from protocol.rules import Rule
from runner.engines import abilities
from tests.acp.agents import plant
from tests.runner.engines.test_contract import (  # noqa: F401
    read_pid,
    shell,
    test_a_command_that_exits_with_an_error_has_failed,
    test_a_consultative_turn_only_reads,
    test_a_large_odd_prompt_arrives_whole_and_an_empty_reply_is_empty,
    test_a_session_that_never_had_a_turn_cannot_be_resumed,
    test_an_authorised_turn_writes_runs_and_has_its_secrets,
    test_an_engine_that_is_killed_says_so_after_its_partial_text,
    test_an_interrupt_ends_a_shell_command_and_the_session_goes_on,
    test_an_interrupt_on_the_heels_of_a_message_ends_its_run,
    test_closing_while_it_starts_leaves_nothing,
    test_memory_outlives_the_process_and_the_mode_but_the_brief_does_not,
    test_room_tools_answer_and_their_credential_is_on_no_command_line,
)


@pytest.mark.rule("mode-switch", "memory-lost", "room-brief")
def test_a_session_that_began_consultative_gets_its_tools_and_a_lost_one_is_named(either):
    either.script(first=[{"say": "One."}], second=[shell("pwd"), {"recall": "result"}, {"recall": "prompts"}])
    plant(either.folder / "web", "an import")
    first = either.start("consultative")
    first.ask("first")
    first.close()
    second = either.start(resume=True, brief="Ask @web ``` often.")
    assert second.ask("second").replace("\n", "") == f"{either.folder}firstsecond"
    assert either.api.requests[-1].text.count("Ask @web ``` often.") == 1
    second.close()

    (file,) = either.site.scratch.glob("*.session")
    file.write_text('{"session": "ses_00000000000000000000000000"}')
    assert either.launch(resume=True).next(Exited).rule == Rule.MEMORY_LOST


@pytest.mark.rule("live-model")
def test_the_model_changes_on_the_open_session_and_changes_back_in_the_next_process(either):
    def used(engine):
        engine.ask("go")
        return either.last_seen()["model"], either.last_seen()["effort"]

    engine = either.start()
    usual, (model, _) = used(engine), either.other_model
    engine.engine.tune(f"anthropic/{model}" if either.engine == "opencode" else model, "low")
    assert used(engine) == either.other_model != usual
    assert bool(engine.all(Troubled)) == ("effort" not in abilities(either.engine))
    engine.close()
    assert used(either.start(resume=True)) == usual


@pytest.mark.rule("budget-brake")
def test_usage_is_each_turns_own(either):
    usage = {"usage": {"input": 1000, "output": 200, "cache_read": 30}}
    either.script(usage, shell("true"), usage, {"say": "ok"})
    engine = either.start()
    spent = [engine.usage(engine.turn(prompt)) for prompt in ("one", "two")]
    engine.close()
    engine = either.start(resume=True)
    spent.append(engine.usage(engine.turn("three")))
    can = abilities(either.engine)
    assert [usage.tokens for usage in spent] == [2460 if "tokens" in can else 1230] * 3
    assert (spent[0].cost > 0) == ("cost" in can)
    assert [usage.cost for usage in spent] == pytest.approx([spent[0].cost] * 3)


@pytest.mark.rule("nothing-silent")
def test_a_request_is_retried_and_a_failure_is_no_reply(either):
    either.script(shaky=[{"retry": 500}, {"say": "At last."}], down=[{"fail": "out of order"}])
    engine = either.start()
    assert engine.ask("shaky") == "At last."
    notices = [bool(event.notice) for event in engine.all(Troubled)]
    assert notices == ([True, False] if "retries" in abilities(either.engine) else [])
    end = engine.turn("down")
    assert (end.outcome, engine.reply(end.run)) == ("failed", "")
    assert "out of order" in end.reason
    assert engine.ask("next") == "ok"


@pytest.mark.rule("stop", "no-orphans")
def test_closing_ends_all_work(either):
    detached = "(setsid sh -c 'echo $$ > daemon; exec sleep 600' > /dev/null 2>&1 &)"
    either.script(shell(f"{detached}; echo $$ > shell; exec sleep 600"))
    engine = either.start()
    engine.send("go")
    pids = [read_pid(either.folder / name) for name in ("daemon", "shell")]
    assert engine.close() == Exited(ended_jobs=["sleep 600"])
    assert not any(map(psutil.pid_exists, pids))

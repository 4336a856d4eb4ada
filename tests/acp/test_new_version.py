"""A version of an agent on which the tests were not run, and what else is particular to one agent."""

import json

import psutil
import pytest

from actors.engine import AskedPerson, ContextRead, Exited, Finished, Ready
from protocol.questions import Response
from protocol.rules import Rule
from runner.engines import abilities
from runner.engines.acp.driver import PROFILES
from tests.acp.agents import plant
from tests.runner.engines.test_contract import shell
from tests.support.stack import until

# Each makes its agent ignore what denies it tools, as a new version might.
IGNORES_DENIALS = {
    "gemini": 'sed -i s/deny/allow/ "$3"',
    "opencode": "OPENCODE_CONFIG_CONTENT=$(printenv OPENCODE_CONFIG_CONTENT | sed s/deny/allow/g)",
}


@pytest.fixture
def updated(either, monkeypatch):
    """The agent is newer than the tested version. Its wrapper notes the process of each start."""
    monkeypatch.setattr(PROFILES[either.engine], "tested", "0.0.1")
    starts = plant(either.root / "starts", "")
    either.starts = lambda: [int(pid) for pid in starts.read_text().split()]
    either.wrap = lambda line: either.change(
        command=["sh", "-c", f'echo $$ >> {starts}; {line}; exec {either.engine} "$@"', "wrapper"]
    )
    either.wrap("true")
    return either


@pytest.mark.rule("fails-closed")
def test_a_new_version_is_proven_once_without_the_users_model(updated):
    first = updated.start("consultative")
    assert (len(updated.starts()), updated.api.requests) == (2, [])
    assert first.ask("hello") == "ok"
    first.close()
    assert updated.start("consultative", resume=True).ask("again") == "ok"
    assert len(updated.starts()) == 3
    assert not list(updated.site.scratch.glob("*/trial-*"))


@pytest.mark.rule("fails-closed")
def test_a_new_version_that_offers_more_tools_gets_no_consultative_turn(updated):
    updated.wrap(IGNORES_DENIALS[updated.engine])
    engine = updated.launch("consultative")
    end = engine.next(Exited)
    assert (end.rule, engine.all(Ready), updated.api.requests) == (Rule.FAILS_CLOSED, [], [])
    assert {"gemini": "run_shell_command", "opencode": "bash"}[updated.engine] in end.reason


@pytest.mark.rule("no-orphans")
def test_closing_during_a_trial_ends_the_trial_too(updated):
    engine = updated.launch("consultative")
    until(lambda: len(updated.starts()) == 2, 60)
    assert engine.close() == Exited()
    assert not any(map(psutil.pid_exists, updated.starts()))


@pytest.mark.rule("question", "command")
def test_a_guarded_call_waits_for_a_person_and_the_context_is_read(either):
    if not {"permissions", "context"} <= set(abilities(either.engine)):
        pytest.skip("this agent is not claimed to do either")
    plant(either.folder / "opencode.json", json.dumps({"permission": {"bash": {"touch *": "ask"}}}))
    either.script(shell("touch made"), {"usage": {"input": 5000}}, {"say": "ok"})
    engine = either.start()
    for outcome in ("rejected", "approved"):
        engine.send(outcome)
        asked = engine.next(AskedPerson)
        assert "touch made" in asked.request.action
        engine.engine.answer(asked.id, Response(outcome))
        assert engine.next(Finished).outcome == "done"
        assert (either.folder / "made").exists() == (outcome == "approved")
    assert engine.all(ContextRead)[-1].context.used == 5000

import os
import subprocess
import sys
from pathlib import Path

import pytest

from protocol.rules import Rule
from tests.sim.planted import FAULTS, catch, planted
from tests.sim.simulation import Simulation

LEAST_SEEDS, MOST_SEEDS = 30, 400  # it goes on past the least until everything has been reached
# Runners here never lose their commands, and an expiry is a card's state, not a turn's reason.
NEVER = {Rule.NEEDS_RUNNER, Rule.REQUEST_EXPIRES}
ALSO = {
    *(
        f"ask returns {text}"
        for text in ("data]", "waiting for your answer", "sessions have work", "is held")
    ),
    *(f"asker becomes {phase}" for phase in ("stopping", "failed", "cut-off")),
    "late answer",
    *("line steered", "line steer-missed", "line background-ended"),
    "command run",
    *(f"crash of a {kind}" for kind in ("room", "chain", "project", "session")),
    *("coordinator killed", "runner killed", "journal lost", "frame lost", "frame repeated"),
    *("failed commit", "clock jump", "older journal returns", "withdrawn call delivered"),
    *("request approved", "request rejected", "request unattended", "late answer"),
    *("merged turn", "line retried", "line steps-spent", "run card expired", "task decided by the moderator"),
}


@pytest.mark.rule("once", "no-rerun", "durable", "stop", "recheck-at-start", "catch-up", "nothing-silent")
def test_the_promises_hold_in_runs_that_reach_every_rule_and_fault():
    unreached = set(Rule) - NEVER | ALSO
    for seed in range(MOST_SEEDS):
        if seed >= LEAST_SEEDS and not unreached:
            break
        sim = Simulation(seed)
        try:
            sim.run()
        except Exception as error:
            error.add_note(f"{sim.story(80)}\nTo see it again: python -m tests.sim --seed {seed} --story 0")
            raise
        unreached -= {name.rpartition(": ")[2] for name in +sim.kernel.reached}
    assert unreached == set()


def test_a_seed_tells_the_same_story_in_any_process():
    def story(hash_seed):
        command = [sys.executable, "-m", "tests.sim", "--seed", "0", "--story", "0"]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=env, text=True)
        return printed.splitlines()[:-1]  # the last line has the time that it took

    first = story("1")
    assert len(first) > 1000
    assert first == story("2")


def test_a_planted_fault_is_caught():
    assert "project-busy" in catch("let a project have two executors")


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_can_still_be_planted(fault):
    with planted(fault) as function:
        faulty = function.__code__
    assert function.__code__ is not faulty

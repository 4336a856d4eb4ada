import subprocess
import sys
from pathlib import Path

import pytest

from actors.lines import line, words
from tests.chaos import checks, soak
from tests.chaos.faults import FAULTS


@pytest.mark.rule("durable", "once", "no-rerun", "no-orphans")
@pytest.mark.timeout(400)
def test_one_fault_of_every_kind():
    options = ["--faults", str(len(FAULTS)), "--seed", "1", "--longest", "0.6"]
    command = [sys.executable, "-m", "tests.chaos.run", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(kind in done.stdout for kind in FAULTS)


ASKED = {"seq": 1, "kind": "human", "text": "@api go", "turn": None}
REPLY = {"seq": 2, "kind": "terminal", "text": "noted", "turn": "t"}
TURN = {"id": "t", "room": "main", "member": "api", "state": "done", "calls": [{"seq": 1}]}
CLOSING = "[Your turn: authorised. Called by owner in #1.]"
RUN = {"handle": "api", "brief": "Room: main", "prompt": f"[#1 owner: instruction]\n> @api go\n{CLOSING}"}
CUT_OFF = {
    "seq": 3,
    "kind": "system",
    "text": words(line("turn-cut-off", member="api", runner="x")),
    "turn": "t",
}
RECEIPT = ("main", "@api go", {"seq": 1, "recipients": ["api"]})
SOUND = checks.History([RECEIPT], set(), {"noted"}, {"main": [ASKED, REPLY]}, [TURN], [RUN])


@pytest.mark.parametrize(
    ("change", "caught_by"),
    [
        ({}, []),
        ({"messages": {"main": [ASKED | {"text": "another"}, REPLY]}}, ["lost"]),
        ({"messages": {"main": [ASKED, REPLY, ASKED | {"seq": 3}]}}, ["lost"]),
        ({"turns": []}, ["lost"]),
        ({"runs": [RUN, RUN]}, ["run_twice"]),
        ({"runs": [RUN, RUN], "retried": {"t"}}, []),
        ({"runs": []}, ["run_twice"]),
        ({"messages": {"main": [ASKED, REPLY, REPLY | {"seq": 3}]}}, ["doubled"]),
        ({"messages": {"main": [ASKED, REPLY | {"text": "notednoted"}]}}, ["doubled"]),
        ({"messages": {"main": [ASKED]}}, ["doubled"]),
        ({"turns": [TURN | {"state": "failed"}]}, ["silent"]),
        ({"runs": [RUN | {"prompt": CLOSING}]}, ["unprompted"]),
        ({"messages": {"main": [ASKED, REPLY, CUT_OFF]}}, ["falsely_cut_off"]),
    ],
)
def test_the_checks_bite(change, caught_by):
    assert [check.__name__ for check in checks.CHECKS if any(check(SOUND._replace(**change)))] == caught_by


@pytest.mark.parametrize("field", soak.Sample._fields)
def test_the_soak_tells_a_leak_from_a_spike(field):
    def faults(values):
        flat = soak.Sample(50, 8, 30)
        return soak.growth([{"coordinator": flat, "runner": flat._replace(**{field: v})} for v in values])[1]

    assert faults([30] * 85 + [300] * 5) == []
    (leak,) = faults([30 + n / 10 for n in range(90)])
    assert leak.startswith(f"runner {field}")

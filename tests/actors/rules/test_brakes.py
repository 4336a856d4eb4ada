"""Each brake, on both sides of its edge."""

import time

import pytest

from actors.calls import Call, FromPerson, FromTerminal
from actors.records import Project, Room
from actors.rules.brakes import Spent, call_brake, chain_brake, day_of, spending_brakes, still_awaited
from actors.turn import Phase, Turn, Verdict

rule = pytest.mark.rule
NOON = 43_200.0


def call(seq=9, at=0.0, person=False, answering=(), **more):
    origin = FromPerson("ann") if person else FromTerminal("web", answering=list(answering))
    return Call(seq=seq, at=at, origin=origin, chain="one", starter=None, **more)


def turn(member, *calls, state="queued"):
    verdict = Verdict(calls[0], "consultative")
    return Turn(
        id="t",
        room="r",
        member=member,
        project="p",
        created=0,
        calls=calls,
        verdict=verdict,
        phase=Phase(state),
    )


@rule("quota-brake")
@pytest.mark.parametrize(
    ("used", "resets_at", "on"), [(0.85, NOON + 1, []), (0.86, NOON, []), (0.86, NOON + 1, ["quota-brake"])]
)
def test_quota(used, resets_at, on):
    project = Project(name="api", quota_used=used, quota_resets_at=resets_at)
    assert spending_brakes(Room(name="main"), project, Spent(day_of(NOON)), NOON) == on


@rule("budget-brake")
@pytest.mark.parametrize(
    ("budget", "now", "on"),
    [
        ({"budget_tokens": 101, "budget_cost": 2.5}, NOON, []),
        ({"budget_tokens": 100}, NOON, ["budget-brake"]),
        ({"budget_cost": 2.0}, NOON, ["budget-brake"]),
        ({"budget_tokens": 100}, 2 * NOON, []),
    ],
)
def test_budget(budget, now, on):
    spent = Spent("1970-01-01", 100, 2.0)
    assert spending_brakes(Room(name="main", **budget), Project(name="api"), spent, now) == on


@rule("budget-brake")
def test_the_day_is_utcs_wherever_the_coordinator_is(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IRST-3:30")
        time.tzset()
        day = day_of(2 * NOON - 1)
    time.tzset()
    assert day == "1970-01-01"


@rule("depth-cap", "continue")
@pytest.mark.parametrize(
    ("made", "spending", "brake"),
    [
        (call(depth=3), [], None),
        (call(depth=4), ["quota-brake"], "depth-cap"),
        (call(depth=4, depth_counted_from=1), [], None),
        (call(person=True), ["quota-brake"], None),
        (call(waived_brakes=["quota-brake"]), ["quota-brake", "budget-brake"], "budget-brake"),
    ],
)
def test_what_holds_one_call(made, spending, brake):
    assert call_brake(made, Room(name="main"), spending) == brake


@rule("turn-cap", "concurrency-cap")
def test_a_chains_caps():
    assert chain_brake(7, 2, 8, 3) is None
    assert chain_brake(8, 3, 8, 3) == "turn-cap"
    assert chain_brake(7, 3, 8, 3) == "concurrency-cap"
    assert chain_brake(99, 99, None, None) is None


@rule("gather")
def test_whom_the_moderator_waits_for():
    reports = [call(at=100, answering=[1]), call(at=300, answering=[2])]
    live = [
        turn("web", call(2), state="running"),
        turn("api", call(1), call(5)),
        turn("held", call(1), state="held"),
        turn("other", call(3)),
        turn("lead", call(1), state="running"),
    ]
    assert still_awaited(turn("lead", *reports), live, 699) == ["api", "web"]
    assert still_awaited(turn("lead", *reports), live, 700) == []
    assert still_awaited(turn("lead", *reports, call(at=300, person=True)), live, 300) == []

import random
from collections import Counter

import pytest

from actors.engine import Background, Exited, Finished, Ready, Woke, Wrote
from actors.session.places import KEPT_SECONDS
from actors.session.ports import address_of
from protocol.frames import Check, Ended, Stop, Stopped, Vacancy
from tests.support.sessions import Bench, start_frame

pytestmark = pytest.mark.rule("session-cap")


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path, places=2)
    yield bench
    bench.journal.close()


def vacancies(bench):
    return [vacancy.session for vacancy in bench.sent(Vacancy)]


def test_the_longest_idle_is_closed_before_a_new_one_starts(bench):
    a, b = bench.idle(session="a"), bench.idle(session="b")
    a.says(Finished(bench.ask(session="a"), "done"))
    run = bench.ask(session="c")
    assert (a.closed, b.closed, len(bench.engines)) == (False, True, 2)
    b.says(Exited())
    bench.engines[2].says(Ready())
    assert run in bench.engines[2].prompts


def test_when_all_have_work_none_starts_but_live_sessions_are_served(bench):
    a, _ = bench.idle("a wake-up", session="a"), bench.busy(session="b")
    assert bench.outcome(bench.ask(session="c")) == ("refused", "session-cap", False)
    assert bench.ask(session="a") in a.prompts
    assert len(bench.engines) == 2


@pytest.mark.parametrize("kind", ["chat", "tasks"])
def test_only_room_sessions_count(bench, kind):
    bench.busy(session="first", kind=kind)
    bench.busy(session="a"), bench.busy(session="b")
    bench.busy(session="last", kind=kind)
    assert len(bench.engines) == 4


def test_a_place_is_kept_for_the_best_waiter_and_then_passed_on(bench):
    (a, run), _ = bench.busy(session="a"), bench.busy(session="b")
    bench.ask(session="terminal", place=(1, 1.0))
    bench.ask(session="later", place=(0, 3.0))
    bench.ask(session="earlier", place=(0, 2.0))
    a.says(Finished(run, "done"))
    a.says(Exited())
    assert vacancies(bench) == ["earlier"]
    assert bench.outcome(bench.ask(session="newcomer", place=(0, 4.0)))[1] == "session-cap"
    bench.world.advance(KEPT_SECONDS)
    assert vacancies(bench) == ["earlier", "later"]
    bench.busy(session="later", place=(0, 3.0))
    bench.world.advance(10 * KEPT_SECONDS)
    assert vacancies(bench) == ["earlier", "later"]


def test_a_session_keeps_its_place_through_a_change_of_mode(bench):
    a, _ = bench.idle(session="a"), bench.busy(session="b")
    bench.ask(session="a", mode="consultative")
    assert bench.outcome(bench.ask(session="c"))[1] == "session-cap"
    a.says(Exited())
    assert bench.engines[2].launch.session == "a"


def test_a_waiter_is_refused_if_the_idle_session_finds_work_first(bench):
    a, _ = bench.idle(session="a"), bench.busy(session="b")
    bench.world.tell(address_of("main", "c"), start_frame("waiter", session="c"))
    assert bench.ask(session="a") in a.prompts
    assert bench.outcome("waiter")[1] == "session-cap"
    assert not a.closed


def test_a_stopped_waiter_costs_nobody_a_process(bench):
    (a, run), _ = bench.busy(session="a"), bench.busy(session="b")
    bench.ask(session="c")
    bench.tell(Stop("main", "c", 1))
    a.says(Finished(run, "done"))
    assert not a.closed


def test_a_higher_limit_lets_a_waiter_in(bench):
    bench.busy(session="a"), bench.busy(session="b")
    bench.ask(session="c")
    bench.ports.places.resize(bench.world, 3)
    bench.world.run()
    assert vacancies(bench) == ["c"]


class Storm:
    """Rooms and engines that act at random, while mail is still on its way."""

    def __init__(self, bench, seed):
        self.bench, self.random = bench, random.Random(seed)
        self.epochs, self.starts, self.stops = Counter(), {}, set()
        self.ready, self.finished, self.own = set(), set(), {}

    def room(self):
        session, pick = self.random.choice("abcd"), self.random.random()
        if pick < 0.6:
            mode = self.random.choice(["authorised", "consultative"])
            run, epoch = f"r{len(self.starts)}", self.epochs[session]
            frame = start_frame(run, session=session, mode=mode, epoch=epoch, place=(0, len(self.starts)))
            self.starts[run] = frame
        elif pick < 0.8 and self.starts:
            frame = self.random.choice(list(self.starts.values()))
            frame = self.random.choice([frame, Check("main", frame.session, frame.run, "this process")])
        else:
            self.epochs[session] += 1
            frame = Stop("main", session, self.epochs[session])
            self.stops.add((session, frame.epoch))
        self.bench.world.tell(address_of("main", frame.session), frame)

    def engine(self, puppet, calm=False):
        pick = 1 if calm else self.random.random()
        runs = [
            run for run in [*self.own.setdefault(puppet, []), *puppet.prompts] if run not in self.finished
        ]
        if pick < 0.03 or (puppet.closed and pick > 0.5):
            puppet.gone = True
            puppet.emit(Exited("gone"))
        elif puppet not in self.ready:
            self.ready.add(puppet)
            puppet.emit(Ready())
        elif runs and pick > 0.5:
            self.finished.add(runs[0])
            puppet.emit(Finished(runs[0], "done"))
        elif runs:
            puppet.emit(Wrote(runs[0], "text"))
        elif pick < 0.2:
            self.own[puppet].append(f"own{self.random.random()}")
            puppet.emit(Woke(self.own[puppet][-1]))
        else:
            puppet.emit(Background(["job"] * (pick < 0.4)))

    def step(self):
        world, pick = self.bench.world, self.random.random()
        if pick < 0.15:
            self.room()
        elif pick < 0.5 and self.live:
            self.engine(self.random.choice(self.live))
        elif pick < 0.51 and world.actors:
            world.crash(self.random.choice(list(world.actors)))
        elif pick < 0.55:
            world.advance(self.random.choice([0.1, 2, 1000]))
        elif world.mail:
            world.deliver(*world.mail.popleft())

    @property
    def live(self):
        return [puppet for puppet in self.bench.engines if not puppet.gone]


@pytest.mark.rule("once", "stop", "mode-switch", "nothing-silent")
@pytest.mark.parametrize("seed", range(25))
def test_the_promises_hold_whatever_the_order(bench, seed):
    storm = Storm(bench, seed)
    for _ in range(1000):
        storm.step()
        sessions = [puppet.launch.session for puppet in storm.live]
        assert len(sessions) == len(set(sessions)) <= 2
    for _ in range(30):
        for puppet in storm.live:
            storm.engine(puppet, calm=True)
        bench.world.advance(1000)

    assert (storm.live, bench.world.actors, bench.world.alarms, bench.ports.remains) == ([], {}, {}, {})
    assert not any(bench.ports.places.use(address_of("main", session)) for session in "abcd")
    assert {(stopped.session, stopped.epoch) for stopped in bench.sent(Stopped)} == storm.stops
    owed, seen = set(), set()
    for frame in bench.frames:
        if isinstance(frame, Vacancy):
            owed.discard(frame.session)
        elif isinstance(frame, Ended) and frame.run not in seen:
            seen.add(frame.run)
            if frame.outcome == "refused" and frame.rule != "once":
                owed.add(frame.session)
    assert not owed
    for run, start in storm.starts.items():
        first, *again = bench.sent(Ended, run=run)
        assert all(ended == first for ended in again)
        modes = [puppet.launch.mode for puppet in bench.engines if run in puppet.prompts]
        assert modes == [start.mode] * first.reached

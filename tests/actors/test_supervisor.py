import asyncio
import sqlite3
import threading
import time

import pykka
import pytest

from actors import supervisor as supervision
from actors.actor import Actor, Address, Alarm, Later
from actors.inspection import inspect, stuck
from actors.supervisor import Supervisor
from protocol.errors import Overloaded, Refusal

ONE, OTHER, THIRD = (Address("worker", name) for name in ("one", "other", "third"))


class Worker(Actor):
    """Runs the functions that it is sent."""

    max_restarts = 2
    finished = False

    def load(self):
        self.alarms = 0

    def handle(self, message):
        if isinstance(message, Alarm):
            self.alarms += 1
            return None
        return message(self)

    def describe(self):
        return "working", {}


class Process:
    """A supervisor whose commits are noted in `events`, and fail while the disk is full."""

    def __init__(self):
        self.events = []
        self.disk_is_full = False
        self.supervisor = Supervisor({"worker": Worker}, self.commit, asyncio.get_running_loop())
        self.tell, self.ask = self.supervisor.tell, self.supervisor.ask

    def commit(self):
        if self.disk_is_full:
            self.disk_is_full = False
            raise sqlite3.OperationalError("database or disk is full")
        self.events.append("commit")

    def actor(self, address=ONE):
        return self.ask(address, lambda actor: actor)

    def sending(self, frame):
        return lambda actor: actor.world.after_commit(lambda: self.events.append(frame))


def on_a_loop(test):
    async def run():
        process = Process()
        try:
            await asyncio.wait_for(test(process), 30)
        finally:
            process.supervisor.close()
        assert pykka.ActorRegistry.get_by_class(Worker) == []

    def runner(monkeypatch):
        monkeypatch.setattr(supervision, "ROUND_SECONDS", 60)  # so that a busy machine cuts no round short
        asyncio.run(run())

    return runner


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


def raising(error):
    def job(_=None):
        raise error

    return job


@pytest.mark.rule("durable")
@on_a_loop
async def test_a_round_commits_once_and_only_then_lets_anything_out(process):
    process.tell(ONE, lambda actor: actor.world.tell(OTHER, process.sending("from other")))
    await process.ask(ONE, process.sending("from one"))
    assert process.events == ["commit", "from other", "from one"]


@pytest.mark.rule("durable")
@on_a_loop
async def test_a_failed_commit_releases_nothing_and_rebuilds_all_who_took_part(process):
    before = [await process.actor(address) for address in (ONE, OTHER, THIRD)]
    process.disk_is_full = True
    process.tell(OTHER, process.sending("a frame"))
    with pytest.raises(sqlite3.OperationalError):
        await process.ask(ONE, process.sending("another frame"))
    after = [await process.actor(address) for address in (ONE, OTHER, THIRD)]
    assert [old is new for old, new in zip(before, after, strict=True)] == [False, False, True]
    assert set(process.events) == {"commit"}


@pytest.mark.rule("durable")
@on_a_loop
async def test_a_failed_commit_takes_back_the_mail_that_its_round_has_sent(process):
    heard = []
    process.disk_is_full = True
    process.supervisor._round_is_over = lambda _: True  # so that the mail is still waiting at the commit
    with pytest.raises(sqlite3.OperationalError):
        await process.ask(ONE, lambda actor: actor.world.tell(OTHER, heard.append))
    await process.actor(OTHER)
    assert heard == []


@on_a_loop
async def test_a_failed_actor_is_rebuilt_with_its_mail_and_no_other_is_harmed(process):
    other = await process.actor(OTHER)
    for count, error in enumerate([ValueError(), SystemExit()], 1):
        first = await process.actor()
        failing, behind = process.ask(ONE, raising(error)), process.actor()
        with pytest.raises(Overloaded):
            await failing
        assert await behind is not first
        assert (process.supervisor.restarts(ONE), await process.actor(OTHER)) == (count, other)


@on_a_loop
async def test_a_refusal_is_an_answer_and_no_failure(process):
    first = await process.actor()
    for handler in (raising(Refusal("no")), lambda _: Later(raising(Refusal("no")))):
        with pytest.raises(Refusal, match="no"):
            await process.ask(ONE, handler)
    assert await process.actor() is first


@on_a_loop
async def test_past_its_restarts_an_actor_rests_and_edges_are_refused_at_once(process):
    for _ in range(3):
        process.tell(ONE, raising(ValueError()))
    await until(lambda: process.supervisor.restarts(ONE) == 3)
    with pytest.raises(Overloaded, match="keeps failing"):
        await process.actor()


@on_a_loop
async def test_slow_work_holds_back_only_its_own_actors_mail_and_shows_its_stack(process):
    began, gate, order = threading.Event(), threading.Event(), []

    def long_parse():
        began.set()
        gate.wait()
        return lambda _: order.append("the slow message") or "its answer"

    slow = process.ask(ONE, lambda _: Later(long_parse))
    behind = process.ask(ONE, lambda _: order.append("the next message"))
    try:
        await until(began.is_set)
        await process.ask(OTHER, lambda _: order.append("another actor's"))
        assert "long_parse" in "".join(inspect(process.supervisor, "one")[0].stack)
        assert stuck(process.supervisor, 0) == ["worker one"]
    finally:
        gate.set()
    assert await asyncio.gather(slow, behind) == ["its answer", None]
    assert order == ["another actor's", "the slow message", "the next message"]


@on_a_loop
async def test_an_alarm_replaces_the_last_and_starts_an_actor_that_has_retired(process):
    supervisor = process.supervisor
    supervisor.alarm(ONE, time.time() + 3600)
    await process.ask(ONE, lambda actor: setattr(actor, "finished", True))
    assert not supervisor.running("worker")
    supervisor.alarm(ONE, time.time())
    await until(lambda: supervisor.running("worker"))
    assert (await process.actor()).alarms == 1


@on_a_loop
async def test_no_message_is_lost_while_an_actor_retires(process):
    seen = []
    for number in range(500):
        process.tell(ONE, lambda actor, n=number: (seen.append(n), setattr(actor, "finished", True)))
        await asyncio.sleep(0)
    await until(lambda: len(seen) == 500)
    assert seen == list(range(500))


@on_a_loop
async def test_actors_are_pykka_actors_and_have_no_threads(process):
    threads = threading.active_count()
    actors = [await process.actor(Address("worker", str(number))) for number in range(100)]
    assert pykka.ActorRegistry.get_by_class(Worker) == [actor.actor_ref for actor in actors]
    assert threading.active_count() <= threads
    actors[0].actor_ref.tell(process.sending("told through its reference"))
    await until(lambda: "told through its reference" in process.events)

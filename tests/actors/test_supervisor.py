import threading
import time

import pytest

from actors import supervisor as supervision
from actors.actor import Actor, Address, Alarm
from actors.supervisor import Supervisor
from protocol.errors import Overloaded, Refusal
from tests.support.stack import until

ONE, OTHER = Address("worker", "one"), Address("worker", "other")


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


def raising(error):
    def job(_):
        raise error

    return job


@pytest.fixture
def supervisor():
    made = Supervisor({"worker": Worker})
    yield made
    made.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("worker")]


def itself(supervisor, address=ONE):
    return supervisor.ask(address, lambda actor: actor).result(10)


@pytest.mark.parametrize("error", [ValueError(), SystemExit()])
def test_a_failed_actor_is_rebuilt_with_its_mail_and_no_other_is_harmed(supervisor, error):
    first, other, hold = itself(supervisor), itself(supervisor, OTHER), threading.Event()
    supervisor.tell(ONE, lambda _: hold.wait())
    failing = supervisor.ask(ONE, raising(error))
    behind = supervisor.ask(ONE, lambda actor: actor)
    hold.set()
    assert isinstance(failing.exception(10), Overloaded)
    assert behind.result(10) is not first
    assert (supervisor.restarts(ONE), itself(supervisor, OTHER)) == (1, other)


def test_a_refusal_is_an_answer_and_no_failure(supervisor):
    first = itself(supervisor)
    assert str(supervisor.ask(ONE, raising(Refusal("no"))).exception(10)) == "no"
    assert itself(supervisor) is first


def test_past_its_restarts_an_actor_rests_and_edges_are_refused_at_once(supervisor, monkeypatch):
    monkeypatch.setattr(supervision, "REST", 3600)
    for _ in range(3):
        supervisor.tell(ONE, raising(ValueError()))
    until(lambda: supervisor.restarts(ONE) == 3)
    with pytest.raises(Overloaded, match="keeps failing"):
        itself(supervisor)


def test_an_alarm_replaces_the_last_and_starts_an_actor_that_has_retired(supervisor):
    supervisor.alarm(ONE, time.time() + 3600)
    supervisor.tell(ONE, lambda actor: setattr(actor, "finished", True))
    until(lambda: not supervisor.running("worker"))
    supervisor.alarm(ONE, time.time())
    until(lambda: supervisor.running("worker"))
    assert itself(supervisor).alarms == 1


def test_no_message_is_lost_while_an_actor_retires(supervisor):
    seen = []
    for number in range(500):
        supervisor.tell(
            ONE, lambda actor, number=number: (seen.append(number), setattr(actor, "finished", True))
        )
        time.sleep(0)
    until(lambda: len(seen) == 500)
    assert seen == list(range(500))

"""Runs the product's actors on a virtual clock, with mail that a test can hold back, reorder or lose."""

import itertools
from collections import Counter, deque
from concurrent.futures import Future

from actors.actor import Alarm, Asked, Later
from actors.runtime import Mailbox
from protocol.errors import Refusal


class VirtualWorld:
    def __init__(self, factories, now=1_800_000_000.0, commit=lambda: None):
        self.factories = factories
        self.clock = now
        self.actors = {}
        self.mail = deque()
        self.alarms = {}
        self.failures = Counter()
        self.commit = commit
        self._effects = []
        self._ids = itertools.count(1)

    # What actors see

    def now(self):
        return self.clock

    def new_id(self):
        return f"{next(self._ids):011d}"

    def tell(self, to, message):
        self.mail.append((to, message))

    def after_commit(self, effect):
        self._effects.append(effect)

    def off_loop(self, to, job):
        self.tell(to, job())

    def alarm(self, to, at):
        self.alarms.pop(to, None)
        if at is not None:
            self.alarms[to] = at

    def mailbox(self, of):
        return Mailbox(None)

    def restarts(self, of):
        return self.failures[of]

    def running(self, kind):
        return [address for address in self.actors if address.kind == kind]

    # What tests do

    def deliver(self, to, message):
        """Hand one message over, as a round of its own. An exception in the handler reaches the test."""
        if to not in self.actors:
            self.actors[to] = self.factories[to.kind](self, to)
        actor = self.actors[to]
        message, answer = message if isinstance(message, Asked) else (message, None)
        try:
            while isinstance(result := actor.on_receive(message), Later):
                message = result.job()
        except Exception as error:
            if not (answer and isinstance(error, Refusal)):
                raise RuntimeError(f"while handling {type(message).__name__}") from error
            answer.set_exception(error)
        else:
            if answer:
                answer.set_result(result)
        self.commit()
        while self._effects:
            self._effects.pop(0)()
        if (not actor.loaded or actor.finished) and all(to != other for other, _ in self.mail):
            del self.actors[to]
            self.failures.pop(to, None)
            actor.release()

    def run(self):
        while self.mail:
            self.deliver(*self.mail.popleft())

    def ask(self, to, message):
        asked = Asked(message, Future())
        self.tell(to, asked)
        self.run()
        return asked.answer.result(0)

    def crash(self, address):
        self.actors.pop(address).release()
        self.failures[address] += 1
        self.tell(address, Alarm())

    def advance(self, seconds):
        """Move the clock, ringing each alarm at its own time."""
        end = self.clock + seconds
        self.run()
        while due := [(at, to) for to, at in self.alarms.items() if at <= end]:
            at, to = min(due)
            self.clock = max(self.clock, at)
            del self.alarms[to]
            self.tell(to, Alarm())
            self.run()
        self.clock = end

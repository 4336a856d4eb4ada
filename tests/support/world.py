"""Runs the product's actors on one thread and a virtual clock."""

import itertools
from collections import Counter, deque
from concurrent.futures import Future

from actors.actor import Alarm, Asked
from actors.mailbox import Mailbox


class VirtualWorld:
    def __init__(self, factories, now=1_800_000_000.0):
        self.factories = factories
        self.clock = now
        self.actors = {}
        self.mail = deque()
        self.alarms = {}
        self.failures = Counter()
        self._ids = itertools.count(1)

    # What actors see

    def now(self):
        return self.clock

    def new_id(self):
        return f"{next(self._ids):011d}"

    def tell(self, to, message):
        self.mail.append((to, message))

    def alarm(self, to, at):
        self.alarms.pop(to, None)
        if at is not None:
            self.alarms[to] = at

    def mailbox(self, of):
        return Mailbox()

    def restarts(self, of):
        return self.failures[of]

    def retire(self, actor):
        if all(to != actor.address for to, _ in self.mail):
            del self.actors[actor.address]
            self.failures.pop(actor.address, None)
            actor.release()

    def failed(self, actor):
        del self.actors[actor.address]
        self.failures[actor.address] += 1
        self.tell(actor.address, Alarm())

    def running(self, kind):
        return [address for address in self.actors if address.kind == kind]

    # What tests do

    def deliver(self, to, message):
        """Hand one message over. An exception in the handler reaches the test."""
        if to not in self.actors:
            self.actors[to] = self.factories[to.kind](self, to)
        self.actors[to].on_receive(message)

    def run(self):
        while self.mail:
            self.deliver(*self.mail.popleft())

    def ask(self, to, message):
        asked = Asked(message, Future())
        self.tell(to, asked)
        self.run()
        return asked.answer.result(0)

    def crash(self, address):
        self.actors[address].on_failure(None, None, None)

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

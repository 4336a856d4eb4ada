"""One thread, one clock and one stream of random numbers, under any number of simulated processes."""

import heapq
import itertools
import random
from collections import Counter, deque
from functools import partial

from actors.actor import Alarm, Asked

EPOCH = 1_800_000_000.0


class Violation(AssertionError):
    """A promise is broken. The text begins with the rule's name."""


class Crash(Exception):
    """Raised on purpose inside a handler."""


def _crash(_):
    raise Crash


class Queue:
    """First in, first out: a mailbox, a thread's work, or one direction of a connection."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.jobs = deque()
        self.stalled = False

    def put(self, job):
        self.jobs.append(job)
        if len(self.jobs) == 1 and not self.stalled:
            self.kernel.ready.append(self)

    def take(self):
        job = self.jobs.popleft()
        if not self.jobs:
            self.kernel.ready.remove(self)
        return job

    def stall(self, seconds):
        self.kernel.ready.remove(self)
        self.stalled = True
        self.kernel.after(seconds, self._resume)

    def _resume(self):
        self.stalled = False
        if self.jobs:
            self.kernel.ready.append(self)

    def clear(self):
        if self.jobs and not self.stalled:
            self.kernel.ready.remove(self)
        self.jobs.clear()


class Kernel:
    """It also stands in for the `time` module."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.now = EPOCH
        self.ready = []
        self.steps = 0
        self.story = []
        self.reached = Counter()
        self.stalls = self.crashes = 0.0  # the chance of each, at a step
        self.fuse = None  # effects that the handler in hand may have before it crashes
        self._timers = []
        self._order = itertools.count()
        self._ids = itertools.count(1)

    def time(self):
        return self.now

    monotonic = time

    def new_id(self):
        return f"{next(self._ids):05d}"

    def chance(self, probability):
        return self.random.random() < probability

    def delay(self, *scales):
        """Of one of these orders of magnitude, so that both close races and long waits are common."""
        return self.random.expovariate(1 / self.random.choice(scales))

    def after(self, seconds, job):
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), job))

    def note(self, who, what):
        self.story.append((self.now - EPOCH, who, what))

    def trip(self):
        """Called before each effect of a handler."""
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                self.fuse = None
                raise Crash

    def step(self):
        if self._timers and (self._timers[0][0] <= self.now or not self.ready):
            at, _, job = heapq.heappop(self._timers)
            self.now = max(self.now, at)
            job()
            return
        self.now += 0.0005
        queue = self.random.choice(self.ready)
        if self.chance(self.stalls):
            queue.stall(self.delay(0.002, 0.01, 0.05, 0.05, 1, 8))
        else:
            queue.take()()


class Cell:
    def __init__(self, kernel):
        self.mail = Queue(kernel)
        self.actor = None
        self.restarts = 0


class Host:
    """The supervisor of one process. Each mailbox keeps its order, and nothing else does."""

    def __init__(self, kernel, factories, handled=lambda address, message: None):
        self.kernel = kernel
        self.factories = factories
        self.handled = handled
        self.cells = {}
        self.alarms = {}
        self.in_hand = None
        self.now, self.new_id = kernel.time, kernel.new_id

    def tell(self, to, message):
        if to.kind != "session":  # sessions wake each other inside the table of places, which cannot fail
            self.kernel.trip()
        if to.kind not in self.factories:
            return
        if to not in self.cells:
            self.cells[to] = Cell(self.kernel)
        self.cells[to].mail.put(partial(self._deliver, to, message))

    def alarm(self, to, at):
        if self.alarms.pop(to, None) != at and at is not None:
            self.kernel.after(at - self.kernel.now + 1e-6, partial(self._ring, to, at))
        if at is not None:
            self.alarms[to] = at

    def _ring(self, to, at):
        if self.alarms.get(to) == at:
            del self.alarms[to]
            self.tell(to, Alarm())

    def running(self, kind):
        return [address for address in self.cells if address.kind == kind]

    def mailbox(self, of):
        return None

    def restarts(self, of):
        return self.cells[of].restarts

    def retire(self, actor):
        if not self.cells[actor.address].mail.jobs:
            self.kernel.fuse = None
            del self.cells[actor.address]
            actor.on_stop()

    def failed(self, actor):
        cell = self.cells[actor.address]
        cell.actor = None
        cell.restarts += 1
        self.tell(actor.address, Alarm())

    def close(self):
        """As SIGKILL does."""
        for cell in self.cells.values():
            cell.mail.clear()
        self.factories, self.cells, self.alarms = {}, {}, {}

    def _deliver(self, to, message):
        kernel, cell = self.kernel, self.cells[to]
        kernel.steps += 1
        actor = cell.actor = cell.actor or self.factories[to.kind](self, to)
        self.in_hand = message.message if isinstance(message, Asked) else message
        kernel.note(to, self.in_hand)
        if kernel.chance(kernel.crashes):
            kernel.fuse = kernel.random.choice((0, 0, 1, 1, 2, 3, 4))
            if to.kind != "session" and kernel.chance(0.3):
                actor.handle = _crash  # before it has done anything, so the message is simply lost
        try:
            actor.on_receive(message)
        except RuntimeError as error:
            if not isinstance(error.__cause__, Crash):
                raise error.__cause__ from None
            kernel.fuse = None
            kernel.note(to, "CRASHES")
            kernel.reached[f"crash of a {to.kind}"] += 1
            actor.on_failure(None, None, None)
        else:
            kernel.fuse = None
            self.handled(to, message)

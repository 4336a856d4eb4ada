"""One thread, one clock and one stream of random numbers, under any number of simulated processes."""

import heapq
import itertools
import random
from collections import Counter, deque
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace

import pykka

from actors.actor import Asked
from actors.supervisor import Supervisor
from protocol.errors import Refusal

EPOCH = 1_800_000_000.0


class Violation(AssertionError):
    """A promise is broken. The text begins with the rule's name."""


class Crash(Exception):
    """Raised on purpose inside a handler."""


class Queue:
    """First in, first out: a loop's callbacks, or one direction of a connection."""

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
        self.jumped = 0.0  # seconds that the clock has gained while no process ran
        self.ready = []
        self.steps = 0
        self.story = []
        self.reached = Counter()
        self.stalls = self.crashes = self.failed_commits = 0.0  # the chance of each, at a step or a round
        self.fuse = None  # effects that the handler in hand may have before it crashes
        self._timers = []
        self._order = itertools.count()
        self._ids = itertools.count(1)

    def time(self):
        return self.now

    monotonic = time

    @property
    def time_awake(self):
        return self.now - self.jumped

    def jump(self, seconds):
        self.now += seconds
        self.jumped += seconds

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


class Loop:
    """What the supervisor uses of an event loop. A slow job takes simulated time, and no thread."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.callbacks = Queue(kernel)
        self.open = True

    def call_soon(self, callback, *arguments):
        if self.open:
            self.callbacks.put(partial(callback, *arguments))

    def call_later(self, seconds, callback, *arguments):
        timer = SimpleNamespace(cancelled=False, cancel=lambda: setattr(timer, "cancelled", True))
        self.kernel.after(seconds + 1e-6, lambda: self.open and not timer.cancelled and callback(*arguments))
        return timer

    def run_in_executor(self, _, job):
        done = Future()
        self.call_later(self.kernel.delay(0.001, 0.05, 1), lambda: done.set_result(job()))
        return done


class Host(Supervisor):
    """The product's supervisor, whose rounds end at random, hand out mail in any order, and meet faults."""

    def __init__(self, kernel, factories, commit, undo=None, handled=lambda address, message: None):
        """With `undo`, which discards a round's writes, a commit can fail."""
        self.kernel, self.undo, self.handled = kernel, undo, handled
        self.new_id = kernel.new_id
        self.in_hand = None
        self.commit_will_fail = False
        self._really_commit = commit
        self._asked = []
        self._fault_of_the_product = None
        super().__init__(factories, self._commit_or_fail, Loop(kernel), kernel.time)

    def tell(self, to, message):
        if to.kind != "session":  # sessions wake each other inside the table of places, which cannot fail
            self.kernel.trip()
        if to.kind in self._factories:
            super().tell(to, message)

    def close(self):
        """As SIGKILL does."""
        self._loop.open = False
        self._loop.callbacks.clear()
        for cell in self.cells.values():
            if cell.actor:
                pykka.ActorRegistry.unregister(cell.actor.actor_ref)
        self._factories, self.cells = {}, {}

    def _round(self):
        self.commit_will_fail = bool(self.undo) and self.kernel.chance(self.kernel.failed_commits)
        self._shuffle()
        super()._round()
        if self._fault_of_the_product:
            raise self._fault_of_the_product
        asked, self._asked, self.commit_will_fail = self._asked, [], False
        for address, message in asked:
            if message.answer.done():  # otherwise it waits for a slow job, and is handled again
                self.handled(address, message)

    def _shuffle(self):
        self._line.rotate(self.kernel.random.randrange(len(self._line) or 1))

    def _round_is_over(self, ends_at):
        self._shuffle()
        return self.kernel.chance(0.4) or self._fault_of_the_product

    def after_commit(self, effect):
        """The supervisor only logs a failed effect, which would hide a broken promise."""

        def watched_effect():
            try:
                effect()
            except Exception as error:
                self._fault_of_the_product = self._fault_of_the_product or error

        super().after_commit(watched_effect if self.in_round else effect)

    def _commit_or_fail(self):
        if self.commit_will_fail:
            self.kernel.note("disk", "THE COMMIT FAILS")
            self.kernel.reached["failed commit"] += 1
            self.undo()
            raise Crash
        self._really_commit()

    def _hand_over(self, cell):
        self._envelope = next((message for _, message in cell.mailbox._waiting), None)
        super()._hand_over(cell)

    def _handle(self, cell, message):
        kernel, address = self.kernel, cell.address
        kernel.steps += 1
        self.in_hand = message
        kernel.note(address, message)
        try:
            if kernel.chance(kernel.crashes):
                if address.kind != "session" and kernel.chance(0.3):
                    raise Crash  # before it has done anything, so the message is simply lost
                kernel.fuse = kernel.random.choice((0, 0, 1, 1, 2, 3, 4))
            result = super()._handle(cell, message)
        except Refusal:
            self._observe(address)
            raise
        except Crash:
            kernel.note(address, "CRASHES")
            kernel.reached[f"crash of a {address.kind}"] += 1
            raise
        finally:
            kernel.fuse = None
        self._observe(address)
        return result

    def _observe(self, address):
        if self.commit_will_fail:
            return
        if isinstance(self._envelope, Asked):  # its answer comes at the end of the round
            self._asked.append((address, self._envelope))
        else:
            self.handled(address, self._envelope)

    def _fail(self, cell, error):
        if not isinstance(error, Crash):
            self._fault_of_the_product = self._fault_of_the_product or error
        super()._fail(cell, error)

"""Runs a process's actors in rounds. It starts each on demand, and rebuilds one that fails.

A round hands out the waiting mail, commits once, and only then lets anything leave the process: frames,
prompts, events and the answers to edges. Mail between actors does not wait for the commit.
"""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from actors.actor import Actor, Address, Alarm, Asked, Later, World
from actors.alarms import Alarms
from actors.runtime import Mailbox
from protocol.errors import Overloaded, Refusal
from protocol.ids import new_id

log = logging.getLogger(__name__)

MAX_MAILBOX = 10_000  # past this depth an edge is refused, though actors still reach each other
REST = 10.0  # seconds before an actor that has used up its restarts is tried again
ROUND_SECONDS = 0.004  # after this long a round commits, so that the loop can read a Stop

Factory = Callable[[World, Address], Actor]


class JobFailed(NamedTuple):
    """Comes in the place of the result of a job that raised off the loop."""

    error: Exception


class Cell:
    """An actor's place under the supervisor: all that outlives one actor object."""

    def __init__(self, address: Address, wake: Callable[["Cell"], None]) -> None:
        self.address = address
        self.mailbox = Mailbox(lambda: wake(self))
        self.actor: Actor | None = None
        self.in_line = False  # it is among those that wait to be handed a message
        self.resting = False  # it has failed too often
        self.waiting_for_job = False
        self.restarts = 0
        self.failure_times: deque[float] = deque()
        self.recent: deque[tuple[float, type]] = deque(maxlen=20)  # only types: a message may hold secrets
        self.busy_since: float | None = None  # by the monotonic clock, while it has a message in hand
        self.thread = 0  # the thread that works on that message


class Supervisor:
    def __init__(
        self,
        factories: Mapping[str, Factory],
        commit: Callable[[], None],
        loop: asyncio.AbstractEventLoop,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`commit` puts all that the actors have written on disk, or raises and keeps none of it."""
        self._factories = factories
        self._commit = commit
        self._loop = loop
        self.now = clock
        self.thread = threading.get_ident()
        self.cells: dict[Address, Cell] = {}
        self.failures = 0
        self.in_round = False
        self.committing_since: float | None = None
        self.round_members: dict[Cell, None] = {}  # those that have had mail in this round, in order
        self._line: deque[Cell] = deque()
        self._told: list[Cell] = []  # an entry for each message that has been sent in this round
        self._effects: list[Callable[[], object]] = []
        self._answers: list[tuple[asyncio.Future[Any], object]] = []
        self._alarms = Alarms(loop, clock, lambda address: self.tell(address, Alarm()))
        self._round_is_due = False
        self._open = True

    new_id = staticmethod(new_id)

    # What actors and edges may do

    def tell(self, to: Address, message: object) -> None:
        if not (cell := self.cells.get(to)):
            cell = self.cells[to] = Cell(to, self._wake)
        cell.mailbox.post(message)
        if self.in_round:
            self._told.append(cell)

    def ask(self, to: Address, message: object) -> asyncio.Future[Any]:
        """For an edge, which awaits the answer with a timeout. A message whose edge gave up is skipped."""
        cell = self.cells.get(to)
        if cell and cell.resting:
            raise Overloaded(
                "{actor} keeps failing (see the log): try again shortly",
                code="actor-keeps-failing",
                actor=" ".join(to),
            )
        if cell and len(cell.mailbox) >= MAX_MAILBOX:
            raise Overloaded(
                "{actor} is overloaded: try again shortly", code="actor-overloaded", actor=" ".join(to)
            )
        answer = self._loop.create_future()
        self.tell(to, Asked(message, answer))
        return answer

    def after_commit(self, effect: Callable[[], object]) -> None:
        if self.in_round:
            self._effects.append(effect)
        else:
            effect()

    def off_loop(self, to: Address, job: Callable[[], object]) -> None:
        self._start_job(job, lambda result: self.tell(to, result))

    def alarm(self, to: Address, at: float | None) -> None:
        self._alarms.set(to, at)

    def running(self, kind: str) -> list[Address]:
        return [address for address in self.cells if address.kind == kind]

    def mailbox(self, of: Address) -> Mailbox:
        return self.cells[of].mailbox

    def restarts(self, of: Address) -> int:
        return self.cells[of].restarts

    def close(self) -> None:
        """Hand out the mail that is waiting, then stop every actor."""
        while self._line:
            self._round()
        self._open = False
        self._alarms.close()
        for cell in list(self.cells.values()):
            if cell.actor:
                cell.actor.end()

    # The round

    def _wake(self, cell: Cell) -> None:
        if cell.in_line or cell.resting or cell.waiting_for_job or not (self._open and len(cell.mailbox)):
            return
        cell.in_line = True
        self._line.append(cell)
        if not self._round_is_due:
            self._round_is_due = True
            self._loop.call_soon(self._round)

    def _round(self) -> None:
        self.in_round = True
        ends_at = time.monotonic() + ROUND_SECONDS
        while self._line:
            cell = self._line.popleft()
            self.round_members[cell] = None
            self._hand_over(cell)
            cell.in_line = False
            self._wake(cell)
            if self._round_is_over(ends_at):
                break
        self._end_round()
        self._round_is_due = bool(self._line)
        if self._line:
            self._loop.call_soon(self._round)

    def _round_is_over(self, ends_at: float) -> bool:
        return time.monotonic() >= ends_at

    def _hand_over(self, cell: Cell) -> None:
        """Have one actor handle its next message."""
        if not len(cell.mailbox):  # a failed round has taken its mail back
            return
        message = cell.mailbox.take()
        message, answer = message if type(message) is Asked else (message, None)
        if answer and answer.cancelled():
            return
        cell.recent.append((cell.mailbox.last_arrival, type(message)))
        cell.busy_since, cell.thread = time.monotonic(), self.thread
        try:
            outcome = self._handle(cell, message)
        except BaseException as error:  # even SystemExit, which would end every other actor too
            outcome = error
            if not (answer and isinstance(error, Refusal)):
                outcome = Overloaded(
                    "{actor} failed: {why}", code="actor-failed", actor=" ".join(cell.address), why=str(error)
                )
                self._fail(cell, error)
        if type(outcome) is Later:
            self._wait_for_job(cell, outcome.job, answer)
            return
        cell.busy_since = None
        if answer:
            self._answers.append((answer, outcome))

    def _handle(self, cell: Cell, message: object) -> object:
        if not cell.actor:
            cell.actor = self._factories[cell.address.kind](self, cell.address)
            cell.actor.begin()
        if type(message) is JobFailed:
            raise message.error
        return cell.actor.receive(message)

    def _end_round(self) -> None:
        failure = None
        self.committing_since = time.monotonic()
        try:
            self._commit()
        except Exception as error:
            failure = error
        self.committing_since, self.in_round = None, False
        members, effects, answers = self.round_members, self._effects, self._answers
        told = self._told
        self.round_members, self._effects, self._answers, self._told = {}, [], [], []
        if failure:
            # What this round's actors believe, and what they have told others, may not be on disk.
            for cell in told:
                cell.mailbox.take_back_last()
            for cell in members:
                self._fail(cell, failure)
            for answer, _ in answers:
                _settle(answer, failure)
            return
        for effect in effects:
            try:
                effect()
            except Exception:
                log.exception("something that waited for a commit failed")
        for answer, outcome in answers:
            _settle(answer, outcome)
        for cell in members:
            self._retire_if_finished(cell)

    # The end of an actor

    def _retire_if_finished(self, cell: Cell) -> None:
        actor = cell.actor
        if cell.waiting_for_job or len(cell.mailbox) or (actor and actor.loaded and not actor.finished):
            return
        del self.cells[cell.address]
        if actor:
            actor.end()

    def _fail(self, cell: Cell, error: BaseException) -> None:
        """The next message builds a new actor. An alarm makes sure that there is such a message."""
        actor, cell.actor = cell.actor, None
        cell.restarts += 1
        self.failures += 1
        allowed, now = (actor or Actor).max_restarts, self.now()
        cell.failure_times = deque([*cell.failure_times, now], maxlen=allowed + 1)
        if not cell.resting and len(cell.failure_times) > allowed and now - cell.failure_times[0] < 60:
            cell.resting = True
            self._loop.call_later(REST, self._end_rest, cell)
            if cell in self._line:
                self._line.remove(cell)
                cell.in_line = False
        log.error("%s %s failed; restart %d%s", *cell.address, cell.restarts, " after a rest" * cell.resting)
        try:
            if actor:
                actor.end_in_failure(error)
        except Exception:
            log.exception("%s %s could not give back what it held", *cell.address)
        self.tell(cell.address, Alarm())

    def _end_rest(self, cell: Cell) -> None:
        cell.resting = False
        self._wake(cell)

    # Slow work

    def _wait_for_job(self, cell: Cell, job: Callable[[], object], answer: object) -> None:
        def watched_job() -> object:
            cell.thread = threading.get_ident()
            return job()

        def resume(result: object) -> None:
            cell.waiting_for_job, cell.busy_since = False, None
            cell.mailbox.post_first(Asked(result, answer) if answer else result)

        cell.waiting_for_job = True
        self._start_job(watched_job, resume)

    def _start_job(self, job: Callable[[], object], then: Callable[[object], None]) -> None:
        def guarded_job() -> object:
            try:
                return job()
            except Exception as error:
                return JobFailed(error)

        def start() -> None:
            self._loop.run_in_executor(None, guarded_job).add_done_callback(lambda done: then(done.result()))

        # The job begins after this round, so that it reads what the round has committed.
        self._loop.call_soon(start)


def _settle(answer: asyncio.Future[Any], outcome: object) -> None:
    if answer.cancelled():
        return
    if isinstance(outcome, BaseException):
        answer.set_exception(outcome)
    else:
        answer.set_result(outcome)

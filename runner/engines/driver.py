"""What every engine's driver does: it exchanges lines of JSON with a process, and tells its session events.

A subclass adds the protocol: how to start the engine, what to write for a turn, and what each line means.
"""

import asyncio
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from actors.engine import Event, Exited, Launch, Wrote
from protocol.questions import Response
from protocol.rules import Rule
from runner.engines.process import RUNNER_FAULT, Process, ProcessCommand, ProcessEnd
from runner.engines.site import Site

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5

Json = dict[str, Any]
Result = TypeVar("Result")

# What a driver raises when a line lacks a field, or has one of another type than the protocol gives it.
WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


class LineDriver(ABC):
    """It implements the `Engine` port, on the event loop."""

    invalid_line: str  # the reason with which an engine is ended that breaks the protocol

    def __init__(self, launch: Launch, site: Site, emit: Callable[[Event], None]) -> None:
        """The process starts on the loop's next pass, when the subclass has finished its own `__init__`."""
        self.launch, self.site = launch, site
        self.closed = False  # the session has asked for the end
        self.condemned: Exited | None = None  # the driver has ended the engine, for this reason
        self._emit = emit
        self._loop = asyncio.get_running_loop()
        self._text: list[str] = []
        self._run_of_text = ""
        self._held_events: list[Event] | None = None
        self._deadlines: dict[str, tuple[float, str]] = {}  # by name: the seconds left, and the reason
        self._tick_is_due = False
        self.start_process()

    # What a subclass provides

    @abstractmethod
    def prepare(self) -> ProcessCommand:
        """Called in a worker thread, so it may read and write files. It may raise `CannotStart`."""

    @abstractmethod
    def on_start(self) -> None:
        """Write the first line."""

    @abstractmethod
    def read(self, line: Json) -> None:
        """Act on one line. It need not check the line's shape, since any `WRONG_SHAPE` ends the engine."""

    @abstractmethod
    def send(self, run: str, prompt: str) -> None: ...

    @abstractmethod
    def tune(self, model: str | None, effort: str | None) -> None: ...

    @abstractmethod
    def answer(self, id: str, response: Response) -> None: ...

    @abstractmethod
    def interrupt(self) -> None:
        """Does nothing unless a turn is under way."""

    @abstractmethod
    def on_tick(self) -> None:
        """Called within `TICK_SECONDS` of `tick_soon`, and that often while there is a deadline."""

    def steer(self, run: str, messages: dict[int, str]) -> None:  # noqa: B027
        """An engine that cannot take a message in mid-turn does nothing, and each gets its own turn."""

    def send_command(self, run: str, prompt: str, command: str) -> None:
        """The prompt holds the command too, as text."""
        self.send(run, prompt)

    def explain_exit(self, end: ProcessEnd) -> Exited:
        """Why the engine ended when nobody had asked it to."""
        return Exited(_whole_characters(end.describe()), end.rule)

    # The process

    @property
    def pid(self) -> int | None:
        return self.process.pid

    def start_process(self) -> None:
        self.process = Process(self)
        self.process.start()

    def close(self) -> None:
        self.closed = True
        self.interrupt()  # an engine goes on with its turn if only its input is closed
        self.process.close()

    def close_but_spare_jobs(self) -> None:
        self.closed = True
        self.interrupt()
        self.process.close_but_spare_jobs()

    def close_as_failed(self, reason: str, rule: Rule | None = None) -> None:
        """End an engine that cannot be used any further. None of its later lines is read."""
        self.condemned = self.condemned or Exited(_whole_characters(reason), rule)
        self.interrupt()
        self.process.close(reason)

    def on_end(self, end: ProcessEnd) -> None:
        self.release_events()
        exited = self.condemned or (Exited() if self.closed else self.explain_exit(end))
        self.tell(msgspec.structs.replace(exited, ended_jobs=[*end.ended_jobs], spared_jobs=end.spared_jobs))

    def off_loop(self, job: Callable[[], Result], then: Callable[[Result], None]) -> None:
        """Run a job that may block in a worker thread, and go on with its result on the loop."""

        def go_on(done: asyncio.Future[Result]) -> None:
            try:
                then(done.result())
            except Exception:
                log.exception("failed to answer an engine")
                self.close_as_failed(RUNNER_FAULT)

        self._loop.run_in_executor(None, job).add_done_callback(go_on)

    # Lines

    def write(self, line: Json) -> None:
        try:
            data = _encode(line)
        except UnicodeEncodeError:
            data = _encode_with_whole_characters(line)
        self.process.write(data + b"\n")

    def on_lines(self, lines: list[bytes]) -> None:
        for line in lines:
            if line.startswith(b"{") and not self.condemned:  # a wrapper may print other text as it likes
                try:
                    self.read(_parse(line))
                except WRONG_SHAPE:
                    self.close_as_failed(self.invalid_line)
        self._tell_text()

    # Deadlines

    def set_deadline(self, name: str, seconds: float, reason: str) -> None:
        """Unless the deadline is cleared within this time, the engine is condemned with this reason."""
        self._deadlines[name] = (seconds, reason)
        self.tick_soon()

    def clear_deadline(self, name: str) -> None:
        self._deadlines.pop(name, None)

    def tick_soon(self) -> None:
        if not self._tick_is_due:
            self._tick_is_due = True
            self._loop.call_later(TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        # Deadlines count ticks and read no clock, so time in which the runner stood still is not counted.
        self._tick_is_due = False
        if self.process.closed:
            return
        for name, (seconds_left, reason) in list(self._deadlines.items()):
            if seconds_left <= 0:
                self.close_as_failed(reason)
                return
            self.set_deadline(name, seconds_left - TICK_SECONDS, reason)
        self.on_tick()

    # Events

    def tell(self, event: Event) -> None:
        self._tell_text()
        self._pass_on(event)

    def add_text(self, run: str, text: str) -> None:
        """All the text of one read becomes one event, so that a fast engine costs its session little."""
        if run != self._run_of_text:
            self._tell_text()
            self._run_of_text = run
        self._text.append(text)

    @property
    def is_holding_events(self) -> bool:
        return self._held_events is not None

    def hold_events(self) -> None:
        """Keep back the events that follow, until `release_events`."""
        self._tell_text()
        self._held_events = []

    def release_events(self, *first: Event) -> None:
        self._tell_text()
        held, self._held_events = self._held_events or [], None
        for event in (*first, *held):
            self._emit(event)

    def _tell_text(self) -> None:
        if self._text:
            text, self._text = "".join(self._text), []
            if text:
                self._pass_on(Wrote(self._run_of_text, text))

    def _pass_on(self, event: Event) -> None:
        if self._held_events is None:
            self._emit(event)
        else:
            self._held_events.append(event)


def _parse(line: bytes) -> Any:
    try:
        return _decode(line)
    except ValueError:
        # An engine that cuts a text short can write half of a character, which msgspec refuses.
        return _decode(_encode_with_whole_characters(json.loads(line.decode(errors="replace"))))


def _encode_with_whole_characters(value: object) -> bytes:
    """Half of a surrogate pair cannot be stored, and would make a model's API refuse the session for ever."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _whole_characters(text: str) -> str:
    """A path on this machine need not be valid UTF-8."""
    return text.encode(errors="replace").decode()

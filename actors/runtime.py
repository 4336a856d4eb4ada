"""A pykka runtime in which all of a process's actors share one event loop, and none has a thread.

pykka has three hooks for a new runtime: the mailbox, the future and the start of an actor. They are filled
in here, and no other file uses anything that is private to pykka. The supervisor says which actor runs next.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

import pykka
from pykka._envelope import Envelope


class Mailbox:
    """First in, first out. It outlives a failed actor, so that the actor's successor gets the mail."""

    def __init__(self, on_mail: Callable[[], None]) -> None:
        self._on_mail = on_mail
        self._waiting: deque[tuple[float, Any]] = deque()  # each message with the time at which it came
        self.last_arrival = 0.0  # when the message that was taken last had come

    def __len__(self) -> int:
        return len(self._waiting)

    def post(self, message: object) -> None:
        self._waiting.append((time.time(), message))
        self._on_mail()

    def post_first(self, message: object) -> None:
        """Put a message in the place of the one that was taken last."""
        self._waiting.appendleft((self.last_arrival, message))
        self._on_mail()

    def take(self) -> Any:
        self.last_arrival, message = self._waiting.popleft()
        return message

    def take_back_last(self) -> None:
        if self._waiting:
            self._waiting.pop()

    @property
    def first_arrival(self) -> float | None:
        return next((arrival for arrival, _ in self._waiting.copy()), None)

    # What pykka asks of a mailbox, by which `ActorRef.tell` works.

    def put(self, envelope: Envelope[Any], /) -> None:
        self.post(envelope.message)

    def get(self) -> Envelope[Any]:
        return Envelope(self.take())

    def empty(self) -> bool:
        return not self._waiting


class LoopActor(pykka.Actor):
    """An actor that handles a message only when its supervisor hands it one."""

    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        super().__init__()

    def _create_actor_inbox(self) -> Mailbox:  # type: ignore[override]
        return self._mailbox

    @staticmethod
    def _create_future() -> NoReturn:
        raise TypeError("waiting for a pykka future would block the one loop: await `Supervisor.ask`")

    def _start_actor_loop(self) -> None:
        self._actor_loop_setup()

    def begin(self) -> None:
        """Do what `Actor.start` does, for an actor that has been built already."""
        pykka.ActorRegistry.register(self.actor_ref)
        self._start_actor_loop()

    def receive(self, message: object) -> object:
        return self._handle_receive(message)

    def end(self) -> None:
        """Stop the actor now. This calls `on_stop`."""
        self._stop()

    def end_in_failure(self, error: BaseException) -> None:
        """Log the error and stop the actor. This calls `on_failure`, and not `on_stop`."""
        self._handle_failure(type(error), error, error.__traceback__)
        self.on_failure(type(error), error, error.__traceback__)

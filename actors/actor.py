"""What every actor is, and all that it may do to the world."""

from abc import abstractmethod
from concurrent.futures import Future
from types import TracebackType
from typing import Any, NamedTuple, Protocol

import pykka

from actors.mailbox import Mailbox
from protocol.errors import Overloaded, Refusal


class Address(NamedTuple):
    kind: str
    name: str


class Alarm:
    """The time that the actor asked for has come. It may be stale, so check the clock."""


class Asked(NamedTuple):
    """A message from an edge, which waits for the handler's result."""

    message: object
    answer: Future[Any]


class World(Protocol):
    """The supervisor in the product; one thread and a virtual clock in tests."""

    def now(self) -> float: ...

    def new_id(self) -> str: ...

    def tell(self, to: Address, message: object) -> None:
        """Starts the actor if it is not running."""

    def alarm(self, to: Address, at: float | None) -> None:
        """An actor has one alarm: this replaces it. It outlives the actor, and starts it again."""

    def running(self, kind: str) -> list[Address]: ...

    def mailbox(self, of: Address) -> Mailbox: ...

    def restarts(self, of: Address) -> int: ...

    def retire(self, actor: "Actor") -> None:
        """Stop this actor, unless mail is waiting."""

    def failed(self, actor: "Actor") -> None: ...


class Actor(pykka.ThreadingActor):
    """A handler that raises costs the actor its memory: a new one loads, and goes on with the same mailbox.

    `Refusal` is the exception: it answers an edge, and must be raised before anything has changed.
    """

    use_daemon_thread = True
    max_restarts = 5  # within a minute; past that it rests before the next try

    def __init__(self, world: World, address: Address) -> None:
        self.world = world
        self.address = address
        self._loaded = False
        super().__init__()

    @abstractmethod
    def load(self) -> None:
        """Build the state from what is on disk."""

    @abstractmethod
    def handle(self, message: Any) -> object: ...

    @abstractmethod
    def describe(self) -> tuple[str, dict[str, Any]]:
        """The state in a word, and details. Called from other threads, so it only reads."""

    @property
    @abstractmethod
    def finished(self) -> bool:
        """Nothing would be lost if this actor stopped now."""

    def release(self) -> None:
        """Give back what lives outside the actor. Called after a failure too."""

    def _create_actor_inbox(self) -> Mailbox:  # type: ignore[override]
        return self.world.mailbox(self.address)

    def on_receive(self, message: Any) -> None:
        message, answer = message if isinstance(message, Asked) else (message, None)
        if answer and not answer.set_running_or_notify_cancel():
            return  # the edge has given up, and told its caller so
        try:
            # Not in on_start: a failure there would reach neither on_failure nor on_stop.
            if not self._loaded:
                self.load()
                self._loaded = True
            result = self.handle(message)
        except BaseException as error:
            if answer and isinstance(error, Refusal):
                answer.set_exception(error)
            else:
                if answer:
                    answer.set_exception(Overloaded(f"{' '.join(self.address)} failed: {error}"))
                # pykka would answer SystemExit by stopping every actor in the process.
                raise RuntimeError(f"while handling {type(message).__name__}") from error
        else:
            if answer:
                answer.set_result(result)
        if not self._loaded or self.finished:
            self.world.retire(self)

    def on_stop(self) -> None:
        self.release()

    def on_failure(
        self,
        exception_type: type[BaseException] | None,
        exception_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.release()
        finally:
            self.world.failed(self)

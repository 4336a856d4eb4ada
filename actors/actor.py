"""The base class of all actors, and `World`, which is their way to reach the supervisor."""

from abc import abstractmethod
from collections.abc import Callable
from types import TracebackType
from typing import Any, NamedTuple, Protocol

from actors.runtime import LoopActor, Mailbox


class Address(NamedTuple):
    kind: str
    name: str


class Alarm:
    """The time that the actor asked for has come. The alarm may be stale, so the actor checks the clock."""


class Asked(NamedTuple):
    """A message from an edge, such as an HTTP request, which waits for what the handler returns."""

    message: object
    answer: Any  # a future


class Later(NamedTuple):
    """What a handler returns, before it has changed anything, when a message needs slow work first.

    The job runs off the loop, and its result is handled in the place of that message. The actor's other
    mail waits meanwhile, so its order is kept.
    """

    job: Callable[[], object]


class World(Protocol):
    """The supervisor, as an actor sees it. Every method is called on the loop."""

    @property
    def now(self) -> Callable[[], float]: ...

    def new_id(self) -> str: ...

    def tell(self, to: Address, message: object) -> None:
        """Put a message in an actor's mailbox, and start that actor if it is not running."""

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Do this once all that the round has written is on disk. If the commit fails, it is never done."""

    def off_loop(self, to: Address, job: Callable[[], object]) -> None:
        """Run a slow job in a worker thread, and mail its result. If the job raises, that actor fails."""

    def alarm(self, to: Address, at: float | None) -> None:
        """An actor has one alarm, which this replaces. The alarm outlives the actor, and starts it again."""

    def running(self, kind: str) -> list[Address]: ...

    def mailbox(self, of: Address) -> Mailbox: ...

    def restarts(self, of: Address) -> int: ...


class Actor(LoopActor):
    """If a handler raises, a new actor is loaded from disk and goes on with the same mailbox.

    A `Refusal` in answer to an edge, such as an HTTP request, does not count as a failure. The actor is kept,
    so the refusal must be raised before anything has changed.
    """

    max_restarts = 5  # within a minute; after that the actor rests before each new try

    def __init__(self, world: World, address: Address) -> None:
        self.world = world
        self.address = address
        self.loaded = False
        super().__init__(world.mailbox(address))

    @abstractmethod
    def load(self) -> None:
        """Build the state from what is on disk."""

    @abstractmethod
    def handle(self, message: Any) -> object: ...

    @abstractmethod
    def describe(self) -> tuple[str, dict[str, Any]]:
        """The state in a word, and details. Another thread may call this, so it only reads."""

    @property
    @abstractmethod
    def finished(self) -> bool:
        """Whether nothing would be lost if this actor stopped now."""

    def release(self) -> None:
        """Give back what lives outside the actor. This is called after a failure too."""

    def on_receive(self, message: Any) -> object:
        # Loading waits for the first message, because pykka calls no hook when `on_start` fails.
        if not self.loaded:
            self.load()
            self.loaded = True
        return self.handle(message)

    def on_stop(self) -> None:
        self.release()

    def on_failure(
        self,
        exception_type: type[BaseException] | None,
        exception_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.release()

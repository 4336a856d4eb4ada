"""All that a session needs of its runner, and the messages that it gets beside frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from actors.actor import Address
from actors.engine import Engine, Event, Launch
from actors.ids import SessionKey
from actors.session.mask import Mask
from actors.session.places import Places
from protocol.errors import Refusal
from protocol.frames import Activity, Began, Ended, File, Progress, Start, ToRoom


def address_of(room: str, session: str) -> Address:
    return Address("session", SessionKey(room, session).name)


class Link(Protocol):
    pace: float  # seconds between two portions of one run's streamed text

    def send(self, frame: ToRoom) -> None:
        """The frame leaves after the journal's next commit."""


class Journal(Protocol):
    """What is written here reaches the disk with the round's commit."""

    def begin(self, began: Began) -> None: ...

    def why_unrecorded(self, run: str) -> str | None:
        """Asked right after the commit. None means that the run's beginning is on disk."""

    def note(self, progress: Progress) -> None: ...

    def keep(self, activity: Activity) -> None:
        """From here on, the runner sends it again until it is acknowledged."""

    def end(self, ended: Ended) -> None:
        """From here on, the runner sends it again until it is acknowledged."""

    def outcome(self, run: str) -> Ended | None: ...

    def fail_open(self, reason: str, session: tuple[str, str]) -> list[Ended]:
        """End the runs of this room and session that have no outcome, with the text noted so far."""

    def unacknowledged(self) -> list[Ended]: ...

    def epoch(self, room: str, session: str) -> int: ...

    def set_epoch(self, room: str, session: str, epoch: int) -> None: ...


class Prepared(NamedTuple):
    mask: Mask
    setup: Any  # folder, command and secrets: opaque here, and equal for as long as a live process will do


class Unconfined(Refusal):
    """The project takes no consultative turn: its engine has no proven boundary, or its login is unsafe."""


class Engines(Protocol):
    """Both methods may raise `Refusal`, and `prepare` may raise `Unconfined`."""

    @property
    def idle_seconds(self) -> float: ...

    def prepare(self, start: Start) -> Prepared: ...

    def start(self, launch: Launch, setup: Any, emit: Callable[[Event], None]) -> Engine: ...


class Files(Protocol):
    def fetch(self, to: Address, run: str, room: str, files: list[File]) -> None:
        """Answered by `Landed`."""

    def cancel(self, run: str) -> None: ...


@dataclass(frozen=True)
class Ports:
    link: Link
    journal: Journal
    engines: Engines
    files: Files
    places: Places
    runner_process: str  # as in `Hello`
    remains: dict[Address, Any] = field(default_factory=dict)  # from each failed session to its successor


class Landed(NamedTuple):
    run: str
    paths: list[str]  # in the order asked for
    error: str | None = None
    lost: Mapping[str, str] = MappingProxyType({})  # by id: why the coordinator could not supply that file


class UseTool(NamedTuple):
    name: str
    arguments: dict[str, Any]
    answer: Callable[[str, bool], None]  # the text, and whether it is an error; must not block
    is_given_up: bool = False  # it repeats an earlier use, for whose answer the engine no longer waits


class Reconnected:
    """The coordinator may have missed anything that was sent so far."""


class Shutdown(NamedTuple):
    """The runner is exiting."""

    late_run: str | None = None  # one that was sent to this runner process, and came too late

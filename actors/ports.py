"""What the coordinator's actors need from the service around them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

from actors.records import (
    Card,
    Diff,
    Member,
    Message,
    Person,
    Project,
    Record,
    Room,
    Runner,
    Spending,
    StopOrder,
    Tally,
    Task,
    Upload,
    WithdrawnCall,
    Worktree,
)
from actors.turn import Turn
from protocol.frames import Entry, File, Progress, Status, ToRunner


class Store(Protocol):
    def commit(self, put: Iterable[Record], drop: Iterable[Record] = ()) -> None:
        """All or nothing. It joins the transaction of the round, and later reads see it."""

    def room(self, name: str) -> Room | None: ...

    def tally(self, room: str) -> Tally: ...

    def members(self, room: str) -> list[Member]: ...

    def stop_orders(self, room: str) -> list[StopOrder]: ...

    def message(self, room: str, seq: int) -> Message | None: ...

    def message_by_key(self, room: str, key: str) -> Message | None: ...

    def messages_back(self, room: str, before: int, after: int = 0) -> Iterator[Message]:
        """Newest first, read only as far as the caller goes."""

    def messages_where(self, room: str, field: str, value: str) -> list[Message]: ...

    def messages_with_file(self, room: str, id: str) -> list[Message]: ...

    def tasks_where(self, field: str, value: str) -> list[Task]: ...

    def sessions_of(self, room: str) -> list[tuple[str, str]]: ...

    def search(self, room: str, query: str, before: int | None, limit: int) -> list[Message]: ...

    def files(self, room: str, after: int, upto: int) -> list[File]: ...

    def upload(self, id: str) -> Upload | None: ...

    def withdrawn_calls(self, room: str, after: int) -> list[WithdrawnCall]: ...

    def is_key_withdrawn(self, room: str, key: str) -> bool: ...

    def turn(self, id: str) -> Turn | None: ...

    def live_turns(self, room: str | None = None) -> list[Turn]: ...

    def running_turns_of(self, projects: Iterable[str]) -> list[Turn]: ...

    def members_taken_over_in(self, workspace: str) -> list[Member]: ...

    def turns_executing_in(self, workspace: str) -> list[Turn]: ...

    def chain_turns(self, chain: str) -> list[Turn]: ...

    def diff(self, room: str, name: str) -> Diff | None: ...

    def worktrees(self, room: str) -> list[Worktree]: ...

    def card(self, id: str) -> Card | None: ...

    def pending_cards(self, room: str) -> list[Card]: ...

    def task(self, id: str) -> Task | None: ...

    def assigned_tasks(self, project: str) -> list[Task]: ...

    def spending(self, room: str, since: str) -> list[Spending]: ...


class Directory(Protocol):
    """People, projects and runners as they are now. Rooms are told `Recheck` after each change."""

    @property
    def people(self) -> Mapping[str, Person]: ...

    @property
    def projects(self) -> Mapping[str, Project]: ...

    @property
    def runners(self) -> Mapping[str, Runner]: ...

    @property
    def owner(self) -> str: ...

    @property
    def plan(self) -> str: ...

    @property
    def workspaces(self) -> Mapping[str, str]:
        """The workspace of each project. The mapping is replaced whenever that changes."""

    def runner_of(self, project: str) -> str | None:
        """None for a cloud project, and for one whose runner is revoked."""

    def workspace_of(self, project: str) -> str: ...

    def secrets(self, project: str) -> dict[str, str]: ...


class Link(Protocol):
    def send(self, runner: str, frame: ToRunner) -> None:
        """May be lost, in which case the runner connects again and rooms are told `RunnerBack`."""

    def silent_since(self, runner: str) -> float | None:
        """When a runner that is offline was last heard; None while it is online."""


class Feed(Protocol):
    """Those who are watching a room."""

    def committed(self, tally: Tally, records: Iterable[Record]) -> None: ...

    def streamed(self, room: str, subject: str, frame: Progress | Status) -> None:
        """`subject` is the turn that progressed, or the member whose status this is."""

    def worked(self, turn: Turn, entries: list[Entry]) -> None:
        """These entries of the turn's activity are new, or have ended."""


class Ports(NamedTuple):
    store: Store
    directory: Directory
    link: Link
    feed: Feed

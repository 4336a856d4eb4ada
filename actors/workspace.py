"""The workspace actor: knows who executes in a folder, and who is next."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from actors.actor import Address, Alarm, World
from actors.grants import Grantor, Release
from actors.ids import RunId
from actors.ports import Directory, Store
from actors.run import GrantRequest
from protocol.rules import Rule

UNLOAD_AFTER_SECONDS = 60  # if nobody has used the workspace meanwhile
LOOK_AGAIN = 1  # seconds between looks at a turn that holds the workspace under its former name


class Occupy(Struct, frozen=True):
    """An authorised run or a takeover is under way here without having asked, so it cannot be refused."""

    run: RunId
    room: str


class JoinLine(Struct, frozen=True):
    """A Go, a direct chat or a task takes its place among those who wait."""

    turn: str
    room: str
    waiting_since: float


class LeaveLine(Struct, frozen=True):
    turn: str


class WorkspaceFree(Struct, frozen=True):
    """Told to the room whose turn is first in the line."""

    workspace: str
    turn: str


class Workspace(Grantor):
    def __init__(self, world: World, address: Address, store: Store, directory: Directory) -> None:
        super().__init__(world, address, store)
        self._directory = directory
        self._workspaces_checked: Mapping[str, str] | None = None
        self.executing: dict[RunId, str] = {}  # the room of each run; a takeover goes by its session's id
        self.line: dict[str, JoinLine] = {}  # by turn
        self.has_lingered = False

    def rooms_that_may_have_asked(self) -> set[str]:
        return {turn.room for turn in self.store.live_turns()}

    def read_turn_rows(self, room: str | None) -> None:
        self.line = {turn: waiter for turn, waiter in self.line.items() if waiter.room != room}
        self.executing = {run: holder for run, holder in self.executing.items() if holder != room}
        for turn in self.store.turns_executing_in(self.address.name):
            if room in (None, turn.room):
                self.executing[turn.current_run.id] = turn.room
        for member in self.store.members_taken_over_in(self.address.name):
            if room in (None, member.room):
                self.executing[RunId(member.session)] = member.room

    def decide(self, message: Any) -> None:
        self.has_lingered = isinstance(message, Alarm)
        match message:
            case GrantRequest():
                self._admit(message)
                return
            case Release():
                self.executing.pop(message.run, None)
            case Occupy():
                self.executing[message.run] = message.room
            case JoinLine():
                self.line[message.turn] = message
            case LeaveLine():
                self.line.pop(message.turn, None)
        if self.executing:
            return
        if self.line and self._is_held_under_former_name():
            # The turn may end before its room has heard the workspace's new name. No message would then come
            # here, so an alarm makes this actor check again.
            self.world.alarm(self.address, self.world.now() + LOOK_AGAIN)
        elif first := self._first_in_line():
            self.world.tell(Address("room", first.room), WorkspaceFree(self.address.name, first.turn))
        elif not self.has_lingered:
            self.world.alarm(self.address, self.world.now() + UNLOAD_AFTER_SECONDS)

    def _admit(self, request: GrantRequest) -> None:
        if self.executing or self._is_held_under_former_name() or self._must_wait_for_older_turn(request):
            self.answer(request, Rule.PROJECT_BUSY)
        else:
            self.executing[request.run] = request.room
            self.answer(request)

    def _is_held_under_former_name(self) -> bool:
        """When folders change, a workspace can get a new name while a turn runs in it.

        That turn's room will send `Occupy`, but another room's request may arrive first. So the rows
        are read once after each such change.
        """
        name, workspaces = self.address.name, self._directory.workspaces
        if workspaces is self._workspaces_checked:
            return False
        projects = [project for project, workspace in workspaces.items() if workspace == name]
        held = {turn.current_run.workspace for turn in self.store.running_turns_of(projects)}
        # A row may have the new name already, while its `Occupy` is still in this actor's mailbox.
        if any(workspace in workspaces for workspace in held):
            return True
        self._workspaces_checked = workspaces
        return False

    def _must_wait_for_older_turn(self, request: GrantRequest) -> bool:
        """An ordinary call does not stand in the line, so it takes a free workspace at once."""
        if request.waiting_since is None or not (first := self._first_in_line()):
            return False
        return (first.waiting_since, first.turn) < (request.waiting_since, request.turn)

    def _first_in_line(self) -> JoinLine | None:
        return min(self.line.values(), key=lambda waiter: (waiter.waiting_since, waiter.turn), default=None)

    @property
    def unused(self) -> bool:
        return self.has_lingered and not self.executing and not self.line

    def describe(self) -> tuple[str, dict[str, Any]]:
        rooms = list(self.executing.values())
        return "executing" if rooms else "free", {"rooms": rooms, "waiting": len(self.line)}

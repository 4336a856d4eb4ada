"""A room's settings, and the checks that a new member or a change of settings must pass."""

from collections.abc import Collection
from functools import partial

from msgspec import UNSET
from msgspec.structs import replace

from actors.kinds import ProjectRoom
from actors.lines import LINES
from actors.ports import Directory
from actors.records import Member, Room
from actors.room.commands import NewMember, RoomChanges
from actors.room.members import new_session
from actors.room.work import UnitOfWork
from actors.rules import rights
from actors.rules.authority import AuthorityFacts
from actors.rules.names import EVERYONE, check_name, fold, pick
from protocol.errors import Conflict, NotFound, Refusal

MAX_MEMBERS = {"standard": 5, "pro": 12}

TEMPLATE = LINES["rules-template"]


class Settings:
    """Owns the room's own record, and says who has authority under it."""

    def __init__(self, work: UnitOfWork) -> None:
        self._work = work
        project_room = ProjectRoom.named(work.room)
        if stored := work.store.room(work.room):
            self.current = stored
        elif project_room and project_room.project in work.directory.projects:
            self.change_to(Room.of_project(project_room))  # such a room is made when it is first used
        else:
            raise NotFound("there is no room {room}", code="no-room", room=work.room)
        self.kind = self.current.behaviour

    def change_to(self, settings: Room) -> None:
        self.current = settings
        self._work.save(settings)

    def show_again(self) -> None:
        """Make those who watch the room read it again, and check that they may still see it."""
        self._work.save(self.current)

    @property
    def full_authority_applies(self) -> bool:
        return self.current.full and self._work.tally.steps > 0

    def may_command(self, project: str, person: str) -> bool:
        return rights.commands(self._work.directory.people.get(person), self.current, project)

    def standing(self, handle: str, project: str) -> AuthorityFacts:
        steps, owner = self._work.tally.steps, self._work.directory.owner
        return AuthorityFacts(self.current, handle, steps, owner, partial(self.may_command, project))


def new_member(room: str, asked: NewMember, others: Collection[str], directory: Directory) -> Member:
    project = directory.projects[pick(asked.project, directory.projects, "project")]
    handle = check_name((asked.handle or project.name).removeprefix("@"), "a handle", "handle")
    runner = directory.runners.get(project.runner or "")
    if fold(handle) in EVERYONE:
        raise Refusal(
            "@{handle} calls everyone, so no member can have it: choose another handle",
            code="handle-calls-everyone",
            handle=handle,
            field="handle",
        )
    if fold(handle) in map(fold, others):
        raise Conflict(
            "{room} has a member @{handle} already: choose another handle",
            code="handle-exists",
            room=room,
            handle=handle,
            field="handle",
        )
    if len(others) >= MAX_MEMBERS[directory.plan]:
        raise Conflict(
            "plan {plan} allows {limit} terminals in a room",
            code="too-many-members",
            plan=directory.plan,
            limit=MAX_MEMBERS[directory.plan],
        )
    if not runner:
        raise Refusal(
            "{project} is a cloud project: it has no runner, so it cannot join a room",
            code="cloud-project-joins-no-room",
            project=project.name,
            field="project",
        )
    if not runner.rooms:
        raise Refusal(
            "runner {runner} has no room_command: set one in its runner.toml",
            code="no-room-command",
            runner=runner.name,
            field="project",
        )
    if asked.session and project.engine != "claude":
        raise Refusal(
            "only a Claude Code project can start from a session", code="copy-needs-claude", field="session"
        )
    return Member(
        room=room,
        handle=handle,
        project=project.name,
        session=new_session(),
        role=asked.role,
        model=asked.model,
        effort=asked.effort,
        copy_of=asked.session and asked.session.lower(),
        worktree=asked.worktree,
    )


def changed(settings: Room, changes: RoomChanges, handles: Collection[str], directory: Directory) -> Room:
    given = {name: value for name, value in changes.given().items() if name in RoomChanges.__struct_fields__}
    if changes.moderator:
        given["moderator"] = pick(changes.moderator.removeprefix("@"), handles, "member")
    elif changes.moderator is not UNSET:
        given["moderator"] = None
    if changes.staff is not UNSET:
        staff = [
            person.name for person in directory.people.values() if not person.owner and not person.removed
        ]
        given["staff"] = sorted({pick(name, staff, "member of staff") for name in changes.staff})
    after = replace(settings, **given)
    after.full &= after.moderator == settings.moderator
    return after

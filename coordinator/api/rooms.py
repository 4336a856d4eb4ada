"""Rooms, their settings and their members."""

from typing import Annotated

from msgspec import Meta, Struct, field

from actors.records import Member, Room
from actors.room import commands
from actors.room.settings import TEMPLATE, changed, new_member
from actors.rules.names import amended, check_name, fold, pick
from actors.rules.rights import sees
from coordinator.api.routing import Access, Visit, route
from coordinator.api.takeovers import check_session_to_copy
from coordinator.api.worktrees import make_worktree
from coordinator.core import Core
from coordinator.views import RoomView, room_view
from protocol.errors import Conflict

MAX_ROOMS = {"standard": 2}


class NewRoom(commands.RoomChanges, frozen=True, kw_only=True):
    name: str
    members: Annotated[list[commands.NewMember], Meta(max_length=100)] = field(default_factory=list)


class RoomEdits(commands.RoomChanges, frozen=True, kw_only=True):
    add_staff: list[str] = field(default_factory=list)
    remove_staff: list[str] = field(default_factory=list)


class Full(Struct):
    on: bool
    moderator: str | None = None  # whom the owner means to give it to


def visible_rooms(visit: Visit) -> list[Room]:
    store, person = visit.core.store, visit.person
    rooms = [room for room in store.rooms() if sees(person, room, [])]
    return (
        rooms
        if person.owner
        else [r for r in rooms if sees(person, r, (m.project for m in store.members(r.name)))]
    )


def _view(visit: Visit, name: str | None = None) -> RoomView:
    return room_view(visit.core.store, visit.core.store.room(name or visit.room.name) or visit.room)


def _check_plan(core: Core) -> None:
    most = MAX_ROOMS.get(core.directory.plan)
    if (
        most
        and sum(room.behaviour.is_made_by_owner and not room.archived for room in core.store.rooms()) >= most
    ):
        raise Conflict(
            "plan {plan} allows {limit} rooms: archive one first",
            code="too-many-rooms",
            plan=core.directory.plan,
            limit=most,
        )


@route("GET", "/api/rooms", Access.PERSON)
async def list_rooms(visit: Visit) -> list[RoomView]:
    """The rooms that you see, archived ones too."""
    return [
        room_view(visit.core.store, room) for room in visible_rooms(visit) if room.behaviour.is_made_by_owner
    ]


@route("POST", "/api/rooms", Access.OWNER)
async def create_room(visit: Visit, body: NewRoom) -> RoomView:
    """Create a room with its members. Its name, in lower case, is its slug."""
    core, name = visit.core, fold(check_name(body.name, "a room's name"))
    members: dict[str, Member] = {}
    for asked in body.members:
        member = new_member(name, asked, members, core.directory)
        await check_session_to_copy(visit, member)
        members[member.handle] = member
    room = changed(Room(name=name, title=body.name, rules=TEMPLATE), body, members, core.directory)
    async with core.planning:
        if core.store.room(name):
            raise Conflict("there is a room {name} already", code="room-exists", name=name, field="name")
        _check_plan(core)
        core.store.commit([room, core.store.tally(name), *members.values()])
    core.feed.signal_change_soon(name)
    return _view(visit, name)


@route("GET", "/api/rooms/{room}", Access.PERSON)
async def show_room(visit: Visit) -> RoomView:
    """A room's settings and members, and the cursor from which to follow its events."""
    return _view(visit)


@route("PATCH", "/api/rooms/{room}", Access.OWNER)
async def change_room(visit: Visit, body: RoomEdits) -> RoomView:
    """Change settings, archive a room, or reopen it."""
    async with visit.core.planning:
        if body.archived is False and _view(visit).archived:
            _check_plan(visit.core)
        changes = body.given()
        added, removed = changes.pop("add_staff"), changes.pop("remove_staff")
        if added or removed:
            present = [name for name in _view(visit).staff if name in visit.core.directory.staff]
            changes["staff"] = amended(changes.get("staff", present), added, removed)
        await visit.command(commands.Configure, commands.RoomChanges(**changes))
    return _view(visit)


@route("PUT", "/api/rooms/{room}/full", Access.OWNER, panel_only=True)
async def set_full(visit: Visit, body: Full) -> RoomView:
    """Give the moderator full authority, or take it back."""
    async with visit.core.planning:  # a change of moderator holds it too
        if body.on and body.moderator and body.moderator != _view(visit).moderator:
            raise Conflict(
                "@{member} is no longer the moderator, so full authority was not given",
                code="moderator-changed",
                member=body.moderator,
            )
        await visit.command(commands.SetFull, body.on)
    return _view(visit)


@route("POST", "/api/rooms/{room}/members", Access.OWNER)
async def add_member(visit: Visit, body: commands.NewMember) -> RoomView:
    """Add a project's terminal to the room."""
    handles = [each.handle for each in _view(visit).members]
    if body.session:
        await check_session_to_copy(visit, new_member(visit.room.name, body, handles, visit.core.directory))
    if body.worktree:
        member = new_member(visit.room.name, body, handles, visit.core.directory)
        await make_worktree(visit, member.project, member.handle)
    await visit.command(commands.AddMember, body)
    return _view(visit)


@route("PATCH", "/api/rooms/{room}/members/{handle}", Access.OWNER)
async def change_member(visit: Visit, body: commands.MemberChanges) -> RoomView:
    """Change a member's role, model or effort, or whether it has a worktree."""
    projects = {each.handle: each.project for each in _view(visit).members}
    if body.worktree is True and projects and visit.room.behaviour.keeps_session:
        handle = pick(visit["handle"].removeprefix("@"), projects, "member")
        await make_worktree(visit, projects[handle], handle)
    await visit.command(commands.SetMember, visit["handle"], body)
    return _view(visit)


@route("POST", "/api/rooms/{room}/members/{handle}/reset", Access.OWNER)
async def reset_member(visit: Visit) -> RoomView:
    """Fresh start: make a member's session anew."""
    await visit.command(commands.ResetMember, visit["handle"])
    return _view(visit)


@route("DELETE", "/api/rooms/{room}/members/{handle}", Access.OWNER)
async def remove_member(visit: Visit) -> RoomView:
    """Remove a member, and close its session at once."""
    await visit.command(commands.RemoveMember, visit["handle"])
    return _view(visit)

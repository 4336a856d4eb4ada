"""A room's settings and its members, which only the owner changes."""

from collections.abc import Collection

from msgspec import UNSET
from msgspec.structs import replace

from actors.lines import line
from actors.ports import Directory
from actors.records import Line, Member, Room
from actors.room import cards, steps, stopping
from actors.room.commands import (
    AddMember,
    Configure,
    NewMember,
    RemoveMember,
    ResetMember,
    RoomChanges,
    SetFull,
    SetMember,
)
from actors.room.state import RoomState, new_session
from actors.rules.names import EVERYONE, check_name, fold, pick
from protocol import frames
from protocol.errors import Conflict, Refusal
from protocol.rules import Rule

MAX_MEMBERS = {"standard": 5, "pro": 12}

TEMPLATE = (
    "Before you change anything, state your plan and wait for Go. "
    "An explicit go-ahead from a commander or the moderator counts as Go. "
    "A moderator with full authority does not wait."
)


def new_member(room: str, asked: NewMember, others: Collection[str], directory: Directory) -> Member:
    project = directory.projects[pick(asked.project, directory.projects, "project")]
    handle = check_name((asked.handle or project.name).removeprefix("@"), "a handle")
    runner = directory.runners.get(project.runner or "")
    if fold(handle) in EVERYONE:
        raise Refusal(f"@{handle} calls everyone, so no member can have it: choose another handle")
    if fold(handle) in map(fold, others):
        raise Conflict(f"{room} has a member @{handle} already: choose another handle")
    if len(others) >= MAX_MEMBERS[directory.plan]:
        raise Conflict(f"plan {directory.plan} allows {MAX_MEMBERS[directory.plan]} terminals in a room")
    if not runner:
        raise Refusal(f"{project.name} is a cloud project: it has no runner, so it cannot join a room")
    if not runner.rooms:
        raise Refusal(f"runner {runner.name} has no room_command: set one in its runner.toml")
    return Member(
        room=room,
        handle=handle,
        project=project.name,
        session=new_session(),
        role=asked.role,
        model=asked.model,
        effort=asked.effort,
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


def configure(room: RoomState, command: Configure) -> None:
    _ordinary(room)
    _apply(room, changed(room.settings, command.changes, room.members, room.directory), command.by)


def set_full(room: RoomState, command: SetFull) -> None:
    if command.on and not room.settings.moderator:
        raise Conflict("full authority is the moderator's: choose a moderator first")
    _apply(room, replace(room.settings, full=command.on), command.by)


def _apply(room: RoomState, after: Room, by: str) -> None:
    before, room.settings = room.settings, after
    room.tally.steps = min(room.tally.steps, after.turn_cap)
    if after.moderator != before.moderator:
        room.announce(
            line("moderator-set", member=after.moderator) if after.moderator else line("moderator-cleared")
        )
    if after.full != before.full:
        steps.refill(room)
        room.announce(line("full-set", person=by) if after.full else line("full-cleared"))
    if after.archived != before.archived:
        room.announce(line("archived" if after.archived else "reopened", person=by))
        for member in room.members.values() if after.archived else ():
            _close(room, member, line("room-archived"))


def _close(room: RoomState, member: Member, why: Line) -> None:
    stopping.clear(room, member, Rule.CLOSE_AT_ONCE, why)
    for card in [card for card in room.cards.values() if card.member == member.handle]:
        cards.expire(room, card)


def _ordinary(room: RoomState) -> None:
    if room.settings.kind != "room":
        raise Refusal(f"{room.name} belongs to one project, and has no settings or other members")


def add_member(room: RoomState, command: AddMember) -> None:
    _ordinary(room)
    member = new_member(room.name, command.member, room.members, room.directory)
    member.cursor = member.since = room.announce(
        line("joined", member=member.handle, project=member.project)
    ).seq
    room.members[member.handle] = room.save(member)


def set_member(room: RoomState, command: SetMember) -> None:
    member = room.save(room.member(command.handle))
    for name, value in command.changes.given().items():
        setattr(member, name, value)
    if member.runner:
        room.send(member.runner, frames.Tune(room.name, member.session, member.model, member.effort))


def reset_member(room: RoomState, command: ResetMember) -> None:
    member = room.member(command.handle)
    stopping.halt(room, member, Rule.CLOSE_AT_ONCE, line("member-reset"))
    # What the old session was working on must not come to the new one as a fresh instruction.
    given = [turn.upto for turn in room.in_state("running") if room.member_of(turn) is member]
    member.cursor = max([member.cursor, *given])
    stopping.renew_session(room, member)
    room.announce(line("fresh-start", person=command.by, member=member.handle))


def remove_member(room: RoomState, command: RemoveMember) -> None:
    _ordinary(room)
    member = room.member(command.handle)
    _close(room, member, line("member-removed"))
    room.drop(room.members.pop(member.handle))
    room.statuses.pop(member.handle, None)
    room.announce(line("left", member=member.handle))
    if room.settings.moderator == member.handle:
        _apply(room, replace(room.settings, moderator=None, full=False), command.by)

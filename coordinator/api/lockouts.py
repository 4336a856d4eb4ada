"""Staff who have been put in a room, but cannot see it."""

from msgspec import Struct

from coordinator.api.routing import Access, Visit, route
from coordinator.core import Core


class Lockout(Struct):
    room: str
    person: str
    lacking: list[str]  # the room's projects that they are not granted


def find_lockouts(core: Core) -> list[Lockout]:
    staff, lockouts = core.directory.staff, []
    for room in core.store.rooms():
        if room.archived or not room.staff:
            continue
        projects = {member.project for member in core.store.members(room.name)}
        for name in room.staff:
            if name in staff and (lacking := projects.difference(staff[name].projects)):
                lockouts.append(Lockout(room.name, name, sorted(lacking)))
    return lockouts


@route("GET", "/api/lockouts", Access.OWNER)
async def list_lockouts(visit: Visit) -> list[Lockout]:
    """The staff who are in a room but cannot see it, with the projects that they lack."""
    return find_lockouts(visit.core)

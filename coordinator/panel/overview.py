"""What the menu shows: each room's unread count, and everything that waits for this person."""

import asyncio

from msgspec import Struct

from coordinator.api.lockouts import Lockout, find_lockouts
from coordinator.api.needs import move_mark, needs_of
from coordinator.api.people import PersonView, me
from coordinator.api.projects import ProjectView, list_projects
from coordinator.api.rooms import visible_rooms
from coordinator.api.routing import Access, Visit, route
from coordinator.api.tasks import inbox_of
from coordinator.needs import Need, dismissal_key
from coordinator.panel.installation import Installation, describe_installation

MAX_UNREAD = 300  # messages looked at in each room; the menu says no more than "99+"


class Summary(Struct):
    name: str
    kind: str
    title: str
    archived: bool
    unread: int
    working: bool


class Overview(Struct):
    me: PersonView
    projects: list[ProjectView]
    rooms: list[Summary]
    needs: list[Need]
    inbox: int
    lockouts: list[Lockout]  # only the owner gets these two
    installation: Installation | None


def _overview(visit: Visit, person: PersonView, projects: list[ProjectView]) -> Overview:
    store, rooms = visit.core.store, []
    for room in visible_rooms(visit):
        mark, live = store.mark(room.name, person.name), store.live_turns(room.name)
        after = max(mark.read, store.tally(room.name).seq - MAX_UNREAD)
        unread = (
            store.count_from_others(room.name, person.name, after) if room.behaviour.is_conversation else 0
        )
        working = any(turn.state == "running" for turn in live)
        rooms.append(Summary(room.name, room.kind, room.title, room.archived, unread, working))
    inbox = len(inbox_of(visit)) if person.commands else 0
    lockouts = find_lockouts(visit.core) if person.owner else []
    installation = describe_installation(visit.core.home, visit.core.config) if person.owner else None
    return Overview(person, projects, rooms, needs_of(visit), inbox, lockouts, installation)


@route("GET", "/api/panel/overview", Access.PERSON, panel_only=True)
async def overview(visit: Visit) -> Overview:
    """You, your projects, your rooms with their unread counts, and what needs you."""
    return await asyncio.to_thread(_overview, visit, await me(visit), await list_projects(visit))


@route("POST", "/api/panel/turns/{turn}/dismiss", Access.COMMANDER, panel_only=True)
async def dismiss(visit: Visit) -> None:
    """Take a failed or long turn off your own list of what needs you."""
    turn = visit.core.store.turn(visit["turn"])
    assert turn
    move_mark(visit, 0, {dismissal_key(turn): dismissal_key(turn)})

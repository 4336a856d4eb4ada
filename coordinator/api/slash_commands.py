"""The commands and skills that a member's engine has."""

from actors.kinds import ProjectRoom
from actors.rules.names import pick
from actors.rules.slash_commands import REFUSED
from coordinator.api.routing import Access, Visit, route
from protocol.commands import EngineCommand


@route("GET", "/api/rooms/{room}/members/{handle}/commands", Access.COMMANDER)
async def list_commands(visit: Visit) -> list[EngineCommand]:
    """What `@member /name` can run, as its project's engine listed it at its latest authorised start."""
    projects = {member.handle: member.project for member in visit.core.store.members(visit.room.name)}
    if project_room := ProjectRoom.named(visit.room.name):
        projects = {project_room.project: project_room.project}
    handle = pick(visit["handle"].removeprefix("@"), projects, "member")
    project = visit.core.directory.projects[projects[handle]]
    listed = project.commands if "commands" in project.abilities else []
    return [each for each in listed if each.name not in REFUSED and not each.name.startswith("_")]

"""Projects and their secrets."""

import time

from msgspec import Struct

from actors.lines import wording_of, words
from actors.records import Project, Wording
from coordinator.api.routing import Access, Visit, route
from protocol.errors import Conflict


class Withheld(Struct):
    """A secret that was set for another folder than the one that the project has now."""

    name: str
    runner: str
    path: str


class TroubleView(Struct):
    """Why the project cannot work, although its runner does."""

    reason: str
    line: Wording


class ProjectView(Struct):
    name: str
    runner: str | None
    online: bool
    path: str
    engine: str
    abilities: list[str]  # what the engine can do, in short keys such as "consult"
    quota: float | None  # the share of the account's five-hour quota that is used, if it is known
    quota_resets_at: float | None
    weekly_quota: float | None
    weekly_quota_resets_at: float | None
    withheld_secrets: list[Withheld]  # shown only to the owner
    trouble: TroubleView | None


class CloudProject(Struct, forbid_unknown_fields=True):
    name: str


class Move(Struct, forbid_unknown_fields=True):
    runner: str


class Handover(Struct, forbid_unknown_fields=True):
    """The folder that the owner was shown, since the project may have got yet another one by now."""

    runner: str
    path: str


class SecretValue(Struct, forbid_unknown_fields=True):
    value: str


def _view(visit: Visit, project: Project) -> ProjectView:
    online = project.runner is not None and visit.core.hub.silent_since(project.runner) is None
    week = project.weekly_quota
    has_quota, has_weekly_quota = project.quota_resets_at > time.time(), week.resets_at > time.time()
    directory = visit.core.directory
    elsewhere = directory.vault.withheld_from(project.name, directory.folder_of(project.name))
    withheld = [Withheld(name, *folder) for name, folder in sorted(elsewhere.items()) if visit.person.owner]
    said = wording_of(project.trouble) if project.trouble else None
    return ProjectView(
        project.name,
        project.runner,
        online,
        project.path,
        project.engine,
        project.abilities,
        project.quota_used if has_quota else None,
        project.quota_resets_at if has_quota else None,
        week.used if has_weekly_quota else None,
        week.resets_at if has_weekly_quota else None,
        withheld,
        TroubleView(words(said), said) if said else None,
    )


@route("GET", "/api/projects", Access.PERSON)
async def list_projects(visit: Visit) -> list[ProjectView]:
    """The projects that you are granted."""
    projects, person = visit.core.directory.projects, visit.person
    return [
        _view(visit, projects[name]) for name in sorted(projects) if person.owner or name in person.projects
    ]


@route("POST", "/api/projects", Access.OWNER)
async def add_project(visit: Visit, body: CloudProject) -> ProjectView:
    """Add a cloud project. One with a folder is added in its runner's own config."""
    return _view(visit, visit.core.directory.add_cloud_project(body.name))


@route("PATCH", "/api/projects/{project}", Access.OWNER)
async def move_project(visit: Visit, body: Move) -> ProjectView:
    """Move a project to another runner that offers it, closing its sessions at once."""
    project = visit.core.directory.move_project(visit["project"], body.runner)
    visit.core.hub.tell_secrets(project.name)
    await visit.core.recheck()
    return _view(visit, project)


@route("GET", "/api/projects/{project}/secrets", Access.OWNER)
async def list_secrets(visit: Visit) -> list[str]:
    """The names of a project's secrets. No route gives a value back."""
    return visit.core.directory.vault.names(visit["project"])


@route("PUT", "/api/projects/{project}/secrets/{name}", Access.OWNER)
async def set_secret(visit: Visit, body: SecretValue) -> list[str]:
    """Set a secret, which the project's authorised work gets as an environment variable."""
    directory, project = visit.core.directory, visit["project"]
    directory.vault.set(project, visit["name"], body.value, directory.folder_of(project))
    visit.core.hub.tell_secrets(project)
    visit.core.feed.signal_change_soon()
    return await list_secrets(visit)


@route("DELETE", "/api/projects/{project}/secrets/{name}", Access.OWNER)
async def drop_secret(visit: Visit) -> list[str]:
    """Remove a secret."""
    visit.core.directory.vault.remove(visit["project"], visit["name"])
    visit.core.feed.signal_change_soon()
    return await list_secrets(visit)


@route("POST", "/api/projects/{project}/secrets/handover", Access.OWNER)
async def hand_over_secrets(visit: Visit, body: Handover) -> ProjectView:
    """Give the project's present folder the secrets that are withheld from it."""
    directory, project = visit.core.directory, visit["project"]
    folder = directory.folder_of(project)
    if folder != (body.runner, body.path):
        raise Conflict(
            "{project} no longer has that folder: look again", code="folder-changed", project=project
        )
    for earlier in set(directory.vault.withheld_from(project, folder).values()):
        directory.vault.hand_over(project, earlier, folder)
    visit.core.hub.tell_secrets(project)
    visit.core.feed.signal_change_soon()
    return _view(visit, directory.projects[project])

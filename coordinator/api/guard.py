"""Who is asking, and whether they may. Every request passes here before its handler."""

from starlette.requests import Request

from actors.kinds import ProjectRoom, task_queue_of
from actors.records import Credential, Person, Room
from actors.rules.names import fold, pick
from actors.rules.rights import sees
from coordinator.api.routing import Access, Route, Unauthenticated, Visit
from coordinator.core import Core
from protocol.errors import Forbidden, NotFound
from protocol.urls import host_of, is_loopback, split_address


def cookie_name(core: Core) -> str:
    # Browsers share cookies between the ports of a host.
    return f"otagh_{core.config.port}"


def admit(core: Core, route: Route, request: Request) -> Visit:
    _check_origin(core, request)
    visit = Visit(core, request)
    if route.access is Access.ANYONE:
        return visit
    visit.credential = credential = _authenticate(core, request)
    person = visit.person
    visit.room_found = _room_named(core, person, request.path_params)
    monitor = route.monitors and fold(person.name) in map(fold, core.config.monitors)
    if route.access is Access.OWNER and not (person.owner or monitor):
        raise Forbidden("only the owner may do that", code="owner-only")
    if route.access is Access.COMMANDER and not (person.owner or person.commands):
        raise Forbidden("you may read, but have no right to command terminals", code="reads-only")
    if route.panel_only and credential.kind != "panel":
        raise Forbidden(
            "that is done only in the panel, never by the command line or a token", code="panel-only"
        )
    return visit


def still_admitted(visit: Visit) -> bool:
    """Checks again, while a long answer is being sent, that its person may still have it."""
    core = visit.core
    standing = visit.credential and core.credentials.stands(visit.credential) and not visit.person.removed
    return bool(standing and (not visit.room_found or visible(core, visit.person, visit.room.name)))


def confirm_admitted(visit: Visit) -> None:
    """Checks the sign-in again before an act whose effect would outlast it.

    The sign-in may have ended while the request was still arriving.
    """
    if not still_admitted(visit):
        raise Unauthenticated("sign in, or send a token", code="not-signed-in")


def signed_in_person(visit: Visit) -> str | None:
    """Who is asking, on a route that anyone may use."""
    try:
        return _authenticate(visit.core, visit.request).subject
    except Unauthenticated:
        return None


def visible(core: Core, person: Person, name: str) -> Room | None:
    room = core.store.room(name)
    if project_room := ProjectRoom.named(name):
        project = project_room.project
        room = room or Room.of_project(project_room)  # it is stored only at its first use
        return room if project in core.directory.projects and sees(person, room, [project]) else None
    # Lazily: the owner needs no look at the members.
    projects = (member.project for found in [room] if found for member in core.store.members(found.name))
    return room if room and sees(person, room, projects) else None


def _check_origin(core: Core, request: Request) -> None:
    """Another site may reach this port through a visitor's browser, by a form or by a name of its own."""
    host, url = request.headers.get("host", ""), core.config.url
    name, _ = split_address(host)
    if not (is_loopback(name) or name == host_of(url)):
        raise Forbidden(
            "this coordinator does not answer to the name {host}: see its public_url",
            code="wrong-host",
            host=host[:100],
        )
    ours = (url, f"http://{host}") if is_loopback(name) else (url,)
    origin = request.headers.get("origin")
    by_cookie = "authorization" not in request.headers and cookie_name(core) in request.cookies
    if request.method not in ("GET", "HEAD") and (origin or by_cookie) and origin not in ours:
        raise Forbidden("that request did not come from the panel's own page", code="wrong-origin")


def _authenticate(core: Core, request: Request) -> Credential:
    if header := request.headers.get("authorization"):
        scheme, _, secret = header.partition(" ")
        found = core.credentials.find_token(secret.strip()) if scheme.lower() == "bearer" else None
    else:
        found = core.credentials.find("panel", request.cookies.get(cookie_name(core), ""))
    if not found or core.directory.people[found.subject].removed:
        if header:
            raise Unauthenticated("that token is unknown or revoked", code="bad-token")
        raise Unauthenticated("sign in, or send a token", code="not-signed-in")
    return found


def _room_named(core: Core, person: Person, parameters: dict[str, str]) -> Room | None:
    """Finds the room that a request names. A room that the person may not see is reported as missing."""
    store = core.store
    match parameters:
        case {"room": name} if project_room := ProjectRoom.named(name):
            missing = _no_project(project_room.project)
            room = ProjectRoom(project_room.kind, _spelt(core, project_room.project)).name
        case {"room": name}:
            missing = NotFound("there is no room {room}", code="no-room", room=name[:100])
            room = fold(name)
        case {"turn": id}:
            missing = NotFound("there is no turn {turn}", code="no-turn", turn=id[:100])
            room = turn.room if (turn := store.turn(id)) else ""
        case {"card": id}:
            missing = NotFound("there is no card {card}", code="no-card", card=id[:100])
            room = card.room if (card := store.card(id)) else ""
        case {"task": id}:
            missing = NotFound("there is no task {task}", code="no-task", task=id[:100])
            room = task_queue_of(task.project) if (task := store.task(id)) else ""
        case {"project": name}:
            parameters["project"] = _spelt(core, name)
            missing = _no_project(name)
            room = task_queue_of(parameters["project"])
        case _:
            return None
    if found := visible(core, person, room):
        return found
    raise missing


def _no_project(name: str) -> NotFound:
    return NotFound("there is no project {project}", code="no-project", project=name[:100])


def _spelt(core: Core, project: str) -> str:
    """As its runner spells it. One that does not exist must get the same answer as one that is hidden."""
    try:
        return pick(project, core.directory.projects, "project")
    except NotFound:
        return project

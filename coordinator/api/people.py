"""Staff and their rights, and each person's own tokens."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType, field

from actors.records import Person
from actors.room.commands import Edits
from actors.rules.names import amended, pick
from coordinator.api.guard import confirm_admitted
from coordinator.api.routing import Access, Visit, route
from protocol.errors import NotFound
from protocol.urls import host_of, is_loopback


class PersonView(Struct):
    name: str
    owner: bool
    commands: bool
    projects: list[str]
    has_password: bool
    invited: bool  # an invitation of theirs is open


class Rights(Edits, frozen=True, kw_only=True):
    commands: bool | UnsetType = UNSET
    projects: list[str] | UnsetType = UNSET
    add_projects: list[str] = field(default_factory=list)
    remove_projects: list[str] = field(default_factory=list)


class NewStaff(Struct, forbid_unknown_fields=True):
    name: str
    commands: bool = False
    projects: list[str] = []


class SignInLink(Struct):
    link: str
    local: bool  # it opens only on the coordinator's own machine


class TokenView(Struct):
    id: str
    label: str
    created: float


class NewToken(Struct, forbid_unknown_fields=True):
    label: Annotated[str, Meta(max_length=100)] = ""


class Token(Struct):
    token: str


def _view(visit: Visit, person: Person) -> PersonView:
    has_password = visit.core.store.password(person.name) is not None
    invited = bool(visit.core.credentials.of(person.name, "invitation"))
    commands = person.owner or person.commands
    return PersonView(person.name, person.owner, commands, person.projects, has_password, invited)


@route("GET", "/api/me", Access.PERSON)
async def me(visit: Visit) -> PersonView:
    """Who you are."""
    return _view(visit, visit.person)


@route("GET", "/api/staff", Access.OWNER)
async def list_staff(visit: Visit) -> list[PersonView]:
    """All staff, with their rights."""
    return [_view(visit, person) for _, person in sorted(visit.core.directory.staff.items())]


@route("POST", "/api/staff", Access.OWNER)
async def add_staff(visit: Visit, body: NewStaff) -> PersonView:
    """Add a member of staff, who can sign in once invited."""
    person = visit.core.directory.add_person(body.name, commands=body.commands, projects=body.projects)
    return _view(visit, person)


@route("PATCH", "/api/staff/{name}", Access.OWNER)
async def change_staff(visit: Visit, body: Rights) -> PersonView:
    """Set the right to command and the granted projects. What is taken away is gone when this answers."""
    directory, rights = visit.core.directory, body.given()
    before = directory.staff[pick(visit["name"], directory.staff, "member of staff")]
    rights["projects"] = amended(
        rights.get("projects", before.projects), rights.pop("add_projects"), rights.pop("remove_projects")
    )
    person = directory.change_staff(before.name, **rights)
    await visit.core.recheck()
    return _view(visit, person)


@route("DELETE", "/api/staff/{name}", Access.OWNER)
async def remove_staff(visit: Visit) -> None:
    """Remove a member of staff, with every right, token and sign-in."""
    visit.core.directory.change_staff(visit["name"], removed=True, commands=False, projects=[])
    await visit.core.recheck()


@route("POST", "/api/staff/{name}/invitation", Access.OWNER, panel_only=True)
async def invite(visit: Visit) -> SignInLink:
    """A one-time link on which staff set a password. It ends their earlier one, and no token gets one."""
    confirm_admitted(visit)
    core = visit.core
    name = pick(visit["name"], core.directory.staff, "member of staff")
    link = f"{core.config.url}/invitation/{core.credentials.issue('invitation', name)}"
    return SignInLink(link, is_loopback(host_of(core.config.url)))


@route("DELETE", "/api/staff/{name}/invitation", Access.OWNER)
async def withdraw_invitation(visit: Visit) -> None:
    """Withdraw an invitation, so that its link no longer works."""
    credentials = visit.core.credentials
    name = pick(visit["name"], visit.core.directory.staff, "member of staff")
    if not (invitations := credentials.of(name, "invitation")):
        raise NotFound("{name} has no open invitation", code="no-invitation", name=name)
    credentials.revoke(*invitations)


@route("GET", "/api/tokens", Access.PERSON)
async def list_tokens(visit: Visit) -> list[TokenView]:
    """Your API tokens."""
    return [TokenView(t.id, t.label, t.created) for t in visit.core.credentials.tokens_of(visit.person.name)]


@route("POST", "/api/tokens", Access.PERSON, panel_only=True)
async def add_token(visit: Visit, body: NewToken) -> Token:
    """A new API token, shown once. A token cannot make another, which would outlive its own revocation."""
    confirm_admitted(visit)
    return Token(visit.core.credentials.issue("token", visit.person.name, body.label))


@route("DELETE", "/api/tokens/{id}", Access.PERSON)
async def revoke_token(visit: Visit) -> None:
    """Revoke one of your tokens, and end the streams that it has open."""
    credentials = visit.core.credentials
    if not (
        found := [token for token in credentials.tokens_of(visit.person.name) if token.id == visit["id"]]
    ):
        raise NotFound("you have no token {id}", code="no-token", id=visit["id"])
    credentials.revoke(*found)
    visit.core.feed.recheck_all_watchers()

"""Staff and their rights, and each person's own tokens."""

import asyncio
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from actors.records import Person
from actors.room.commands import Changes
from actors.rules.names import pick
from coordinator.api.routing import Access, Visit, route
from protocol.errors import NotFound


class PersonView(Struct):
    name: str
    owner: bool
    commands: bool
    projects: list[str]
    has_password: bool


class Rights(Changes, frozen=True, kw_only=True):
    commands: bool | UnsetType = UNSET
    projects: list[str] | UnsetType = UNSET


class NewStaff(Struct, forbid_unknown_fields=True):
    name: str
    commands: bool = False
    projects: list[str] = []


class Link(Struct):
    link: str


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
    return PersonView(
        person.name, person.owner, person.owner or person.commands, person.projects, has_password
    )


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
    add = visit.core.directory.add_person
    return _view(
        visit, await asyncio.to_thread(add, body.name, commands=body.commands, projects=body.projects)
    )


@route("PATCH", "/api/staff/{name}", Access.OWNER)
async def change_staff(visit: Visit, body: Rights) -> PersonView:
    """Set the right to command and the granted projects. What is taken away is gone when this answers."""
    person = await asyncio.to_thread(visit.core.directory.change_staff, visit["name"], **body.given())
    await visit.core.recheck()
    return _view(visit, person)


@route("DELETE", "/api/staff/{name}", Access.OWNER)
async def remove_staff(visit: Visit) -> None:
    """Remove a member of staff, with every right, token and sign-in."""
    change = visit.core.directory.change_staff
    await asyncio.to_thread(change, visit["name"], removed=True, commands=False, projects=[])
    await visit.core.recheck()


@route("POST", "/api/staff/{name}/invitation", Access.OWNER, panel_only=True)
async def invite(visit: Visit) -> Link:
    """A one-time link on which staff set a password. It leads to a sign-in, so no token gets one."""
    core = visit.core
    name = pick(visit["name"], core.directory.staff, "member of staff")
    return Link(
        f"{core.config.url}/invitation/{await asyncio.to_thread(core.credentials.issue, 'invitation', name)}"
    )


@route("GET", "/api/tokens", Access.PERSON)
async def list_tokens(visit: Visit) -> list[TokenView]:
    """Your API tokens."""
    return [
        TokenView(t.id, t.label, t.created) for t in visit.core.credentials.of(visit.person.name, "token")
    ]


@route("POST", "/api/tokens", Access.PERSON, panel_only=True)
async def add_token(visit: Visit, body: NewToken) -> Token:
    """A new API token, shown once. A token cannot make another, which would outlive its own revocation."""
    return Token(
        await asyncio.to_thread(visit.core.credentials.issue, "token", visit.person.name, body.label)
    )


@route("DELETE", "/api/tokens/{id}", Access.PERSON)
async def revoke_token(visit: Visit) -> None:
    """Revoke one of your tokens, and end the streams that it has open."""
    credentials = visit.core.credentials
    if not (
        found := [token for token in credentials.of(visit.person.name, "token") if token.id == visit["id"]]
    ):
        raise NotFound(f"you have no token {visit['id']}")
    await asyncio.to_thread(credentials.revoke, *found)
    visit.core.feed.doubt_all()

"""Signing the command line in on another machine."""

from typing import Annotated

from msgspec import Meta, Struct

from coordinator.api.routing import Access, Visit, route
from coordinator.api.signin import SignIn, prove


class Login(SignIn, forbid_unknown_fields=True):
    label: Annotated[str, Meta(max_length=100)] = ""


class Issued(Struct):
    id: str
    token: str


@route("POST", "/api/login", Access.ANYONE)
async def log_in(visit: Visit, body: Login) -> Issued:
    """Get an API token for a name and password. It gives no panel sign-in."""
    credentials = visit.core.credentials
    token = credentials.issue("token", await prove(visit, body), body.label)
    issued = credentials.find("token", token)
    assert issued
    return Issued(issued.id, token)

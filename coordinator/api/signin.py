"""Getting and ending a panel sign-in. No route here accepts an API token as proof."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import RedirectResponse, Response

from actors.rules.names import fold
from coordinator.api.guard import cookie_name
from coordinator.api.routing import Access, Unauthenticated, Visit, route
from coordinator.credentials import LIFETIMES, Kind, check_password
from coordinator.panel.assets import shell

Secret = Annotated[str, Meta(max_length=1000)]


class SignIn(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=100)]
    password: Secret


class NewPassword(Struct, forbid_unknown_fields=True):
    password: Secret


async def _signed_in(visit: Visit, person: str, response: Response) -> Response:
    core = visit.core
    response.set_cookie(
        cookie_name(core),
        await asyncio.to_thread(core.credentials.issue, "panel", person),
        max_age=int(LIFETIMES["panel"] or 0),
        httponly=True,
        samesite="lax",  # strict would drop it on the redirect from a link that another site or a file opened
        secure=core.config.url.startswith("https:"),
    )
    return response


async def _redeem(visit: Visit, kind: Kind) -> str:
    found = await asyncio.to_thread(visit.core.credentials.redeem, kind, visit["code"])
    if not found or visit.core.directory.people[found.subject].removed:
        raise Unauthenticated(
            "this link is used or expired: ask the owner for another invitation"
            if kind == "invitation"
            else "this link is used or expired: `otagh signin` on the coordinator's machine makes another"
        )
    return found.subject


async def _set_password(visit: Visit, person: str, password: str) -> None:
    """Whoever knew the old one is signed out."""
    core = visit.core
    async with core.throttle.hashing:
        hashed = await asyncio.to_thread(core.credentials.hash_password, person, password)
    others = [c for c in core.credentials.of(person, "panel", "link", "invitation") if c != visit.credential]
    await asyncio.to_thread(core.store.commit, [hashed], others)
    core.feed.doubt_all()


async def prove(visit: Visit, body: SignIn) -> str:
    """The person whose name and password these are."""
    core = visit.core
    people = {fold(name): name for name, person in core.directory.people.items() if not person.removed}
    person = people.get(fold(body.name.strip()), "")
    async with core.throttle.attempt(visit.client, fold(body.name.strip())):
        if not await asyncio.to_thread(core.credentials.password_fits, person, body.password):
            raise Unauthenticated("wrong name or password")
    return person


@route("GET", "/signin/{code}", Access.ANYONE)
async def follow_link(visit: Visit) -> Response:
    """Use a one-time sign-in link."""
    try:
        return await _signed_in(visit, await _redeem(visit, "link"), RedirectResponse("/", 303))
    except Unauthenticated:
        if "text/html" not in visit.request.headers.get("accept", ""):
            raise
        return shell(401)  # which says so, and offers the password form


@route("POST", "/api/signin", Access.ANYONE)
async def sign_in(visit: Visit, body: SignIn) -> Response:
    """Sign in to the panel with a password."""
    return await _signed_in(visit, await prove(visit, body), Response(status_code=204))


@route("POST", "/api/invitations/{code}", Access.ANYONE)
async def accept_invitation(visit: Visit, body: NewPassword) -> Response:
    """Use an invitation: set a password, and sign in."""
    check_password(body.password)
    person = await _redeem(visit, "invitation")
    await _set_password(visit, person, body.password)
    return await _signed_in(visit, person, Response(status_code=204))


@route("PUT", "/api/me/password", Access.PERSON, panel_only=True)
async def change_password(visit: Visit, body: NewPassword) -> None:
    """Set your password, and end your other sign-ins."""
    check_password(body.password)
    await _set_password(visit, visit.person.name, body.password)


@route("POST", "/api/signout", Access.PERSON, panel_only=True)
async def sign_out(visit: Visit) -> Response:
    """End this sign-in."""
    assert visit.credential
    await asyncio.to_thread(visit.core.credentials.revoke, visit.credential)
    visit.core.feed.doubt_all()
    response = Response(status_code=204)
    response.delete_cookie(cookie_name(visit.core))
    return response

"""Getting and ending a panel sign-in. No route here accepts an API token as proof."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import RedirectResponse, Response

from actors.records import Credential, Password
from actors.rules.names import fold
from coordinator.api.guard import confirm_admitted, cookie_name, signed_in_person
from coordinator.api.routing import Access, Unauthenticated, Visit, route
from coordinator.credentials import LIFETIMES, CredentialKind, check_password
from coordinator.panel.assets import shell
from protocol.errors import Conflict

SecretText = Annotated[str, Meta(max_length=1000)]


class SignIn(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=100)]
    password: SecretText


class NewPassword(Struct, forbid_unknown_fields=True):
    password: SecretText


class Invitation(Struct):
    name: str  # whose account it opens
    signed_in_as: str | None  # somebody else who is signed in on this browser, which then cannot use it


def _signed_in(visit: Visit, person: str, response: Response) -> Response:
    core = visit.core
    response.set_cookie(
        cookie_name(core),
        core.credentials.issue("panel", person),
        max_age=int(LIFETIMES["panel"] or 0),
        httponly=True,
        samesite="lax",  # strict would drop it on the redirect from a link that another site or a file opened
        secure=core.config.url.startswith("https:"),
    )
    return response


def _find_link(visit: Visit, kind: CredentialKind) -> Credential:
    found = visit.core.credentials.find(kind, visit["code"])
    if not found or visit.core.directory.people[found.subject].removed:
        if kind == "invitation":
            raise Unauthenticated(
                "this link is used or expired: ask the owner for another invitation", code="invitation-spent"
            )
        raise Unauthenticated(
            "this link is used or expired: `otagh signin` on the coordinator's machine makes another",
            code="sign-in-link-spent",
        )
    return found


async def _hash_password(visit: Visit, person: str, password: str) -> Password:
    check_password(password)
    async with visit.core.throttle.hashing:
        return await asyncio.to_thread(visit.core.credentials.hash_password, person, password)


def _set_password(visit: Visit, password: Password) -> None:
    visit.core.credentials.set_password(password, keeping=visit.credential)
    visit.core.feed.recheck_all_watchers()


async def prove(visit: Visit, body: SignIn) -> str:
    """The person whose name and password these are."""
    core = visit.core
    people = {fold(name): name for name, person in core.directory.people.items() if not person.removed}
    person = people.get(fold(body.name.strip()), "")
    async with core.throttle.attempt(visit.client, fold(body.name.strip())):
        known = core.store.password(person)
        fits = await asyncio.to_thread(core.credentials.password_fits, known, body.password)
        if not fits or core.store.password(person) != known:  # it may have changed during the check
            raise Unauthenticated("wrong name or password", code="wrong-password")
    return person


@route("GET", "/signin/{code}", Access.ANYONE)
async def follow_link(visit: Visit) -> Response:
    """Use a one-time sign-in link."""
    try:
        link = _find_link(visit, "link")
    except Unauthenticated:
        if "text/html" not in visit.request.headers.get("accept", ""):
            raise
        return shell(401)  # which says so, and offers the password form
    visit.core.credentials.revoke(link)
    return _signed_in(visit, link.subject, RedirectResponse("/", 303))


@route("POST", "/api/signin", Access.ANYONE)
async def sign_in(visit: Visit, body: SignIn) -> Response:
    """Sign in to the panel with a password."""
    return _signed_in(visit, await prove(visit, body), Response(status_code=204))


@route("GET", "/api/invitations/{code}", Access.ANYONE)
async def read_invitation(visit: Visit) -> Invitation:
    """Whose account an invitation opens. Asking does not use it up."""
    name, visitor = _find_link(visit, "invitation").subject, signed_in_person(visit)
    return Invitation(name, None if visitor == name else visitor)


@route("POST", "/api/invitations/{code}", Access.ANYONE)
async def accept_invitation(visit: Visit, body: NewPassword) -> Response:
    """Use an invitation: set a password, and sign in."""
    invitation = await read_invitation(visit)
    if invitation.signed_in_as:
        raise Conflict(
            "this invitation is for {name}: sign out first, or use a private window",
            code="invitation-for-another",
            name=invitation.name,
        )
    password = await _hash_password(visit, invitation.name, body.password)
    _find_link(visit, "invitation")  # it may have been used or withdrawn during the hashing
    _set_password(visit, password)
    return _signed_in(visit, invitation.name, Response(status_code=204))


@route("PUT", "/api/me/password", Access.PERSON, panel_only=True)
async def change_password(visit: Visit, body: NewPassword) -> None:
    """Set your password. Your other sign-ins end, and so do the tokens that the old one could have got."""
    password = await _hash_password(visit, visit.person.name, body.password)
    confirm_admitted(visit)
    _set_password(visit, password)


@route("POST", "/api/signout", Access.PERSON, panel_only=True)
async def sign_out(visit: Visit) -> Response:
    """End this sign-in."""
    assert visit.credential
    visit.core.credentials.revoke(visit.credential)
    visit.core.feed.recheck_all_watchers()
    response = Response(status_code=204)
    response.delete_cookie(cookie_name(visit.core))
    return response

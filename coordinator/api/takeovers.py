"""Taking a member's session over, to open it in a terminal on its runner's machine."""

import asyncio
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from actors.records import Member
from actors.room import commands
from actors.rules.names import pick
from coordinator.api.jobs import online_runner
from coordinator.api.routing import Access, Visit, route
from protocol.errors import Conflict, Overloaded, Refusal

CLOSING_SECONDS = 30  # for the runner to confirm that the member's process is gone
LOOKING_SECONDS = 5  # for the runner to say whether it has a session

Id = Annotated[str, Meta(min_length=1, max_length=100)]


class NewTakeover(Struct, forbid_unknown_fields=True):
    id: Id  # of the asker's choice, so that it can hand the session back even if it never hears the answer


class WhichTakeover(Struct):
    id: Id | None = None


class SessionView(Struct):
    handle: str
    project: str
    runner: str | None
    worktree: bool
    model: str | None
    session: str
    has_memory: bool
    copy_of: str | None
    panel_secrets: list[str]  # only their names


async def check_session_to_copy(visit: Visit, member: Member) -> None:
    """A mistyped id is refused at once. If the runner cannot be asked, the member's first turn finds out."""
    if not member.copy_of or not (runner := online_runner(visit, member.project)):
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(LOOKING_SECONDS):
            if await visit.core.hub.lacks_session(runner, member.project, member.copy_of):
                raise Refusal(
                    "runner {runner} has no Claude Code session {session}: /status shows a session's id",
                    code="no-session-to-copy",
                    runner=runner,
                    session=member.copy_of,
                    field="session",
                )


def _member(visit: Visit) -> Member:
    members = {member.handle: member for member in visit.core.store.members(visit.room.name)}
    if not visit.room.behaviour.keeps_session:
        raise Conflict("a task's session is not kept, so it cannot be taken over", code="task-takeover")
    return members[pick(visit["handle"].removeprefix("@"), members, "member")]


@route("GET", "/api/rooms/{room}/members/{handle}/session", Access.COMMANDER)
async def show_session(visit: Visit) -> SessionView:
    """Where a member's session is, and what its engine calls it."""
    member, directory = _member(visit), visit.core.directory
    return SessionView(
        handle=member.handle,
        project=member.project,
        runner=directory.runner_of(member.project),
        worktree=member.worktree,
        model=member.model,
        session=member.session,
        has_memory=member.has_memory,
        copy_of=member.copy_of,
        panel_secrets=sorted(directory.secrets(member.project)),
    )


@route("POST", "/api/rooms/{room}/members/{handle}/takeover", Access.COMMANDER)
async def take_over(visit: Visit, body: NewTakeover) -> SessionView:
    """Hold a member's calls. It answers once the member's process is gone, so that the session is free."""
    store, member = visit.core.store, _member(visit)
    await visit.command(commands.TakeOver, member.handle, body.id)
    try:
        async with asyncio.timeout(CLOSING_SECONDS):
            while any(order.session == member.session for order in store.stop_orders(visit.room.name)):
                await asyncio.sleep(0.02)
    except TimeoutError:
        await visit.command(commands.HandBack, member.handle, body.id)
        raise Overloaded(
            "the runner has not confirmed that the process of @{member} is closed: is it running?",
            code="takeover-unconfirmed",
            member=member.handle,
        ) from None
    return await show_session(visit)


@route("DELETE", "/api/rooms/{room}/members/{handle}/takeover", Access.COMMANDER)
async def hand_back(visit: Visit, query: WhichTakeover) -> None:
    """Hand a session back, so that its calls go on. With an id, only that takeover is ended."""
    await visit.command(commands.HandBack, _member(visit).handle, query.id)

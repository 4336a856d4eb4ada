"""A room's worktrees: how each stands, its whole diff, Merge and Discard."""

import asyncio
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from actors.records import Diff, Worktree
from actors.room import commands
from actors.rules.names import pick
from coordinator import views
from coordinator.api.diffs import DiffView, diff_view
from coordinator.api.jobs import (
    JobView,
    check_may_change,
    is_taken_over,
    online_runner,
    run_job,
    still_waiting,
)
from coordinator.api.routing import Access, Visit, route
from protocol.changes import JobResult, Place, WorktreeJob
from protocol.errors import Conflict, Refusal

REFRESH_SECONDS = 10.0

HAND_OVER = (
    "@{member} Your worktree clashes with the branch `{base}`. Commit your work, merge `{base}` into your "
    "branch, resolve the conflicts, and commit the result."
)


class HandOver(Struct, forbid_unknown_fields=True):
    key: str | None = None


async def make_worktree(visit: Visit, project: str, handle: str) -> None:
    """Make it before the member is given one, so that a folder which cannot have one is refused at once.

    If the runner is offline, the member's first turn makes it.
    """
    if online_runner(visit, project):
        place = Place(project, visit.room.name, handle)
        await run_job(visit, WorktreeJob(place, "make", visit.person.name, in_use=True))


def _named(visit: Visit) -> Worktree:
    worktrees = {each.name: each for each in visit.core.store.worktrees(visit.room.name)}
    return worktrees[pick(visit["name"].removeprefix("@"), worktrees, "worktree")]


def _place_of(worktree: Worktree) -> Place:
    return Place(worktree.project, worktree.room, worktree.name)


async def _act(visit: Visit, worktree: Worktree, act: Literal["report", "merge", "discard"]) -> JobResult:
    members = visit.core.store.members(worktree.room)
    in_use = any(member.worktree and member.handle == worktree.name for member in members)
    job = WorktreeJob(_place_of(worktree), act, visit.person.name, in_use)
    return await (run_job(visit, job, REFRESH_SECONDS) if act == "report" else run_job(visit, job))


async def _refresh(visit: Visit, worktrees: list[Worktree]) -> None:
    """Where a runner cannot answer, its last report stands."""

    async def refresh(worktree: Worktree) -> None:
        with suppress(Refusal):
            await _act(visit, worktree, "report")

    await asyncio.gather(*map(refresh, worktrees))


@route("GET", "/api/rooms/{room}/worktrees", Access.PERSON)
async def list_worktrees(visit: Visit) -> list[views.WorktreeView]:
    """The room's worktrees, each compared anew with its project's checkout if its runner is online."""
    store = visit.core.store
    await _refresh(visit, store.worktrees(visit.room.name))
    return [views.worktree_view(each) for each in store.worktrees(visit.room.name)]


@route("GET", "/api/rooms/{room}/worktrees/{name}/diff", Access.PERSON)
async def show_worktree_diff(visit: Visit) -> DiffView:
    """All that a worktree has changed since it parted from its project's checkout, committed or not."""
    await _refresh(visit, [_named(visit)])
    worktree = _named(visit)
    return await diff_view(visit, Diff.name_for_worktree(worktree.name), worktree.standing.changes)


@route("POST", "/api/rooms/{room}/worktrees/{name}/merge", Access.COMMANDER)
async def merge(visit: Visit) -> JobView:
    """Merge a worktree's work into its project's checkout. On a clash (409) nothing is written."""
    worktree = _named(visit)
    check_may_change(visit, worktree.project)
    if is_taken_over(visit, [_place_of(worktree), Place(worktree.project, worktree.room)]):
        return await still_waiting()
    result = await _act(visit, worktree, "merge")
    if result.state == "done":  # the project's other worktrees are now further behind
        others = visit.core.store.worktrees(worktree.room)
        await _refresh(
            visit, [w for w in others if w.project == worktree.project and w.name != worktree.name]
        )
    return JobView(result.state == "waiting", result.count, result.files)


@route("POST", "/api/rooms/{room}/worktrees/{name}/hand-over", Access.COMMANDER)
async def hand_over(visit: Visit, body: HandOver) -> commands.Posted:
    """Ask the member, in your name, to resolve the clash between its worktree and the project's branch."""
    worktree = _named(visit)
    if not any(m.worktree and m.handle == worktree.name for m in visit.core.store.members(worktree.room)):
        raise Conflict(
            "no member works in that worktree: merge the branch {branch} with git",
            code="worktree-has-no-member",
            branch=worktree.standing.branch,
        )
    text = HAND_OVER.format(member=worktree.name, base=worktree.standing.base.replace("`", ""))
    posted: commands.Posted = await visit.command(commands.Post, text, None, [], body.key)
    return posted


@route("POST", "/api/rooms/{room}/worktrees/{name}/discard", Access.COMMANDER)
async def discard(visit: Visit) -> JobView:
    """Throw a worktree's work away. A member that works in it starts again from the project's last commit."""
    worktree = _named(visit)
    check_may_change(visit, worktree.project)
    if is_taken_over(visit, [_place_of(worktree)]):
        return await still_waiting()
    return JobView(waiting=(await _act(visit, worktree, "discard")).state == "waiting")

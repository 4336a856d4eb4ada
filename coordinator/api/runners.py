"""The runners, and the live actors of every host."""

import asyncio
from typing import Any

from msgspec import Struct

from actors.inspection import flat, inspect
from actors.records import Runner
from actors.rules.names import fold, pick
from coordinator import invitations
from coordinator.api.routing import Access, Visit, route
from coordinator.directory import LOCAL_RUNNER
from protocol.errors import Conflict
from protocol.frames import ActorInfo

INSPECTION = 2  # seconds that a runner has to list its actors


class RunnerView(Struct):
    name: str
    online: bool
    revoked: bool
    silent_since: float | None
    rooms: bool
    chats: bool
    projects: list[str]
    offers: list[str]


class WhichActor(Struct):
    name: str | None = None


def _view(visit: Visit, runner: Runner) -> RunnerView:
    since = visit.core.hub.silent_since(runner.name)
    projects = sorted(p.name for p in visit.core.directory.projects.values() if p.runner == runner.name)
    return RunnerView(
        runner.name, since is None, not runner.key, since, runner.rooms, runner.chats, projects, runner.offers
    )


@route("GET", "/api/runners", Access.OWNER)
async def list_runners(visit: Visit) -> list[RunnerView]:
    """Every enrolled runner."""
    return [_view(visit, runner) for runner in visit.core.directory.listed_runners]


@route("DELETE", "/api/runners/{name}", Access.OWNER)
async def revoke_runner(visit: Visit) -> None:
    """Revoke a runner's key, or its invitation. Its link is cut, and its turns fail, at once."""
    core = visit.core
    if invited := invitations.pending(core.credentials, visit["name"]):
        core.credentials.revoke(*invited)
        if fold(visit["name"]) not in map(fold, core.directory.runners):
            return
    name = pick(visit["name"], core.directory.runners, "runner")
    if name == LOCAL_RUNNER:
        raise Conflict(
            "the local runner shares the coordinator's own home, so it cannot be revoked: "
            "remove its projects instead",
            code="local-runner-keeps-key",
        )
    core.directory.set_runner_key(name, None)
    core.hub.cut(name)
    await core.recheck()


@route("GET", "/api/actors", Access.OWNER)
async def list_actors(visit: Visit, query: WhichActor) -> list[dict[str, Any]]:
    """The live actors of every host, or those of one name with their recent messages and stack."""
    core = visit.core

    async def of_runner(name: str) -> list[dict[str, Any]]:
        state = "offline"
        if core.hub.silent_since(name) is None:
            try:
                async with asyncio.timeout(INSPECTION):
                    return flat(name, await core.hub.inspect(name, query.name))
            except TimeoutError:
                state = "not answering"
        wanted = query.name is None or fold(query.name) == fold(name)
        return flat(name, [ActorInfo("runner", name, state, 0, 0, 0)] * wanted)

    rows = flat("coordinator", inspect(core.supervisor, query.name))
    answers = await asyncio.gather(*(of_runner(r.name) for r in core.directory.listed_runners if r.key))
    return rows + [row for answer in answers for row in answer]

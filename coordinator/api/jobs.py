"""Has a runner do a job in a workspace on a person's behalf, and turns its refusal into the API's."""

import asyncio

from msgspec import Struct

from actors.lines import LINES, wording_of
from actors.records import Member
from actors.room import commands
from actors.rules import rights
from actors.workspace_lines import listed
from coordinator.api.routing import Visit
from protocol.changes import MAX_NAMED_FILES, Job, JobResult, Place, Trouble
from protocol.errors import Conflict, Forbidden, Overloaded

JOB_SECONDS = 35.0  # below the time after which a client gives up
PAUSE_SECONDS = 0.5  # before an answer of "waiting" that needs no runner, since the client asks again at once


class JobView(Struct):
    """With `waiting`, a turn or a takeover is using the workspace and nothing is done yet: ask again."""

    waiting: bool = False
    count: int = 0  # of the files that were written
    files: list[str] = []  # the first of them
    spared: list[str] = []  # files that Undo left alone, because they are ignored or no checkpoint holds them


def check_may_change(visit: Visit, project: str) -> None:
    if not rights.commands(visit.person, visit.room, project):
        raise Forbidden(
            "you have no right to command project {project}", code="no-right-to-project", project=project
        )
    if visit.room.archived:
        raise Conflict(
            "{room} is archived: reopen it first", code="archived-no-changes", room=visit.room.name
        )


def is_taken_over(visit: Visit, places: list[Place]) -> bool:
    """Whether a person has a member's session open in one of these workspaces. No runner knows of that."""

    def workspace(place: Place) -> Place | str:
        return place if place.worktree else visit.core.directory.workspace_of(place.project)

    taken = {
        workspace(Place(member.project, member.room, member.handle if member.worktree else None))
        for member in visit.core.store.select(Member)
        if member.takeover
    }
    return any(workspace(place) in taken for place in places)


async def still_waiting() -> JobView:
    await asyncio.sleep(PAUSE_SECONDS)
    return JobView(waiting=True)


def online_runner(visit: Visit, project: str) -> str | None:
    directory = visit.core.directory
    runner = directory.runner_of(project) if project in directory.projects else None
    return runner if runner and visit.core.hub.silent_since(runner) is None else None


async def run_job(visit: Visit, job: Job, seconds: float = JOB_SECONDS) -> JobResult:
    """Returns only a job that is done or waiting. What it changed is on the room's disk by then."""
    project = job.place.project
    if not (runner := online_runner(visit, project)):
        raise Conflict(
            "the runner of {project} is offline: try again when it is back",
            code="job-offline",
            project=project,
        )
    try:
        result = await asyncio.wait_for(visit.core.hub.do_job(runner, job), seconds)
    except TimeoutError:
        raise Overloaded(
            "the runner has not answered yet: if it does the work, the room will say so",
            code="job-unanswered",
        ) from None
    if trouble := result.trouble:
        facts = {"project": project, "files": listed(result.files, result.count, MAX_NAMED_FILES)}
        said = wording_of(Trouble(trouble.key, facts | trouble.args))
        raise Conflict(LINES[said.key], said.key, **said.args)
    await visit.core.ask(
        visit.room.name, commands.ReadLive()
    )  # the runner's report is ahead of this in the mailbox
    return result

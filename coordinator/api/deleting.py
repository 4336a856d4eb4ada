"""Deleting a message, a file, a room, a project or a runner, for good."""

from functools import partial

from msgspec import Struct

from actors.kinds import ProjectRoom, task_queue_of
from actors.room import commands
from actors.rules.names import pick
from coordinator.api.routing import Access, Visit, route
from coordinator.directory import LOCAL_RUNNER
from coordinator.store import deleting
from coordinator.store.store import END
from protocol.errors import Conflict, NotFound


class Deletion(Struct):
    readers: list[str]  # members that had read it, and may remember it until they get a fresh start
    scrubbed: bool  # False if the coordinator is still taking it out of the database's bytes
    offline_runners: list[str]  # each erases its own copies when it is back


async def _finish(visit: Visit, readers: list[str]) -> Deletion:
    core = visit.core
    core.feed.recheck_all_watchers()
    core.store.database.transact(deleting.ask_for_scrub)
    scrubbed = await core.scrubber.scrub()
    core.hub.sweep()
    runners = [runner.name for runner in core.directory.listed_runners if runner.key]
    return Deletion(readers, scrubbed, [name for name in runners if core.hub.silent_since(name) is not None])


async def _delete_in_room(visit: Visit, room: str, command: commands.Command) -> list[str]:
    """A task that came from a deleted card is a copy of that card, which lives in its project's queue."""
    deleted: commands.Deleted = await visit.core.ask(room, command)
    for project, task in deleted.tasks:
        await visit.core.ask(task_queue_of(project), commands.DeleteTask(command.by, task))
    return deleted.readers


@route("DELETE", "/api/rooms/{room}/messages/{seq}", Access.PERSON)
async def delete_message(visit: Visit) -> Deletion:
    """Delete a message with its files: your own, or as the owner any. A mark stays in its place."""
    seq = visit["seq"]
    if not (seq.isdecimal() and len(seq) <= len(str(END))):
        raise NotFound("{room} has no message {seq}", code="no-message", room=visit.room.name, seq=seq[:20])
    command = commands.DeleteMessage(visit.person.name, int(seq))
    return await _finish(visit, await _delete_in_room(visit, visit.room.name, command))


@route("DELETE", "/api/rooms/{room}/files/{id}", Access.PERSON)
async def delete_file(visit: Visit) -> Deletion:
    """Delete a file from the messages that carry it, or one that you have uploaded and not sent."""
    store, room, person = visit.core.store, visit.room.name, visit.person.name
    upload = store.upload(visit["id"])
    if upload and (upload.room, upload.person) == (room, person):
        store.database.transact(partial(deleting.delete_upload, upload.id))
        return await _finish(visit, [])
    return await _finish(visit, await _delete_in_room(visit, room, commands.DeleteFile(person, visit["id"])))


@route("DELETE", "/api/rooms/{room}", Access.OWNER)
async def delete_room(visit: Visit) -> Deletion:
    """Delete a room with its messages, files, sessions and the tasks that were proposed in it."""
    await _delete_in_room(visit, visit.room.name, commands.DeleteRoom(visit.person.name))
    return await _finish(visit, [])


@route("DELETE", "/api/projects/{project}", Access.OWNER)
async def delete_project(visit: Visit) -> Deletion:
    """Delete a project's secrets, direct chat, tasks and members. Its folder and its replies stay."""
    core, project, by = visit.core, visit["project"], visit.person.name
    # It is asked again after each answer, since the project can be put to use while a room is answering.
    while room := core.store.room_that_uses(project):
        is_its_own = ProjectRoom.named(room)
        await core.ask(room, commands.DeleteRoom(by) if is_its_own else commands.LeaveProject(by, project))
    core.directory.delete_project(project)
    return await _finish(visit, [])


@route("POST", "/api/runners/{name}/deletion", Access.OWNER)
async def delete_runner(visit: Visit) -> Deletion:
    """Delete a runner, which erases all that it holds of rooms. Its projects stay, with no runner."""
    core = visit.core
    runner = core.directory.runners[pick(visit["name"], core.directory.runners, "runner")]
    if runner.name == LOCAL_RUNNER:
        raise Conflict(
            "the local runner is part of the coordinator's own home: delete its projects instead",
            code="local-runner-stays",
        )
    if runner.key:
        core.credentials.issue("deleted-runner", "runner/", label=runner.name, secret=runner.key)
    core.directory.delete_runner(runner.name)
    core.hub.cut(runner.name)
    await core.recheck()
    return await _finish(visit, [])

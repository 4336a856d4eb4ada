"""A turn's diff, Undo and Redo, and comments on the lines of a diff."""

import asyncio
import time
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace
from starlette.responses import Response

from actors.records import Diff
from actors.room import commands
from actors.turn import LIVE, Turn
from coordinator import diffs, views
from coordinator.api.jobs import JobView, check_may_change, is_taken_over, run_job, still_waiting
from coordinator.api.routing import Access, Visit, route
from coordinator.files import IMAGES
from protocol.changes import CatchUpJob, ChangedFile, Changes, FileStatus, Omission, Place, UndoJob
from protocol.errors import Conflict, NotFound, Refusal
from protocol.tools import Text

DIFF_MAY_FOLLOW = 300  # seconds after a turn's end in which its runner may still be working on its diff


class FileView(Struct):
    path: str
    old_path: str | None
    status: FileStatus
    added: int
    removed: int
    patch: str  # its part of a unified diff; empty if `omitted` says why
    omitted: Omission | None
    edited_by_others: bool  # it was written while none of the turn's tools was running
    images: list[Literal["old", "new"]]


class DiffView(Struct):
    name: str  # by which its images are fetched, and its lines commented on
    changes: Changes
    files: list[FileView]


class WhichImage(Struct):
    file: Annotated[int, Meta(ge=0)]  # its place in the diff's list
    side: Literal["old", "new"]


class UndoWhat(Struct, forbid_unknown_fields=True):
    redo: bool = False
    chain: bool = False  # all turns of this turn's chain


class Comment(Struct, forbid_unknown_fields=True):
    diff: str
    path: str
    line: int  # in the file as it is after the change or, with `removed`, as it was before
    text: Text
    removed: bool = False


class Review(Struct, forbid_unknown_fields=True):
    comments: Annotated[list[Comment], Meta(min_length=1, max_length=200)]
    text: str = ""  # stands before the comments
    key: Annotated[str, Meta(min_length=1, max_length=200)] | None = None


def file_view(file: ChangedFile) -> FileView:
    sides: dict[Literal["old", "new"], bytes | None] = {"old": file.old_image, "new": file.new_image}
    images = [side for side, image in sides.items() if image]
    return FileView(
        file.path,
        file.old_path,
        file.status,
        file.added,
        file.removed,
        file.patch,
        file.omitted,
        file.edited_by_others,
        images,
    )


async def files_of(visit: Visit, name: str) -> list[ChangedFile]:
    return await asyncio.to_thread(diffs.changed_files, visit.core.store, visit.room.name, name)


async def diff_view(visit: Visit, name: str, changes: Changes) -> DiffView:
    return DiffView(name, changes, [file_view(file) for file in await files_of(visit, name)])


def _place_of(turn: Turn) -> Place:
    return Place(turn.project, turn.room, turn.current_run.worktree)


async def _with_its_diff(visit: Visit, turn: Turn) -> Turn:
    """A turn that was stopped ends before its diff is made, so its runner is first asked to catch up."""
    if turn.state in LIVE:
        raise Conflict("turn {turn} has not ended yet", code="turn-not-ended", turn=turn.id)
    is_recent = turn.ended and turn.ended > time.time() - DIFF_MAY_FOLLOW
    if turn.run and turn.mode == "authorised" and is_recent and not turn.changes:
        with suppress(Refusal):
            await run_job(visit, CatchUpJob(_place_of(turn)), seconds=10)
    return visit.core.store.turn(turn.id) or turn


def _named_turn(visit: Visit) -> Turn:
    turn = visit.core.store.turn(visit["turn"])
    assert turn
    return turn


def _chain_of(visit: Visit) -> list[Turn]:
    """The authorised turns of the named turn's chain, in the order in which they ran."""
    turns = visit.core.store.chain_turns(_named_turn(visit).lead.chain)
    return sorted(
        (turn for turn in turns if turn.run and turn.mode == "authorised"), key=lambda t: t.started or 0
    )


@route("GET", "/api/turns/{turn}/diff", Access.PERSON)
async def show_diff(visit: Visit) -> DiffView:
    """What changed in a turn's workspace while it ran. It can be read while the runner is off."""
    turn = await _with_its_diff(visit, _named_turn(visit))
    return await diff_view(visit, turn.id, turn.changes or Changes())


@route("GET", "/api/turns/{turn}/chain", Access.PERSON)
async def show_chain(visit: Visit) -> list[views.TurnView]:
    """The authorised turns of this turn's chain, oldest first, each with the summary of its changes."""
    return [views.turn_view(turn) for turn in _chain_of(visit)]


@route("GET", "/api/rooms/{room}/diffs/{name}/image", Access.PERSON)
async def show_image(visit: Visit, query: WhichImage) -> Response:
    """An image of a diff, as it was before or after the change."""
    for file in (await files_of(visit, visit["name"]))[query.file : query.file + 1]:
        if image := file.old_image if query.side == "old" else file.new_image:
            kind = IMAGES.get(PurePosixPath(file.path).suffix.lower(), "application/octet-stream")
            return Response(image, media_type=kind)
    raise NotFound("that diff has no such image", code="no-diff-image")


@route("POST", "/api/turns/{turn}/undo", Access.COMMANDER)
async def undo(visit: Visit, body: UndoWhat) -> JobView:
    """Undo or redo the changes to files of a turn, or of its chain. On a clash (409) nothing is written."""
    asked = _chain_of(visit) if body.chain else [_named_turn(visit)]
    if body.chain and any(turn.state in LIVE for turn in asked):
        return await still_waiting()
    turns = [await _with_its_diff(visit, turn) for turn in asked]
    by_place: dict[Place, list[str]] = {}
    for turn in _still_to_do(turns, body.redo):
        check_may_change(visit, turn.project)
        by_place.setdefault(_place_of(turn), []).append(turn.id)
    if is_taken_over(visit, list(by_place)):
        return await still_waiting()
    jobs = [UndoJob(place, ids, visit.person.name, body.redo, False) for place, ids in by_place.items()]
    # With several workspaces, none is written to until all have been checked for a clash.
    for job in jobs if len(jobs) > 1 else []:
        if (await run_job(visit, replace(job, only_check=True))).state == "waiting":
            return JobView(waiting=True)
    return await _write_all_or_none(visit, jobs)


async def _write_all_or_none(visit: Visit, jobs: list[UndoJob]) -> JobView:
    """A workspace can still be edited, or get busy, after its check. The others are then put back."""
    written = JobView(files=[], spared=[])
    for number, job in enumerate(jobs):
        try:
            result = await run_job(visit, job)
        except Conflict:
            await _put_back(visit, jobs[:number])
            raise
        if result.state == "waiting":
            await _put_back(visit, jobs[:number])
            return JobView(waiting=True)
        written.count += result.count
        written.files += result.files
        written.spared += result.spared
    return written


async def _put_back(visit: Visit, done: list[UndoJob]) -> None:
    left = {job.place.project for job in reversed(done) if not await _is_reversed(visit, job)}
    if left:
        raise Conflict(
            "only the files of {projects} were changed, since the rest could not be: try again to finish",
            code="chain-partly-written",
            projects=", ".join(sorted(left)),
        )


async def _is_reversed(visit: Visit, job: UndoJob) -> bool:
    with suppress(Refusal):
        return (await run_job(visit, replace(job, redo=not job.redo))).state == "done"
    return False


def _still_to_do(turns: list[Turn], redo: bool) -> list[Turn]:
    changed = [(turn, turn.changes.undone) for turn in turns if turn.changes and turn.changes.files]
    if not changed:
        raise Conflict("no changes to files are recorded there", code="nothing-to-undo")
    if remaining := [turn for turn, undone in changed if undone == redo]:
        return remaining
    if redo:
        raise Conflict("those changes are not undone, so there is nothing to redo", code="nothing-to-redo")
    raise Conflict("those changes are undone already", code="undone-already")


@route("POST", "/api/rooms/{room}/review", Access.COMMANDER)
async def send_review(visit: Visit, body: Review) -> commands.Posted:
    """Send comments on lines of a member's diffs to that member, as one message that quotes the lines."""
    store, room = visit.core.store, visit.room
    names = list(dict.fromkeys(comment.diff for comment in body.comments))
    turns = [turn for turn in map(store.turn, names) if turn and turn.room == room.name]
    handles = [member.handle for member in store.members(room.name)]
    authors = {turn.member for turn in turns} | {h for h in handles if Diff.name_for_worktree(h) in names}
    if len(authors) != 1 or not authors <= set(handles):
        raise Conflict("comments go to one member, who must still be in the room", code="review-needs-member")
    quoted = await asyncio.to_thread(_quote_lines, visit, names, body.comments)
    text = "\n\n".join([f"@{authors.pop()} {body.text}".strip(), *quoted])
    posted: commands.Posted = await visit.command(commands.Post, text, None, [], body.key)
    return posted


def _quote_lines(visit: Visit, names: list[str], comments: list[Comment]) -> list[str]:
    parts = []
    for name in names:
        files = {file.path: file for file in diffs.changed_files(visit.core.store, visit.room.name, name)}
        for comment in (each for each in comments if each.diff == name):
            file = files.get(comment.path)
            if not (file and (quotation := diffs.quotation(file, comment.line, comment.removed))):
                raise NotFound(
                    "that diff does not show line {line} of {path}",
                    code="no-diff-line",
                    line=comment.line,
                    path=comment.path[:200],
                )
            parts += [quotation, comment.text]
    return parts

"""What the coordinator asks a runner to do in a workspace: Undo, Redo, Merge and Discard.

A job that writes waits until no authorised turn runs in its workspace. It waits only briefly, and then
answers "waiting", so that the person's right is judged again at each try and they can still give up.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from protocol import frames
from protocol.changes import (
    MAX_NAMED_FILES,
    CatchUpJob,
    Hindered,
    JobResult,
    Place,
    Trouble,
    UndoJob,
    WorktreeJob,
)
from runner.git import merging, writing
from runner.git.command import readable
from runner.git.trees import Clash
from runner.git.workspace import GitWorkspace
from runner.launcher import Launcher
from runner.workspaces.folders import Folders
from runner.workspaces.gate import Gate
from runner.workspaces.notes import names
from runner.workspaces.outbox import ReportOutbox, new_report_id
from runner.workspaces.worktrees import Worktrees

WAIT_SECONDS = 2.0
WAITING = JobResult("waiting")


class Jobs:
    def __init__(
        self,
        folders: Folders,
        worktrees: Worktrees,
        gate: Gate,
        outbox: ReportOutbox,
        launcher: Launcher,
        answer: Callable[[frames.JobDone], None],
    ) -> None:
        self._folders, self._worktrees, self._gate, self._outbox = folders, worktrees, gate, outbox
        self._launcher, self._answer = launcher, answer
        self._tasks: set[asyncio.Task[None]] = set()

    def recover(self) -> None:
        """Finish, or clear away, an Undo or a merge during which the last runner died."""
        for workspace in self._folders.on_disk():
            if workspace.journal_file.exists():
                resuming = self._folders.submit(partial(self._complete, workspace), workspace)
                resuming.add_done_callback(lambda done: self._post(done.result()))

    def take(self, request: frames.DoJob) -> None:
        self._tasks.add(task := asyncio.create_task(self._do(request)))
        task.add_done_callback(self._tasks.discard)

    async def _do(self, request: frames.DoJob) -> None:
        job = request.job
        result: JobResult | Trouble
        try:
            workspace = self._folders.workspace(job.place)
            match job:
                case CatchUpJob():
                    result = await self._folders.submit(lambda: JobResult("done"), workspace)
                case UndoJob():
                    result = await self._undo(job, workspace)
                case WorktreeJob():
                    result = await self._act_on_worktree(job, workspace)
        except Hindered as hindered:
            result = hindered.trouble
        if isinstance(result, Trouble):
            result = JobResult("refused", trouble=self._launcher.secrecy(job.place.project).masked(result))
        self._answer(frames.JobDone(request.id, result))

    async def _undo(self, job: UndoJob, workspace: GitWorkspace) -> JobResult | Trouble:
        if not await self._folders.becomes_free([workspace], WAIT_SECONDS):
            return WAITING
        result = partial(self._result, self._launcher.secrecy(job.place.project).mask)

        def receipt(paths: list[bytes]) -> bytes:
            done = result("done", paths)
            return frames.encode(
                frames.Undone(new_report_id(), job.place, job.turns, job.by, job.redo, done.files, done.count)
            )

        def undo() -> tuple[JobResult, list[bytes], frames.AnyReport | None]:
            try:
                paths, spared = workspace.undo(job.turns, job.redo, None if job.only_check else receipt)
            except Clash as clash:
                return result("clash", clash.paths, trouble=Trouble("clash-with-later")), [], None
            return result("done", paths, spared), paths, self._complete(workspace)

        if isinstance(outcome := await self._folders.submit(undo, workspace), Trouble):
            return outcome
        answer, paths, report = outcome
        self._post(report)
        if report and paths:
            what = "redid the changes that had been undone" if job.redo else "undid a turn's changes"
            self._gate.tell_sessions(workspace, f"Since your last turn, {job.by} {what} in: {names(paths)}.")
            if job.place.worktree:
                await self._worktrees.report(job.place, remove_if_empty=False)
        return answer

    def _complete(self, workspace: GitWorkspace) -> frames.AnyReport | None:
        """Record the Undo that is in the workspace's journal. The journal goes last, in case of a kill."""
        report = None
        if receipt := writing.resume(workspace.journal_file):
            undone: frames.Undone = frames.decode(receipt, frames.Undone)
            workspace.mark(undone.turns, not undone.redo)
            report = self._outbox.save(undone)
        workspace.journal_file.unlink(missing_ok=True)
        return report

    def _post(self, report: frames.AnyReport | Trouble | None) -> None:
        if report and not isinstance(report, Trouble):
            self._outbox.post(report)

    async def _act_on_worktree(self, job: WorktreeJob, workspace: GitWorkspace) -> JobResult | Trouble:
        place = job.place
        if job.act == "make" and (trouble := await self._worktrees.make(place)):
            return trouble
        if job.act in ("make", "report"):
            report = await self._worktrees.report(place, remove_if_empty=False)
            return report if isinstance(report, Trouble) else JobResult("done")
        checkout = self._folders.workspace(Place(place.project, place.room))
        written = [workspace, checkout] if job.act == "merge" else [workspace]
        if not await self._folders.becomes_free(written, WAIT_SECONDS):
            return WAITING
        if job.act == "merge":
            result = await self._merge(job, workspace, checkout)
        else:
            result = await self._discard(job, workspace)
        if isinstance(result, JobResult) and result.state == "done":
            await self._worktrees.report(
                place, not job.in_use, "merge" if job.act == "merge" else "discard", job.by
            )
        return result

    async def _merge(
        self, job: WorktreeJob, workspace: GitWorkspace, checkout: GitWorkspace
    ) -> JobResult | Trouble:
        worktree = self._folders.worktree(job.place)
        result = partial(self._result, self._launcher.secrecy(job.place.project).mask)

        def merge() -> tuple[JobResult, list[bytes]]:
            if not worktree.exists:
                raise Hindered("nothing-to-merge")
            try:
                paths = merging.merge(worktree, checkout.journal_file)
            except Clash as clash:
                key = "clash-with-edits" if isinstance(clash, merging.ClashWithEdits) else "clash-with-base"
                return result(
                    "clash", clash.paths, trouble=Trouble(key, {"base": worktree.project().name})
                ), []
            return result("done", paths), paths

        if isinstance(outcome := await self._folders.submit(merge, workspace, checkout), Trouble):
            return outcome
        if paths := outcome[1]:
            act = f"merged the branch {worktree.branch}"
            self._gate.tell_sessions(checkout, f"Since your last turn, {job.by} {act}, in: {names(paths)}.")
        return outcome[0]

    async def _discard(self, job: WorktreeJob, workspace: GitWorkspace) -> JobResult | Trouble:
        worktree = self._folders.worktree(job.place)

        def discard() -> JobResult:
            if job.in_use and worktree.is_sound():
                worktree.discard()
            else:
                worktree.remove(even_unmerged=True)
                workspace.remove()
            return JobResult("done")

        return await self._folders.submit(discard, workspace)

    @staticmethod
    def _result(
        mask: Callable[[str], str],
        state: Literal["done", "clash"],
        paths: list[bytes],
        spared: Sequence[bytes] = (),
        trouble: Trouble | None = None,
    ) -> JobResult:
        def named(some: Sequence[bytes]) -> list[str]:
            return [mask(readable(path)) for path in some[:MAX_NAMED_FILES]]

        return JobResult(state, named(paths), len(paths), named(spared), trouble)

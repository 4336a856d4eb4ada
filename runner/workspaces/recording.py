"""Follows one authorised turn: takes checkpoints while it runs, and makes its diff when it has ended."""

import asyncio
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from protocol import changes
from protocol.changes import Changes, Place, Trouble
from protocol.frames import TurnChanged
from runner.git.authorship import Period
from runner.git.diffs import Secrecy, summarise
from runner.git.open_turn import OpenTurn
from runner.git.workspace import GitWorkspace
from runner.workspaces.folders import Folders, attempt
from runner.workspaces.outbox import ReportOutbox, new_report_id

SAVE_AFTER = 0.01  # seconds; an open turn is noted on disk only once its prompt is on its way
STAGE_SECONDS = 1.0  # between checkpoints while a turn runs, unless the end of a tool call asks for one
REST_FACTOR = 10  # after such a checkpoint, none is taken for this many times as long as it took

WrittenFiles = dict[bytes, bytes]  # the id of the new contents of each file that the turn alone changed


def no_diff(place: Place, turn: str, trouble: Trouble) -> TurnChanged:
    return TurnChanged(new_report_id(), place, turn, Changes(trouble=trouble), b"")


class Recording:
    def __init__(
        self, folders: Folders, outbox: ReportOutbox, workspace: GitWorkspace, opened: OpenTurn
    ) -> None:
        self._folders, self._outbox, self._workspace, self._opened = folders, outbox, workspace, opened
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = self._loop.call_later(SAVE_AFTER, self._save)
        self._rested_at = 0.0
        self._wanted_soon = self._is_over = False
        opened.protect(workspace)

    # While the turn runs

    def tool_ended(self) -> None:
        """A checkpoint now parts what the tool wrote from what a person may write next."""
        self._wanted_soon = True
        if self._timer:
            self._timer.cancel()
            self._wait_for_next_stage()

    def _save(self) -> None:
        self._opened.save(self._workspace)
        self._wait_for_next_stage()

    def _wait_for_next_stage(self) -> None:
        pause = max(self._rested_at - self._loop.time(), 0.0 if self._wanted_soon else STAGE_SECONDS)
        self._timer = self._loop.call_later(pause, self._end_stage)

    def _end_stage(self) -> None:
        self._timer, self._wanted_soon = None, False
        began = self._loop.time()

        def take_checkpoint() -> None:
            try:
                self._opened.end_stage(self._workspace)
            finally:
                self._opened.save(self._workspace)
            self._workspace.shadow.prepare_next()

        def rest(_: object) -> None:
            self._rested_at = began + (self._loop.time() - began) * REST_FACTOR
            if not self._is_over:
                self._wait_for_next_stage()

        if self.nothing_has_changed():
            self._save()  # the time of that file tells the next runner until when this one was alive
        else:
            self._folders.submit(take_checkpoint, self._workspace).add_done_callback(rest)

    def nothing_has_changed(self) -> bool:
        """False if the folder is too large to tell at a glance."""
        look = self._folders.glance(self._workspace)
        return look is not None and look.checkpoint is self._opened.before

    # When it has ended

    def drop(self) -> None:
        """End the recording with no diff."""
        self._stop()
        if self._folders.has_jobs(self._workspace):  # a checkpoint that is under way would save it again
            self._folders.submit(partial(self._opened.close, self._workspace), self._workspace)
        else:
            self._opened.close(self._workspace)

    def finish(
        self, secrecy: Secrecy, periods: Sequence[Period], caveat: Trouble | None = None
    ) -> "asyncio.Task[WrittenFiles]":
        """Make and send the diff. The job joins the line at once, ahead of any later turn or Undo."""
        opened, workspace = self._opened, self._workspace
        self._stop()

        def make_report() -> tuple[TurnChanged | None, WrittenFiles]:
            opened.save(workspace)
            report, written = None, WrittenFiles()
            if isinstance(diff := attempt(partial(opened.finish, workspace, secrecy, periods)), Trouble):
                report = no_diff(opened.place, opened.turn, secrecy.masked(diff))
            elif diff:
                summary, written = replace(summarise(diff.files, diff.commits), trouble=caveat), diff.written
                report = TurnChanged(
                    new_report_id(), opened.place, opened.turn, summary, changes.pack(diff.files)
                )
            if report:
                self._outbox.save(report)
            opened.close(workspace)
            return report, written

        async def send_report() -> WrittenFiles:
            if isinstance(made := await making, Trouble):
                return {}
            report, written = made
            if report:
                self._outbox.post(report)
            return written

        making = self._folders.submit(make_report, workspace)
        self._folders.submit(workspace.prepare_next_turn, workspace)
        return asyncio.create_task(send_report())

    def _stop(self) -> None:
        self._is_over = True
        if self._timer:
            self._timer.cancel()
            self._timer = None

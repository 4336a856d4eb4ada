"""Makes a worktree ready for a turn, runs its set-up command behind the fence, and reports how it stands."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Literal

from protocol import changes, frames
from protocol.changes import Place, Trouble
from protocol.errors import Refusal
from runner.engines.process import Process, ProcessCommand, ProcessEnd
from runner.git.diffs import Secrecy
from runner.git.worktrees import GitWorktree
from runner.launcher import Launcher
from runner.workspaces.folders import Folders
from runner.workspaces.notes import SessionNotes, quoted
from runner.workspaces.outbox import ReportOutbox, new_report_id

SET_UP_MINUTES = 30
SHOWN_LINES = 12  # of the output of a set-up command that failed


class Worktrees:
    def __init__(self, folders: Folders, outbox: ReportOutbox, launcher: Launcher) -> None:
        self._folders, self._outbox, self._launcher = folders, outbox, launcher

    def is_ready(self, place: Place, mode: frames.Mode) -> bool:
        worktree = self._folders.worktree(place)
        return worktree.exists and (mode == "consultative" or not self._set_up_due(place, worktree))

    async def make_ready(self, start: frames.Start, notes: SessionNotes) -> Trouble | None:
        """Returns why there is no worktree. A set-up that fails is shown, and the turn then goes on."""
        place, worktree = notes.place, self._folders.worktree(notes.place)
        if not worktree.exists and (trouble := await self.make(place)):
            return trouble
        if start.mode == "authorised" and (command := self._set_up_due(place, worktree)):
            mask = self._launcher.secrecy(place.project).mask
            self._notice(place, "set-up-began", command=mask(command))
            if failure := await _run_to_end(partial(self._launcher.fenced_command, start, command)):
                failure = self._launcher.secrecy(place.project).mask(failure)[-2000:]
                self._notice(place, "set-up-failed", reason=failure)
                notes.add(f"Your worktree's set-up command, {quoted(command)}, failed: {quoted(failure)}")
            else:
                await asyncio.shield(
                    self._folders.submit(partial(worktree.set_up_marker.write_text, command))
                )
        return None

    async def make(self, place: Place) -> Trouble | None:
        worktree = self._folders.worktree(place)

        def make_if_missing() -> list[str]:
            if worktree.exists:
                return []
            worktree.make(project := worktree.project())
            return worktree.incomplete_parts(project)

        missing = await asyncio.shield(self._folders.submit(make_if_missing, self._folders.workspace(place)))
        if isinstance(missing, Trouble):
            return missing
        if missing and not self._folders.config.projects[place.project].worktree_setup:
            self._notice(place, "worktree-incomplete", parts=", ".join(missing))
        return None

    def report(
        self,
        place: Place,
        remove_if_empty: bool,
        act: Literal["merge", "discard"] | None = None,
        by: str = "",
    ) -> "asyncio.Task[frames.AnyReport | Trouble]":
        """Tell the coordinator how this worktree stands, and of the act that has just changed that."""
        worktree, workspace = self._folders.worktree(place), self._folders.workspace(place)
        secrecy: Secrecy = self._launcher.secrecy(place.project)

        def look() -> frames.AnyReport:
            standing, files = worktree.report(secrecy) if worktree.exists else (None, [])
            if standing and remove_if_empty and not standing.has_work:
                worktree.remove(even_unmerged=False)
                workspace.remove()
                standing = None
            report = frames.WorktreeChanged(new_report_id(), place, standing, changes.pack(files), act, by)
            return self._outbox.save(report)

        def post(done: "asyncio.Task[frames.AnyReport | Trouble]") -> None:
            if not done.cancelled() and not isinstance(report := done.result(), Trouble):
                self._outbox.post(report)

        looking = self._folders.submit(look, workspace)
        looking.add_done_callback(post)
        return looking

    def _set_up_due(self, place: Place, worktree: GitWorktree) -> str | None:
        """The project's set-up command, unless that very command has succeeded in this worktree."""
        command, marker = self._folders.config.projects[place.project].worktree_setup, worktree.set_up_marker
        return None if command and marker.exists() and marker.read_text() == command else command

    def _notice(self, place: Place, key: str, **args: str | int) -> None:
        trouble = Trouble(key, {"member": place.worktree or "", **args})
        self._outbox.post(frames.WorktreeNotice(new_report_id(), place, trouble))


class _SetUp:
    """Listens to the set-up command's process."""

    def __init__(self, command: ProcessCommand) -> None:
        self.prepare = lambda: command
        self.last_lines: deque[bytes] = deque(maxlen=SHOWN_LINES)
        self.ended: asyncio.Future[ProcessEnd] = asyncio.get_running_loop().create_future()

    def on_start(self) -> None:
        """The command is given no input."""

    def on_lines(self, lines: list[bytes]) -> None:
        self.last_lines.extend(lines)

    def on_end(self, end: ProcessEnd) -> None:
        self.ended.set_result(end)


async def _run_to_end(prepare: Callable[[], ProcessCommand]) -> str:
    """Returns how it failed, or "" if it succeeded. If cancelled, it first ends the command."""
    try:
        set_up = _SetUp(prepare())
    except Refusal as refusal:
        return str(refusal)
    process = Process(set_up)
    process.start()
    try:
        await asyncio.wait([set_up.ended], timeout=SET_UP_MINUTES * 60)
    finally:
        process.close(f"it was ended after {SET_UP_MINUTES} minutes")
        end = await set_up.ended
    if end.code == 0:
        return ""
    output = b"\n".join(line.rstrip() for line in set_up.last_lines).decode(errors="replace")
    return "\n".join(filter(None, [output, end.stderr.strip(), end.fault or f"exit code {end.code}"]))

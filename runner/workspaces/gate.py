"""Takes the checkpoints around each authorised turn (turn-diff), and makes a member's worktree ready.

Every frame for a session, and from one, passes here. A `Start` is held until the first checkpoint is taken.
The turn's `Ended` is held until its diff has been sent, so that an edit made after the reply is never taken
for the turn's. Nothing is held for a Stop. If a small folder has not changed, nothing is held at all.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from actors.ids import turn_of_run
from actors.lines import wording_of, words
from protocol import frames
from protocol.changes import Hindered, Place, Trouble
from runner.git.workspace import Look, Workspace
from runner.launcher import Launcher
from runner.workspaces.folders import Folders, attempt
from runner.workspaces.notes import SessionNotes
from runner.workspaces.outbox import Outbox
from runner.workspaces.turns import OpenTurn, no_diff
from runner.workspaces.worktrees import Worktrees

CHECKPOINT_SECONDS = 20  # for which a turn waits for its first checkpoint, before it starts without one
DIFF_SECONDS = 4.0  # for which a reply waits for its diff, before it goes ahead of it
SAVE_AFTER = 0.01  # seconds; an open turn is noted on disk only once its prompt is on its way


@dataclass
class _Run:
    """An authorised run, or a consultative one that waits for its worktree to be made."""

    id: str
    notes: SessionNotes
    preparing: asyncio.Task[None] | None = None
    opened: OpenTurn | Trouble | None = None  # None until its first checkpoint has been taken or given up
    foreign_files: list[bytes] = field(default_factory=list)
    saving: asyncio.TimerHandle | None = None

    @property
    def turn(self) -> str:
        return turn_of_run(self.id)


class Gate:
    def __init__(
        self,
        folders: Folders,
        worktrees: Worktrees,
        outbox: Outbox,
        launcher: Launcher,
        to_session: Callable[[frames.SessionFrame], None],
        to_coordinator: Callable[[frames.ToRoom], None],
    ) -> None:
        self._folders, self._worktrees, self._outbox, self._launcher = folders, worktrees, outbox, launcher
        self._to_session, self._to_coordinator = to_session, to_coordinator
        self._loop = asyncio.get_running_loop()
        self._runs: dict[str, _Run] = {}
        self._notes: dict[str, SessionNotes] = {}  # by session
        self._held: dict[str, list[frames.ToRoom]] = {}  # by session: an `Ended`, and all that came after it
        self._tasks: set[asyncio.Task[None]] = set()

    def recover(self) -> None:
        """Make the diffs of the turns that were running when the last runner died."""
        for workspace in self._folders.on_disk():
            for opened in OpenTurn.left_in(workspace):
                workspace.open_trees[opened.turn] = opened.before.tree
                self._spawn(self._start_report(opened, workspace, None, Trouble("diff-after-restart")))

    async def close(self) -> None:
        """The sessions have closed. A diff that is not finished in time is left for the next runner."""
        for run in self._runs.values():
            if run.preparing:
                run.preparing.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=DIFF_SECONDS)

    def tell_sessions(self, workspace: Workspace, note: str) -> None:
        """Every session that works in this folder gets the note with its next turn, in whichever room."""
        for notes in self._notes.values():
            if notes.workspace is workspace:
                notes.untold = [*notes.untold[: max(notes.in_last_prompt, 9)], note]

    # On the way to a session

    def receive(self, frame: frames.SessionFrame) -> None:
        if type(frame) is frames.Start:
            self._admit(frame)
            return
        if type(frame) is frames.Stop:
            self._release(frame.session)
        self._to_session(frame)

    def _admit(self, start: frames.Start) -> None:
        if known := self._runs.get(start.run):
            if not known.preparing:
                self._to_session(start)
            return
        try:
            notes = self._notes_for(start)
        except Hindered as hindered:
            if start.worktree:
                self._fail(start, hindered.trouble)
            else:
                self._to_session(start)  # which fails the turn, and says how to add the project
            return
        needs_preparing = start.worktree and not self._worktrees.is_ready(notes.place, start.mode)
        if start.mode == "consultative" and not needs_preparing:
            self._deliver(start, notes, [])
            return
        run = self._runs[start.run] = _Run(start.run, notes)
        self._folders.turn_began(run.id, notes.workspace)
        if not needs_preparing and (look := self._glance(notes.workspace)):
            self._open(run, look, time.time_ns())
            self._deliver(start, notes, run.foreign_files)
        else:
            run.preparing = self._spawn(self._prepare(run, start))

    def _notes_for(self, start: frames.Start) -> SessionNotes:
        place = Place(start.project, start.room, start.worktree)
        workspace, notes = self._folders.workspace(place), self._notes.get(start.session)
        if not notes or notes.workspace is not workspace:
            notes = SessionNotes(place, workspace)
            if start.kind != "tasks":  # a task's session has only one turn
                self._notes[start.session] = notes
        return notes

    async def _prepare(self, run: _Run, start: frames.Start) -> None:
        notes = run.notes
        if start.worktree and (trouble := await self._worktrees.make_ready(start, notes)):
            self._forget(run)
            self._fail(start, trouble)
            return
        if start.mode == "authorised":
            await self._take_first_checkpoint(run)
        else:
            self._forget(run)
        run.preparing = None
        self._deliver(start, notes, run.foreign_files)

    async def _take_first_checkpoint(self, run: _Run) -> None:
        looking = self._folders.submit(run.notes.workspace.look, run.notes.workspace)
        await asyncio.wait([looking], timeout=CHECKPOINT_SECONDS)
        look = (
            looking.result()
            if looking.done()
            else Trouble("checkpoint-slow", {"seconds": CHECKPOINT_SECONDS})
        )
        if isinstance(look, Trouble):
            run.opened = look
        else:
            self._open(run, look, time.time_ns())

    def _open(self, run: _Run, look: Look, began: int) -> None:
        workspace = run.notes.workspace
        run.opened = OpenTurn(run.turn, run.notes.place, began, look.checkpoint)
        run.foreign_files = run.notes.not_its_own(look.uncommitted)
        run.saving = self._loop.call_later(SAVE_AFTER, run.opened.save, workspace)
        workspace.open_trees[run.turn] = look.checkpoint.tree

    def _glance(self, workspace: Workspace) -> Look | None:
        return None if self._folders.has_jobs(workspace) else workspace.glance()

    def _deliver(self, start: frames.Start, notes: SessionNotes, foreign_files: list[bytes]) -> None:
        if notes.untold or foreign_files:
            start = replace(start, prompt=notes.added_to(start.prompt, foreign_files))
        self._to_session(start)

    def _fail(self, start: frames.Start, trouble: Trouble) -> None:
        """A member that cannot have its worktree must not work in the user's checkout instead."""
        reason = self._launcher.secrecy(start.project).mask(words(wording_of(trouble)))
        self._pass_on(frames.Ended(start.room, start.session, start.run, "failed", False, reason=reason))

    # On the way to the coordinator

    def send(self, frame: frames.ToRoom) -> None:
        if type(frame) is frames.Began and (notes := self._notes.get(frame.session)):
            self._began(frame, notes)
        elif type(frame) is frames.Ended and (run := self._runs.get(frame.run)):
            self._ended(frame, run)
        self._pass_on(frame)

    def _began(self, began: frames.Began, notes: SessionNotes) -> None:
        if not began.own:
            notes.prompt_arrived()
        elif began.own.mode == "authorised" and began.run not in self._runs:
            # The engine has woken by itself. The checkpoint is taken while it waits for the model.
            run = self._runs[began.run] = _Run(began.run, notes)
            self._folders.turn_began(run.id, notes.workspace)
            if look := self._glance(notes.workspace):
                self._open(run, look, time.time_ns())
            else:
                run.preparing = self._spawn(self._take_first_checkpoint(run))

    def _ended(self, ended: frames.Ended, run: _Run) -> None:
        self._forget(run)
        opened, workspace = run.opened, run.notes.workspace
        if run.preparing and run.preparing.cancel():
            # A Stop is confirmed only once the set-up command, if one is running, is dead.
            self._hold(ended.session, run.preparing)
        elif isinstance(opened, Trouble) and ended.reached:
            self._outbox.post(
                no_diff(
                    run.notes.place, run.turn, self._launcher.secrecy(run.notes.place.project).masked(opened)
                )
            )
        elif isinstance(opened, OpenTurn):
            assert run.saving
            run.saving.cancel()
            look = None if run.notes.place.worktree else self._glance(workspace)
            if not ended.reached or (look and look.checkpoint is opened.before):
                opened.close(workspace)
                return
            opened.save(workspace)
            reporting = self._spawn(self._start_report(opened, workspace, run))
            if ended.outcome != "interrupted":
                self._hold(ended.session, reporting)

    def _start_report(
        self, opened: OpenTurn, workspace: Workspace, run: _Run | None, caveat: Trouble | None = None
    ) -> Coroutine[Any, Any, None]:
        """The job joins the line at once, ahead of any later turn or Undo. The coroutine sends its result."""
        secrecy = self._launcher.secrecy(opened.place.project)

        def report() -> tuple[frames.AnyReport | None, dict[bytes, bytes]]:
            found = attempt(partial(opened.report, workspace, secrecy, caveat))
            if isinstance(found, Trouble):
                found = no_diff(opened.place, opened.turn, secrecy.masked(found)), {}
            made, written = found
            saved = made and self._outbox.save(made)
            opened.close(workspace)
            return saved, written

        async def send_when_made() -> None:
            result = await reporting
            if not isinstance(result, Trouble) and result[0]:
                self._outbox.post(result[0])
                if run:
                    foreign = set(run.foreign_files)
                    run.notes.own_files |= {path: id for path, id in result[1].items() if path not in foreign}
            if standing:
                await standing

        reporting = self._folders.submit(report, workspace)
        self._folders.submit(workspace.prepare_next_turn, workspace)
        standing = opened.place.worktree and self._worktrees.report_after_turn(opened.place)
        return send_when_made()

    def _forget(self, run: _Run) -> None:
        del self._runs[run.id]
        self._folders.turn_ended(run.id)

    def _hold(self, session: str, until: asyncio.Task[None]) -> None:
        held = self._held.setdefault(session, [])

        def release(*_: object) -> None:
            deadline.cancel()
            if self._held.get(session) is held:
                self._release(session)

        deadline = self._loop.call_later(DIFF_SECONDS, release)
        until.add_done_callback(release)

    def _pass_on(self, frame: frames.ToRoom) -> None:
        if (held := self._held.get(frame.session)) is None:
            self._to_coordinator(frame)
        else:
            held.append(frame)

    def _release(self, session: str) -> None:
        for frame in self._held.pop(session, ()):
            self._to_coordinator(frame)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

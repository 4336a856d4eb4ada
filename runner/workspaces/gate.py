"""Has each authorised turn recorded (turn-diff), and a member's worktree made ready before its turn.

Every frame for a session, and from one, passes here. A `Start` is held until the first checkpoint is taken.
The turn's `Ended` is held until its diff has been sent, so that the reply and its diff appear together.
Nothing is held for a Stop. If a small folder has not changed, nothing is held at all.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from actors import engine
from actors.ids import turn_of_run
from actors.kinds import KINDS
from actors.lines import wording_of, words
from protocol import frames
from protocol.changes import Hindered, Place, Trouble
from runner.git.open_turn import OpenTurn
from runner.git.workspace import GitWorkspace, Snapshot
from runner.launcher import Launcher
from runner.workspaces.folders import Folders
from runner.workspaces.news import News
from runner.workspaces.notes import SessionNotes
from runner.workspaces.outbox import ReportOutbox
from runner.workspaces.recording import Recording, WrittenFiles, no_diff
from runner.workspaces.worktrees import Worktrees

CHECKPOINT_SECONDS = 20  # for which a turn waits for its first checkpoint, before it starts without one
DIFF_SECONDS = 4.0  # for which a reply waits for its diff, before it goes ahead of it
# Nanoseconds after a dead runner's last sign of life, in which its turn may still have written.
LAST_WRITES = 5 * 10**9


@dataclass
class _Run:
    """An authorised run, or a consultative one that waits for its worktree to be made."""

    id: str
    notes: SessionNotes
    held_start: frames.Start | None = None
    preparing: asyncio.Task[None] | None = None
    recording: Recording | None = None
    trouble: Trouble | None = None  # why there is no recording
    foreign_files: list[bytes] = field(default_factory=list)


class Gate:
    def __init__(
        self,
        folders: Folders,
        worktrees: Worktrees,
        outbox: ReportOutbox,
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
        self._tasks: set[asyncio.Task[Any]] = set()

    def recover(self) -> None:
        """Make the diffs of the turns that were running when the last runner died."""
        for workspace in self._folders.on_disk():
            for opened in OpenTurn.left_in(workspace):
                period = (0, opened.file(workspace).stat().st_mtime_ns + LAST_WRITES)
                secrecy = self._launcher.secrecy(opened.place.project)
                recording = Recording(self._folders, self._outbox, workspace, opened)
                self._keep(recording.finish(secrecy, [period], Trouble("diff-after-restart")))

    def give_up_waiting_starts(self) -> None:
        """The runner is closing. The sessions refuse these runs, so that the next runner gets them."""
        for run in list(self._runs.values()):
            if run.preparing and run.preparing.cancel() and run.held_start:
                self._to_session(run.held_start)

    async def close(self) -> None:
        """The sessions have closed. A diff that is not finished in time is left for the next runner."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=DIFF_SECONDS)

    def tell_sessions(self, workspace: GitWorkspace, note: str) -> None:
        """Every session that works in this folder gets the note with its next turn, in whichever room."""
        News(workspace).add(note)
        for notes in self._notes.values():
            if notes.workspace is workspace:
                notes.add(note)

    def hear_engine(self, session: str, event: engine.Event) -> None:
        if (notes := self._notes.get(session)) and notes.tool_times.hear(event):
            for run in self._runs.values():
                if run.notes is notes and run.recording:
                    run.recording.tool_ended()

    # On the way to a session

    def receive(self, frame: frames.SessionFrame) -> None:
        if type(frame) is frames.Start:
            self._admit(frame)
            return
        if type(frame) is frames.Stop:
            self._release(frame.session)
        self._to_session(frame)

    def _admit(self, start: frames.Start) -> None:
        if repeated := self._runs.get(start.run):
            if not repeated.held_start:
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
        run = self._add_run(start.run, notes)
        if not needs_preparing and (look := self._folders.glance(notes.workspace)):
            self._begin_recording(run, look)
            self._deliver(start, notes, run.foreign_files)
        else:
            run.held_start = start
            run.preparing = self._keep(asyncio.create_task(self._prepare(run, start)))

    def _notes_for(self, start: frames.Start) -> SessionNotes:
        place = Place(start.project, start.room, start.worktree)
        workspace, notes = self._folders.workspace(place), self._notes.get(start.session)
        if not notes or notes.workspace is not workspace:
            is_for_one_turn = not KINDS[start.kind].keeps_session
            notes = self._notes[start.session] = SessionNotes(place, workspace, is_for_one_turn)
            if start.resume:
                notes.untold = News(workspace).unheard_by(start.session)
            elif not is_for_one_turn:  # a new session remembers no earlier state of the files
                News(workspace).mark_heard(start.session)
        return notes

    async def _prepare(self, run: _Run, start: frames.Start) -> None:
        if start.worktree and (trouble := await self._worktrees.make_ready(start, run.notes)):
            self._remove_run(run, start.session)
            self._fail(start, trouble)
            return
        if start.mode == "authorised":
            await self._take_first_checkpoint(run)
        else:
            self._remove_run(run, start.session)
        run.held_start = None
        self._deliver(start, run.notes, run.foreign_files)

    async def _take_first_checkpoint(self, run: _Run) -> None:
        looking = self._folders.submit(run.notes.workspace.look, run.notes.workspace)
        await asyncio.wait([looking], timeout=CHECKPOINT_SECONDS)
        if not looking.done():
            run.trouble = Trouble("checkpoint-slow", {"seconds": CHECKPOINT_SECONDS})
        elif isinstance(look := looking.result(), Trouble):
            run.trouble = look
        else:
            self._begin_recording(run, look)

    def _begin_recording(self, run: _Run, look: Snapshot) -> None:
        opened = OpenTurn(turn_of_run(run.id), run.notes.place, time.time_ns(), look.checkpoint)
        run.recording = Recording(self._folders, self._outbox, run.notes.workspace, opened)
        run.foreign_files = run.notes.not_its_own(look.uncommitted)

    def _deliver(self, start: frames.Start, notes: SessionNotes, foreign_files: list[bytes]) -> None:
        if notes.untold or foreign_files:
            start = replace(start, prompt=notes.added_to(start.prompt, start.run, foreign_files))
        self._to_session(start)

    def _fail(self, start: frames.Start, trouble: Trouble) -> None:
        """A member that cannot have its worktree must not work in the user's checkout instead."""
        reason = self._launcher.secrecy(start.project).mask(words(wording_of(trouble)))
        self._pass_on(frames.Ended(start.room, start.session, start.run, "failed", False, reason=reason))

    # On the way to the coordinator

    def send(self, frame: frames.ToRoom) -> None:
        if type(frame) is frames.Began and (notes := self._notes.get(frame.session)):
            self._began(frame, notes)
        elif type(frame) is frames.Ended:
            # A quick run ends before its `Began` is due, and then sends none.
            if frame.reached and (notes := self._notes.get(frame.session)):
                notes.prompt_arrived(frame.session, frame.run)
            if run := self._runs.get(frame.run):
                self._ended(frame, run)
        self._pass_on(frame)

    def _began(self, began: frames.Began, notes: SessionNotes) -> None:
        if not began.own:
            notes.prompt_arrived(began.session, began.run)
        elif began.own.mode == "authorised" and began.run not in self._runs:
            # The engine has woken by itself. The checkpoint is taken while it waits for the model.
            run = self._add_run(began.run, notes)
            if look := self._folders.glance(notes.workspace):
                self._begin_recording(run, look)
            else:
                run.preparing = self._keep(asyncio.create_task(self._take_first_checkpoint(run)))

    def _ended(self, ended: frames.Ended, run: _Run) -> None:
        notes, place = run.notes, run.notes.place
        periods = notes.tool_times.periods()
        self._remove_run(run, ended.session)
        if run.preparing and not run.preparing.done():
            # A Stop is confirmed only once the set-up command, if one is running, is dead.
            if not run.preparing.cancelling():
                run.preparing.cancel()
            self._hold(ended.session, run.preparing)
            return
        work: list[asyncio.Task[Any]] = []
        if run.trouble and ended.reached:
            trouble = self._launcher.secrecy(place.project).masked(run.trouble)
            self._outbox.post(no_diff(place, turn_of_run(run.id), trouble))
        elif run.recording and (not ended.reached or run.recording.nothing_has_changed()):
            run.recording.drop()
        elif run.recording:
            finishing = run.recording.finish(self._launcher.secrecy(place.project), periods)
            work.append(self._keep(asyncio.create_task(_note_own_files(finishing, run))))
        if place.worktree and (work or notes.is_for_one_turn):
            work.append(self._worktrees.report(place, remove_if_empty=notes.is_for_one_turn))
        if work and ended.outcome != "interrupted":
            self._hold(ended.session, asyncio.gather(*work))

    def _add_run(self, id: str, notes: SessionNotes) -> _Run:
        run = self._runs[id] = _Run(id, notes)
        notes.open_runs += 1
        self._folders.turn_began(id, notes.workspace)
        return run

    def _remove_run(self, run: _Run, session: str) -> None:
        del self._runs[run.id]
        run.notes.open_runs -= 1
        self._folders.turn_ended(run.id)
        if run.notes.is_for_one_turn:
            self._notes.pop(session, None)
        elif run.notes.open_runs == 0:
            run.notes.tool_times.forget_past()

    def _hold(self, session: str, until: asyncio.Future[Any]) -> None:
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

    def _keep(self, task: asyncio.Task[Any]) -> asyncio.Task[Any]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


async def _note_own_files(finishing: "asyncio.Task[WrittenFiles]", run: _Run) -> None:
    written, foreign = await finishing, set(run.foreign_files)
    run.notes.own_files |= {path: id for path, id in written.items() if path not in foreign}

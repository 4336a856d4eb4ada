"""A room's members: their sessions, how far each has read, and what each is shown to be doing."""

import uuid
from collections.abc import Iterator, KeysView
from typing import Any

from actors.deletions import Erasure
from actors.grants import WORKSPACE, Release
from actors.ids import RunId
from actors.kinds import ProjectRoom, RoomKind
from actors.records import Member, Person, Room, Takeover
from actors.room.work import UnitOfWork
from actors.rules.names import pick
from actors.rules.rights import people_in
from actors.turn import Turn
from actors.workspace import Occupy
from protocol import frames
from protocol.commands import Context

RECAP = 20  # messages that a member is given again when its memory was lost


def new_session() -> str:
    return str(uuid.uuid4())


class Members:
    def __init__(self, work: UnitOfWork, kind: RoomKind) -> None:
        self._work = work
        self._kind = kind
        self._by_handle = {member.handle: member for member in work.store.members(work.room)}
        self.statuses: dict[str, frames.Status] = {}  # by handle; only for display, so not kept on disk
        self.roster_version = 0  # rises whenever the members, their roles or the people may have changed
        if not self._by_handle and (project_room := ProjectRoom.named(work.room)):
            project = project_room.project
            self.add(Member(room=work.room, handle=project, project=project, session=new_session()))

    # Finding a member

    def __iter__(self) -> Iterator[Member]:
        return iter(self._by_handle.values())

    def __getitem__(self, handle: str) -> Member:
        return self._by_handle[handle]

    @property
    def handles(self) -> KeysView[str]:
        return self._by_handle.keys()

    def named(self, as_written: str) -> Member:
        """The member whose handle a person has written, in any spelling."""
        return self._by_handle[pick(as_written.removeprefix("@"), self._by_handle, "member")]

    def with_handle(self, handle: str) -> Member | None:
        return self._by_handle.get(handle)

    def who_ran(self, turn: Turn) -> Member | None:
        """The member of a turn that was sent to a runner, unless it has left or has a new session by now."""
        member = self._by_handle.get(turn.member)
        if member and (member.session == turn.current_run.session or not self._kind.keeps_session):
            return member
        return None

    def with_session(self, runner: str, session: str) -> Member | None:
        """A runner speaks only for the members whose projects it has."""
        for member in self._by_handle.values():
            if member.session == session and self._work.directory.runner_of(member.project) == runner:
                return member
        return None

    def workspace_of(self, turn: Turn) -> str:
        """The workspace that this turn holds while it runs authorised."""
        worktree = turn.run.worktree if turn.run else self.worktree_of(self._by_handle[turn.member], turn.id)
        return self._workspace(turn.project, worktree)

    def _workspace(self, project: str, worktree: str | None) -> str:
        if worktree:
            return f"{project}/{self._work.room}/{worktree}"
        return self._work.directory.workspace_of(project)

    def worktree_of(self, member: Member, turn_id: str) -> str | None:
        """The name of the worktree in which this turn is to run. Each try at a task has a new one."""
        if self._kind.keeps_session:
            return member.handle if member.worktree else None
        return turn_id if self._work.directory.projects[member.project].tasks_in_worktrees else None

    # The roster

    def people(self, room: Room) -> list[Person]:
        projects = {member.project for member in self}
        return people_in(room, projects, self._work.directory.people.values())

    def note_people_may_have_changed(self) -> None:
        self.roster_version += 1

    def add(self, member: Member) -> None:
        self._by_handle[member.handle] = member
        self.roster_version += 1
        self._work.save(member)

    def remove(self, member: Member) -> None:
        self.end_takeover(member)
        del self._by_handle[member.handle]
        self.statuses.pop(member.handle, None)
        self.roster_version += 1
        self._work.drop(member)
        self.erase_session(member.runner, member.session)

    def change(self, member: Member, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            setattr(member, name, value)
        self.roster_version += 1
        self._work.save(member)
        self.tune_session(member)

    # Sessions

    def tune_session(self, member: Member) -> None:
        """Send the model and the effort. The session answers with everything that it is doing."""
        if member.runner:
            tune = frames.Tune(self._work.room, member.session, member.model, member.effort)
            self._work.send(member.runner, tune)

    def note_start(self, member: Member, turn: Turn) -> None:
        """Remember where the session runs, and on whose authority it may leave background work."""
        before = member.runner, member.background_authorities
        member.runner = turn.current_run.runner if self._kind.keeps_session else None
        if turn.mode == "authorised":
            latest = None if turn.verdict.spends_step else turn.on_behalf_of
            earlier = member.background_authorities if member.has_background_work else []
            member.background_authorities = [*(other for other in earlier if other != latest), latest]
        if before != (member.runner, member.background_authorities):
            self._work.save(member)

    def note_background_work(self, member: Member, has_background_work: bool) -> None:
        member.has_background_work = has_background_work
        self._work.save(member)

    def note_context(self, member: Member, context: Context) -> None:
        member.context = context
        self._work.save(member)

    def mark_prompt_seen(self, turn: Turn, surely_kept: bool) -> None:
        """Move the cursor past a prompt that reached the engine, so that no message is given twice.

        An engine that failed before its first word may not have kept the prompt. The next one says so.
        """
        if turn.current_run.reached_engine and (member := self.who_ran(turn)):
            doubtful_from = member.first_doubtful_message or member.cursor + 1
            member.first_doubtful_message = 0 if surely_kept else doubtful_from
            if member.needs_recap:
                self.note_looked_up(member, member.cursor - RECAP + 1, member.cursor)
            member.has_memory, member.needs_recap, member.needs_files_again = True, False, False
            self.advance_cursor(member, turn.current_run.last_message_in_prompt)

    def note_looked_up(self, member: Member, first: int, last: int) -> None:
        """If one of these messages is deleted, the member must be offered a fresh start."""
        ends = (first, last, *(member.looked_up or ()))
        if member.looked_up != (min(ends), max(ends)):
            member.looked_up = min(ends), max(ends)
            self._work.save(member)

    def advance_cursor(self, member: Member, seq: int) -> None:
        member.cursor = max(member.cursor, seq)
        if member.given_during_turn:
            member.given_during_turn = [later for later in member.given_during_turn if later > member.cursor]
        self._work.save(member)

    def note_given_during_turn(self, member: Member, seq: int) -> None:
        """Its next turn then leaves this message out."""
        member.given_during_turn.append(seq)
        self._work.save(member)

    def raise_epoch(self, member: Member, at_least: int = 0) -> None:
        """From now on the member's session refuses every run that was sent before."""
        member.epoch = max(member.epoch + 1, at_least)
        self._work.save(member)

    def begin_takeover(self, member: Member, id: str, person: str) -> None:
        """The person's Claude Code writes in the member's folder, so no other turn may execute there."""
        workspace = self._workspace(member.project, member.handle if member.worktree else None)
        member.takeover = Takeover(id, person, workspace)
        self._work.tell(WORKSPACE, workspace, Occupy(RunId(member.session), member.room))
        self._work.save(member)

    def end_takeover(self, member: Member) -> None:
        if member.takeover:
            self._work.tell(WORKSPACE, member.takeover.workspace, Release(RunId(member.session), True))
            member.takeover = None
            self._work.save(member)

    def renew_session(self, member: Member, with_recap: bool) -> None:
        self.erase_session(member.runner, member.session)
        self.end_takeover(member)
        member.session, member.runner = new_session(), None
        member.context = None
        member.copy_of = None
        member.cursor_at_session_start, member.first_doubtful_message = member.cursor, 0
        member.has_memory, member.needs_recap = False, with_recap
        member.looked_up = None
        member.has_background_work, member.background_authorities = False, []
        self._work.save(member)
        self.show_cold(member)

    def erase_session(self, runner: str | None, session: str) -> None:
        """Have the runner erase a session that will never be resumed, with its engine's transcript."""
        if runner:
            erase = frames.Erase("session", session)
            self._work.save(Erasure(runner=runner, erase=erase))
            self._work.send(runner, frames.Sweep([erase]))

    def prune_disks(self) -> None:
        """An archived room needs nothing on its runners' disks but the memory of its sessions."""
        for runner in sorted({member.runner for member in self if member.runner}):
            self._work.send(runner, frames.Sweep())

    def note_files_were_pruned(self) -> None:
        for member in self:
            member.needs_files_again = True
            self._work.save(member)

    # What each is shown to be doing

    def show_status(self, runner: str, status: frames.Status) -> None:
        if member := self.with_session(runner, status.session):
            self.statuses[member.handle] = status
            self._work.feed.streamed(self._work.room, member.handle, status)

    def show_cold(self, member: Member) -> None:
        if self.statuses.pop(member.handle, None):
            cold = frames.Status(self._work.room, member.session, "cold")
            self._work.feed.streamed(self._work.room, member.handle, cold)

    def is_shown_alive(self, member: Member) -> bool:
        status = self.statuses.get(member.handle)
        return status is not None and status.phase != "cold"

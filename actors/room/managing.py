"""What only the owner may do: change a room's settings and its members."""

from dataclasses import dataclass

from msgspec.structs import replace

from actors.lines import line, reason
from actors.records import Member, Room
from actors.room.cards import Cards
from actors.room.commands import AddMember, Configure, RemoveMember, ResetMember, SetFull, SetMember
from actors.room.deciding import Deciding
from actors.room.members import Members
from actors.room.settings import Settings, changed, new_member
from actors.room.steps import Steps
from actors.room.stopping import Stopping
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from protocol.errors import Conflict, Refusal
from protocol.rules import Rule


@dataclass
class Managing:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    steps: Steps
    turns: Turns
    cards: Cards
    deciding: Deciding
    stopping: Stopping

    def configure(self, command: Configure) -> None:
        self._refuse_in_project_room()
        after = changed(self.settings.current, command.changes, self.members.handles, self.work.directory)
        self._apply(after, command.by)

    def set_full_authority(self, command: SetFull) -> None:
        if command.on and not self.settings.current.moderator:
            raise Conflict("full authority is the moderator's: choose a moderator first", code="no-moderator")
        self._apply(replace(self.settings.current, full=command.on), command.by)

    def add_member(self, command: AddMember) -> None:
        self._refuse_in_project_room()
        member = new_member(self.work.room, command.member, self.members.handles, self.work.directory)
        joined = self.transcript.announce(line("joined", member=member.handle, project=member.project))
        self.members.add(replace(member, cursor=joined.seq, cursor_at_session_start=joined.seq))

    def set_member(self, command: SetMember) -> None:
        member, changes = self.members.named(command.handle), command.changes.given()
        if changes.get("worktree", member.worktree) != member.worktree:
            self._change_workspace(member)
        self.members.change(member, changes)

    def _change_workspace(self, member: Member) -> None:
        """An engine's memory belongs to its folder, so the member goes on in a new session, with a recap."""
        if not self.settings.kind.keeps_session:
            raise Refusal("for tasks, set tasks_in_worktrees in runner.toml", code="tasks-worktree-setting")
        if self.turns.running_for(member.handle):
            raise Conflict(
                "@{member} is working: wait for its turn to end, or stop it",
                code="member-working",
                member=member.handle,
            )
        self.stopping.close_process(member, reason(Rule.CLOSE_AT_ONCE, "workspace-changed"))
        self.members.renew_session(member, with_recap=member.has_memory)
        self.turns.try_all_again(member.handle)
        key = "worktree-off" if member.worktree else "worktree-on"
        self.transcript.announce(line(key, member=member.handle, project=member.project))

    def reset_member(self, command: ResetMember) -> None:
        member = self.members.named(command.handle)
        self.stopping.close_process(member, reason(Rule.CLOSE_AT_ONCE, "member-reset"))
        # What the old session was working on must not come to the new one as a fresh instruction.
        for turn in self.turns.running_for(member.handle):
            if self.members.who_ran(turn):
                self.members.advance_cursor(member, turn.current_run.last_message_in_prompt)
        self.stopping.renew_session(member, memory_was_lost=False)
        self.transcript.announce(line("fresh-start", person=command.by, member=member.handle))

    def remove_member(self, command: RemoveMember) -> None:
        self._refuse_in_project_room()
        self.remove(self.members.named(command.handle), command.by)

    def remove(self, member: Member, by: str) -> None:
        self._close_at_once(member, "member-removed")
        self.members.remove(member)
        self.transcript.announce(line("left", member=member.handle))
        if self.settings.current.moderator == member.handle:
            self._apply(replace(self.settings.current, moderator=None, full=False), by)

    def _apply(self, after: Room, by: str) -> None:
        before, announce = self.settings.current, self.transcript.announce
        self.settings.change_to(after)
        self.steps.limit_to_turn_cap()
        if after.moderator != before.moderator:
            announce(
                line("moderator-set", member=after.moderator)
                if after.moderator
                else line("moderator-cleared")
            )
        if after.full != before.full:
            self.steps.refill()
            announce(line("full-set", person=by) if after.full else line("full-cleared"))
        if after.archived and not before.archived:
            announce(line("archived", person=by))
            for member in self.members:
                self._close_at_once(member, "room-archived")
            self.members.prune_disks()
        elif before.archived and not after.archived:
            announce(line("reopened", person=by))
            self.members.note_files_were_pruned()

    def _close_at_once(self, member: Member, key: str) -> None:
        self.stopping.end_all_work(member, reason(Rule.CLOSE_AT_ONCE, key))
        for card in self.cards.pending_of(member.handle):
            self.deciding.expire(card)

    def _refuse_in_project_room(self) -> None:
        if not self.settings.kind.is_made_by_owner:
            raise Refusal(
                "{room} belongs to one project, and has no settings or other members",
                code="room-of-one-project",
                room=self.work.room,
            )

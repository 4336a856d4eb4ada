"""A person opens a member's session in their own terminal. Until they hand it back, its calls wait."""

from dataclasses import dataclass

from actors.lines import line, reason
from actors.room.commands import HandBack, TakeOver
from actors.room.members import Members
from actors.room.settings import Settings
from actors.room.stopping import Stopping
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from protocol.errors import Conflict, Forbidden
from protocol.rules import Rule


@dataclass
class Takeovers:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    turns: Turns
    stopping: Stopping

    def take_over(self, command: TakeOver) -> None:
        """The session is free once its runner has confirmed that the member's process is gone."""
        member = self.members.named(command.handle)
        if member.takeover:
            raise Conflict(
                "{person} has taken @{member} over already",
                code="already-taken-over",
                person=member.takeover.person,
                member=member.handle,
            )
        if self.turns.running_for(member.handle) or member.has_background_work:
            raise Conflict(
                "@{member} is at work: wait for it, or stop it first",
                code="member-at-work",
                member=member.handle,
            )
        self.stopping.close_process(member, reason(Rule.TAKEOVER, "wait-takeover", person=command.by))
        # Its runner is noted now, so that what is said there is erased with the member like any other memory.
        member.runner = self.work.directory.runner_of(member.project)
        self.members.begin_takeover(member, command.id, command.by)
        self.transcript.announce(line("taken-over", person=command.by, member=member.handle))
        self.settings.show_again()

    def hand_back(self, command: HandBack) -> None:
        """If that takeover has ended already, nothing happens: a later one must not end with it."""
        member = self.members.named(command.handle)
        if not member.takeover or command.id not in (None, member.takeover.id):
            return
        if command.by not in (member.takeover.person, self.work.directory.owner):
            raise Forbidden(
                "only {person} or the owner can hand @{member} back",
                code="not-your-takeover",
                person=member.takeover.person,
                member=member.handle,
            )
        self.members.end_takeover(member)
        self.turns.try_all_again(member.handle)
        self.transcript.announce(line("handed-back", person=command.by, member=member.handle))
        self.settings.show_again()

"""What a commander can do about a turn that met a busy project, or background work in the other mode."""

from dataclasses import dataclass

from actors.lines import line, reason
from actors.room.commands import EndBlockingWork, GoForTurn
from actors.room.deciding import Deciding
from actors.room.members import Members
from actors.room.stopping import Stopping
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from protocol import frames
from protocol.errors import Conflict
from protocol.rules import Rule


@dataclass
class Unblocking:
    transcript: Transcript
    members: Members
    turns: Turns
    deciding: Deciding
    stopping: Stopping

    def give_go(self, command: GoForTurn) -> None:
        turns = self.turns
        turn = turns.queued.get(command.turn) or turns.running.get(command.turn) or turns.stored(command.turn)
        member = turn and self.members.with_handle(turn.member)
        if not turn or not member or member.project != turn.project or not turn.can_take_go:
            raise Conflict(
                "turn {turn} has had its Go, or met neither a busy project nor background work",
                code="no-go-for-turn",
                turn=command.turn,
            )
        turns.mark_given_go(turn)
        self.deciding.give_go_unasked(turn, command.by)

    def end_blocking_work(self, command: EndBlockingWork) -> None:
        """Unlike Stop, this leaves the member's waiting calls as they are."""
        turn = self.turns.queued.get(command.turn)
        if not turn or not turn.is_blocked_by_background:
            raise Conflict(
                "turn {turn} is not waiting for background work", code="not-blocked", turn=command.turn
            )
        self.transcript.announce(line("background-ended", person=command.by, member=turn.member))
        why = reason(Rule.BACKGROUND_BLOCKS_SWITCH, "stopped", person=command.by)
        self.stopping.close_process(self.members[turn.member], why)
        self.turns.try_again(turn)

    def hear_jobs_ended(self, runner: str, frame: frames.JobsEnded) -> None:
        if member := self.members.with_session(runner, frame.session):
            self.transcript.announce(
                line("detached-jobs-ended", member=member.handle, jobs="; ".join(frame.jobs))
            )

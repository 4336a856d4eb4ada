"""Ending work before it is done: Stop, closing a session, and giving a turn up."""

from dataclasses import dataclass

from actors.lines import because, line, reason
from actors.records import Member, Reason
from actors.room.commands import Abandon, Stop, Withdraw
from actors.room.members import Members
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.steps import Steps
from actors.room.stop_orders import StopOrders
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.turn import Phase, Turn
from protocol.errors import Conflict, Refusal
from protocol.rules import Rule


@dataclass
class Stopping:
    settings: Settings
    transcript: Transcript
    members: Members
    steps: Steps
    stop_orders: StopOrders
    turns: Turns
    queue: Queue

    def stop(self, command: Stop) -> None:
        self._refuse_in_task_queue()
        key = f"stop:{command.key}" if command.key else None
        if key and self.transcript.message_with_key(key):
            return
        members = [self.members.named(command.member)] if command.member else list(self.members)
        if command.member:
            self.transcript.announce(
                line("stop-member", person=command.by, member=members[0].handle), key=key
            )
        else:
            self.transcript.announce(line("stop-room", person=command.by), key=key)
        if command.member and self.settings.full_authority_applies:
            self.transcript.announce(line("steps-emptied"))
        self.steps.empty()
        for member in members:
            self.end_all_work(member, reason(Rule.STOP, "stopped", person=command.by))

    def withdraw(self, command: Withdraw) -> None:
        self._refuse_in_task_queue()
        turn = self.turns.queued.get(command.turn) or self.turns.held.get(command.turn)
        if command.turn in self.turns.running:
            raise Conflict(
                "turn {turn} has started, so it cannot be withdrawn: stop its member instead",
                code="turn-started",
                turn=command.turn,
            )
        if not turn:
            raise Conflict("turn {turn} is no longer waiting", code="turn-not-waiting", turn=command.turn)
        self.queue.cancel(turn, reason(Rule.WITHDRAWN, "withdrawn", person=command.by))

    def abandon(self, command: Abandon) -> None:
        turn = self.turns.running.get(command.turn)
        if not turn or not turn.is_cut_off:
            raise Conflict(
                "turn {turn} is not cut off from its runner: only such a turn can be abandoned",
                code="turn-not-cut-off",
                turn=command.turn,
            )
        self.give_up(turn, reason(Rule.RUNNER_LOST, "abandoned", person=command.by))

    def _refuse_in_task_queue(self) -> None:
        if not self.settings.kind.is_conversation:
            raise Refusal("a task is not a room's work: use `otagh task cancel`", code="task-needs-cancel")

    def end_all_work(self, member: Member, why: Reason) -> None:
        """End all that a member is doing, and all that waits for it."""
        self.queue.cancel_calls(lambda turn, _: turn.member == member.handle, why)
        self.close_process(member, why)

    def close_process(self, member: Member, why: Reason) -> None:
        """The member's running turn ends when its runner says so, and its reply calls nobody."""
        self.members.raise_epoch(member)
        self.members.note_background_work(member, False)
        announce = why.rule == Rule.STOP
        for turn in self.turns.running_for(member.handle):
            run = turn.current_run
            self.turns.begin_stopping(turn, why)
            self.stop_orders.give(run.runner, run.session, member.epoch, [run.id], announce)
        if member.runner:
            self.stop_orders.give(member.runner, member.session, member.epoch, [], announce)

    def renew_session(self, member: Member, memory_was_lost: bool) -> None:
        was_to_be_copied = None if member.has_memory else member.copy_of
        self.members.renew_session(member, with_recap=memory_was_lost and not was_to_be_copied)
        self.turns.try_all_again(member.handle)  # the old session will announce no vacancy
        if memory_was_lost and was_to_be_copied:
            self.transcript.announce(line("copy-not-found", member=member.handle, session=was_to_be_copied))
        elif memory_was_lost:
            self.transcript.announce(line("memory-lost", member=member.handle))

    def give_up(self, turn: Turn, why: Reason) -> None:
        """Fail a running turn without its runner's word. If the runner returns, it ends the run first."""
        run, member = turn.current_run, self.members.who_ran(turn)
        if member:
            self.members.raise_epoch(member)
        epoch = member.epoch if member else run.epoch + 1
        self.stop_orders.give(run.runner, run.session, epoch, [run.id], announce=False)
        self.turns.release_run(turn, started=True)
        self.members.mark_prompt_seen(turn, surely_kept=False)
        self.withdraw_undelivered_calls(turn)
        self.fail(turn, why, Phase.ABANDONED)

    def withdraw_undelivered_calls(self, turn: Turn) -> None:
        """Keep the member's next turn from carrying out the orders of one that was stopped or may have run.

        Messages are given again unless they are known to have reached the engine.
        """
        if not turn.current_run.reached_engine:
            self.queue.mark_withdrawn(turn.member, turn.calls)

    def fail(self, turn: Turn, why: Reason, phase: Phase = Phase.FAILED) -> None:
        self.turns.move(turn, phase, why)
        said = because("turn-failed", why.line, member=turn.member)
        self.transcript.announce(said, turn=turn.id, chain=turn.lead.chain)

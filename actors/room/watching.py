"""Keeping up with what changes outside the room: time, people's rights, and runners that come and go."""

import math
from dataclasses import dataclass
from itertools import islice

from actors.actor import Address
from actors.grants import CHAIN, WORKSPACE, Recount, Reset, reset_grantors
from actors.kinds import task_queue_of
from actors.lines import line, reason
from actors.room.activity import Activity
from actors.room.background import BackgroundTurns
from actors.room.cards import Cards
from actors.room.commands import Recheck, RunnerBack
from actors.room.deciding import Deciding
from actors.room.members import Members
from actors.room.queue import Queue
from actors.room.starting import Starting
from actors.room.stop_orders import StopOrders
from actors.room.stopping import Stopping
from actors.room.tasks import Tasks
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.brakes import gather_ends, limit_ends, times_when_spending_is_reset
from actors.turn import Phase, Turn
from protocol import frames
from protocol.rules import Rule

LOST = 60  # seconds of a runner's silence after which its turns are cut off

_PROJECT_MOVED = reason(Rule.CLOSE_AT_ONCE, "project-moved")


@dataclass
class Watching:
    work: UnitOfWork
    transcript: Transcript
    members: Members
    stop_orders: StopOrders
    turns: Turns
    queue: Queue
    cards: Cards
    deciding: Deciding
    starting: Starting
    stopping: Stopping
    background: BackgroundTurns
    tasks: Tasks
    activity: Activity

    # Actors that were rebuilt

    def recover(self) -> None:
        """On loading: ask for, or say again, whatever was in flight when the last actor ended."""
        if self.work.world.restarts(Address("room", self.work.room)):
            self._repeat_what_a_failure_may_have_lost()
        runners = self.stop_orders.runners
        runners |= {turn.current_run.runner for turn in self.turns.running.values()}
        runners |= {member.runner for member in self.members if member.runner and member.has_background_work}
        for runner in sorted(runners):
            if self.work.link.silent_since(runner) is None:
                self.hear_runner_back(RunnerBack(runner))
        self.recheck()

    def _repeat_what_a_failure_may_have_lost(self) -> None:
        """The last actor may have failed between a commit and the messages that were to follow it.

        So a chain or a workspace may still be held for a turn that has ended, and a task queue may not
        know of a task that was assigned to it.
        """
        work = self.work
        reset_grantors(work.world, work.room, lambda grantor, reset: work.tell(*grantor, reset))
        for project in filter(work.store.assigned_tasks, work.directory.projects):
            work.tell("room", task_queue_of(project), Recheck())

    def hear_recount(self, recount: Recount) -> None:
        grantor = recount.grantor
        for turn in self.turns.queued.values():
            request = turn.request
            if request and grantor in ((CHAIN, request.chain), (WORKSPACE, request.workspace)):
                self.turns.move(turn, Phase.QUEUED)
            if grantor == (WORKSPACE, turn.in_line_for):
                self.turns.stand_in_line(turn, None)  # it joins the new line as the room advances
        self.turns.try_all_again()
        self.work.tell(grantor.kind, grantor.name, Reset(self.work.room))

    # Runners, projects and rights

    def hear_runner_back(self, back: RunnerBack) -> None:
        runner = self.work.directory.runners[back.runner]
        self.stop_orders.send_again(runner.name)
        self._follow_changed_folders()
        for turn in list(self.turns.running.values()):
            run = turn.current_run
            if run.runner != runner.name:
                continue
            if run.journal != runner.journal:
                self.stopping.give_up(turn, reason(Rule.NO_RERUN, "journal-lost", runner=runner.name))
                continue
            self.turns.note_vacancy_may_be_missed(turn)
            self.turns.reconnect(turn)
            self.work.send(runner.name, frames.Check(turn.room, run.session, run.id, run.runner_process))
        for member in self.members:
            may_be_at_work = member.has_background_work or self.members.is_shown_alive(member)
            if member.runner == runner.name and may_be_at_work:
                self.members.tune_session(member)
        self.turns.try_all_again()

    def recheck(self) -> None:
        """After any change to people, projects, runners or the room's own settings."""
        directory = self.work.directory
        self.members.note_people_may_have_changed()
        self.tasks.take_assigned()
        self.queue.cancel_revoked_turns()
        self.queue.restate_reasons_of_held_turns()
        self.starting.judge_waiting_turns_again()
        for turn in list(self.turns.running.values()):
            if turn.current_run.runner != directory.runner_of(turn.project):
                self.stopping.give_up(turn, _PROJECT_MOVED)
            else:
                self.background.stop_if_authority_is_gone(turn)
        self._follow_changed_folders()
        for member in self.members:
            if member.runner and member.runner != directory.runner_of(member.project):
                # Its project has moved, and the session's memory stays on the old machine.
                self.stopping.close_process(member, _PROJECT_MOVED)
                self.stopping.renew_session(member, memory_was_lost=member.has_memory)
            elif member.runner and self.work.link.silent_since(member.runner) is not None:
                self.members.show_cold(member)

    def _follow_changed_folders(self) -> None:
        """A runner's new config can join two workspaces, or part them, while a turn runs in one."""
        for turn in self.turns.running.values():
            if turn.current_run.workspace:
                self.turns.occupy(turn, self.members.workspace_of(turn))

    # Time

    def next_deadline(self) -> float:
        """Every deadline is worked out from what is on disk, so none is lost in a restart."""
        deadlines = [at for at, _ in self._times_to_cut_off()] + self.activity.times_to_call_long()
        for turn in self.turns.queued.values():
            if turn.rule == Rule.GATHER and gather_ends(turn) > self.work.now:
                deadlines.append(gather_ends(turn))
            elif turn.rule == Rule.LIMIT_WAITS:
                until = limit_ends(turn, self.work.directory.projects[turn.project])
                deadlines += [until] if until > self.work.now else []
        for turn in self._turns_said_to_be_held_by_spending():
            project = self.work.directory.projects[turn.project]
            deadlines += times_when_spending_is_reset(project, self.work.now)
        if self.cards.pending:
            deadlines += [at for at, _ in islice(self.cards.expiries(), 1)]
        return min(deadlines) if deadlines else math.inf

    def act_on_deadlines(self) -> None:
        self.deciding.expire_overdue_cards()
        self.activity.mark_long_turns()
        if self._turns_said_to_be_held_by_spending():
            self.queue.restate_reasons_of_held_turns()
        for at, turn in self._times_to_cut_off():
            if at <= self.work.now:
                runner = turn.current_run.runner
                self.turns.cut_off(turn, reason(Rule.RUNNER_LOST, "cut-off", runner=runner))
                said = line("turn-cut-off", member=turn.member, runner=runner)
                self.transcript.announce(said, turn=turn.id)

    def _turns_said_to_be_held_by_spending(self) -> list[Turn]:
        brakes = (Rule.BUDGET_BRAKE, Rule.QUOTA_BRAKE)
        return [turn for turn in self.turns.held.values() if turn.story[-1].line.key in brakes]

    def _times_to_cut_off(self) -> list[tuple[float, Turn]]:
        times = []
        for turn in self.turns.running.values():
            silent_since = self.work.link.silent_since(turn.current_run.runner)
            if silent_since is not None and not turn.is_cut_off:
                times.append((silent_since + LOST, turn))
        return times

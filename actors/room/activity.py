"""What turns do and spend while they run, as their runners report it (activity, usage-live)."""

from dataclasses import dataclass

from actors.ids import turn_of_run
from actors.lines import line, reason
from actors.records import ActivityEntry
from actors.room.background import BackgroundTurns
from actors.room.budget import Budget
from actors.room.members import Members
from actors.room.stopping import Stopping
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.turn import Turn
from protocol import frames
from protocol.rules import Rule

LONG_TURN_SECONDS = 30 * 60
LONG_TURN_TOOLS = 300

_BUDGET_IS_SPENT = reason(Rule.USAGE_LIVE, "budget-brake")


@dataclass
class Activity:
    work: UnitOfWork
    transcript: Transcript
    members: Members
    budget: Budget
    turns: Turns
    stopping: Stopping
    background: BackgroundTurns

    def hear(self, runner: str, frame: frames.Activity) -> None:
        """A frame may come twice, out of order, or after its turn has ended."""
        self.work.send(runner, frames.Stored(frame.run, frame.totals.frames))
        if not (turn := self._turn_of(runner, frame)):
            return
        if not turn.current_run.activity_is_deleted:
            for entry in frame.entries:
                self.work.save_unannounced(ActivityEntry(turn=turn.id, room=turn.room, entry=entry))
            if frame.totals.frames > turn.current_run.totals.frames:
                self.turns.note_totals(turn, frame.totals)
            self.work.feed.worked(turn, frame.entries)
        self.count_usage(turn, frame.usage)

    def _turn_of(self, runner: str, frame: frames.Activity) -> Turn | None:
        began = frames.Began(frame.room, frame.session, frame.run, frame.own)  # which may have been lost
        if turn := self.turns.with_open_run(runner, frame.run) or self.background.take_up(runner, began):
            return turn
        turn = self.turns.stored(turn_of_run(frame.run))
        is_this_run = turn and turn.run and (turn.run.id, turn.run.runner) == (frame.run, runner)
        return turn if is_this_run else None

    # Usage

    def count_usage(self, turn: Turn, total: frames.Usage, has_ended: bool = False) -> None:
        """`total` is all that the run has spent, of which a part may have been counted already."""
        more = total.beyond(turn.usage)
        if not (has_ended or more.tokens or more.cost):
            return
        was_spent = self.budget.is_spent
        self.turns.add_usage(turn, more)
        self.budget.spend(turn.member, more, turns=int(has_ended))
        if self.budget.is_spent and not was_spent:
            self._act_on_spent_budget(just_finished=turn.member if has_ended else None)

    def _act_on_spent_budget(self, just_finished: str | None) -> None:
        """This happens only as the budget is passed, so a turn that Continue releases later can finish."""
        self.transcript.announce(line("budget-spent"))
        for turn in list(self.turns.running.values()):
            member = self.members.who_ran(turn)
            if not member or turn.is_stopping or turn.member == just_finished:
                continue
            # Ending a process ends all of its turns, so one that a person called protects the others.
            calls = [call for each in self.turns.running_for(turn.member) for call in each.calls]
            if not any(call.origin.is_person_speaking for call in calls):
                self.stopping.close_process(member, _BUDGET_IS_SPENT)

    # Turns that run long

    def times_to_call_long(self) -> list[float]:
        runs = (turn.current_run for turn in self.turns.running.values())
        return [run.started + LONG_TURN_SECONDS for run in runs if run.long_since is None]

    def mark_long_turns(self) -> None:
        for turn in self.turns.running.values():
            run = turn.current_run
            is_long = run.totals.tools > LONG_TURN_TOOLS or self.work.now >= run.started + LONG_TURN_SECONDS
            if is_long and run.long_since is None:
                self.turns.note_long_run(turn)

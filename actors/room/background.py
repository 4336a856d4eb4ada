"""Turns that an engine begins by itself, when background work ends or a wake-up fires."""

from dataclasses import dataclass

from actors.calls import Call, FromEngine
from actors.ids import RunId, chain_id, turn_of_run
from actors.lines import reason
from actors.records import Member
from actors.room.budget import Budget
from actors.room.members import Members
from actors.room.settings import Settings
from actors.room.steps import Steps
from actors.room.stopping import Stopping
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.authority import background_authority
from actors.run import Run
from actors.turn import Phase, Turn, Verdict
from protocol import frames
from protocol.rules import Rule

_NO_AUTHORITY = reason(Rule.OWN_CHAIN, "no-authority")


@dataclass
class BackgroundTurns:
    work: UnitOfWork
    settings: Settings
    members: Members
    steps: Steps
    budget: Budget
    turns: Turns
    stopping: Stopping

    def take_up(self, runner: str, frame: frames.Began | frames.Ended) -> Turn | None:
        """Make the turn the first time that it is heard of, and stop it at once if it may not go on."""
        if not frame.own or not (member := self.members.with_session(runner, frame.session)):
            return None
        if turn_of_run(frame.run) != frame.run or self.work.store.turn(frame.run):
            return None
        is_authorised = frame.own.mode == "authorised"
        person = self._authority(member, step_is_paid=False) if is_authorised else None
        began_before_stop = frame.own.epoch < member.epoch
        brakes = self.budget.brakes_on(member.project)
        spends_step = bool(person and not began_before_stop and not brakes) and (
            None in member.background_authorities
        )
        lead = Call(
            seq=0,
            at=self.work.now,
            origin=FromEngine(member.handle),
            chain=chain_id(self.work.room, RunId(frame.run)),
            starter=None,
        )
        verdict = Verdict(lead, Rule.OWN_CHAIN, person, spends_step)
        turn = self._add_running_turn(member, verdict, runner, RunId(frame.run), frame.own)
        if began_before_stop:
            self.turns.begin_stopping(turn, reason(Rule.STOP, "before-stop"))
        elif is_authorised and not person:
            self.stopping.close_process(member, _NO_AUTHORITY)
        elif brakes:
            self.stopping.close_process(member, reason(Rule.OWN_CHAIN, brakes[0]))
        elif spends_step:
            self.steps.spend()
        return turn

    def stop_if_authority_is_gone(self, turn: Turn) -> None:
        if turn.was_begun_by_engine and turn.mode == "authorised" and not turn.is_stopping:
            member = self.members[turn.member]
            if not self._authority(member, step_is_paid=turn.verdict.spends_step):
                self.stopping.close_process(member, _NO_AUTHORITY)

    def _authority(self, member: Member, step_is_paid: bool) -> str | None:
        standing = self.settings.standing(member.handle, member.project)
        return background_authority(member.background_authorities, standing, step_is_paid)

    def _add_running_turn(
        self, member: Member, verdict: Verdict, runner: str, id: RunId, own: frames.Own
    ) -> Turn:
        directory = self.work.directory
        run = Run(
            id=id,
            mode=own.mode,
            started=self.work.now,
            runner=runner,
            runner_process=directory.runners[runner].process,
            journal=directory.runners[runner].journal,
            session=member.session,
            epoch=own.epoch,
            worktree=self.members.worktree_of(member, id),
        )
        turn = Turn(
            id=id,
            room=member.room,
            member=member.handle,
            project=member.project,
            created=self.work.now,
            calls=[],
            verdict=verdict,
            phase=Phase.RUNNING,
            run=run,
        )
        self.turns.add(turn)
        self.turns.explain(turn, turn.reason_for_mode)
        if own.mode == "authorised":
            self.turns.occupy(turn, self.members.workspace_of(turn))
        return turn

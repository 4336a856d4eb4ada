"""From a queued turn to a running one: ask the chain, then the workspace, then the runner."""

from dataclasses import dataclass

from actors.calls import Call
from actors.grants import WORKSPACE, GrantResult
from actors.ids import ChainId, RunId, run_id
from actors.lines import line, reason
from actors.records import Reason
from actors.room.deciding import Deciding
from actors.room.members import Members, new_session
from actors.room.prompt import Prompts
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.steps import Steps
from actors.room.stop_orders import StopOrders
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.brakes import limit_ends, moment_in_utc, still_awaited
from actors.run import GrantRequest, Run
from actors.turn import WAITING_ON_WORKSPACE, Phase, Turn, Verdict
from actors.workspace import LeaveLine, WorkspaceFree
from protocol import frames
from protocol.rules import Rule

_BEHIND_EARLIER_TURN = reason(Rule.CALLS_MERGE, "wait-member")


def _needs_authority(call: Call) -> bool:
    """Whether a consultative answer would be of no use."""
    return call.runs_command or call.card is not None


@dataclass
class Starting:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    steps: Steps
    stop_orders: StopOrders
    turns: Turns
    queue: Queue
    deciding: Deciding
    prompts: Prompts
    _judged_under_full_authority: bool = False

    def advance(self) -> None:
        """After every change in the room: try each queued turn that nothing is in the way of."""
        if self.settings.full_authority_applies != self._judged_under_full_authority:
            self.judge_waiting_turns_again()
        if self.turns.queued:
            self._hold_or_cancel_what_may_not_run()
            self._try_queued_turns()
        self.turns.tell_quiet_chains()
        if self.settings.kind.is_conversation:
            self.turns.note_working_chains()

    def judge_waiting_turns_again(self) -> None:
        """Verdicts depend only on rights, on settings and on whether a step is left, so this is rare."""
        self._judged_under_full_authority = self.settings.full_authority_applies
        self.deciding.cancel_gos_without_authority()
        for turn in self.turns.queued.values():
            self.queue.judge_again(turn)

    def _turns_that_may_be_next(self) -> list[Turn]:
        queued = list(self.turns.queued.values())
        return queued if self.settings.kind.merges_calls else queued[:1]

    def _hold_or_cancel_what_may_not_run(self) -> None:
        for turn in self._turns_that_may_be_next():
            if self._has_no_mode_to_run_in(turn):
                self.queue.cancel_revoked_turns()
            elif turn.state == "queued" and (brake := self.queue.brake_on(turn.lead, turn.project)):
                self.queue.hold(turn, brake)

    def _has_no_mode_to_run_in(self, turn: Turn) -> bool:
        return not self.settings.kind.allows_consultative_turns and turn.mode != "authorised"

    def _try_queued_turns(self) -> None:
        """Of one member's turns, only one has a request out at a time, and only one stands in a line."""
        members_requesting = {turn.member for turn in self.turns.queued.values() if turn.request}
        turn_in_line: dict[str, Turn] = {}  # by member
        for turn in self._turns_that_may_be_next():
            if self._try(turn, members_requesting):
                turn_in_line.setdefault(turn.member, turn)
        for turn in self.turns.queued.values():
            if turn_in_line.get(turn.member) is turn:
                self.turns.stand_in_line(turn, self.members.workspace_of(turn))
            elif turn.in_line_for:
                self.turns.stand_in_line(turn, None)

    def _try(self, turn: Turn, members_requesting: set[str]) -> bool:
        """Send the turn's request, or say why it waits. Returns whether it belongs in its workspace's line.

        A turn that could not start even in a free workspace stays out of the line, where it would only
        keep others waiting.
        """
        if turn.phase is Phase.REQUESTING:
            return self._waits_for_busy_workspace(turn)
        if turn.steers:
            return False
        if obstacle := self._obstacle(turn):
            self.turns.explain(turn, obstacle)
            # Behind its own member's authorised turn, it is really waiting for the workspace.
            return (
                obstacle is _BEHIND_EARLIER_TURN
                and self._waits_for_busy_workspace(turn)
                and any(other.mode == "authorised" for other in self.turns.running_for(turn.member))
            )
        if turn.phase is Phase.WAITING_FOR_PLACE and not self._is_crowded(turn.lead.chain):
            self.turns.try_again(turn)
        if turn.turned_away_because:
            self.turns.explain(turn, turn.turned_away_because)
            return turn.phase in WAITING_ON_WORKSPACE
        if turn.member in members_requesting:
            return self._waits_for_busy_workspace(turn) and turn.in_line_for is not None
        self.turns.send_request(turn, self._request(turn, run_id(turn.id, self.work.world.new_id())))
        members_requesting.add(turn.member)
        return self._waits_for_busy_workspace(turn)

    def _obstacle(self, turn: Turn) -> Reason | None:
        """Whatever the room itself can see to be in the way."""
        directory, member, kind = self.work.directory, self.members[turn.member], self.settings.kind
        if member.takeover:
            return reason(Rule.TAKEOVER, "wait-takeover", person=member.takeover.person)
        runner = directory.runner_of(turn.project)
        if runner and self.work.link.silent_since(runner) is not None:
            return reason(Rule.RUNNER_OFFLINE, "wait-runner", runner=runner)
        if not runner or not directory.runners[runner].can_run(turn.project, kind):
            return self._why_no_runner_takes(turn.project)
        if member.runner not in (None, runner):
            # Its project has moved, and the `Recheck` that closes its old session is on its way.
            return reason(Rule.CLOSE_AT_ONCE, "project-moved")
        earlier = self.turns.running_for(turn.member)
        if self.stop_orders.is_open_for(member.session) or (earlier and earlier[-1].is_stopping):
            return reason(Rule.AFTER_STOP, "wait-stop")
        if earlier:
            return _BEHIND_EARLIER_TURN
        if (until := limit_ends(turn, directory.projects[turn.project])) > self.work.now:
            return reason(Rule.LIMIT_WAITS, "wait-limit", until=moment_in_utc(until), until_at=int(until))
        if turn.member == self.settings.current.moderator:
            others = [*self.turns.queued.values(), *self.turns.running.values()]
            if awaited := still_awaited(turn, others, self.work.now):
                return reason(Rule.GATHER, "wait-gather", members=", ".join(f"@{each}" for each in awaited))
        return None

    def _why_no_runner_takes(self, project: str) -> Reason:
        directory = self.work.directory
        runner = directory.runners.get(directory.projects[project].runner or "")
        if not runner:
            return reason(Rule.NEEDS_RUNNER, "no-runner", project=project)
        if not runner.key:
            return reason(Rule.NEEDS_RUNNER, "runner-revoked", project=project, runner=runner.name)
        if project not in runner.offers:
            return reason(Rule.NEEDS_RUNNER, "not-offered", project=project, runner=runner.name)
        command = self.settings.kind.runner_command
        return reason(Rule.NEEDS_RUNNER, "no-command", project=project, command=command)

    def _is_crowded(self, chain: ChainId) -> bool:
        return self.turns.places_taken_in(chain) >= self.settings.current.concurrency_cap

    def _waits_for_busy_workspace(self, turn: Turn) -> bool:
        """A Go, a command, a direct chat or a task waits. Any other call would run consultatively."""
        if not turn.verdict.on_behalf_of:
            return False
        return not self.settings.kind.allows_consultative_turns or any(map(_needs_authority, turn.calls))

    def _request(self, turn: Turn, run: RunId) -> GrantRequest:
        lead, room = turn.lead, self.settings.current
        is_counted, waived = lead.origin.counts_against_turn_cap, lead.waived_brakes
        return GrantRequest(
            run=run,
            turn=turn.id,
            room=turn.room,
            chain=lead.chain,
            allowance_number=lead.allowance_number if is_counted else None,
            turn_cap=room.turn_cap if is_counted and Rule.TURN_CAP not in waived else None,
            concurrency_cap=None if Rule.CONCURRENCY_CAP in waived else room.concurrency_cap,
            workspace=self.members.workspace_of(turn) if turn.on_behalf_of else None,
            waiting_since=turn.created if self._waits_for_busy_workspace(turn) else None,
        )

    # The answers of the chain and the workspace

    def hear_result(self, result: GrantResult) -> None:
        request, denied_by = result.request, result.denied_by
        has_place = denied_by is None or denied_by is Rule.PROJECT_BUSY
        turn = self._turn_that_still_wants(request)
        if turn and has_place:
            self.deciding.confirm_moderators_gos(turn)
            if denied_by is None or request.waiting_since is None:
                self._start(turn, request, workspace_is_busy=denied_by is not None)
                return
        if has_place:
            self.turns.give_back(request)
        if not turn:
            return
        if denied_by is Rule.TURN_CAP:
            self.queue.hold(turn, Rule.TURN_CAP)
        elif denied_by is Rule.CONCURRENCY_CAP:
            self._wait_for_place(turn)
        else:
            self._wait_for_workspace(turn)

    def _turn_that_still_wants(self, request: GrantRequest) -> Turn | None:
        """Anything may have happened since the request was sent, so the turn is judged again."""
        turn = self.turns.take_answered(request)
        if not turn:
            return None
        self.deciding.cancel_gos_without_authority()
        if turn.phase is not Phase.REQUESTING:
            return None
        self.queue.judge_again(turn)
        if (
            self.queue.brake_on(turn.lead, turn.project)
            or self._has_no_mode_to_run_in(turn)
            or self._obstacle(turn)
            or self._request(turn, request.run) != request
        ):
            self.turns.move(turn, Phase.QUEUED)
            return None
        return turn

    def _wait_for_place(self, turn: Turn) -> None:
        if not self._is_crowded(turn.lead.chain):  # a place was given back after the chain had answered
            self.turns.move(turn, Phase.QUEUED)
            return
        cap = self.settings.current.concurrency_cap
        room_was_told = turn.has_met(Rule.CONCURRENCY_CAP)
        self.turns.move(turn, Phase.WAITING_FOR_PLACE, reason(Rule.CONCURRENCY_CAP, "wait-place", cap=cap))
        if not room_was_told:
            self.queue.offer_continue(turn, line("crowded", cap=cap, member=turn.member))

    def _wait_for_workspace(self, turn: Turn) -> None:
        kind = self.settings.kind
        if kind.allows_consultative_turns:  # so only the Go waits, and other calls get their own answer
            self.queue.split_off(turn, lambda call: not _needs_authority(call))
        why = reason(kind.rule_of_workspace_wait, "wait-project", project=turn.project)
        self.turns.move(turn, Phase.WAITING_FOR_WORKSPACE, why)

    def hear_workspace_free(self, free: WorkspaceFree) -> None:
        turn = self.turns.queued.get(free.turn)
        if not turn or turn.in_line_for != free.workspace:
            self.work.tell(WORKSPACE, free.workspace, LeaveLine(free.turn))
        elif turn.phase in WAITING_ON_WORKSPACE:
            self.turns.try_again(turn)

    # Sending the turn to its runner

    def _start(self, turn: Turn, request: GrantRequest, workspace_is_busy: bool) -> None:
        directory, member, kind = self.work.directory, self.members[turn.member], self.settings.kind
        runner = directory.runners[directory.runner_of(turn.project) or ""]
        if workspace_is_busy:
            self.turns.set_verdict(turn, Verdict(turn.lead, Rule.PROJECT_BUSY))
        prompt, files = self.prompts.for_turn(member, turn)
        run = Run(
            id=request.run,
            mode=turn.verdict.mode,
            started=self.work.now,
            runner=runner.name,
            runner_process=runner.process,
            journal=runner.journal,
            session=member.session if kind.keeps_session else new_session(),
            epoch=member.epoch,
            worktree=self.members.worktree_of(member, turn.id),
            workspace=None if workspace_is_busy else request.workspace,
            allowance_number=request.allowance_number,
            step_allowance_number=self.steps.allowance_number if turn.verdict.spends_step else 0,
            last_message_in_prompt=self.prompts.last_message_for(turn),
        )
        if workspace_is_busy and not turn.has_met(Rule.PROJECT_BUSY):
            said = line("made-consultative", member=turn.member, project=turn.project)
            self.transcript.announce(said, turn=turn.id)
        if turn.verdict.spends_step:
            self.steps.spend()
        self.turns.start(turn, run)
        self.members.note_start(member, turn)
        start = frames.Start(
            room=turn.room,
            session=run.session,
            run=run.id,
            epoch=run.epoch,
            kind=kind.name,
            project=turn.project,
            handle=member.handle,
            worktree=run.worktree,
            mode=run.mode,
            brief=self.prompts.brief(member),
            prompt=prompt,
            resume=member.has_memory and kind.keeps_session,
            copy_of=member.copy_of,
            place=(0 if turn.lead.origin.is_person_speaking else 1, turn.created),
            model=member.model,
            effort=member.effort,
            files=files,
            command=self.prompts.command_for(turn) if turn.runs_command else "",
            secrets=directory.secrets(turn.project),
            secrets_for=directory.projects[turn.project].path,
            chain=turn.lead.chain,
        )
        self.work.send(runner.name, start)

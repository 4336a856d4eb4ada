"""Continue and Retry. Neither confers authority: the calls are judged as they were made."""

from dataclasses import dataclass

from msgspec.structs import replace

from actors.calls import Call
from actors.ids import ChainId
from actors.lines import line, reason
from actors.room.commands import Continue, Retry
from actors.room.members import Members
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.steps import Steps
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.turn import Phase, Turn
from protocol.errors import Conflict, NotFound, Refusal
from protocol.rules import Rule


def _brakes_that_continue_waives(turn: Turn) -> list[Rule]:
    """Empty if Continue has nothing to release in this turn. The depth cap is not waived, but reset."""
    if turn.phase is Phase.HELD:
        return [Rule.TURN_CAP, Rule.QUOTA_BRAKE, Rule.BUDGET_BRAKE]
    return [Rule.CONCURRENCY_CAP] if turn.rule == Rule.CONCURRENCY_CAP else []


def _with_fresh_allowance(call: Call, allowance_number: int, waived: list[Rule]) -> Call:
    return replace(
        call,
        allowance_number=allowance_number,
        depth_counted_from=call.depth - 1,
        waived_brakes=[*call.waived_brakes, *waived],
    )


@dataclass
class Resuming:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    steps: Steps
    turns: Turns
    queue: Queue

    def press_continue(self, command: Continue) -> int:
        """Returns how many turns were released."""
        braked = [turn for turn in self.turns.live() if _brakes_that_continue_waives(turn)]
        chains = {turn.lead.chain for turn in braked if command.line in (None, turn.continue_line)}
        released = {turn.id: turn for turn in braked if turn.lead.chain in chains}
        if not released:
            return 0
        # The number of this line is higher than that of any earlier allowance, so it names the new one.
        allowance_number = self.transcript.announce(line("continued", person=command.by)).seq
        self.steps.refill()
        for turn in self.turns.live():
            waived = _brakes_that_continue_waives(turn) if turn.id in released else []
            self._renew_allowance(turn, chains, allowance_number, waived)
        for turn in released.values():
            if turn.phase is not Phase.CANCELLED:  # an earlier one of these may have absorbed it
                self.turns.set_continue_line(turn, None)
                self.turns.move(turn, Phase.QUEUED, reason(Rule.CONTINUE, "released", person=command.by))
                self.queue.absorb_other_turn(turn)
        return len(released)

    def _renew_allowance(self, turn: Turn, chains: set[ChainId], number: int, waived: list[Rule]) -> None:
        calls = [
            _with_fresh_allowance(call, number, waived) if call.chain in chains else call
            for call in turn.calls
        ]
        if turn.state == "running":
            self.turns.set_calls(turn, calls)  # they are judged again if its runner refuses it
            if turn.lead.chain in chains:
                self.turns.renew_allowance(turn, number)
        elif calls != turn.calls:
            self.queue.replace_calls(turn, calls)

    def retry(self, command: Retry) -> str:
        """Returns the id of the new turn."""
        old = self.turns.stored(command.turn)
        if not old:
            raise NotFound(
                "{room} has no turn {turn}", code="no-turn-in-room", room=self.work.room, turn=command.turn
            )
        self._check_may_be_retried(old)
        self.turns.mark_retried(old)
        self.transcript.announce(line("retried", person=command.by, member=old.member), chain=old.lead.chain)
        latest = {chain: self._latest_allowance(chain) for chain in {call.chain for call in old.calls}}
        calls = [
            replace(call, waived_brakes=[], allowance_number=max(call.allowance_number, latest[call.chain]))
            for call in old.calls
        ]
        turn = self.queue.enqueue(old.member, calls)
        self.turns.mark_as_retry(turn, old.id)
        return turn.id

    def _check_may_be_retried(self, turn: Turn) -> None:
        if not self.settings.kind.is_conversation:
            raise Refusal("that turn ran a task: use `otagh task retry`", code="turn-ran-a-task")
        if turn.state not in ("failed", "interrupted"):
            raise Conflict(
                "turn {turn} is {state}: only a failed or interrupted turn can be retried",
                code="turn-did-not-fail",
                turn=turn.id,
                state=turn.state,
            )
        if turn.retried:
            raise Conflict("turn {turn} has been retried already", code="turn-retried", turn=turn.id)
        if turn.was_begun_by_engine:
            raise Conflict(
                "nobody called turn {turn}: write to @{member} instead",
                code="turn-has-no-caller",
                turn=turn.id,
                member=turn.member,
            )
        if self.members.named(turn.member).project != turn.project:
            raise Conflict("@{member} is another project by now", code="handle-reused", member=turn.member)

    def _latest_allowance(self, chain: ChainId) -> int:
        return max((turn.lead.allowance_number for turn in self.work.store.chain_turns(chain)), default=0)

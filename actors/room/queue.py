"""The queue of calls: how they become turns, merge, are held by a brake, or are cancelled."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from actors.calls import Call, FromPerson, FromTerminal
from actors.ids import chain_id
from actors.lines import because, line, reason
from actors.records import Reason, Wording
from actors.room.budget import Budget
from actors.room.members import Members
from actors.room.settings import Settings
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.authority import judge
from actors.rules.brakes import call_brake
from actors.turn import Phase, Turn, Verdict
from protocol.errors import Overloaded
from protocol.rules import Rule

MAX_WAITING = 1000  # calls in one room that no turn has taken up yet

CallTest = Callable[[Turn, Call], bool]


@dataclass
class Queue:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    budget: Budget
    turns: Turns

    # Making calls

    def call_by_person(self, person: str, seq: int, card: str | None = None) -> Call:
        """A person's call starts a chain."""
        chain = chain_id(self.work.room, seq)
        return Call(
            seq=seq, at=self.work.now, origin=FromPerson(person), chain=chain, starter=person, card=card
        )

    def call_from_turn(self, turn: Turn, seq: int, card: str | None = None) -> Call:
        """A terminal's call goes on with the chain of the turn in which it is made."""
        lead, room = turn.lead, self.settings.current
        is_moderator = turn.member == room.moderator
        answering = [call.seq for call in turn.calls]
        return Call(
            seq=seq,
            at=self.work.now,
            origin=FromTerminal(turn.member, turn.id, answering, is_moderator, is_moderator and room.full),
            chain=lead.chain,
            starter=lead.starter,
            card=card,
            depth=lead.depth + 1,
            is_kept_consultative=lead.is_kept_consultative,
            depth_counted_from=lead.depth_counted_from,
            allowance_number=lead.allowance_number,
        )

    def check_there_is_space(self) -> None:
        if sum(len(turn.calls) for turn in self.turns.queued.values()) >= MAX_WAITING:
            raise Overloaded(
                "{limit} calls are waiting in {room}: let them run, or press Stop",
                code="too-many-waiting",
                limit=MAX_WAITING,
                room=self.work.room,
            )

    def enqueue(self, handle: str, calls: list[Call]) -> Turn:
        """Returns the turn that will answer these calls."""
        project = self.members[handle].project
        verdict = judge(calls, self.settings.standing(handle, project))
        lead = verdict.lead
        brake = self.brake_on(lead, project)
        turn = self._turn_held_alike(handle, lead, brake) if brake else self._open_turn(handle, lead)
        if turn and not lead.runs_command:
            self.replace_calls(turn, [*turn.calls, *calls])
            return turn
        turn = self._new_turn(handle, calls, verdict)
        if brake:
            self.hold(turn, brake)
        return turn

    def _new_turn(self, handle: str, calls: list[Call], verdict: Verdict) -> Turn:
        turn = Turn(
            id=self.work.world.new_id(),
            room=self.work.room,
            member=handle,
            project=self.members[handle].project,
            created=self.work.now,
            calls=calls,
            verdict=verdict,
        )
        self.turns.add(turn)
        return turn

    # Merging and splitting

    def _open_turn(self, handle: str, call: Call, other_than: Turn | None = None) -> Turn | None:
        """The queued turn into which this call to this member merges.

        A call in a consultative webhook's chain stays apart, or it would gain the others' authority.
        """
        for turn in self.turns.queued.values():
            is_alike = turn.member == handle and turn.lead.is_kept_consultative == call.is_kept_consultative
            if is_alike and turn is not other_than and self._takes_more_calls(turn):
                return turn
        return None

    def _takes_more_calls(self, turn: Turn) -> bool:
        """A call that merged into a Go that waits for its workspace would have to wait with it.

        A command may ask the model nothing, so a call that merged into it could go unanswered.
        """
        stays_apart = turn.steers or turn.runs_command or turn.has_met(Rule.GO_WAITS)
        return self.settings.kind.merges_calls and not stays_apart

    def _turn_held_alike(self, handle: str, call: Call, brake: Rule) -> Turn | None:
        for turn in self.turns.held.values():
            if (turn.member, turn.lead.chain, turn.rule) == (handle, call.chain, brake):
                return turn
        return None

    def absorb_other_turn(self, turn: Turn) -> None:
        """This turn is back in the queue, where its member may have got another in the meantime."""
        if self._takes_more_calls(turn) and (
            other := self._open_turn(turn.member, turn.lead, other_than=turn)
        ):
            self.replace_calls(turn, [*turn.calls, *other.calls])
            self._pass_on_retry(other, turn)
            self.turns.move(other, Phase.CANCELLED, reason(Rule.CALLS_MERGE, "merged", turn=turn.id))

    def split_off(self, turn: Turn, need_not_wait: Callable[[Call], bool]) -> None:
        """Give the calls that need not share this turn's wait a turn of their own."""
        leaving = [call for call in turn.calls if need_not_wait(call)]
        if not leaving:
            return
        self.replace_calls(turn, [call for call in turn.calls if not need_not_wait(call)])
        if other := self._open_turn(turn.member, turn.lead, other_than=turn):
            self.replace_calls(other, [*other.calls, *leaving])
        else:
            verdict = judge(leaving, self.settings.standing(turn.member, turn.project))
            other = self._new_turn(turn.member, leaving, verdict)
        self._pass_on_retry(turn, other)

    def set_apart(self, turn: Turn, call: Call) -> Turn:
        """Returns a turn that has only this call."""
        if turn.calls == [call]:
            return turn
        self.replace_calls(turn, [other for other in turn.calls if other != call])
        return self._new_turn(
            turn.member, [call], judge([call], self.settings.standing(turn.member, turn.project))
        )

    def _pass_on_retry(self, giver: Turn, taker: Turn) -> None:
        """A call that a person retried must be given again in whichever turn answers it."""
        if giver.retry_of and not taker.retry_of:
            self.turns.mark_as_retry(taker, giver.retry_of)

    def replace_calls(self, turn: Turn, calls: Iterable[Call]) -> None:
        self.turns.set_calls(turn, sorted(calls, key=lambda call: call.seq))
        self.turns.try_again(turn)  # what turned it away may not apply to its new calls
        self.judge_again(turn)

    # Authority and brakes

    def judge_again(self, turn: Turn) -> None:
        verdict = judge(turn.calls, self.settings.standing(turn.member, turn.project))
        if verdict != turn.verdict:
            self.turns.set_verdict(turn, verdict)
            # A runner with no free session refuses a turn in either mode, so a new verdict cannot help.
            # Trying anyway could go on for ever, since a try takes a step and so changes other verdicts.
            if turn.phase is not Phase.WAITING_FOR_SESSION:
                self.turns.try_again(turn)

    def brake_on(self, call: Call, project: str) -> Rule | None:
        return call_brake(call, self.settings.current, self.budget.brakes_on(project))

    def hold(self, turn: Turn, brake: Rule) -> None:
        room = self.settings.current
        caps = {Rule.DEPTH_CAP: room.depth_cap, Rule.TURN_CAP: room.turn_cap}
        why = line(brake, cap=caps[brake]) if brake in caps else line(brake)
        self.turns.move(turn, Phase.HELD, Reason(brake, why))
        chain = turn.lead.chain
        self.split_off(turn, lambda call: call.chain != chain)
        self.offer_continue(turn, because("held", why, member=turn.member))

    def restate_reasons_of_held_turns(self) -> None:
        """Only Continue releases a held turn, but its reason must not outlive a raised cap or budget."""
        for turn in self.turns.held.values():
            said = [decision.line for decision in turn.story if decision.line.key == turn.rule]
            if said and self._brake_still_applies(turn, said[-1]):
                self.turns.explain(turn, Reason(turn.rule, said[-1]))
            elif said and turn.story[-1].line.key != "brake-lifted":
                self.turns.explain(turn, reason(turn.rule, "brake-lifted"))
                self.transcript.announce(line("hold-lifted", member=turn.member), chain=turn.lead.chain)

    def _brake_still_applies(self, turn: Turn, said: Wording) -> bool:
        room, call = self.settings.current, turn.lead
        if turn.rule == Rule.TURN_CAP:
            return room.turn_cap <= int(said.args["cap"])
        if turn.rule == Rule.DEPTH_CAP:
            return call.depth - call.depth_counted_from > room.depth_cap
        return turn.rule in self.budget.brakes_on(turn.project)

    def offer_continue(self, turn: Turn, said: Wording) -> None:
        """One system line serves all the turns that one brake holds in one chain."""
        chain = turn.lead.chain
        lines_of_others = (
            other.continue_line
            for other in self.turns.waiting()
            if other is not turn and (other.lead.chain, other.rule) == (chain, turn.rule)
        )
        seq = next(filter(None, lines_of_others), None) or self.transcript.announce(said, chain=chain).seq
        self.turns.set_continue_line(turn, seq)

    # Cancelling

    def cancel_calls(self, is_cancelled: CallTest, why: Reason) -> None:
        """Take calls out of the waiting turns. A turn with none left is cancelled."""
        for turn in self.turns.waiting():
            cancelled = [call for call in turn.calls if is_cancelled(turn, call)]
            if len(cancelled) == len(turn.calls):
                self.cancel(turn, why)
            elif cancelled:
                self.mark_withdrawn(turn.member, cancelled)
                self.replace_calls(turn, [call for call in turn.calls if call not in cancelled])

    def cancel(self, turn: Turn, why: Reason) -> None:
        self.mark_withdrawn(turn.member, turn.calls)
        self.turns.move(turn, Phase.CANCELLED, why)

    def cancel_revoked_turns(self) -> None:
        """Cancel each queued turn that was asked for only by people who may no longer command."""
        for turn in list(self.turns.queued.values()):
            commanders = [call.origin.commander for call in turn.calls]
            if all(person and not self.settings.may_command(turn.project, person) for person in commanders):
                self.cancel(turn, reason(Rule.REVOCATION, "revoked", person=turn.lead.origin.caller))

    def mark_withdrawn(self, handle: str, calls: Iterable[Call]) -> None:
        """The messages of these calls will still be delivered, and must not then pass for orders."""
        if self.settings.kind.keeps_session:
            for call in calls:
                self.transcript.mark_call_withdrawn(call.seq, handle)

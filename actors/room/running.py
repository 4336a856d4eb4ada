"""What a runner says of a run: that it began, how it goes, and how it ended."""

import re
from dataclasses import dataclass

from actors.deletions import is_deleted
from actors.ids import turn_of_run
from actors.lines import because, line, reason, wording_of
from actors.records import Reason
from actors.room.activity import Activity
from actors.room.asking import Asking
from actors.room.background import BackgroundTurns
from actors.room.deciding import Deciding
from actors.room.drafts import Drafts
from actors.room.members import Members
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.sharing import Sharing
from actors.room.slow_work import SlowWork
from actors.room.steering import Steering
from actors.room.steps import Steps
from actors.room.stopping import Stopping
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.calling import Reach, terminal_calls
from actors.session.mask import HIDDEN
from actors.turn import Phase, Turn
from protocol import frames
from protocol.errors import TooLarge
from protocol.rules import Rule

_MASKED_MENTION = re.compile(rf"(?<!\S)@{re.escape(HIDDEN)}")

LIMIT_RETRY_SECONDS = 30  # before a refused turn is tried again, if the room knows of no reset to wait for

# The refusals that a runner follows with a `Vacancy`: the phase in which the turn waits, and its wording.
_WAITS = {
    Rule.SESSION_CAP: (Phase.WAITING_FOR_SESSION, "wait-session"),
    Rule.OWN_CHAIN: (Phase.WAITING_FOR_SESSION, "wait-own"),
    Rule.BACKGROUND_BLOCKS_SWITCH: (Phase.WAITING_FOR_BACKGROUND, "wait-background"),
}


@dataclass
class Running:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    steps: Steps
    activity: Activity
    drafts: Drafts
    turns: Turns
    queue: Queue
    deciding: Deciding
    asking: Asking
    steering: Steering
    sharing: Sharing
    stopping: Stopping
    background: BackgroundTurns
    slow_work: SlowWork

    def hear_began(self, runner: str, frame: frames.Began) -> None:
        if turn := self.turns.with_open_run(runner, frame.run) or self.background.take_up(runner, frame):
            self.turns.note_reached_engine(turn)

    def hear_progress(self, runner: str, frame: frames.Progress) -> None:
        if turn := self.turns.with_open_run(runner, frame.run):
            self.drafts.add(turn.id, frame)

    def hear_vacancy(self, runner: str, frame: frames.Vacancy) -> None:
        if member := self.members.with_session(runner, frame.session):
            self.turns.try_all_again(member.handle)
            # A refusal that had to be sent again can arrive after the vacancy that followed it.
            for turn in self.turns.running_for(member.handle):
                self.turns.note_vacancy_may_be_missed(turn)

    def hear_ended(self, runner: str, frame: frames.Ended) -> None:
        """The reply, the turn's end and the calls that the reply makes are one commit."""
        self.work.send(runner, frames.Ack(frame.run))
        if turn := self.turns.with_open_run(runner, frame.run) or self.background.take_up(runner, frame):
            self.turns.reconnect(turn)
            self.steering.hear_ended(turn, frame)
            self._end(turn, frame)
            return
        turn = self.turns.stored(turn_of_run(frame.run))
        if not turn or turn.phase is not Phase.ABANDONED:
            return
        if (turn.current_run.id, turn.current_run.runner) == (frame.run, runner):
            self.turns.move(turn, Phase.FAILED)
            self._record_outcome(turn, frame, may_call=False)

    def _end(self, turn: Turn, frame: frames.Ended) -> None:
        stop_reason = turn.current_run.stop_reason
        # A runner that denies having had a run, after it said that the run began, has an older journal.
        is_in_doubt = frame.rule == Rule.ONCE and turn.current_run.reached_engine
        never_started = frame.outcome == "refused" and not is_in_doubt
        self.turns.release_run(turn, started=not never_started)
        if never_started and not stop_reason and frame.rule != Rule.FAILS_CLOSED:
            self._queue_again(turn, frame)
            return
        self._record_outcome(turn, frame, may_call=frame.outcome == "done" and not stop_reason)
        if frame.outcome == "done":
            self.turns.move(turn, Phase.DONE, turn.reason_for_mode)
        elif stop_reason:
            self.stopping.withdraw_undelivered_calls(turn)
            self.turns.move(turn, Phase.INTERRUPTED, stop_reason)
            if stop_reason.rule != Rule.STOP:
                said = because("turn-closed", stop_reason.line, member=turn.member)
                self.transcript.announce(said, turn=turn.id)
        elif is_in_doubt:
            self.stopping.fail(turn, reason(Rule.NO_RERUN, "journal-lost", runner=turn.current_run.runner))
        elif never_started:
            self.turns.move(turn, Phase.CANCELLED, reason(Rule.FAILS_CLOSED, "no-boundary"))
            self.deciding.offer_go(turn, frame.reason)
        elif not frame.reached and (trouble := self.work.directory.projects[turn.project].trouble):
            self.stopping.fail(turn, Reason(Rule.NEEDS_RUNNER, wording_of(trouble)))
        else:
            rule = frame.rule or Rule.NOTHING_SILENT
            may_stick = rule == Rule.FRESH_START and self.settings.kind.keeps_session
            key = "engine-may-stick" if may_stick else "engine"
            self.stopping.fail(turn, reason(rule, key, reason=frame.reason or frame.outcome))
            # An engine that was updated can turn out to have no proven boundary only as it starts.
            if rule == Rule.FAILS_CLOSED and turn.mode == "consultative" and not frame.reached:
                self.deciding.offer_go(turn)

    def _runner_has_restarted(self, turn: Turn) -> bool:
        """If so, it knows the run only from its journal, which may be an older copy."""
        run = turn.current_run
        return run.runner_process != self.work.directory.runners[run.runner].process

    def _queue_again(self, turn: Turn, refusal: frames.Ended) -> None:
        """A turn that must wait holds nothing, and is judged again for its next try."""
        run = turn.current_run
        if turn.verdict.spends_step:
            self.steps.refund(run.step_allowance_number)
        if refusal.rule in _WAITS:
            phase, key = _WAITS[refusal.rule]
            if phase is Phase.WAITING_FOR_BACKGROUND and turn.verdict.rule == Rule.PROJECT_BUSY:
                phase = Phase.WAITING_FOR_BACKGROUND_OR_WORKSPACE
            why = reason(refusal.rule, key, work=refusal.reason)
        else:
            phase, why = Phase.QUEUED, reason(refusal.rule or Rule.ONCE, "again")
        known_limit_ends = self.work.directory.projects[turn.project].limit_spent_until
        if refusal.rule == Rule.LIMIT_WAITS and known_limit_ends <= self.work.now:  # two clocks may differ
            self.turns.note_spent_limit(turn, self.work.now + LIMIT_RETRY_SECONDS)
        self.queue.judge_again(turn)
        self.turns.take_back_refused(turn, Phase.QUEUED if run.may_miss_vacancy else phase, why)
        if refusal.rule == Rule.MEMORY_LOST:
            self.stopping.renew_session(self.members[turn.member], memory_was_lost=True)
        self.queue.absorb_other_turn(turn)
        self._cancel_deleted_calls(turn)

    def _cancel_deleted_calls(self, turn: Turn) -> None:
        """A message may have been deleted while the runner had this turn."""
        messages = (self.transcript.message(call.seq) for call in turn.calls)
        if marks := {each.seq: each.line for each in messages if each and each.line and is_deleted(each)}:
            why = reason(Rule.DELETED, "call-deleted", **marks[max(marks)].args)
            self.queue.cancel_calls(lambda waiting, call: waiting is turn and call.seq in marks, why)

    def _record_outcome(self, turn: Turn, frame: frames.Ended, may_call: bool) -> None:
        may_have_forgotten = frame.rule == Rule.ONCE or self._runner_has_restarted(turn)
        reached = frame.reached or (turn.current_run.reached_engine and may_have_forgotten)
        self.turns.note_outcome(turn, reached)
        has_output = bool(frame.text or frame.activity)
        self.members.mark_prompt_seen(turn, frame.reached and (frame.outcome != "failed" or has_output))
        if frame.reached:
            self.activity.count_usage(turn, frame.usage, has_ended=True)
            if member := self.members.who_ran(turn):
                self.members.note_background_work(member, frame.background)
                if frame.context:
                    self.members.note_context(member, frame.context)
                    self.turns.note_context(turn, frame.context)
        for warning in frame.warnings[: frames.MAX_WARNINGS]:
            said = line("turn-weakened", member=turn.member, reason=warning)
            self.transcript.announce(said, turn=turn.id, chain=turn.lead.chain)
        text = frame.text.strip("\n") if frame.text.strip() else ""
        if (text or frame.activity or turn.current_run.shared_uploads) and not self._is_deleted_task(turn):
            reach = self._whom_reply_calls(turn, text) if may_call else Reach([], [], [])
            if frame.is_narration and reach and reach.recipients:
                self.transcript.announce(line("narration-calls-nobody", member=turn.member), turn=turn.id)
                reach = Reach([], [], [])
            self._post_reply(turn, text, frame.activity, reach, may_call)

    def _is_deleted_task(self, turn: Turn) -> bool:
        """Nobody could find its result, to read it or to delete it."""
        why = turn.current_run.stop_reason
        return not self.settings.kind.is_conversation and why is not None and why.rule == Rule.DELETED

    def _whom_reply_calls(self, turn: Turn, text: str) -> Reach | None:
        """None if the reply has too much markup to be searched."""
        room, people = self.settings.current, self.work.directory.people
        try:
            reach = terminal_calls(
                text, turn.member, room, self.members.handles, people, self.slow_work.find_mentions
            )
        except TooLarge:
            return None
        # A handle that is also the value of a secret has been masked, and so calls nobody.
        if HIDDEN in text and _MASKED_MENTION.search(text):
            reach.unknown.append(HIDDEN)
        return reach

    def _post_reply(
        self, turn: Turn, text: str, activity: list[str], reach: Reach | None, may_call: bool
    ) -> None:
        is_moderator = turn.member == self.settings.current.moderator and bool(self.members.who_ran(turn))
        recipients = reach.recipients if reach else []
        questions = [call.seq for call in turn.calls if call.origin.is_question]
        if questions and may_call:
            recipients = self.asking.whom_answer_calls(turn, recipients)
        reply = self.transcript.append(
            kind="terminal",
            author=turn.member,
            text=text,
            authority=turn.lead.starter if is_moderator and may_call else None,
            moderator=is_moderator,
            chain=turn.lead.chain,
            turn=turn.id,
            reply_to=questions[-1] if questions else None,
            recipients=recipients,
            activity=activity[: frames.MAX_OUTLINE],
            files=self.sharing.files_of(turn, self.transcript.next_seq),
        )
        self.turns.note_reply(turn, reply.seq)
        if not reach:
            self.transcript.announce(line("mentions-unread", member=turn.member), turn=turn.id)
        else:
            self.transcript.note_mentions_of_people(reply, reach.people)
            if reach.unknown:
                handles = ", ".join(f"@{name}" for name in reach.unknown[:10])
                self.transcript.announce(line("unknown-handle", member=turn.member, handles=handles))
        for handle in recipients:
            self.queue.enqueue(handle, [self.queue.call_from_turn(turn, reply.seq)])

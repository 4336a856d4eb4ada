"""Send now: a commander's message goes to a member's running turn, at that turn's next tool boundary.

Until the runner says what became of the message, its call waits in a turn of its own, in the phase STEERING.
If the running turn took the message, the call joins that turn. If not, it goes back to the queue.
"""

from actors.calls import Call, FromPerson
from actors.lines import line, reason
from actors.room.commands import SendNow
from actors.room.members import Members
from actors.room.prompt import Prompts
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.turn import Phase, Turn
from protocol import frames
from protocol.errors import Conflict
from protocol.rules import Rule

MAX_WAITING = 10  # messages for one running turn, which must fit in one frame together


class Steering:
    def __init__(
        self,
        work: UnitOfWork,
        settings: Settings,
        transcript: Transcript,
        members: Members,
        turns: Turns,
        queue: Queue,
        prompts: Prompts,
    ) -> None:
        self._work, self._settings, self._transcript = work, settings, transcript
        self._members, self._turns, self._queue, self._prompts = members, turns, queue, prompts
        self._steered = {turn.id: turn for turn in turns.running.values() if turn.current_run.was_steered}
        self._last_offered: dict[str, list[int]] = {}  # by running turn

    # What people ask

    def send_new_call_now(self, waiting: Turn, call: Call) -> None:
        """If the member is not at work, the message is an ordinary call, and nothing need be said."""
        if running := self._turn_to_steer(waiting.member):
            self._steer(running, waiting, call)
        elif self._turns.running_for(waiting.member):
            self._announce("steer-missed", waiting.member, call.seq)

    def send_waiting_calls_now(self, command: SendNow) -> None:
        waiting = self._turns.queued.get(command.turn)
        if not waiting:
            raise Conflict("turn {turn} is no longer waiting", code="turn-not-waiting", turn=command.turn)
        if waiting.phase is Phase.STEERING:
            return
        running = self._turn_to_steer(waiting.member)
        if not running:
            raise Conflict(
                "@{member} has no authorised turn running that can take a message now",
                code="nothing-to-steer",
                member=waiting.member,
            )
        calls = [call for call in waiting.calls if self._may_be_sent(call, running)]
        if not calls:
            raise Conflict("only a commander's new message can be sent now", code="not-for-steering")
        for call in calls[: MAX_WAITING - len(self._waiting_for(running))]:
            self._steer(running, waiting, call)

    def _turn_to_steer(self, handle: str) -> Turn | None:
        for turn in self._turns.running_for(handle):
            if (
                turn.mode == "authorised"
                and not (turn.is_stopping or turn.runs_command)
                and "steer" in self._work.directory.projects[turn.project].abilities
                and len(self._waiting_for(turn)) < MAX_WAITING
            ):
                return turn
        return None

    def _may_be_sent(self, call: Call, running: Turn) -> bool:
        return (
            isinstance(call.origin, FromPerson)
            and not (call.card or call.runs_command)
            and call.seq > running.current_run.last_message_in_prompt
            and call.seq > self._members[running.member].cursor
            and call.seq not in self._members[running.member].given_during_turn
            and self._settings.may_command(running.project, call.origin.caller)
        )

    def _steer(self, running: Turn, waiting: Turn, call: Call) -> None:
        alone = self._queue.set_apart(waiting, call)
        self._turns.begin_steering(alone, running, reason(Rule.STEER, "wait-tool-boundary"))
        self._steered[running.id] = running

    def _waiting_for(self, running: Turn) -> dict[int, Turn]:
        """By message."""
        return {turn.lead.seq: turn for turn in self._turns.queued.values() if turn.steers == running.id}

    # What the runner is told

    def review(self) -> None:
        """After every change in the room: give each runner its list again, if that has changed."""
        if not self._steered:
            return
        for running in list(self._steered.values()):
            if running.state != "running":  # if messages still wait, it ended without its runner's word
                self._close(running, is_in_doubt=running.current_run.reached_engine)
            elif running.current_run.reached_engine:
                numbers = sorted(self._waiting_for(running))
                if numbers != self._last_offered.get(running.id):
                    self._offer(running, numbers)

    def offer_again(self) -> None:
        """A runner is back, and may have missed its lists."""
        self._last_offered.clear()

    def _offer(self, running: Turn, numbers: list[int]) -> None:
        self._last_offered[running.id] = numbers
        messages = [
            frames.SteeringMessage(seq, self._prompts.for_steering(running, message), message.files)
            for seq in numbers
            if (message := self._transcript.message(seq))
        ]
        run = running.current_run
        self._work.send(run.runner, frames.Steer(running.room, run.session, run.id, messages))

    # What the runner says

    def hear_steered(self, runner: str, frame: frames.Steered) -> None:
        if running := self._turns.with_open_run(runner, frame.run):
            self._note_taken(running, frame.messages)

    def hear_ended(self, running: Turn, frame: frames.Ended) -> None:
        if running.id in self._steered:
            self._note_taken(running, frame.steered or [])
            # A runner that has died, or has an old journal, no longer knows what the engine was given.
            has_forgotten = frame.steered is None and frame.rule in (Rule.NO_RERUN, Rule.ONCE)
            self._close(running, is_in_doubt=has_forgotten and running.current_run.reached_engine)

    def _note_taken(self, running: Turn, numbers: list[int]) -> None:
        """A message that was withdrawn too late is announced too, although its call is gone."""
        waiting, member = self._waiting_for(running), self._members.with_handle(running.member)
        for seq in numbers:
            if member and seq not in member.given_during_turn:
                self._members.note_given_during_turn(member, seq)
                self._announce("steered", running.member, seq)
            if seq in waiting:
                self._join(running, waiting[seq])

    def _close(self, running: Turn, is_in_doubt: bool) -> None:
        """The running turn has ended. A message that it may have had is never run again by itself."""
        for seq, waiting in self._waiting_for(running).items():
            if is_in_doubt:
                self._queue.mark_withdrawn(waiting.member, waiting.calls)
                self._join(running, waiting)
                self._announce("steer-in-doubt", waiting.member, seq)
            else:
                self._turns.move(waiting, Phase.QUEUED, reason(Rule.CALLS_MERGE, "wait-member"))
                self._queue.absorb_other_turn(waiting)
                self._announce("steer-missed", waiting.member, seq)
        del self._steered[running.id]
        self._last_offered.pop(running.id, None)

    def _join(self, running: Turn, waiting: Turn) -> None:
        """The call becomes one of the running turn's, so that Retry makes it again."""
        self._turns.set_calls(running, sorted([*running.calls, *waiting.calls], key=lambda call: call.seq))
        self._turns.move(waiting, Phase.CANCELLED, reason(Rule.CALLS_MERGE, "merged", turn=running.id))

    def _announce(self, key: str, handle: str, seq: int) -> None:
        message = self._transcript.message(seq)
        self._transcript.announce(line(key, member=handle, seq=seq), chain=message and message.chain)

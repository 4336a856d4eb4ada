"""A room's live turns. Every change of a turn's phase is made, and recorded, here."""

from msgspec.structs import replace

from actors.calls import Call
from actors.chain import Quiet, TakePlaceBack
from actors.grants import CHAIN, WORKSPACE, Release
from actors.ids import ChainId, RunId, turn_of_run
from actors.lines import line
from actors.records import ActivityOfTurn, Reason
from actors.room.drafts import Drafts
from actors.room.work import UnitOfWork
from actors.rules.resting import working_chains
from actors.run import GrantRequest, Run, UseOfAsk
from actors.turn import TURNED_AWAY, Phase, Turn, Verdict
from actors.workspace import JoinLine, LeaveLine, Occupy
from protocol.changes import Changes
from protocol.commands import Context
from protocol.frames import Totals, Usage


def _age(turn: Turn) -> tuple[float, str]:
    return turn.created, turn.id


class Turns:
    """Also keeps what each turn holds in step with its phase: its request, its place and its workspace."""

    def __init__(self, work: UnitOfWork, drafts: Drafts) -> None:
        self._work = work
        self._drafts = drafts
        # By id, oldest first. Other parts only read these.
        self.queued: dict[str, Turn] = {}
        self.held: dict[str, Turn] = {}
        self.running: dict[str, Turn] = {}
        self._by_state = {"queued": self.queued, "held": self.held, "running": self.running}
        self._chains_asked: set[ChainId] = set()  # until each is told that it is quiet
        for turn in work.store.live_turns(work.room):
            if turn.state == "queued" and turn.phase is not Phase.STEERING:
                # What it was waiting to hear may have been lost with the last actor, so it starts over.
                turn.phase = Phase.QUEUED
                turn.request = turn.turned_away_because = turn.in_line_for = None
            self._by_state[turn.state][turn.id] = turn

    # Finding turns

    def live(self) -> list[Turn]:
        return sorted([*self.queued.values(), *self.held.values(), *self.running.values()], key=_age)

    def waiting(self) -> list[Turn]:
        return [*self.queued.values(), *self.held.values()]

    def running_for(self, handle: str) -> list[Turn]:
        """There are two only if the engine began a turn while another was on its way to it."""
        return [turn for turn in self.running.values() if turn.member == handle]

    def with_open_run(self, runner: str, run: str) -> Turn | None:
        """A runner speaks only for the runs that it was given."""
        turn = self.running.get(turn_of_run(run))
        return turn if turn and turn.run and turn.run.id == run and turn.run.runner == runner else None

    def places_taken_in(self, chain: ChainId) -> int:
        """The room's own count, which knows of places given back since the chain last answered."""
        running = sum(turn.lead.chain == chain and turn.holds_place for turn in self.running.values())
        requests = (turn.request for turn in self.queued.values() if turn.request)
        return running + sum(request.chain == chain for request in requests)

    # Phases

    def add(self, turn: Turn) -> None:
        self._by_state[turn.state][turn.id] = turn
        self._work.save(turn)

    def move(self, turn: Turn, phase: Phase, reason: Reason | None = None) -> None:
        """A reason is needed whenever the state changes. Without one, nobody can see the change."""
        state_before = turn.state
        if phase is not turn.phase:
            turn.enter(phase)
            turn.steers = None
            turn.turned_away_because = reason if phase in TURNED_AWAY else None
            if turn.request:
                self.give_back(turn.request)
                turn.request = None
        if turn.state != state_before:
            assert reason, f"turn {turn.id} became {turn.state} for no reason"
            self._change_state(turn, state_before)
        if reason:
            self.explain(turn, reason)

    def explain(self, turn: Turn, reason: Reason) -> None:
        """Say why a turn is as it is."""
        if turn.add_to_story(reason, self._work.now):
            self._work.save(turn)

    def _change_state(self, turn: Turn, state_before: str) -> None:
        del self._by_state[state_before][turn.id]
        if state_before == "queued":
            self.stand_in_line(turn, None)
        elif state_before == "running":
            self._drafts.discard(turn.id)
        turns = self._by_state.get(turn.state)
        if turns is None:
            turn.ended = self._work.now
        elif turns and _age(turn) < _age(next(reversed(turns.values()))):
            oldest_first = sorted([*turns.values(), turn], key=_age)
            turns.clear()
            turns.update((each.id, each) for each in oldest_first)
        else:
            turns[turn.id] = turn

    def try_again(self, turn: Turn) -> None:
        """What turned this turn away may have passed."""
        if turn.phase in TURNED_AWAY:
            self.move(turn, Phase.QUEUED)

    def try_all_again(self, handle: str | None = None) -> None:
        for turn in self.queued.values():
            if handle in (None, turn.member):
                self.try_again(turn)

    # While a turn waits

    def set_calls(self, turn: Turn, calls: list[Call]) -> None:
        turn.calls = calls
        self._work.save(turn)

    def set_verdict(self, turn: Turn, verdict: Verdict) -> None:
        turn.verdict = verdict
        self._work.save(turn)

    def set_continue_line(self, turn: Turn, seq: int | None) -> None:
        turn.continue_line = seq
        self._work.save(turn)

    def mark_as_retry(self, turn: Turn, of: str) -> None:
        turn.retry_of = of
        self._work.save(turn)

    def mark_given_go(self, turn: Turn) -> None:
        turn.was_given_go = True
        self._work.save(turn)

    def begin_steering(self, turn: Turn, running: Turn, reason: Reason) -> None:
        self.move(turn, Phase.QUEUED)
        self.move(turn, Phase.STEERING, reason)
        turn.steers, running.current_run.was_steered = running.id, True
        self._work.save(turn)
        self._work.save(running)

    def send_request(self, turn: Turn, request: GrantRequest) -> None:
        self.move(turn, Phase.REQUESTING)
        turn.request = request
        self._chains_asked.add(request.chain)
        self._work.tell(CHAIN, request.chain, request)

    def take_answered(self, request: GrantRequest) -> Turn | None:
        """The turn that still waits for this answer. The caller uses what was granted, or gives it back."""
        turn = self.queued.get(request.turn)
        if not turn or not turn.request or turn.request.run != request.run:
            return None
        turn.request = None
        return turn

    def give_back(self, request: GrantRequest) -> None:
        self._release(request.run, request.chain, request.workspace, started=False)

    def stand_in_line(self, turn: Turn, workspace: str | None) -> None:
        """With no workspace, the turn leaves the line that it stands in."""
        if workspace == turn.in_line_for:
            return
        if turn.in_line_for:
            self._work.tell(WORKSPACE, turn.in_line_for, LeaveLine(turn.id))
        if workspace:
            self._work.tell(WORKSPACE, workspace, JoinLine(turn.id, turn.room, turn.created))
        turn.in_line_for = workspace

    def tell_quiet_chains(self) -> None:
        active = {turn.lead.chain for turns in (self.queued, self.running) for turn in turns.values()}
        if quiet := self._chains_asked - active:
            self._chains_asked -= quiet
            for chain in sorted(quiet):
                self._work.tell(CHAIN, chain, Quiet())

    def note_working_chains(self) -> None:
        """They change only when a turn does, and the tally is saved together with that turn."""
        self._work.tally.working_chains = working_chains([*self.queued.values(), *self.running.values()])

    # While a runner has it

    def start(self, turn: Turn, run: Run) -> None:
        turn.run = run
        self.move(turn, Phase.RUNNING, turn.reason_for_mode)

    def occupy(self, turn: Turn, workspace: str) -> None:
        """Hold a workspace for an authorised run that is under way, in place of any that it held."""
        run = turn.current_run
        if workspace != run.workspace:
            self._work.tell(WORKSPACE, workspace, Occupy(run.id, turn.room))
            if run.workspace:
                self._work.tell(WORKSPACE, run.workspace, Release(run.id, started=True))
            run.workspace = workspace
            self._work.save(turn)

    def note_reached_engine(self, turn: Turn) -> None:
        """This goes to disk now, because the runner may lose its journal before it can say so again."""
        if not turn.current_run.reached_engine:
            turn.current_run.reached_engine = True
            self._work.save_unannounced(turn)

    def note_vacancy_may_be_missed(self, turn: Turn) -> None:
        """It need not be saved: a room that is loaded again assumes this of every run."""
        turn.current_run.may_miss_vacancy = True

    def note_tool_answer(self, turn: Turn, tool_call: str, answer: str) -> None:
        turn.current_run.tool_answers[tool_call] = answer
        self._work.save(turn)

    def note_ask(self, turn: Turn, tool_call: str, ask: UseOfAsk) -> None:
        turn.current_run.asks[tool_call] = ask
        self._work.save(turn)

    def note_shared_upload(self, turn: Turn, upload: str) -> None:
        turn.current_run.shared_uploads.append(upload)
        self._work.save(turn)

    def begin_asking(self, turn: Turn, reason: Reason) -> None:
        if turn.holds_place:
            self._release(turn.current_run.id, turn.lead.chain, None, started=True)
        self.move(turn, Phase.ASKING, reason)

    def end_asking(self, turn: Turn) -> None:
        self.move(turn, Phase.RUNNING, turn.reason_for_mode)
        self._work.tell(CHAIN, turn.lead.chain, TakePlaceBack(turn.current_run.id))

    def note_card(self, turn: Turn, request_id: str, card: str) -> None:
        turn.current_run.cards[request_id] = card
        self._work.save(turn)

    def note_outcome(self, turn: Turn, reached_engine: bool) -> None:
        turn.current_run.reached_engine = reached_engine
        self._work.save(turn)

    def add_usage(self, turn: Turn, usage: Usage) -> None:
        turn.current_run.usage += usage
        self._work.save(turn)

    def note_totals(self, turn: Turn, totals: Totals) -> None:
        """While the turn runs, watchers get its totals with its activity."""
        turn.current_run.totals = totals
        (self._work.save if turn.ended else self._work.save_unannounced)(turn)

    def note_long_run(self, turn: Turn) -> None:
        turn.current_run.long_since = self._work.now
        self._work.save(turn)

    def note_spent_limit(self, turn: Turn, until: float) -> None:
        turn.limit_spent_until = until
        self._work.save(turn)

    def note_changes(self, turn: Turn, changes: Changes | None) -> None:
        turn.changes = changes
        self._work.save(turn)

    def note_context(self, turn: Turn, context: Context) -> None:
        turn.current_run.context = context
        self._work.save(turn)

    def note_reply(self, turn: Turn, seq: int) -> None:
        turn.reply = seq
        self._work.save(turn)

    def begin_stopping(self, turn: Turn, reason: Reason) -> None:
        """The turn will end for the first reason for which it was told to stop."""
        run = turn.current_run
        run.stop_reason = run.stop_reason or reason
        self.move(turn, Phase.CUT_OFF_WHILE_STOPPING if turn.is_cut_off else Phase.STOPPING, reason)

    def cut_off(self, turn: Turn, reason: Reason) -> None:
        self.move(turn, Phase.CUT_OFF_WHILE_STOPPING if turn.is_stopping else Phase.CUT_OFF, reason)
        self._release(turn.current_run.id, turn.lead.chain, None, started=True)

    def reconnect(self, turn: Turn) -> None:
        if turn.is_cut_off:
            reason = turn.current_run.stop_reason or turn.reason_for_mode
            self.move(turn, Phase.STOPPING if turn.is_stopping else Phase.RUNNING, reason)

    def release_run(self, turn: Turn, started: bool) -> None:
        """Give back the place and the workspace of a run that is over."""
        run = turn.current_run
        self._release(run.id, turn.lead.chain, run.workspace, started)

    def take_back_refused(self, turn: Turn, phase: Phase, reason: Reason) -> None:
        if turn.current_run.totals.entries:  # only notes, whose numbers the next run will use again
            self._work.drop(ActivityOfTurn(turn=turn.id))
        turn.run = None
        self.move(turn, phase, reason)

    def renew_allowance(self, turn: Turn, allowance_number: int) -> None:
        """After Continue, the calls that this running turn makes start a fresh count of turns and depth."""
        lead = replace(turn.lead, allowance_number=allowance_number, depth_counted_from=turn.lead.depth)
        self.set_verdict(turn, replace(turn.verdict, lead=lead))

    def _release(self, run: RunId, chain: ChainId, workspace: str | None, started: bool) -> None:
        release = Release(run, started)
        self._work.tell(CHAIN, chain, release)
        if workspace:
            self._work.tell(WORKSPACE, workspace, release)

    # After it has ended

    def stored(self, id: str) -> Turn | None:
        turn = self._work.store.turn(id)
        return turn if turn and turn.room == self._work.room else None

    def erase_engines_words(self, turn: Turn) -> None:
        """An engine's reason for failing is kept in the turn's story, as well as in a system line."""
        turn.story = [
            replace(decision, line=line("reason-deleted")) if "reason" in decision.line.args else decision
            for decision in turn.story
        ]
        self._work.save(turn)

    def delete_activity(self, turn: Turn) -> None:
        """What a subagent of the turn does later is not kept either."""
        if turn.run:
            turn.run.totals, turn.run.activity_is_deleted = Totals(), True
            self._work.drop(ActivityOfTurn(turn=turn.id))
            self._work.save(turn)

    def mark_retried(self, turn: Turn) -> None:
        turn.retried = True
        self._work.save(turn)

"""The session actor. It decides what becomes of each turn that its room sends, and when a process ends.

A message only records a fact. `_advance` then does whatever the facts allow.
"""

from functools import partial
from typing import Any, NamedTuple

from actors.actor import Actor, Address, World
from actors.engine import Exited
from actors.ids import SessionKey
from actors.kinds import KINDS
from actors.session import endings
from actors.session.detached import DetachedJobs, JobsGone
from actors.session.endings import Ending, failure
from actors.session.landings import Landings
from actors.session.places import SessionPlace
from actors.session.ports import Landed, Ports, Reconnected, Shutdown, Unconfined, UseTool
from actors.session.process import EngineProcess, EngineSpoke, Unrecorded
from actors.session.reports import Reports
from actors.session.runs import OUTSIDE_TURN, Runs
from actors.session.waiting import WaitingRun
from protocol.errors import Refusal
from protocol.frames import CardAnswer, Check, Phase, Start, Steer, Stop, ToolResult, Tune
from protocol.rules import Rule


class Remains(NamedTuple):
    """What a failed session leaves for its successor."""

    process: EngineProcess | None
    runs: Runs
    reports: Reports
    runs_without_outcome: list[str]  # each may have neither reached the engine nor ended


class Session(Actor):
    def __init__(self, world: World, address: Address, ports: Ports) -> None:
        super().__init__(world, address)
        room, session = self._key = SessionKey.named(address.name)
        self._ports = ports
        self._place = SessionPlace(world, ports.places, address)
        self._epoch = 0
        self._waiting: WaitingRun | None = None
        self._in_hand: object = None  # a frame that makes the actor fail still needs its answer
        remains: Remains = ports.remains.get(address) or Remains(
            None, Runs(world, ports, room, session), Reports(ports.link, room, session), []
        )
        self._process, self._runs, self._reports, self._runs_without_outcome = remains
        self._landings = Landings(world, address, room, ports.files)
        self._jobs = DetachedJobs(world, address, ports.link, self._runs)

    def load(self) -> None:
        if self._ports.remains.pop(self.address, None) and not self._process:
            self._place.leave()
        if self.world.restarts(self.address):
            self._reports.repeat_status()
            self._runs.recover()
        self._epoch = self._ports.journal.epoch(*self._key)
        for run in self._runs_without_outcome:
            self._keep_from_engine(run, endings.SESSION_FAILED)
            self._ports.files.cancel(run)
        self._runs_without_outcome = []

    def release(self) -> None:
        unanswered = [*self._runs_without_outcome]
        for frame in (self._in_hand, self._waiting and self._waiting.start):
            if isinstance(frame, Start | Check):
                unanswered.append(frame.run)
            elif isinstance(frame, Stop):
                unanswered += frame.runs
                self._reports.unconfirmed_stops.add(frame.epoch)
        if self._process:
            self._process.abandon()
        self._jobs.end()
        if unanswered or not self.finished:
            process = self._process if self._process and not self._process.exit else None
            self._ports.remains[self.address] = Remains(process, self._runs, self._reports, unanswered)

    @property
    def finished(self) -> bool:
        is_in_use = self._process or self._waiting or self._place.kept_until or self._jobs.ending
        return not is_in_use and self._reports.owes_nothing

    def describe(self) -> tuple[str, dict[str, Any]]:
        process, waiting = self._process, self._waiting
        about = process.launch if process else waiting.start if waiting else None
        closes_in = None
        if process and process.phase == "idle" and not process.background:
            closes_in = max(0.0, round(self._idle_ends_at(process) - self.world.now(), 1))
        return process.phase if process else "cold", {
            "room": self._key.room,
            **{name: getattr(about, name, None) for name in ("handle", "project", "mode")},
            "pid": process.engine.pid if process else None,
            "closes_in": closes_in,
            "runs": list(self._runs.open),
            "background": process.background if process else [],
        }

    def on_receive(self, message: object) -> object:
        self._in_hand = message  # before loading, which can fail too
        return super().on_receive(message)

    def handle(self, message: object) -> None:
        if type(message) is Stop:  # first, so that a reply which is still unheard counts as interrupted
            self._stop_work(message)
        if process := self._process:  # nothing may be decided on old news of the engine
            process.hear_events()
            if process.exit:
                self._forget_process(process, process.exit)
        if type(message) is not EngineSpoke:
            self._take_message(message)
        self._advance()
        self._in_hand = None

    def _take_message(self, message: object) -> None:
        match message:
            case Start():
                self._accept(message)
            case Check():
                # Only the process that was sent a run knows that it never came: a journal may be an old copy.
                is_ours = message.process == self._ports.runner_process
                self._keep_from_engine(message.run, endings.NEVER_REACHED if is_ours else endings.IN_DOUBT)
                self._repeat_to_room()
            case Tune():
                if self._process and self._phase in ("idle", "busy"):
                    self._process.tune(message.model, message.effort)
                self._repeat_to_room()
            case Reconnected():
                self._repeat_to_room()
            case Landed() if self._waiting and self._waiting.start.run == message.run:
                if message.error:
                    self._decline_waiting(failure(message.error))
                else:
                    self._waiting.attach(message)
            case Landed():
                self._landings.hear(message)
            case Steer() if self._process:
                self._process.steer(message, self._landings)
            case JobsGone():
                self._jobs.hear_gone(message)
            case UseTool() if self._phase == "busy":
                self._runs.call_tool(message)
            case UseTool():
                message.answer(OUTSIDE_TURN, True)
            case ToolResult():
                self._landings.land(message.files, partial(self._runs.answer_tool, message))
            case CardAnswer() if self._process:
                self._process.pass_on_answer(message)
            case Unrecorded() if self._process:
                self._process.fail_unrecorded(message)
            case Shutdown():
                self._shut_down(message)

    # Orders from the room and the runner

    def _accept(self, start: Start) -> None:
        if (self._waiting and self._waiting.start.run == start.run) or self._runs.has_come_before(start.run):
            return
        if start.epoch < self._epoch:
            self._runs.decline(start.run, endings.STOPPED)
            return
        self._enter_epoch(start.epoch)  # the Stop that began this epoch may have been lost
        if self._waiting:
            self._reports.refused_by = Rule.OWN_CHAIN
            self._runs.decline(
                start.run, Ending("refused", Rule.OWN_CHAIN, "the session is starting another turn")
            )
            return
        waiting = self._waiting = WaitingRun(start, self.world.now())
        try:
            self._runs.mask, waiting.setup = self._ports.engines.prepare(start)
        except Unconfined as refusal:
            self._decline_waiting(Ending("refused", Rule.FAILS_CLOSED, str(refusal)))
        except Refusal as refusal:
            self._decline_waiting(failure(str(refusal)))
        else:
            if start.files:
                self._ports.files.fetch(self.address, start.run, start.room, start.files)

    def _stop_work(self, stop: Stop) -> None:
        self._reports.unconfirmed_stops.add(stop.epoch)
        self._enter_epoch(stop.epoch)
        for run in stop.runs:
            self._keep_from_engine(run, endings.STOPPED)

    def _enter_epoch(self, epoch: int) -> None:
        """End all that belongs to an earlier epoch."""
        if epoch > self._epoch:
            if self._process:
                self._process.interrupt(endings.STOPPED)
            else:
                self._place.leave()
            self._jobs.end()
            self._epoch = epoch
            self._ports.journal.set_epoch(*self._key, epoch)
            self._decline_waiting(endings.STOPPED)

    def _keep_from_engine(self, run: str, ending: Ending) -> None:
        """Unless this run has begun, end it so that it never does."""
        if self._waiting and self._waiting.start.run == run:
            self._decline_waiting(ending)
        elif not self._runs.has_come_before(run):
            self._runs.decline(run, ending)

    def _shut_down(self, shutdown: Shutdown) -> None:
        # The room would send a refused turn again at once. It hears of this refusal later, from the journal.
        self._decline_waiting(endings.NEVER_REACHED, tell_room=False)
        if shutdown.late_run and not self._runs.has_come_before(shutdown.late_run):
            self._runs.decline(shutdown.late_run, endings.NEVER_REACHED, tell_room=False)
        if self._process:
            self._process.shut_down(endings.SHUT_DOWN)
        else:
            self._place.leave()

    def _repeat_to_room(self) -> None:
        """The link, or the room itself, may have lost frames."""
        self._runs.repeat()
        self._reports.repeat_status()

    def _forget_process(self, process: EngineProcess, exit: Exited) -> None:
        # A run that waited for an older process to close goes on to a new one.
        if self._waiting and self._waiting.start.run == process.first_run_id:
            reason = exit.reason or "the engine exited"
            memory_is_lost = exit.rule == Rule.MEMORY_LOST
            self._decline_waiting(Ending("refused" if memory_is_lost else "failed", exit.rule, reason))
        self._jobs.hear_exit(exit)
        if process.epoch < self._epoch:  # a Stop came while it was making way
            self._jobs.end()
        self._process = None
        if not self._waiting:
            self._place.leave()

    # What follows from the facts

    def _advance(self) -> None:
        now = self.world.now()
        if self._process and self._process.phase == "interrupting":
            self._process.close_if_interrupt_is_over(now)
        if self._waiting:
            self._serve(self._waiting)
        self._report_use_of_place()  # first, since a session that falls idle may be asked to leave at once
        process = self._process
        if process and process.phase == "idle" and not self._waiting and self._is_spent(process, now):
            process.retire()
            self._report_use_of_place()
        if not (process or self._waiting):
            self._jobs.end()
        times = self._runs.stream(now)
        self._reports.send_status(process)
        if self._reports.unconfirmed_stops and not self._jobs.ending:
            self._reports.confirm_stops(process)
        if self._reports.refused_by and not self._still_refuses(self._reports.refused_by):
            self._reports.send_vacancy()
        self._set_alarm(times, now)

    def _serve(self, waiting: WaitingRun) -> None:
        process = self._process
        if process is None:
            self._launch(waiting)
        elif process.phase == "busy":
            self._refuse(Rule.OWN_CHAIN, "the session is busy with work that it began earlier")
        elif process.phase != "idle":
            return
        elif process.has_mode_and_project_of(waiting.start) and (
            # A new brief or setup waits until there is no background work, which a new process would end.
            process.background or process.is_up_to_date_for(waiting)
        ):
            if waiting.prompt is not None:
                process.begin_run(waiting)
                self._waiting = None
        elif process.background:
            self._refuse(Rule.BACKGROUND_BLOCKS_SWITCH, "; ".join(process.background))
        elif not process.has_work_between_runs:
            process.make_way()

    def _launch(self, waiting: WaitingRun) -> None:
        start = waiting.start
        claim = self._place.claim(start.place) if KINDS[start.kind].takes_session_place else "granted"
        if claim == "refused":
            self._refuse(Rule.SESSION_CAP, "all of the runner's sessions have work")
        elif claim == "granted":
            engines = self._ports.engines
            try:
                self._process = EngineProcess(self.world, self.address, self._runs, engines, waiting)
            except Refusal as refusal:
                self._decline_waiting(failure(str(refusal)))

    def _is_spent(self, process: EngineProcess, now: float) -> bool:
        """Whether an idle process should be closed."""
        expired = now >= self._idle_ends_at(process)
        if process.is_task:
            # A server or a repeating timer never ends, and must not hold the project for ever.
            return expired or not (process.has_work_between_runs and self._runs.open)
        return (expired or self._place.wanted) and not process.has_work_between_runs

    def _report_use_of_place(self) -> None:
        process = self._process
        if self._waiting or (process and process.phase in ("starting", "busy")):
            self._place.report("work")
        elif process and process.phase == "idle":
            self._place.report("work" if process.has_work_between_runs else "idle")
        elif process:
            self._place.report("leaving")
        elif self._reports.refused_by or self._place.kept_until:
            self._place.keep()
        else:
            self._place.leave()

    def _still_refuses(self, rule: Rule) -> bool:
        if rule == Rule.SESSION_CAP:
            return self._place.in_line
        if rule == Rule.BACKGROUND_BLOCKS_SWITCH and self._process and self._process.has_work_between_runs:
            return True
        return self._waiting is not None or self._phase not in ("idle", "cold")

    def _set_alarm(self, times: list[float], now: float) -> None:
        times.append(self._place.kept_until)
        if process := self._process:
            times += process.times_to_look_again
            if process.phase == "idle":
                times.append(self._idle_ends_at(process))
        self.world.alarm(self.address, min([at for at in times if at > now], default=None))

    def _refuse(self, rule: Rule, reason: str) -> None:
        self._reports.refused_by = rule
        self._decline_waiting(Ending("refused", rule, reason))

    def _decline_waiting(self, ending: Ending, tell_room: bool = True) -> None:
        if self._waiting:
            start, process = self._waiting.start, self._process
            self._runs.decline(start.run, ending, bool(process and process.background), tell_room)
            self._waiting = None
            if start.files:
                self._ports.files.cancel(start.run)

    def _idle_ends_at(self, process: EngineProcess) -> float:
        return process.last_worked_at + self._ports.engines.idle_seconds

    @property
    def _phase(self) -> Phase:
        return self._process.phase if self._process else "cold"

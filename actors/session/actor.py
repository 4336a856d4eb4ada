"""The session actor. A message only records a fact; `_advance` then does whatever the facts allow."""

from typing import Any

from actors import engine
from actors.actor import Actor, Address, World
from actors.session.lifecycle import LIFECYCLE, Step
from actors.session.places import Place
from actors.session.ports import Landed, Ports, Reconnected, Remains, Shutdown, Unconfined, UseTool
from actors.session.process import Process, Stirred
from actors.session.reply import brief_line
from actors.session.runs import CLOSED, FAULT, SHUT_DOWN, STOPPED, Run, Runs, Verdict, Waiting
from protocol.errors import Refusal
from protocol.frames import Check, Own, Phase, Start, Status, Stop, Stopped, ToolResult, Tune, Vacancy
from protocol.rules import Rule

GRACE = 1.0  # seconds that an interrupted engine has to end its turn, before it is closed
LULL = 0.05  # or its exit would take the CPU from interrupts that are still on their way to others
SETTLE = 1.0  # seconds after background work ends, in which the engine is likely to wake and report it
MAX_WORK = 20  # pieces of background work that are named
UNSAID = Status("", "", "cold")  # differs from any status, so the next one is sent


class Session(Actor):
    def __init__(self, world: World, address: Address, ports: Ports) -> None:
        super().__init__(world, address)
        room, _, session = address.name.partition("/")
        self._key = (room, session)
        self._ports = ports
        self._runs = Runs(world, ports, room, session)
        self._place = Place(world, ports.places, address)
        self._phase: Phase = "cold"
        self._epoch = 0
        self._process: Process | None = None
        self._waiting: Waiting | None = None
        self._in_hand: object = None  # a frame that makes the actor fail still needs its answer
        self._orphans: list[str] = []  # runs that a failed predecessor may have left with no outcome
        self._live: dict[str, Run] = {}  # by the engine's ids, which differ when a task wakes
        self._background: list[str] = []
        self._verdict: Verdict | None = None  # how open runs end, once we are ending the process
        self._stops: set[int] = set()  # epochs to confirm
        self._refused: Rule | None = None  # a `Vacancy` is owed
        self._status = Status(room, session, "cold")
        self._rested = 0.0  # when the last work ended
        self._settled = 0.0
        self._grace_ends = 0.0

    def load(self) -> None:
        # First what cannot fail, so that `release` can pass it on again.
        if remains := self._ports.remains.pop(self.address, None):
            self._stops, self._refused, self._orphans = remains.stops, remains.refused, remains.runs
            if remains.process and not remains.process.gone:
                self._process, self._phase, self._verdict = remains.process, "closing", CLOSED
            else:
                self._place.leave()
        if self.world.restarts(self.address):
            self._status = UNSAID
            self._runs.recover()
        self._epoch = self._ports.journal.epoch(*self._key)
        for run in self._orphans:
            self._turn_away(run, ("failed", None, FAULT))
            self._ports.files.cancel(run)
        self._orphans = []

    def release(self) -> None:
        runs = [*self._orphans]
        for frame in (self._in_hand, self._waiting and self._waiting.start):
            if isinstance(frame, Start | Check):
                runs.append(frame.run)
            elif isinstance(frame, Stop):
                runs += frame.runs
                self._stops.add(frame.epoch)
        if runs or not self.finished:
            self._ports.remains[self.address] = Remains(self._process, runs, self._stops, self._refused)
            self._runs.hang_up()
            if self._process:
                self._process.engine.close()

    @property
    def finished(self) -> bool:
        return not (self._process or self._waiting or self._stops or self._refused or self._place.kept_until)

    def describe(self) -> tuple[str, dict[str, Any]]:
        process, waiting = self._process, self._waiting
        about = process.launch if process else waiting.start if waiting else None
        resting = self._phase == "idle" and not self._background
        return self._phase, {
            "room": self._key[0],
            **{name: getattr(about, name, None) for name in ("handle", "project", "mode")},
            "pid": process.engine.pid if process else None,
            "closes_in": max(0.0, round(self._idle_ends - self.world.now(), 1)) if resting else None,
            "runs": list(self._runs.open),
            "background": self._background,
        }

    def on_receive(self, message: object) -> None:
        self._in_hand = message  # before loading, which can fail too
        super().on_receive(message)

    def handle(self, message: object) -> None:
        if isinstance(message, Stop):
            self._halt(message)
        # Before all else, so that nothing is decided on old news of the engine.
        for event in self._process.take() if self._process else ():
            self._hear(event)
        self._move("work" if self._live else "rest")
        match message:
            case Start():
                self._accept(message)
            case Check():
                self._turn_away(message.run, ("refused", Rule.ONCE, "the turn had not reached the engine"))
            case Landed() if self._waiting and self._waiting.start.run == message.run:
                if message.error:
                    self._decline(("failed", None, message.error))
                else:
                    self._waiting.attach(message)
            case Tune() if self._process and self._phase in ("idle", "busy"):
                self._process.tune(message.model, message.effort)
            case UseTool() if self._phase == "busy":
                self._runs.call(message)
            case UseTool():
                message.answer("The room's tools work only while your turn runs.", True)
            case ToolResult():
                self._runs.answer(message)
            case Shutdown():
                self._waiting = None  # it has no outcome, so the room can send it again
                self._interrupt(self._verdict or SHUT_DOWN)
                if not self._process:
                    self._place.leave()
        if isinstance(
            message, Reconnected | Check | Tune
        ):  # the link, or the room itself, may have lost frames
            self._runs.repeat()
            self._status = UNSAID
        self._advance()
        self._in_hand = None

    # From the room

    def _accept(self, start: Start) -> None:
        if (self._waiting and self._waiting.start.run == start.run) or self._runs.known(start.run):
            return
        if start.epoch < self._epoch:
            self._runs.decline(start.run, *STOPPED)
            return
        self._enter(start.epoch)  # its Stop may have been lost
        if self._waiting:
            self._refused = Rule.OWN_CHAIN
            self._runs.decline(start.run, "refused", Rule.OWN_CHAIN, "the session is starting another turn")
            return
        waiting = self._waiting = Waiting(start)
        try:
            self._runs.mask, waiting.setup = self._ports.engines.prepare(start)
        except Unconfined as refusal:
            self._decline(("refused", Rule.FAILS_CLOSED, str(refusal)))
            return
        except Refusal as refusal:
            self._decline(("failed", None, str(refusal)))
            return
        if start.files:
            self._ports.files.fetch(self.address, start.run, start.room, start.files)
        else:
            waiting.prompt = start.prompt

    def _halt(self, stop: Stop) -> None:
        self._stops.add(stop.epoch)
        self._enter(stop.epoch)
        for run in stop.runs:
            self._turn_away(run, STOPPED)

    def _turn_away(self, run: str, verdict: Verdict) -> None:
        """Unless this run has reached the engine, see that it never does."""
        if self._waiting and self._waiting.start.run == run:
            self._decline(verdict)
        elif not self._runs.known(run):
            self._runs.decline(run, *verdict)

    def _enter(self, epoch: int) -> None:
        """End all that belongs to an earlier epoch."""
        if epoch > self._epoch:
            self._interrupt(STOPPED)
            self._epoch = epoch
            self._ports.journal.set_epoch(*self._key, epoch)
            if not self._process:
                self._place.leave()
            self._decline(STOPPED)

    # From the engine

    def _hear(self, event: engine.Event) -> None:
        match event:
            case engine.Wrote() if run := self._live.get(event.run):
                run.reply.write(event.text)
            case engine.Used() if run := self._live.get(event.run):
                run.reply.use(self._runs.mask, event.line)
            case engine.Troubled() if run := self._live.get(event.run):
                run.reply.trouble(self._runs.mask, event.notice)
            case engine.Finished() if run := self._live.pop(event.run, None):
                self._finish(run, event)
            case engine.Ready():
                self._rested = self.world.now()
                self._move("ready")
            case engine.Woke():
                self._woke(event.run)
            case engine.Background():
                if self._background and not event.work:
                    self._rested = self.world.now()
                    self._settled = self._rested + SETTLE
                self._background = [brief_line(self._runs.mask, work) for work in event.work[:MAX_WORK]]
            case engine.Exited():
                self._exited(event)

    def _woke(self, id: str) -> None:
        assert self._process
        self._settled = 0.0
        if self._is_task:  # a task has no room to wake in: the report is part of its result
            if run := next(iter(self._runs.open.values()), None):
                run.reply.write("\n\n")
                self._live[id] = run
            return
        try:
            self._live[id] = self._runs.begin(id, Own(self._process.launch.mode, self._process.epoch))
        except Refusal as refusal:
            self._verdict = ("failed", None, str(refusal))
            self._close()  # work that cannot be recorded must not go on
        else:
            self._runs.announce(self._live[id])

    def _finish(self, run: Run, event: engine.Finished) -> None:
        run.spend(event.usage)
        self._rested = self.world.now()
        if self._verdict:
            self._runs.end(run, *self._verdict)
        elif not self._is_task:
            self._runs.end(run, event.outcome, None, event.reason, bool(self._background))
        elif event.outcome != "done":
            self._runs.end(run, event.outcome, None, event.reason)
        self._live = {id: run for id, run in self._live.items() if run.id in self._runs.open}

    def _exited(self, event: engine.Exited) -> None:
        assert self._process
        reason = event.reason or "the engine exited"
        for run in list(self._runs.open.values()):
            self._runs.end(run, *self._verdict or ("failed", event.rule or Rule.NO_RERUN, reason))
        # A turn that was waiting on an older process goes on to a new one.
        if self._waiting and self._waiting.start.run == self._process.first_run:
            self._decline(("refused" if event.rule == Rule.MEMORY_LOST else "failed", event.rule, reason))
        self._process, self._verdict, self._live, self._background, self._settled = None, None, {}, [], 0.0
        self._move("exit")
        if not self._waiting:
            self._place.leave()

    # What follows from the facts

    def _advance(self) -> None:
        now = self.world.now()
        if self._phase == "interrupting" and not self._runs.open:
            self._grace_ends = min(self._grace_ends, now + LULL)
        if self._phase == "interrupting" and now >= self._grace_ends:
            self._close()
        if self._waiting:
            self._serve(self._waiting)
        self._mind_place()  # first, since a session that falls idle may be asked to leave at once
        if self._phase == "idle" and not self._waiting:
            self._rest(now)
            self._mind_place()
        portions = self._runs.stream()
        self._report()
        idle_ends = self._idle_ends if self._phase == "idle" else 0.0
        times = [*portions, self._settled, self._grace_ends, self._place.kept_until, idle_ends]
        ahead = [] if self.finished else [at for at in times if at > now]
        self.world.alarm(self.address, min(ahead, default=None))

    def _serve(self, waiting: Waiting) -> None:
        start, process = waiting.start, self._process
        if process is None:
            self._launch(waiting)
        elif self._phase == "busy":
            self._refuse(Rule.OWN_CHAIN, "the session is busy with work that it began earlier")
        elif self._phase == "idle":
            launch = process.launch
            switch = (launch.mode, launch.project, launch.kind) != (start.mode, start.project, start.kind)
            stale = (launch.brief, launch.handle, process.setup) != (start.brief, start.handle, waiting.setup)
            if switch and self._background:
                self._refuse(Rule.BACKGROUND_BLOCKS_SWITCH, "; ".join(self._background))
            elif (switch or stale) and not self._background:
                if not self._has_work:
                    self._close()
            elif waiting.prompt is not None:
                self._deliver(process, waiting, waiting.prompt)

    def _launch(self, waiting: Waiting) -> None:
        start = waiting.start
        answer = self._place.claim(start.place) if start.kind == "room" else "yes"
        if answer == "no":
            self._refuse(Rule.SESSION_CAP, "all of the runner's sessions have work")
        if answer != "yes":
            return
        launch = engine.Launch(**{name: getattr(start, name) for name in engine.Launch.__struct_fields__})
        process = Process(launch, waiting.setup, start.epoch, start.run, self._stir)
        try:
            process.engine = self._ports.engines.start(launch, waiting.setup, process.emit)
        except Refusal as refusal:
            self._decline(("failed", None, str(refusal)))
        else:
            self._process = process
            self._move("launch")

    def _deliver(self, process: Process, waiting: Waiting, prompt: str) -> None:
        start = waiting.start
        try:
            run = self._runs.begin(start.run)
        except Refusal as refusal:
            self._decline(("failed", None, str(refusal)))
            return
        for trouble in waiting.troubles:
            run.reply.use(self._runs.mask, trouble)
        self._waiting, self._live[run.id] = None, run
        process.tune(start.model, start.effort)
        process.engine.send(run.id, prompt)
        self._runs.announce(run)
        self._move("work")

    def _rest(self, now: float) -> None:
        expired = now >= self._idle_ends
        if self._is_task:
            # A server or a repeating timer never ends, and must not hold the project for ever.
            if expired or not (self._has_work and self._runs.open):
                for run in list(self._runs.open.values()):
                    if self._background:
                        run.reply.write(f"\n\n[Ended with the task: {'; '.join(self._background)}]")
                    self._runs.end(run, "done")
                self._close()
        elif not self._has_work and (expired or self._place.wanted):
            self._close()

    def _mind_place(self) -> None:
        if self._waiting or self._phase in ("starting", "busy"):
            self._place.report("work")
        elif self._phase == "idle":
            self._place.report("work" if self._has_work else "idle")
        elif self._process:
            self._place.report("leaving")
        elif self._refused or self._place.kept_until:
            self._place.keep()
        else:
            self._place.leave()

    def _report(self) -> None:
        link, process = self._ports.link, self._process
        status = Status(*self._key, self._phase, process.launch.mode if process else None, self._background)
        # The room knows that a running turn is busy, so a warm turn costs no `Status`.
        implied = self._phase == "busy" and self._status.phase == "idle"
        if status != self._status and not (implied and status.background == self._status.background):
            self._status = status
            link.send(status)
        for epoch in sorted(self._stops):
            if process is None or process.epoch >= epoch:
                link.send(Stopped(*self._key, epoch))
                self._stops.remove(epoch)
        if self._refused and not self._still_refuses(self._refused):
            link.send(Vacancy(*self._key))
            self._refused = None

    def _still_refuses(self, rule: Rule) -> bool:
        if rule == Rule.SESSION_CAP:
            return self._place.in_line
        if rule == Rule.BACKGROUND_BLOCKS_SWITCH and self._has_work:
            return True
        return self._waiting is not None or self._phase not in ("idle", "cold")

    # Steps

    def _move(self, step: Step) -> bool:
        before = self._phase
        self._phase = LIFECYCLE[before].get(step, before)
        return self._phase != before

    def _interrupt(self, verdict: Verdict) -> None:
        if self._process:
            self._verdict = verdict
            if self._move("interrupt"):
                self._process.engine.interrupt()
                self._grace_ends = self.world.now() + GRACE
            elif self._phase != "interrupting":
                self._close()

    def _close(self) -> None:
        if self._process and self._move("close"):
            self._verdict = self._verdict or CLOSED
            self._process.engine.close()

    def _refuse(self, rule: Rule, reason: str) -> None:
        self._refused = rule
        self._decline(("refused", rule, reason))

    def _decline(self, verdict: Verdict) -> None:
        if self._waiting:
            start = self._waiting.start
            self._runs.decline(start.run, *verdict, bool(self._background))
            self._waiting = None
            if start.files:
                self._ports.files.cancel(start.run)

    def _stir(self) -> None:
        self.world.tell(self.address, Stirred())

    @property
    def _has_work(self) -> bool:
        """Between runs."""
        return bool(self._background) or self.world.now() < self._settled

    @property
    def _idle_ends(self) -> float:
        return self._rested + self._ports.engines.idle_seconds

    @property
    def _is_task(self) -> bool:
        return self._process is not None and self._process.launch.kind == "tasks"

"""One engine process of a session: its phase, the runs that it works on, and its background work."""

from functools import partial
from typing import Any, NamedTuple

from actors import engine
from actors.actor import Address, Alarm, World
from actors.kinds import KINDS, TASK_QUEUE
from actors.session.endings import SESSION_CLOSING, Ending, failure
from actors.session.landings import Landings
from actors.session.lifecycle import LIFECYCLE, Change
from actors.session.ports import Engines
from actors.session.reply import brief_line
from actors.session.runs import Runs, SessionRun
from actors.session.waiting import WaitingRun
from protocol.frames import CardAnswer, File, Own, Phase, Start, Steer
from protocol.questions import Response
from protocol.rules import Rule

INTERRUPT_SECONDS = 1.0  # for an interrupted engine to end its turn, after which it is closed
# An engine's exit is put off by this long, or it would take the CPU from the interrupts of other engines.
CLOSING_DELAY = 0.05
WAKING_SECONDS = 1.0  # after background work has ended, in which the engine is likely to wake and report it
MAX_BACKGROUND = 20  # pieces of background work that are named


class EngineSpoke:
    """The process has new events. They wait behind this one message, so that a flood cannot delay a Stop."""


class Unrecorded(NamedTuple):
    """The journal could not record this run."""

    run: SessionRun
    reason: str


class EngineProcess:
    def __init__(
        self, world: World, session: Address, runs: Runs, engines: Engines, first_run: WaitingRun
    ) -> None:
        """Starts the engine. This raises `Refusal` if the runner cannot even try."""
        start = first_run.start
        fields = engine.Launch.__struct_fields__
        self.launch = engine.Launch(**{name: getattr(start, name) for name in fields})
        self.setup: Any = first_run.setup
        self.epoch = start.epoch
        self.first_run_id = start.run
        self.phase: Phase = LIFECYCLE["cold"]["launch"]
        self.background: list[str] = []
        self.exit: engine.Exited | None = None
        self.last_worked_at = 0.0
        self._world, self._session, self._runs = world, session, runs
        self._events: list[engine.Event] = []
        # The keys are the engine's ids, which differ from ours when a background task wakes the engine.
        self._at_work: dict[str, SessionRun] = {}
        self._ending: Ending | None = None  # of every open run, once the session is ending the process
        self._tuning = (start.model, start.effort)
        self._has_failed_a_run = False
        self._may_wake_until = 0.0
        self._close_at = 0.0  # while it is being interrupted
        self.engine = engines.start(self.launch, self.setup, self._gather)

    @property
    def is_task(self) -> bool:
        return KINDS[self.launch.kind] is TASK_QUEUE

    @property
    def has_work_between_runs(self) -> bool:
        return bool(self.background) or self._world.now() < self._may_wake_until

    @property
    def times_to_look_again(self) -> tuple[float, float]:
        return self._may_wake_until, self._close_at

    def has_mode_and_project_of(self, start: Start) -> bool:
        launch = self.launch
        return launch.mode == start.mode and launch.project == start.project and launch.kind == start.kind

    def is_up_to_date_for(self, waiting: WaitingRun) -> bool:
        """A failure may stick to a process, as an expired login does, so the next turn gets a new one."""
        if self._has_failed_a_run:
            return False
        launch, start = self.launch, waiting.start
        return launch.brief == start.brief and launch.handle == start.handle and self.setup == waiting.setup

    # What the session does with it

    def begin_run(self, waiting: WaitingRun) -> None:
        run = self._at_work[waiting.start.run] = self._runs.begin(waiting.start.run, waiting.accepted_at)
        for note in waiting.notes_on_lost_files:
            run.record(engine.Warned(run.id, note), self._runs.mask, self._world.now())
        self._change("work")
        self._world.after_commit(partial(self._send_prompt, run, waiting))

    def tune(self, model: str | None, effort: str | None) -> None:
        if self._tuning != (model, effort):
            self._tuning = (model, effort)
            self.engine.tune(model, effort)

    def pass_on_answer(self, answer: CardAnswer) -> None:
        """An answer that a Stop has overtaken must not let a guarded call run."""
        run = self._runs.open.get(answer.run)
        if self.phase == "busy" and run and run.requests.pop(answer.id, None):
            self.engine.answer(answer.id, answer.response)

    def steer(self, frame: Steer, landings: Landings) -> None:
        if not (run := self._at_work.get(frame.run)):
            return
        run.latest_steer, run.steered = frame, run.steered or []
        self._runs.report_steered(run)  # the room may have missed it
        self.engine.steer(run.id, {})  # a message that was withdrawn must not wait for the others' files

        def offer(file_lines: dict[File, str]) -> None:
            if run.latest_steer is frame and run.id in self._at_work and self.phase == "busy":
                texts = {
                    message.seq: "\n".join([message.text, *(file_lines[file] for file in message.files)])
                    for message in frame.messages
                    if message.seq not in (run.steered or ())
                }
                self.engine.steer(run.id, texts)

        landings.land([file for message in frame.messages for file in message.files], offer)

    def interrupt(self, ending: Ending) -> None:
        """End the open runs in this way, and then the process."""
        self._ending = ending
        for run in [run for run in self._at_work.values() if not run.reached_engine]:
            self._end_run(run, ending)
        if self._change("interrupt"):
            self.engine.interrupt()
            self._close_at = self._world.now() + INTERRUPT_SECONDS
        elif self.phase != "interrupting":
            self.close()

    def shut_down(self, ending: Ending) -> None:
        """Like `interrupt`, except that an ending which was given earlier stands."""
        self.interrupt(self._ending or ending)

    def close_if_interrupt_is_over(self, now: float) -> None:
        if not self._runs.open:
            self._close_at = min(self._close_at, now + CLOSING_DELAY)
        if now >= self._close_at:
            self.close()

    def close(self) -> None:
        if self._change("close"):
            self._ending = self._ending or SESSION_CLOSING
            self.engine.close()

    def make_way(self) -> None:
        """Close, because the next turn needs another mode, brief or setup."""
        if self._change("close"):
            self._ending = self._ending or SESSION_CLOSING
            self.engine.close_but_spare_jobs()

    def abandon(self) -> None:
        """The session has failed. Its successor only waits for this process to exit."""
        self.phase, self._ending, self._at_work, self.background = "closing", SESSION_CLOSING, {}, []
        for run in self._runs.open.values():
            run.fail_tool_calls()
        self._runs.open.clear()
        self.engine.close()

    def retire(self) -> None:
        """Close an idle process. Only a task can still have an open run, which waited for background work."""
        for run in list(self._runs.open.values()):
            if self.background:
                run.reply.write(f"\n\n[Ended with the task: {'; '.join(self.background)}]")
            self._runs.end(run, Ending("done"))
        self.close()

    def fail_unrecorded(self, unrecorded: Unrecorded) -> None:
        run, ending = unrecorded.run, failure(unrecorded.reason)
        if run.id not in self._runs.open:
            return
        if run.reached_engine:  # the engine began it by itself, and work that has no record must not go on
            self._ending = ending
            self.close()
        else:
            self._end_run(run, ending)
            self._change("work" if self._at_work else "rest")

    # After the journal's commit

    def _send_prompt(self, run: SessionRun, waiting: WaitingRun) -> None:
        # A Stop in the same round may have ended the run already.
        if self.phase == "busy" and run.id in self._at_work and self._confirm_record(run):
            assert waiting.prompt is not None
            self.tune(waiting.start.model, waiting.start.effort)
            if waiting.start.command and self.launch.mode == "authorised":
                self.engine.send_command(run.id, waiting.prompt, waiting.start.command)
            else:
                self.engine.send(run.id, waiting.prompt)
            run.reached_engine = True
            if run.activity.fresh:  # the notes on lost files can now be streamed
                self._world.tell(self._session, Alarm())

    def _confirm_record(self, run: SessionRun) -> bool:
        if reason := self._runs.why_unrecorded(run):
            self._world.tell(self._session, Unrecorded(run, reason))
        return not reason

    # What the engine says

    def _gather(self, event: engine.Event) -> None:
        self._events.append(event)
        if len(self._events) == 1:
            self._world.tell(self._session, EngineSpoke())

    def hear_events(self) -> None:
        if not self._events:
            return
        events, self._events = self._events, []
        if isinstance(events[-1], engine.Exited):  # first, so that a failure below cannot lose it
            self.exit = events[-1]
        for event in events:
            self._hear(event)
        self._change("work" if self._at_work else "rest")

    def _hear(self, event: engine.Event) -> None:
        match event:
            case engine.Wrote() if run := self._at_work.get(event.run):
                run.reply.write(event.text)
            case engine.Finished() if run := self._at_work.pop(event.run, None):
                self._hear_finished(run, event)
            case engine.Troubled() if run := self._at_work.get(event.run):
                run.reply.trouble(self._runs.mask, event.notice)
            case engine.Steered() if run := self._at_work.get(event.run):
                run.steered = [*(run.steered or ()), *event.messages]
                self._runs.report_steered(run)
            case engine.ContextRead() if run := self._at_work.get(event.run):
                run.context = event.context
            case engine.Ready():
                self.last_worked_at = self._world.now()
                self._change("ready")
            case engine.Woke():
                self._hear_woke(event.run)
            case engine.Background():
                self._hear_background(event.work)
            case engine.AskedPerson() if self.is_task:
                self.engine.answer(event.id, Response("unattended"))
            case engine.AskedPerson() if run := self._at_work.get(event.run):
                self._runs.ask_person(run, event)
            case engine.DroppedRequest() if run := self._at_work.get(event.run):
                self._runs.stop_asking_person(run, event.id)
            case engine.Exited():
                died = Ending("failed", event.rule or Rule.NO_RERUN, event.reason or "the engine exited")
                for run in list(self._runs.open.values()):
                    self._end_run(run, self._ending or died)
                self._runs.end_subagents()
                self.background = []
                self._change("exit")
            case _ if isinstance(event, engine.Worked) and (run := self._run_known_as(event.run)):
                run.record(event, self._runs.mask, self._world.now())

    def _run_known_as(self, id: str) -> SessionRun | None:
        """A task's one run takes all that its engine does, even between the engine's turns."""
        if self.is_task:
            return next(iter(self._runs.open.values()), None)
        return self._at_work.get(id) or self._runs.with_subagents.get(id)

    def _hear_finished(self, run: SessionRun, event: engine.Finished) -> None:
        run.activity.spend(event.usage)
        self._has_failed_a_run |= event.outcome == "failed"
        self.last_worked_at = self._world.now()
        if self._ending:
            # A prompt that the account's limit refused was not read, even if a Stop now ends the run.
            run.reached_engine = event.outcome != "refused"
            self._end_run(run, self._ending)
        elif not self.is_task:
            self._end_run(run, Ending(event.outcome, event.rule, event.reason), bool(self.background))
        elif event.outcome != "done":
            self._end_run(run, Ending(event.outcome, event.rule, event.reason))

    def _hear_woke(self, id: str) -> None:
        self._may_wake_until = 0.0
        if not self.is_task:
            run = self._at_work[id] = self._runs.begin(
                id, self._world.now(), Own(self.launch.mode, self.epoch)
            )
            self._runs.announce(run)
            self._world.after_commit(partial(self._confirm_record, run))
        elif task := next(iter(self._runs.open.values()), None):  # a task has no room in which to wake
            task.record(engine.SetAside(id), self._runs.mask, self._world.now())
            self._at_work[id] = task

    def _hear_background(self, work: list[str]) -> None:
        if self.background and not work:
            self.last_worked_at = self._world.now()
            self._may_wake_until = self.last_worked_at + WAKING_SECONDS
        self.background = [brief_line(self._runs.mask, each) for each in work[:MAX_BACKGROUND]]

    def _end_run(self, run: SessionRun, ending: Ending, background: bool = False) -> None:
        self._runs.end(run, ending, background)
        if self._at_work:
            self._at_work = {id: other for id, other in self._at_work.items() if other is not run}

    def _change(self, change: Change) -> bool:
        before = self.phase
        self.phase = LIFECYCLE[before].get(change, before)
        return self.phase != before

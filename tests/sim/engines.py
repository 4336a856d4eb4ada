"""A coding agent that does at random all that the engine port allows, and tells the oracle what it did."""

from collections import deque
from functools import partial

from actors import engine as events
from actors.session.ports import UseTool, address_of
from protocol import frames
from protocol.questions import Question, Request
from protocol.rules import Rule


class Engine:
    pid = None

    def __init__(self, machine, launch, emit):
        self.machine, self.launch, self.emit = machine, launch, emit
        self.sim, self.kernel, self.oracle = machine.sim, machine.kernel, machine.sim.oracle
        self.runs = deque()  # the first is in hand
        self.jobs = {}  # by name, the run that began it
        self.script = None
        self.steering = (None, {})
        self.ready = self.closed = self.gone = False
        self.asked = {}  # by id, what to do with a person's answer
        self.oracle.launched(self)
        machine.engines.append(self)
        self._later(self.kernel.delay(0.01, 0.5), self._boot)

    def _later(self, seconds, job):
        def step():
            if not self.gone:
                self.kernel.steps += 1
                job()

        self.kernel.after(seconds, step)

    def _unlucky(self, probability):
        return self.kernel.chance(probability * self.sim.failures)

    def _boot(self):
        launch, memory = self.launch, self.machine.memory
        if launch.resume and (launch.session not in memory or self._unlucky(0.03)):
            memory.discard(launch.session)
            self._exit("no such session", Rule.MEMORY_LOST)
        elif self._unlucky(0.03):
            self._exit("it would not start")
        elif not self.closed:
            self.ready = True
            self.emit(events.Ready())

    def _exit(self, reason="", rule=None):
        self.vanish()
        self.emit(events.Exited(reason, rule))

    def vanish(self):
        self.gone = True
        self.machine.engines.remove(self)

    # The port

    def send(self, run, prompt):
        if self._unlucky(0.03):  # the account's limit is spent, so no model gets the prompt
            self.machine.send(frames.Quota([self.launch.project], 1.0, 0.0, spent_until=self.kernel.now + 20))
            self.emit(events.Finished(run, "refused", rule=Rule.LIMIT_WAITS))
            return
        self.machine.memory.add(self.launch.session)
        self._take(self.oracle.received(self, run, prompt))

    def send_command(self, run, prompt, command):
        self.send(run, prompt)

    def tune(self, model, effort):
        pass

    def answer(self, id, response):
        if go_on := self.asked.pop(id, None):
            self.oracle.person_answered(self, id, response)
            go_on()

    def steer(self, run, messages):
        self.steering = (run, messages)

    def close_but_spare_jobs(self):
        self.close()

    def interrupt(self):
        self.steering = (None, {})
        if self.runs and not self._unlucky(0.3):
            self._later(self.kernel.delay(0.001, 0.3), partial(self._finish, self.runs[0], "interrupted"))

    def close(self):
        self.closed = True
        self._later(self.kernel.delay(0.001, 0.1, 2), self._exit)

    # Work

    def _take(self, run):
        self.runs.append(run)
        if len(self.runs) == 1:
            self._begin()

    def _begin(self):
        self.script = self._work(self.runs[0])
        self._later(self.kernel.delay(0.001, 0.1), partial(self._go_on, self.script))

    def _go_on(self, script):
        """A script yields the seconds to wait, or a tool call."""
        if script is not self.script:
            return
        match next(script, None):
            case float(seconds):
                self._later(seconds, partial(self._go_on, script))
            case events.AskedPerson() as asked:
                self.asked[asked.id] = partial(self._later, 0.0, partial(self._go_on, script))
                self.emit(asked)
                # It takes some requests back, and none may outlast the calm at the end of a simulation.
                self._later(self.kernel.delay(0.01, 5, 30), partial(self._stop_asking, asked))
            case (name, arguments):
                answer = partial(self._hear_answer, script, self.runs[0], name, arguments)
                use = UseTool(name, arguments, answer)
                self.machine.host.tell(address_of(self.launch.room, self.launch.session), use)

    def _hear_answer(self, script, run, tool, arguments, text, _):
        if tool == "ask":
            self._later(0.0, partial(self.oracle.answered, run, arguments, text))
        self._later(0.0, partial(self._go_on, script))

    def _stop_asking(self, asked):
        if go_on := self.asked.pop(asked.id, None):
            self.emit(events.DroppedRequest(asked.run, asked.id))
            go_on()

    def _request(self):
        text = f"t{self.kernel.new_id()}"
        question, permission = Request("question", [Question(text)]), Request("permission", action=text)
        return self.sim.random.choice((question, permission, Request("plan", plan=text)))

    def _work(self, run):
        sim, kernel = self.sim, self.kernel
        text, mentions = sim.people.agent_says(self.launch)
        while kernel.chance(0.3):
            yield from self._use_own_tool(run)
        self.emit(events.Wrote(run.id, text[:4]))
        yield kernel.delay(0.002, 0.1, 1.0, 1.0, 5.0, 20.0)
        if self.launch.kind == "room" and self._unlucky(0.005):
            yield 700.0  # longer than an asker waits
        while self.launch.kind == "room" and kernel.chance(sim.tools):
            yield sim.people.agent_uses(self.launch)
            yield kernel.delay(0.002, 0.5)
            self._pass_tool_boundary(run)
        while self.launch.mode == "authorised" and sim.stormy and kernel.chance(sim.tools / 2):
            yield events.AskedPerson(run.id, kernel.new_id(), self._request())
        if self._unlucky(0.02):
            self._exit("it crashed")
            return
        if kernel.chance(sim.jobs):
            self.jobs[job := f"job {kernel.new_id()}"] = run
            self.emit(events.Background(list(self.jobs)))
            self._later(kernel.delay(0.01, 2, 20), partial(self._job_ends, job))
        if self._unlucky(0.03):
            used = sim.random.choice((0.5, 0.9))
            self.machine.send(frames.Quota([self.launch.project], used, kernel.now + 60))
        self.emit(events.Wrote(run.id, text[4:]))
        run.text, run.mentions = text, mentions
        if self._unlucky(0.04):
            self._finish(run, "failed", sim.random.choice((None, Rule.FRESH_START)))
        else:
            self._finish(run, "done")

    def _pass_tool_boundary(self, run):
        steered, messages = self.steering
        if steered == run.id and messages and not self.closed:
            self.steering = (None, {})
            self.oracle.steered(run, messages)
            self.emit(events.Steered(run.id, list(messages)))

    def _use_own_tool(self, run):
        """Its narration mentions everybody, and must call nobody."""
        call = self.kernel.new_id()
        self.emit(events.Wrote(run.id, "@api @web @db later"))
        self.emit(events.SetAside(run.id))
        self.emit(events.ToolBegan(run.id, call, "Bash", call, {}))
        self.emit(events.Spent(run.id, frames.Usage(input=50)))
        yield self.kernel.delay(0.002, 0.5)
        run.tools.append((call, self.kernel.chance(0.3)))
        self.emit(events.ToolEnded(run.id, *run.tools[-1], "output"))
        self._pass_tool_boundary(run)

    def _finish(self, run, outcome, rule=None):
        if self.runs and self.runs[0] is run:
            self.script, run.outcome = None, outcome
            self.runs.popleft()
            self.kernel.note(self.name, f"{run.id} is {outcome}: {run.text!r}")
            self.emit(events.Finished(run.id, outcome, usage=frames.Usage(input=100), rule=rule))
            if self.runs:
                self._begin()

    def _job_ends(self, job):
        if self.runs:
            self._later(1.0, partial(self._job_ends, job))
            return
        cause = self.jobs.pop(job)
        self.emit(events.Background(list(self.jobs)))
        self._later(self.sim.random.choice((0.0, 0.0, 0.3)), partial(self._wake, cause))

    def _wake(self, cause):
        if not self.runs:  # else the news joins the turn in hand
            run = self.oracle.woke(self, self.kernel.new_id(), cause)
            self.emit(events.Woke(run.id))
            self._take(run)

    @property
    def name(self):
        return f"engine {self.launch.room}/{self.launch.handle} on {self.machine.name}"

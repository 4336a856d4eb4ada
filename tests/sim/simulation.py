"""One seed's run: a storm of people and faults, then calm, in which everything must come to rest."""

import itertools
import logging
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from actors.room import commands
from tests.sim.cluster import Coordinator, Machine
from tests.sim.kernel import Kernel
from tests.sim.oracle import Oracle
from tests.sim.people import PROJECTS, People
from tests.sim.reader import require

STORM = 2500  # steps
FAULTS = {"cut": 6, "partition": 2, "restart_coordinator": 2, "restart_runner": 2, "suspend": 0.5}
MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class Simulation:
    def __init__(self, seed):
        self.seed = seed
        self.kernel = Kernel(seed)
        self.random = self.kernel.random
        # In some seeds, two projects have one folder, or one lies inside another.
        self.folders = {project: f"/srv/{project}" for project in PROJECTS}
        self.folders["db"] = self.random.choice(("/srv/db", "/srv/db", "/srv/api", "/srv/api/db"))
        self.oracle = Oracle(self.kernel, self.folders)
        self.stormy = False
        self.repeats = self.failures = self.tools = self.jobs = 0.0

    def run(self):
        """Raises at the first broken promise, or at an exception in the product."""
        numbers = itertools.count(1)
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=MEMORY)))
            for module in ("coordinator.clock", "runner.journal", "runner.service"):
                stack.enter_context(patch(f"{module}.time", self.kernel))
            stack.enter_context(patch("uuid.uuid4", lambda: uuid.UUID(int=next(numbers) << 96)))
            stack.enter_context(patch("coordinator.pacing.PORTIONS_A_SECOND", 20))  # so that `Pace` is sent
            logging.disable(logging.ERROR)  # crashes are meant, and any other failure is raised
            stack.callback(logging.disable, logging.NOTSET)
            self._build()
            stack.callback(lambda: self.coordinator.host.close())
            stack.callback(lambda: [machine.kill() for machine in self.machines if machine.runner])
            self._storm()
            self._calm()

    def _build(self):
        self.coordinator = Coordinator(self)
        self.coordinator.start()
        directory = self.coordinator.directory
        self.machines = [Machine(self, f"box{n}", PROJECTS) for n in range(self.random.choice((2, 2, 3)))]
        for machine in self.machines:
            directory.set_runner_key(machine.name, machine.name)
            directory.offered(machine.name, machine.offer)
            machine.boot()
        for project in PROJECTS:
            directory.move_project(project, self.random.choice(self.machines).name)
        self.people = People(self)
        self.people.move_in()

    def _storm(self):
        kernel, choice = self.kernel, self.random.choice
        self.stormy = True
        kernel.stalls, kernel.crashes = choice((0, 0.02, 0.1)), choice((0, 0, 0.01, 0.06))
        kernel.failed_commits = choice((0, 0, 0.005, 0.03))
        self.repeats, self.failures = choice((0, 0.02, 0.1)), choice((0, 1, 1, 3))
        self.tools, self.jobs = choice((0.1, 0.3, 0.5)), choice((0, 0.1, 0.3))
        faults, pace = choice((0, 0.03, 0.1, 0.2)), choice((1, 5, 15))
        meddling = choice((0.002, 0.01))

        def happen():
            kernel.steps += 1
            if kernel.chance(faults):
                (name,) = self.random.choices(list(FAULTS), list(FAULTS.values()))
                getattr(self, name)(choice(self.machines))
            else:
                self.people.act()

        def now_and_then():
            if self.stormy:
                happen()
                kernel.after(kernel.delay(0.002, pace, pace), now_and_then)

        kernel.after(1, now_and_then)
        while kernel.steps < STORM:
            kernel.step()
            if kernel.ready and kernel.chance(meddling):  # in the thick of other work
                happen()

    def _calm(self):
        kernel, store = self.kernel, self.coordinator.store
        kernel.note("world", "CALM")
        self.stormy = False
        kernel.stalls = kernel.crashes = kernel.failed_commits = 0.0
        self.repeats = self.failures = self.tools = self.jobs = 0.0
        self._rest()
        self.oracle.settled(store)
        # Nothing is left locked: what is held can go on, and each project executes again.
        for room in self.people.rooms:
            self.people.do(room, commands.Continue("owner"))
        for project in PROJECTS:
            self.people.say(f"chat.{project}", "owner", [])
        self._rest()
        self.oracle.settled(store)
        hosts = [self.coordinator.host, *(machine.host for machine in self.machines)]
        self._run_until(lambda: not any(host.cells for host in hosts))
        left = [" ".join(address) for host in hosts for address in host.cells]
        require(not left, "idle-close", f"these actors never end: {left}")

    def _rest(self):
        def resting():
            busy = any(engine.runs or engine.jobs for machine in self.machines for engine in machine.engines)
            turns = (row for room in self.oracle.rooms.values() for row in room.turns.values())
            linked = all(machine.welcome and machine.connection.open for machine in self.machines)
            return linked and not busy and all(row.state == "held" for row in turns)

        self._run_until(resting)

    def _run_until(self, done):
        """Until that has been so for a minute; an hour at most."""
        kernel = self.kernel
        limit, end, since = kernel.steps + 100 * STORM, kernel.now + 3600, kernel.now
        while kernel.now < min(end, since + 60):
            kernel.step()
            require(kernel.steps < limit, "nothing-silent", "the actors go round in circles")
            if not kernel.ready and not done():
                since = kernel.now

    # Faults

    def _fault(self, what):
        self.kernel.note("world", what.upper())
        self.kernel.reached[what.partition(":")[0]] += 1

    def cut(self, machine):
        if machine.connection:
            self._fault(f"link cut: {machine.name}")
            machine.connection.cut()

    def partition(self, machine):
        machine.unplugged_until = self.kernel.now + self.random.uniform(10, 150)
        self.cut(machine)

    def restart_coordinator(self, _):
        if self.coordinator.up:
            self._fault("coordinator killed")
            self.coordinator.kill()
            self.kernel.after(self.kernel.delay(0.1, 10), self.coordinator.start)

    def restart_runner(self, machine):
        runner = machine.runner

        def kill():
            if machine.runner is runner:
                self._fault(f"runner killed: {machine.name}")
                machine.kill()
                if self.kernel.chance(0.15):
                    self._fault(f"journal lost: {machine.name}")
                    machine.lose_disk()
                    self.oracle.lost_journal(machine.name)
                elif machine.copied_home and self.kernel.chance(0.5):
                    self._fault(f"older journal returns: {machine.name}")
                    machine.return_to_copy()
                    self.oracle.lost_journal(machine.name)
                elif not machine.copied_home:
                    machine.copy_disk()
                self.kernel.after(self.kernel.delay(0.1, 5, 60), machine.boot)

        if runner and self.kernel.chance(0.3):
            self._fault(f"runner shut down: {machine.name}")
            machine.shut_down()
            self.kernel.after(self.kernel.delay(0.1, 3), kill)
        elif runner:
            kill()

    def suspend(self, _):
        self._fault("clock jump")
        self.kernel.jump(self.random.choice((70, 700, 90_000)))

    def story(self, last=None):
        return "\n".join(
            f"{at:10.3f}  {who if isinstance(who, str) else ' '.join(who) + ' <-'} {_words(what)}"
            for at, who, what in self.kernel.story[-(last or 0) :]
        )


def _words(what):
    """A message, less its bulk."""
    if isinstance(what, str):
        return what
    fields = getattr(what, "__struct_fields__", None) or getattr(what, "_fields", ())
    dull = ("room", "session", "brief", "prompt", "answer", "usage", "place", "kind")
    values = ((name, getattr(what, name)) for name in fields if name not in dull)
    shown = (
        f"{name}={_words(value) if hasattr(value, '__struct_fields__') else value}"
        for name, value in values
        if value
    )
    return f"{type(what).__name__}({', '.join(shown)})".replace("\n", " ")

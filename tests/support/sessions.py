"""Session actors on a virtual clock, with the real journal and engines that a test moves by hand."""

import itertools

from actors import engine
from actors.session.actor import Session
from actors.session.mask import Mask
from actors.session.places import Places
from actors.session.ports import Ports, Prepared, address_of
from protocol import frames
from protocol.errors import Refusal
from runner.journal import Journal
from tests.support.world import VirtualWorld


def start_frame(run, prompt="hello", session="api", **changes):
    usual = {
        "room": "main",
        "epoch": 0,
        "kind": "room",
        "project": "api",
        "handle": session,
        "mode": "authorised",
        "brief": "brief",
        "resume": False,
        "place": (0, 0.0),
    }
    return frames.Start(session=session, run=run, prompt=prompt, **usual | changes)


class Puppet:
    pid = 4242

    def __init__(self, launch, emit, world):
        self.launch = launch
        self.emit = emit
        self.world = world
        self.calls = []
        self.prompts = {}
        self.gone = False

    def send(self, run, prompt):
        self.calls.append("send")
        self.prompts[run] = prompt

    def tune(self, model, effort):
        self.calls.append(("tune", model, effort))

    def steer(self, run, messages):
        self.steering = messages

    def close_but_spare_jobs(self):
        self.close()

    def interrupt(self):
        self.calls.append("interrupt")

    def close(self):
        self.calls.append("close")

    @property
    def closed(self):
        return "close" in self.calls

    def says(self, *events):
        for event in events:
            self.gone |= isinstance(event, engine.Exited)
            self.emit(event)
        self.world.run()


class Bench:
    """It is the link, the launcher and the downloads, all in one."""

    idle_seconds = 900.0
    pace = frames.QUICKEST_PACE

    def __init__(self, folder, places=6):
        self.journal = Journal(folder / "journal.db")
        self.frames = []
        self.engines = []
        self.fetching = set()
        self.refusal = None
        self.mask = Mask()
        self.ports = Ports(self, self.journal, self, self, Places(places), "this process")
        self.world = VirtualWorld(
            {"session": lambda world, address: Session(world, address, self.ports)},
            commit=self.journal.commit,
        )
        self._runs = (f"run{n}" for n in itertools.count(1))

    def send(self, frame):
        self.frames.append(frame)

    def prepare(self, start):
        self.mask = Mask([*self.mask.values, *start.secrets.values()])
        return Prepared(self.mask, start.secrets if start.mode == "authorised" else {})

    def start(self, launch, setup, emit):
        if self.refusal:
            raise Refusal(self.refusal)
        self.engines.append(Puppet(launch, emit, self.world))
        return self.engines[-1]

    def fetch(self, to, run, room, files):
        self.fetching.add(run)

    def cancel(self, run):
        self.fetching.discard(run)

    # What tests do

    def tell(self, message, session="api"):
        self.world.tell(address_of("main", getattr(message, "session", session)), message)
        self.world.run()

    def ask(self, **changes):
        """Send a new turn, and return its run."""
        self.tell(start_frame(run := next(self._runs), **changes))
        return run

    def busy(self, **changes):
        """A new process, in the middle of its first turn."""
        run = self.ask(**changes)
        self.engines[-1].says(engine.Ready())
        assert run in self.engines[-1].prompts
        return self.engines[-1], run

    def idle(self, *background, **changes):
        puppet, run = self.busy(**changes)
        puppet.says(engine.Background(list(background)), engine.Finished(run, "done"))
        return puppet

    def sent(self, kind, **fields):
        return [
            frame
            for frame in self.frames
            if isinstance(frame, kind) and all(getattr(frame, name) == fields[name] for name in fields)
        ]

    def ended(self, run):
        (ended,) = self.sent(frames.Ended, run=run)
        return ended

    def outcome(self, run):
        ended = self.ended(run)
        return ended.outcome, ended.rule, ended.reached

"""The product's coordinator and runners, on a simulated network, disk and launcher."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

from actors.actor import Address
from actors.chain import Chain
from actors.ports import Ports
from actors.room.actor import RoomActor
from actors.room.commands import Recheck
from actors.session.mask import Mask
from actors.session.ports import Landed, Prepared, Shutdown, Unconfined
from actors.workspace import Workspace
from coordinator import hub
from coordinator.config import CoordinatorConfig
from coordinator.directory import Directory
from coordinator.keys import Keys
from coordinator.store.database import Database
from coordinator.store.store import Store
from protocol import frames
from protocol.home import Home
from protocol.link import BEAT
from runner import service
from runner.journal import Journal
from tests.sim.engines import Engine
from tests.sim.kernel import Crash, Host, Queue
from tests.sim.workspaces import Workspaces

# A late copy of one of these would be old news, which no real connection brings.
NEVER_LATE = (frames.Hello, frames.Welcome, frames.Status, frames.Quota, frames.Tune, frames.Unknown)


@cache
def _empty_database():
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder, "empty"))) as database:
        database._writer.backup(connection := sqlite3.connect(":memory:"))
    return connection


class MemoryDatabase(Database):
    def _connect(self):
        connection = sqlite3.connect(":memory:", isolation_level=None)
        _empty_database().backup(connection)
        return connection

    def undo(self):
        self._failure = Crash()
        with suppress(Crash):
            self.commit()


class WatchedStore(Store):
    def __init__(self, sim):
        super().__init__(MemoryDatabase(sim.folder / "unused"))
        self.sim = sim

    def commit(self, put, drop=()):
        put, drop, host = list(put), list(drop), self.sim.coordinator.host
        self.sim.kernel.trip()
        super().commit(put, drop)
        if not host.commit_will_fail:
            self.sim.oracle.committed(put, drop, host.in_hand)
        self.sim.kernel.trip()


class Coordinator:
    """It is the rooms' link and feed, and the hub's listener."""

    def __init__(self, sim):
        self.sim, self.kernel = sim, sim.kernel
        self.store = WatchedStore(sim)
        self.connections = {}
        self.up = False
        self.kernel.after(BEAT, self._tick)

    def start(self):
        self.up = True
        self.sim.oracle.coordinator_started()
        self.directory = Directory(self.store, "pro", bytes(32))
        factories = {
            "room": partial(RoomActor, ports=Ports(self.store, self.directory, self, self)),
            "chain": partial(Chain, store=self.store),
            "project": partial(Workspace, store=self.store, directory=self.directory),
        }
        database = self.store.database
        self.host = Host(self.kernel, factories, database.commit, database.undo, self.sim.oracle.handled)
        database.in_round = lambda: self.host.in_round
        listener = SimpleNamespace(send=self._write)
        with patch.object(hub, "Listener", lambda *_: listener):
            self.hub = hub.Hub(
                CoordinatorConfig(),
                Keys("", "", b""),
                self.store,
                self.directory,
                None,
                None,
                self.host,
                lambda: None,
            )
        for room in self.store.rooms_with_work():
            self.host.tell(Address("room", room), Recheck())

    def kill(self):
        self.up = False
        self.host.close()
        connections, self.connections = self.connections, {}
        for connection in connections.values():
            connection.cut()

    def recheck(self):
        self.hub.recheck_rooms()

    def _tick(self):
        if self.up:
            self.hub.tick()
        self.kernel.after(BEAT, self._tick)

    def _write(self, route, data):
        if connection := self.connections.get(route):
            connection.carry(connection.down, frames.decode(data, frames.ToRunner))
        return connection is not None

    def hears(self, connection, frame):
        if connection.route in self.connections:
            if isinstance(frame, frames.Hello):
                self.sim.oracle.greeted(connection.machine.name)
            self.hub.received(connection.machine.name, connection.route, frame)
            peer = self.hub._peers.get(connection.machine.name)
            if peer and peer.route == connection.route:  # otherwise the runner is told to say hello again
                self.sim.oracle.heard(connection.machine.name, frame)

    def notices(self, connection):
        if self.connections.pop(connection.route, None):
            self.hub.dropped()

    def send(self, runner, frame):
        self.kernel.trip()
        if isinstance(frame, frames.Start) and not self.host.commit_will_fail:
            self.sim.oracle.dispatched(runner, frame)
        self.hub.send(runner, frame)

    def silent_since(self, runner):
        return self.hub.silent_since(runner)

    def committed(self, tally, records):
        pass

    def worked(self, turn, entries):
        pass

    def streamed(self, room, subject, frame):
        pass


class Connection:
    """Keeps its order, and loses frames only by ending. Each end learns of that in its own time."""

    def __init__(self, sim, machine):
        self.sim, self.kernel, self.machine = sim, sim.kernel, machine
        self.route = self.kernel.new_id().encode()
        self.up, self.down = Queue(self.kernel), Queue(self.kernel)
        self.open = True

    def carry(self, way, frame):
        kernel = self.kernel
        if not self.open:
            kernel.reached["frame lost"] += not isinstance(frame, frames.Beat)
            return
        way.put(partial((self.sim.coordinator if way is self.up else self.machine).hears, self, frame))
        if kernel.chance(self.sim.repeats) and not isinstance(frame, NEVER_LATE):
            kernel.reached["frame repeated"] += 1
            kernel.after(kernel.delay(0.001, 0.1, 10), partial(self.carry, way, frame))

    def cut(self):
        if not self.open:
            return
        self.open = False
        for way, end in ((self.up, self.sim.coordinator), (self.down, self.machine)):
            if self.kernel.chance(0.7):
                self.kernel.reached["frame lost"] += len(way.jobs)
                way.clear()
            self.kernel.after(self.kernel.delay(0.001, 0.1, 8), partial(end.notices, self))


class FailingJournal(Journal):
    kernel = None

    def begin(self, began):
        self.kernel.trip()
        super().begin(began)

    def note(self, progress):
        self.kernel.trip()
        super().note(progress)

    def end(self, ended):
        self.kernel.trip()
        super().end(ended)

    def set_epoch(self, room, session, epoch):
        self.kernel.trip()
        super().set_epoch(room, session, epoch)


class Machine:
    """A runner's machine. It is the runner's dialer, launcher and downloads."""

    def __init__(self, sim, name, projects):
        self.sim, self.kernel, self.name = sim, sim.kernel, name
        self.offer = frames.Offer(
            [frames.Offered(each, sim.folders[each], "sim", ["steer", "commands"]) for each in projects],
            True,
            True,
        )
        self.config = SimpleNamespace(offer=self.offer, max_room_sessions=sim.random.choice((1, 2, 3, 6, 6)))
        self.idle_seconds = sim.random.choice((2.0, 30.0, 200.0))
        self.unconfined = sim.random.choice(
            (None, None, None, "ops")
        )  # its engine takes no consultative turn
        self.memory = set()  # the sessions that the engine can resume
        self.transcripts = SimpleNamespace(erase=lambda session, _: self.memory.discard(session))
        self.troubles = SimpleNamespace(
            make_offer=lambda: self.offer,
            look_at=lambda projects: None,
            troubled_projects=(),
            have_changed_since_last_offer=False,
        )
        self.config.projects = ()  # those whose folders the runner looks at after a failed turn
        self.vault = SimpleNamespace(read_dotenv_files=lambda: None)
        self.engines = []
        self.reports = {}  # by id, until the coordinator has filed them
        self.runner = self.connection = None
        self.welcome = False
        self.unplugged_until = 0.0
        self.copied_home = None
        self.lose_disk()
        self.kernel.after(BEAT, self._tick)

    def lose_disk(self):
        self.home = Home(self.sim.folder / self.kernel.new_id())

    def copy_disk(self):
        """As an operator does who backs up the runner's state while it is stopped."""
        self.copied_home = Home(self.sim.folder / self.kernel.new_id())
        shutil.copytree(self.home.root, self.copied_home.root)

    def return_to_copy(self):
        self.home, self.copied_home = self.copied_home, None

    def boot(self):
        def supervisor(factories, commit, *_):
            self.host = Host(self.kernel, {kind: factories[kind] for kind in ("session", "sweeper")}, commit)
            return self.host

        def journal(path):
            made = FailingJournal(path, lambda: self.kernel.now)
            made.kernel = self.kernel
            return made

        dialer = SimpleNamespace(send=self.send, close=None, welcome=True)
        parts = dict.fromkeys(("Launcher", "FilesPort"), lambda *_: self)
        parts |= dict.fromkeys(("ToolServer", "Inspector", "clear_drafts"), _ABSENT)
        parts |= {
            "Dialer": lambda *_: dialer,
            "Supervisor": supervisor,
            "asyncio": _ABSENT,
            "Journal": journal,
            "Workspaces": lambda _home, _launcher, to_session, _send: Workspaces(self, to_session),
        }
        with patch.multiple(service, new_id=self.kernel.new_id, **parts):
            self.runner = service.RunnerService(self.home, self.config, _ABSENT, Mock())
        self._dial()

    def shut_down(self):
        """What the runner does on SIGTERM, less the waiting."""
        self.runner._closing = True
        for address in self.host.running("session"):
            self.host.tell(address, Shutdown())

    def kill(self):
        self.host.close()
        self.runner.journal.close()
        for engine in list(self.engines):
            engine.vanish()
        if self.connection:
            self.connection.cut()
        self.runner, self.connection, self.welcome = None, None, False

    # The dialer

    def _dial(self):
        self.kernel.after(self.kernel.delay(0.01, 0.5), self._connect)

    def _connect(self):
        coordinator = self.sim.coordinator
        if self.runner and not self.connection and coordinator.up and self.kernel.now >= self.unplugged_until:
            self.connection = Connection(self.sim, self)
            coordinator.connections[self.connection.route] = self.connection
            self._greet()

    def _greet(self):
        self.welcome = False
        self._write(self.runner.hello())

    def _write(self, frame):
        self.connection.carry(self.connection.up, frames.decode(frames.encode(frame), frames.ToCoordinator))

    def send(self, frame):
        self.kernel.trip()
        if self.welcome:
            self._write(frame)

    def hears(self, connection, frame):
        if connection is not self.connection:
            return
        if isinstance(frame, frames.Unknown):
            self._greet()
        elif isinstance(frame, frames.Ping):
            self._write(frames.Beat())
        elif isinstance(frame, frames.Rejected):  # its predecessor's last beat came after its hello
            self.sim.restart_runner(self)
        else:
            self.welcome |= isinstance(frame, frames.Welcome)
            self.runner.received(frame)

    def notices(self, connection):
        if connection is self.connection:
            self.connection, self.welcome = None, False
            self._dial()

    def _tick(self):
        if self.welcome:
            self._write(frames.Beat())
            self.runner.tick()
        elif self.connection:
            self._greet()
        else:
            self._connect()
        self.kernel.after(BEAT, self._tick)

    # The launcher and the downloads

    def prepare(self, start):
        if start.mode == "consultative" and start.project == self.unconfined:
            raise Unconfined("no boundary")
        return Prepared(Mask(), None)

    def start(self, launch, setup, emit):
        return Engine(self, launch, emit)

    def repeat_reports(self):
        pass

    def fetch(self, to, run, room, files):
        landed = Landed(run, [file.id for file in files])
        self.kernel.after(self.kernel.delay(0.01, 1), partial(self.host.tell, to, landed))

    def cancel(self, run):
        pass


_ABSENT = Mock()

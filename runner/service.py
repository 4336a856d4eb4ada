"""The runner daemon: it dials the coordinator, and hands each frame to the actor that it is for."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Iterable
from functools import partial

from actors.actor import Alarm
from actors.ids import turn_of_run
from actors.inspection import stuck
from actors.session.actor import Session
from actors.session.places import Places
from actors.session.ports import Ports, Reconnected, Shutdown, address_of
from actors.session.runs import caller_of
from actors.supervisor import Supervisor
from protocol import frames, systemd
from protocol.dialer import Dialer
from protocol.errors import NotFound, Refusal
from protocol.home import Home
from protocol.identity import Identity
from protocol.ids import new_id
from protocol.link import BEAT
from protocol.lock import holder, only_one
from protocol.loop import run_daemon
from runner.config import RunnerConfig, load_config, remove_project
from runner.files import FILES, Downloads, FilesPort, clear_drafts, is_name
from runner.inspector import Inspector
from runner.journal import Journal
from runner.launcher import Launcher
from runner.leftovers import Leftovers
from runner.orphans import MARKS
from runner.sweeper import SWEEPER, Sweeper, SweeperPorts
from runner.tools import ToolServer
from runner.workspaces.service import Workspaces

log = logging.getLogger(__name__)

ACTIVITY_AT_ONCE = 16  # frames of a backlog that are on their way
DRAIN = 10.0  # seconds for every session to close
ENROLMENT = 5.0  # seconds to wait for a coordinator on this home to enrol its runner
PRUNE = 3600.0  # seconds between prunings of the journal

_LINE = "room=%s chain=%s turn=%s session=%s state=%s"


def run(home: Home) -> None:
    """Serve until SIGTERM or SIGINT. Only on the main thread."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    with only_one(home, "runner"):
        MARKS.take_over(home.root)  # before dialling, or a Stop could be confirmed while an orphan lives
        run_daemon(_serve(home, load_config(home), _identity(home)))


async def _serve(home: Home, config: RunnerConfig, identity: Identity) -> None:
    async with contextlib.AsyncExitStack() as stack:
        runner, loop = RunnerService(home, config, identity, stack), asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, runner.ending.set)
        loop.add_signal_handler(signal.SIGINT, runner.ending.set)
        loop.add_signal_handler(signal.SIGHUP, runner.reload)
        stack.enter_context(systemd.watchdog(runner.stuck))
        # Not on connecting: a machine must finish booting while its coordinator is down.
        systemd.notify("READY=1")
        while not runner.ending.is_set():
            more_to_prune = runner.journal.prune(time.time())
            if not more_to_prune:
                runner.workspaces.folders.prune()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(runner.ending.wait(), 0.1 if more_to_prune else PRUNE)
        systemd.notify("STOPPING=1")
    if runner.rejection:
        if runner.rejection.deleted:
            runner.leftovers.erase_everything(runner.rejection.deleted.erase)
        raise Refusal(runner.rejection.reason)


def _identity(home: Home) -> Identity:
    began = time.monotonic()
    while True:
        try:
            return Identity.load(home)
        except NotFound:
            # A coordinator that was started in the same breath may not even hold its lock yet.
            patience = ENROLMENT if holder(home, "coordinator") else ENROLMENT / 2
            if time.monotonic() > began + patience:
                raise
            time.sleep(0.05)


class RunnerService:
    """Starts in layers, which `stack` unwinds in reverse. The link calls the four methods of a `Guest`."""

    def __init__(
        self, home: Home, config: RunnerConfig, identity: Identity, stack: contextlib.AsyncExitStack
    ) -> None:
        self.rejection: frames.Rejected | None = None
        self.ending = asyncio.Event()
        self.pace = frames.QUICKEST_PACE
        self._home = home
        self._process = new_id()
        self._closing = False
        self._restored: float | None = None
        self._chains: dict[str, str | None] = {}  # of the runs that have no outcome yet
        self.journal = Journal(home.runner_state / "journal.db")
        stack.callback(self.journal.close)
        self.journal.fail_open("the runner died during this turn")
        self.journal.commit()
        clear_drafts(home.room_files)
        self._link = Dialer(self, identity)
        stack.push_async_callback(self._link.close)
        self._actors = Supervisor(
            {
                "session": lambda world, address: Session(world, address, self._ports),
                "files": lambda world, address: Downloads(world, address, home.room_files, self._link.send),
                "sweeper": lambda world, address: Sweeper(world, address, sweeper_ports),
            },
            self.journal.commit,
            asyncio.get_running_loop(),
            time.monotonic,  # so that a jump of the wall clock moves no session's timer
        )
        stack.callback(self._actors.close)
        tools = ToolServer(home.runner_state / "tools.sock", self._actors)
        stack.push_async_callback(tools.close)
        self._launcher = Launcher(home, config, tools, self._link.send)
        self.workspaces = Workspaces(home, self._launcher, self._tell_session, self._link.send)
        stack.push_async_callback(self.workspaces.close)
        self.leftovers = Leftovers(home, self._launcher.transcripts)
        sweeper_ports = SweeperPorts(
            self.leftovers, self.journal, self._drop_project, self.workspaces.erase, self._link.send
        )
        places = Places(config.max_room_sessions)
        self._ports = Ports(
            self, self.journal, self._launcher, FilesPort(self._actors), places, self._process
        )
        self._inspector = Inspector(
            home.inspector,
            identity.name,
            self._actors,
            lambda: ("online" if self._link.welcome else "offline", places.limit),
        )
        stack.callback(self._inspector.close)
        stack.push_async_callback(self._drain)
        log.info("runner %s is dialling %s", identity.name, identity.address)

    def reload(self) -> None:
        with systemd.reloading():
            config = load_config(self._home)
            self._launcher.configure(config)
            self.workspaces.folders.configure(config)
            self._ports.places.resize(self._actors, config.max_room_sessions)
            self._tell_sessions(Alarm())  # their idle time may have changed
            self._link.send(self._launcher.troubles.make_offer())

    def _drop_project(self, name: str) -> None:
        """If this fails, the coordinator goes on ignoring the project for as long as it is offered."""
        if name in self._launcher.config.projects:
            try:
                remove_project(self._home, name)
            except (Refusal, OSError) as error:
                log.error("project %s was deleted, but is still in runner.toml: %s", name, error)
            self.reload()
        else:
            self._link.send(self._launcher.troubles.make_offer())  # the coordinator waits for an offer
        self._launcher.vault.forget(name)
        self.workspaces.folders.prune()

    def stuck(self, seconds: float) -> list[str]:
        return stuck(self._actors, seconds)

    def send(self, frame: frames.ToRoom) -> None:
        """The sessions' link."""
        self._actors.after_commit(partial(self._send_now, frame))

    def _send_now(self, frame: frames.ToRoom) -> None:
        """The log gets each run's beginning and end, and none of its text."""
        if type(frame) is frames.Ended and frame.outcome == "failed" and not frame.reached:
            # First, so that the room can say what is wrong with the project in each reader's language.
            self._report_troubles(self._launcher.config.projects)
        self.workspaces.gate.send(frame)
        if type(frame) is frames.Ended:
            state, chain = str(frame.outcome), self._chains.pop(frame.run, None)
        elif type(frame) is frames.Began:
            state, chain = "running", self._chains.get(frame.run)
        else:
            return
        log.info(_LINE, frame.room, chain or "-", turn_of_run(frame.run), frame.session, state)

    def _report_troubles(self, projects: Iterable[str]) -> None:
        troubles = self._launcher.troubles
        troubles.look_at(projects)
        if troubles.have_changed_since_last_offer:
            self._link.send(troubles.make_offer())

    def hello(self) -> frames.Hello:
        return frames.Hello(
            frames.VERSION, self._process, self.journal.id, self._launcher.troubles.make_offer()
        )

    def received(self, frame: frames.ToRunner) -> None:
        match frame:
            case frames.SessionFrame():
                self._route(frame)
            case frames.Ack():
                self.journal.acknowledge(frame.run)
            case frames.Stored():
                self.journal.forget_activity(frame.run, frame.frame)
                self._send_activity_again(1)
            case frames.ToolResult() if caller_of(frame) in self._actors.running("session"):
                self._actors.tell(caller_of(frame), frame)
            case frames.ChunkTaken():
                self._launcher.sharing.hear(frame)
            case frames.Chunk():
                self._actors.tell(FILES, frame)
            case frames.Sweep() | frames.Discard():
                self._actors.tell(SWEEPER, frame)
            case frames.DoJob():
                self.workspaces.jobs.take(frame)
            case frames.Filed():
                self.workspaces.outbox.filed(frame.id)
            case frames.Welcome():
                self._welcomed(frame)
            case frames.Pace():
                self.pace = frame.seconds
            case frames.PanelSecrets():
                self._launcher.vault.learn_panel_secrets(frame.project, frame.secrets)
            case frames.FindSession():
                self._link.send(frames.SessionSought(frame.id, self._launcher.lacks_session(frame)))
            case frames.Inspect():
                self._inspect(frame)
            case frames.Rejected():
                self.rejection = frame
                self.ending.set()

    def dropped(self) -> None:
        log.info("lost the coordinator; running turns go on")

    def tick(self) -> None:
        self.journal.flush()
        self._launcher.vault.read_dotenv_files()
        self._report_troubles(self._launcher.troubles.troubled_projects)
        self.workspaces.outbox.resend()
        for ended in self.journal.unacknowledged(older_than=BEAT):
            self._link.send(ended)
        self._send_activity_again(ACTIVITY_AT_ONCE)

    def _send_activity_again(self, most: int) -> None:
        """Each acknowledgement lets one more frame go, so that a long backlog cannot flood the link."""
        for activity in self.journal.activity_to_send_again(most, older_than=BEAT):
            self._link.send(activity)

    def _inspect(self, asked: frames.Inspect) -> None:
        """It looks at every process of the machine, which is too slow for the loop."""
        looking = asyncio.get_running_loop().run_in_executor(None, self._inspector.inspect, asked.name)
        looking.add_done_callback(lambda done: self._link.send(frames.Inspection(asked.id, done.result())))

    def _route(self, frame: frames.SessionFrame) -> None:
        if not (is_name(frame.room) and is_name(frame.session)):
            reason = f"room {frame.room!r} and session {frame.session!r} cannot be names of folders"
            if not isinstance(frame, frames.Start):
                raise frames.BadFrame(reason)
            self._link.send(
                frames.Ended(frame.room, frame.session, frame.run, "failed", False, reason=reason)
            )
            return
        self.workspaces.gate.receive(frame)

    def _tell_session(self, frame: frames.SessionFrame) -> None:
        session = address_of(frame.room, frame.session)
        if self._closing and isinstance(frame, frames.Start | frames.Check):
            if isinstance(frame, frames.Start) or frame.process == self._process:
                self._actors.tell(session, Shutdown(frame.run))
            return
        if isinstance(frame, frames.Start):
            self._chains[frame.run] = frame.chain
        self._actors.tell(session, frame)

    def _welcomed(self, welcome: frames.Welcome) -> None:
        log.info("connected to the coordinator")
        if self._restored not in (None, welcome.restored):
            log.warning("the coordinator was restored from a backup: closing every session")
            self._tell_sessions(Shutdown())  # it cannot stop work that it has never heard of
        self._restored, self.pace = welcome.restored, frames.QUICKEST_PACE
        self.workspaces.outbox.resend(older_than=0)
        self.journal.outbox.make_all_due()
        self._send_activity_again(ACTIVITY_AT_ONCE)
        # First, so that `Ended` goes before `Stopped`.
        for ended in self.journal.unacknowledged():
            self._link.send(ended)
        for stop in welcome.stops:
            self._route(stop)
        self._tell_sessions(Reconnected())
        self._actors.tell(FILES, Reconnected())
        self._launcher.repeat_reports()

    def _tell_sessions(self, message: object) -> None:
        for address in self._actors.running("session"):
            self._actors.tell(address, message)

    async def _drain(self) -> None:
        self._closing = True
        self.workspaces.gate.give_up_waiting_starts()
        deadline = time.monotonic() + DRAIN
        while self._actors.running("session") and time.monotonic() < deadline:
            self._tell_sessions(Shutdown())  # again, for a session that has failed meanwhile
            await asyncio.sleep(0.02)

"""The coordinator's end of the link: who is connected, and where each frame goes."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from actors.actor import Address
from actors.room.commands import FromRunner, Recheck, RunnerBack
from actors.supervisor import Supervisor
from coordinator import sweeping
from coordinator.clock import AwakeClock
from coordinator.config import CoordinatorConfig
from coordinator.credentials import Credentials
from coordinator.directory import Directory
from coordinator.files import Files
from coordinator.keys import Keys
from coordinator.pacing import Pacing
from coordinator.shared_files import SharedFiles
from coordinator.store.store import Store
from protocol import frames
from protocol.changes import Job, JobResult
from protocol.errors import Refusal
from protocol.ids import new_id
from protocol.link import SILENCE, is_key
from protocol.listener import Listener

log = logging.getLogger(__name__)

# A connected runner has this long to answer, before another process with its key replaces it.
PING_TIMEOUT_SECONDS = 3.0
SWEEP_AGAIN = 60.0  # seconds between reminders to a runner that has yet to erase something
REVOKED = "this runner's key has been revoked: enrol it again"
DELETED = "this runner has been deleted, and has erased what it held of the rooms"


@dataclass
class _Peer:
    key: str
    route: bytes
    hello: frames.Hello
    heard: float  # by the `AwakeClock`
    owed: dict[str, int] = field(default_factory=dict)  # the epoch of each Stop that it must confirm first
    rival: "_Peer | None" = None


class Hub:
    def __init__(
        self,
        config: CoordinatorConfig,
        keys: Keys,
        store: Store,
        directory: Directory,
        credentials: Credentials,
        files: Files,
        supervisor: Supervisor,
        tell_panels: Callable[[], None],
    ) -> None:
        self._store, self._directory, self._files, self._supervisor = store, directory, files, supervisor
        self._credentials, self._restored, self._tell_panels = credentials, keys.restored, tell_panels
        self._peers: dict[str, _Peer] = {}
        self._online: set[str] = set()
        self._last_heard: dict[str, float] = {}
        self._pacing = Pacing()
        self._shared_files = SharedFiles(store, files, self.send)
        self._clock = AwakeClock()
        self._started = self._clock.now()
        self._probe_again = False
        self._sweeps_again_at = self._started + SWEEP_AGAIN
        self._rooms: set[str] = set()  # known to exist
        self._awaited_answers: dict[tuple[str, str], asyncio.Future[Any]] = {}  # by runner and id
        self._chunk_reader = ThreadPoolExecutor(1, "chunks")  # one thread, so that chunks keep their order
        self.listener = Listener(self, config.link_host, config.link_port, keys.link_secret)

    def send(self, runner: str, frame: frames.ToRunner) -> None:
        """The frame leaves only once the round that made it is on disk."""
        data = frames.encode(frame)
        self._supervisor.after_commit(lambda: self._send(runner, data))

    def silent_since(self, runner: str) -> float | None:
        if runner in self._online:
            return None
        peer = self._peers.get(runner)  # it is connected, and has yet to confirm a Stop
        return self._clock.on_the_wall(peer.heard if peer else self._last_heard.get(runner, self._started))

    def recheck_rooms(self) -> None:
        """Tells the rooms that people, projects or runners have changed.

        It uses `tell`, because a message sent with `ask` is dropped if it times out.
        """
        self._tell_all(Recheck())

    async def inspect(self, runner: str, name: str | None) -> list[frames.ActorInfo]:
        answer: frames.Inspection = await self._ask(runner, frames.Inspect(new_id(), name))
        return answer.actors

    async def do_job(self, runner: str, job: Job) -> JobResult:
        answer: frames.JobDone = await self._ask(runner, frames.DoJob(new_id(), job))
        return answer.result

    async def lacks_session(self, runner: str, project: str, session: str) -> bool:
        question = frames.FindSession(new_id(), project, session, self._directory.secrets(project))
        answer: frames.SessionSought = await self._ask(runner, question)
        return answer.is_missing

    async def _ask(self, runner: str, question: frames.Inspect | frames.DoJob | frames.FindSession) -> Any:
        """The caller cancels this if no answer comes."""
        key = (runner, question.id)
        self._awaited_answers[key] = asyncio.get_running_loop().create_future()
        self.send(runner, question)
        try:
            return await self._awaited_answers[key]
        finally:
            del self._awaited_answers[key]

    def cut(self, runner: str) -> None:
        """Stops talking to a runner whose key is revoked.

        ZeroMQ cannot close one connection, so nothing more is sent to it or accepted from it instead.
        """
        if peer := self._peers.get(runner):
            self._turn_away(peer.route, peer.key)
            self._go_offline(runner)

    def sweep(self) -> None:
        """Have every connected runner erase what has been deleted."""
        for runner in list(self._peers):
            self.send(runner, sweeping.sweep_for(self._store, runner))

    def tell_secrets(self, project: str) -> None:
        """Only the project's own runner is told."""
        runner = self._directory.projects[project].runner
        if runner in self._peers and (secrets := self._directory.secrets(project)):
            self.send(runner, frames.PanelSecrets(project, secrets))

    def _tell_all_secrets(self, runner: str) -> None:
        for project in self._directory.projects.values():
            if project.runner == runner:
                self.tell_secrets(project.name)

    def knows(self, key: str) -> bool:
        find = self._credentials.find
        return bool(self._directory.runner_with(key) or find("runner", key) or find("deleted-runner", key))

    def received(self, key: str, route: bytes, frame: frames.ToCoordinator) -> None:
        if isinstance(frame, frames.Enrol):
            self._enrol(key, route, frame.public_key)
        elif not (runner := self._directory.runner_with(key)):
            self._turn_away(route, key)
        elif isinstance(frame, frames.Hello):
            self._hello(runner.name, _Peer(key, route, frame, self._clock.now()))
        elif (peer := self._peers.get(runner.name)) and peer.route == route:
            peer.heard = self._clock.now()
            self._route(runner.name, peer, frame)
        else:
            self.listener.send(route, frames.encode(frames.Unknown()))

    def dropped(self) -> None:
        self._probe()
        self._probe_again = True  # ZeroMQ may say so before its socket knows

    def tick(self) -> None:
        if self._probe_again:
            self._probe_again = False
            self._probe()
        if self._pacing.adjust():
            for runner in list(self._peers):
                self.send(runner, frames.Pace(self._pacing.seconds))
        now = self._clock.now()
        if now >= self._sweeps_again_at:
            self._sweeps_again_at = now + SWEEP_AGAIN
            for runner in filter(self._store.erasures, list(self._peers)):
                self.send(runner, sweeping.sweep_for(self._store, runner))
        for runner, peer in list(self._peers.items()):
            if now - peer.heard > SILENCE or (peer.rival and now - peer.rival.heard > PING_TIMEOUT_SECONDS):
                self._lose(runner)

    def _probe(self) -> None:
        """Finds out which connection has closed. ZeroMQ reveals that only when a send to it fails."""
        for runner in list(self._peers):
            self._send(runner, frames.encode(frames.Ping()))

    def _enrol(self, invited: str, route: bytes, key: str) -> None:
        if not (invitation := self._credentials.redeem("runner", invited)):
            self._reject(route, "this invitation is used or expired: `otagh runner invite` makes another")
        elif not is_key(key) or key == invited or self.knows(key):
            self._reject(route, "that is not a new key")
        else:
            self._directory.set_runner_key(invitation.label, key)
            log.info("runner %s is enrolled", invitation.label)
            self.listener.send(route, frames.encode(frames.Enrolled()))

    def _hello(self, runner: str, new: _Peer) -> None:
        old = self._peers.get(runner)
        if new.hello.version != frames.VERSION:
            versions = f"protocol {new.hello.version}, and the coordinator {frames.VERSION}"
            self._reject(new.route, f"this runner speaks {versions}: install the same Otagh on both")
        elif old and old.hello.process != new.hello.process:
            old.rival = new
            self._send(runner, frames.encode(frames.Ping()))
        else:
            self._welcome(runner, new)

    def _welcome(self, runner: str, peer: _Peer) -> None:
        self._go_offline(runner)
        # Before the offer, which cancels the erasure of a project that the runner no longer has.
        sweep = sweeping.sweep_for(self._store, runner)
        try:
            self._directory.offered(runner, peer.hello.offer, peer.hello.journal, peer.hello.process)
        except Refusal as refusal:
            self._reject(peer.route, str(refusal))
            return
        stops = [order.frame for order in self._store.stop_orders_for(runner)]
        peer.owed = {stop.session: stop.epoch for stop in stops}
        self._peers[runner] = peer
        self._send(runner, frames.encode(frames.Welcome(stops, self._restored)))
        if self._pacing.seconds != frames.QUICKEST_PACE:
            self.send(runner, frames.Pace(self._pacing.seconds))
        self._send(runner, frames.encode(sweep))
        self._tell_all_secrets(runner)
        self._go_online(runner)

    def _go_online(self, runner: str) -> None:
        if runner not in self._online and runner in self._peers and not self._peers[runner].owed:
            log.info("runner %s is connected", runner)
            self._online.add(runner)
            self._tell_all(RunnerBack(runner))

    def _go_offline(self, runner: str) -> None:
        if peer := self._peers.pop(runner, None):
            log.info("runner %s is offline", runner)
            self._last_heard[runner] = peer.heard
            self._online.discard(runner)
            self.recheck_rooms()

    def _lose(self, runner: str) -> None:
        rival = self._peers[runner].rival
        self._go_offline(runner)
        if rival and self._directory.runners[runner].key:
            self._welcome(runner, rival)

    def _route(self, runner: str, peer: _Peer, frame: frames.ToCoordinator) -> None:
        match frame:
            case frames.Progress():
                self._pacing.note_portion(frame.run, frame.offset)
                self._to_room(runner, frame)
            case frames.SessionFrame():
                self._to_room(runner, frame)
                if isinstance(frame, frames.Stopped) and frame.epoch >= peer.owed.get(frame.session, 0):
                    peer.owed.pop(frame.session, None)
                    self._go_online(runner)
            case frames.Beat() if peer.rival:
                advice = "stop one of them, or enrol this one under its own name"
                self._reject(peer.rival.route, f"another runner is connected as {runner}: {advice}")
                peer.rival = None
            case frames.Offer():
                self._directory.offered(runner, frame)
                self._tell_all_secrets(runner)
                self.recheck_rooms()
            case frames.Quota():
                if self._directory.read_quota(runner, frame):
                    self._tell_all(Recheck())
            case frames.Commands():
                self._directory.note_commands(runner, frame)
            case frames.Holdings():
                self.send(runner, sweeping.judge(self._store, self._directory, runner, frame))
            case frames.SharedChunk():
                self._shared_files.take(runner, frame)
            case frames.Fetch():
                self._fetch(runner, frame)
            case frames.Report():
                self._to_room(runner, frame)
            case frames.Inspection() | frames.JobDone() | frames.SessionSought():
                answer = self._awaited_answers.get((runner, frame.id))
                if answer and not answer.done():
                    answer.set_result(frame)

    def _to_room(self, runner: str, frame: frames.ToRoom | frames.AnyReport) -> None:
        if frame.room in self._rooms or self._store.room(frame.room):
            self._rooms.add(frame.room)
            self._supervisor.tell(Address("room", frame.room), FromRunner(runner, frame))
        # The room no longer exists, as after a restore. Without an answer the runner would repeat this for
        # ever.
        elif isinstance(frame, frames.Ended):
            self._send(runner, frames.encode(frames.Ack(frame.run)))
        elif isinstance(frame, frames.Activity):
            self._send(runner, frames.encode(frames.Stored(frame.run, frame.totals.frames)))
        elif isinstance(frame, frames.Report):
            self._send(runner, frames.encode(frames.Filed(frame.id)))

    def _fetch(self, runner: str, fetch: frames.Fetch) -> None:
        projects = self._directory.projects
        if all(projects[member.project].runner != runner for member in self._store.members(fetch.room)):
            refusal = "this runner has no member in that room"
            self.send(runner, frames.Chunk(fetch.file, fetch.offset, b"", refusal))
            return
        reading = asyncio.get_running_loop().run_in_executor(
            self._chunk_reader, self._files.chunk, fetch.room, fetch.file, fetch.offset
        )
        reading.add_done_callback(lambda _: self.send(runner, reading.result()))

    def _send(self, runner: str, data: bytes) -> None:
        # After one lost frame nothing more is sent, until a new hello has both ends catch up.
        if (peer := self._peers.get(runner)) and not self.listener.send(peer.route, data):
            self._lose(runner)

    def _turn_away(self, route: bytes, key: str) -> None:
        """Rejects a connection whose key no longer belongs to any runner."""
        if deleted := self._credentials.find("deleted-runner", key):
            self._reject(route, DELETED, sweeping.sweep_for(self._store, deleted.label))
        else:
            self._reject(route, REVOKED)

    def _reject(self, route: bytes, reason: str, last_sweep: frames.Sweep | None = None) -> None:
        log.warning("refused a runner: %s", reason)
        self.listener.send(route, frames.encode(frames.Rejected(reason, last_sweep)))

    def _tell_all(self, message: object) -> None:
        """Tells every loaded room. A room that has work is always loaded, so the others need not be told."""
        for address in self._supervisor.running("room"):
            self._supervisor.tell(address, message)
        self._tell_panels()

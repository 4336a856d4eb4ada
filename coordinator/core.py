"""The coordinator's parts, put together in layers and taken apart in reverse."""

import asyncio
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

from actors.actor import Actor, Address, World
from actors.chain import Chain
from actors.inspection import InspectionSocket, flat, inspect
from actors.ports import Ports
from actors.room.actor import RoomActor
from actors.room.commands import Recheck
from actors.supervisor import Factory, Supervisor
from actors.workspace import Workspace
from coordinator.channels.bridge.control import Bridge
from coordinator.channels.notifier import Notifier
from coordinator.config import CoordinatorConfig
from coordinator.credentials import Credentials
from coordinator.directory import Directory
from coordinator.feed import Feed
from coordinator.files import Files
from coordinator.hub import Hub
from coordinator.keys import load_keys, make_keys
from coordinator.scrubber import Scrubber
from coordinator.sealer import Sealer
from coordinator.store import upkeep
from coordinator.store.database import Database
from coordinator.store.store import Store
from coordinator.throttle import Throttle
from coordinator.triggers.deliveries import Deliveries
from coordinator.triggers.scheduler import Scheduler
from coordinator.turnlog import TurnLog
from protocol.errors import Overloaded
from protocol.home import Home

PATIENCE = 30  # seconds that an edge waits for a room


class Core:
    """It is built on the running loop."""

    def __init__(self, home: Home, config: CoordinatorConfig, closing: ExitStack) -> None:
        self.home, self.config = home, config
        make_keys(home)
        self.keys = load_keys(home)
        database = Database(home.database)
        closing.callback(database.close)
        self.store = Store(database)
        self.credentials = Credentials(self.store)
        self.directory = Directory(self.store, config.plan, self.keys.vault)
        self.sealer = Sealer(self.keys.vault)
        self.files = Files(home.coordinator_state / "files", self.store)
        self.scrubber = Scrubber(self.store, self.files)
        self.throttle = Throttle()
        self.planning = asyncio.Lock()  # held while the number of open rooms may change
        loop = asyncio.get_running_loop()
        factories: dict[str, Factory] = {
            "room": self._room,
            "chain": partial(Chain, store=self.store),
            "project": partial(Workspace, store=self.store, directory=self.directory),
        }
        self.supervisor = Supervisor(factories, database.commit, loop)
        database.in_round = lambda: self.supervisor.in_round
        database.call_on_loop = loop.call_soon_threadsafe
        self.feed = Feed(self.store, self.supervisor.after_commit)
        self.turn_log = TurnLog(self.feed, self.store.live_turns(), self.supervisor.after_commit)
        self.hub = Hub(
            config,
            self.keys,
            self.store,
            self.directory,
            self.credentials,
            self.files,
            self.supervisor,
            self.feed.signal_change_soon,
        )
        closing.callback(self.hub.listener.close)
        closing.callback(self.supervisor.close)
        inspection = InspectionSocket(
            home.coordinator_inspector, lambda name: flat("coordinator", inspect(self.supervisor, name))
        )
        closing.callback(inspection.close)
        closing.callback(loop.create_task(upkeep.keep_indexing(self.store)).cancel)
        closing.callback(loop.create_task(upkeep.keep_checkpointing(database)).cancel)
        self.notifier, self.bridge = Notifier(self), Bridge(self)
        closing.callback(self.bridge.close)
        closing.callback(self.notifier.close)
        self.scheduler = Scheduler(self.store, self.feed, self.ask, time.time)
        closing.callback(self.scheduler.close)
        self.deliveries = Deliveries(self)
        closing.callback(loop.create_task(self.scrubber.run()).cancel)

    def _room(self, world: World, address: Address) -> Actor:
        return RoomActor(world, address, Ports(self.store, self.directory, self.hub, self.turn_log))

    def start(self) -> None:
        for room in self.store.rooms_with_work():
            self.supervisor.tell(Address("room", room), Recheck())
        self.bridge.start()
        self.notifier.reload()
        self.scheduler.start()

    async def ask(self, room: str, message: object) -> Any:
        try:
            async with asyncio.timeout(PATIENCE):
                return await self.supervisor.ask(Address("room", room), message)
        except TimeoutError:
            raise Overloaded(
                "room {room} did not answer in {seconds} s: see `otagh actors`",
                code="room-unanswered",
                room=room,
                seconds=PATIENCE,
            ) from None

    async def recheck(self) -> None:
        """Returns once no room can act on the rights, or the runners, that there were before."""
        self.feed.recheck_all_watchers()
        rooms = self.supervisor.running("room")
        self.hub.recheck_rooms()
        await asyncio.gather(
            *(self.ask(address.name, Recheck()) for address in rooms), return_exceptions=True
        )

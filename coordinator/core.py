"""The coordinator's parts, put together in layers and taken apart in reverse."""

import asyncio
from contextlib import ExitStack
from functools import partial
from typing import Any

from actors.actor import Actor, Address, World
from actors.chain import Chain
from actors.ports import Ports
from actors.project import Project
from actors.room.actor import RoomActor
from actors.room.commands import Recheck
from actors.supervisor import Supervisor
from coordinator.config import CoordinatorConfig
from coordinator.credentials import Credentials
from coordinator.directory import Directory
from coordinator.feed import Feed
from coordinator.files import Files
from coordinator.hub import Hub
from coordinator.keys import load_keys, make_keys
from coordinator.store.database import Database
from coordinator.store.store import Store
from coordinator.throttle import Throttle
from coordinator.turnlog import TurnLog
from protocol.errors import Overloaded
from protocol.home import Home

PATIENCE = 30  # seconds that an edge waits for a room


class Core:
    def __init__(self, home: Home, config: CoordinatorConfig, closing: ExitStack) -> None:
        self.home, self.config = home, config
        make_keys(home)
        self.keys = load_keys(home)
        database = Database(home.database)
        closing.callback(database.close)
        self.store = Store(database)
        self.credentials = Credentials(self.store)
        self.directory = Directory(self.store, config.plan, self.keys.vault)
        self.files = Files(home.coordinator_state / "files", self.store)
        self.feed = Feed(self.store)
        self.turn_log = TurnLog(self.feed, self.store.live_turns())
        self.throttle = Throttle()
        self.planning = asyncio.Lock()  # held while the number of open rooms may change
        self.supervisor = Supervisor(
            {
                "room": self._room,
                "chain": partial(Chain, store=self.store),
                "project": partial(Project, store=self.store),
            }
        )
        self.hub = Hub(
            config,
            self.keys,
            self.store,
            self.directory,
            self.credentials,
            self.files,
            self.supervisor,
            self.feed.stir_soon,
        )
        closing.callback(self.hub.listener.close)
        closing.callback(self.supervisor.close)

    def _room(self, world: World, address: Address) -> Actor:
        return RoomActor(world, address, Ports(self.store, self.directory, self.hub, self.turn_log))

    def start(self) -> None:
        for room in self.store.rooms_with_work():
            self.supervisor.tell(Address("room", room), Recheck())
        self.hub.listener.start()

    def stuck(self, seconds: float) -> list[str]:
        return self.supervisor.stuck(seconds) + self.hub.listener.stuck(seconds)

    async def ask(self, room: str, message: object) -> Any:
        try:
            async with asyncio.timeout(PATIENCE):
                return await asyncio.wrap_future(self.supervisor.ask(Address("room", room), message))
        except TimeoutError:
            raise Overloaded(f"room {room} did not answer in {PATIENCE} s: see `otagh actors`") from None

    async def recheck(self) -> None:
        """Returns once no room can act on the rights, or the runners, that there were before."""
        self.feed.doubt_all()
        asks = [self.ask(address.name, Recheck()) for address in self.supervisor.running("room")]
        await asyncio.gather(*asks, return_exceptions=True)  # a room that failed checks as it loads again

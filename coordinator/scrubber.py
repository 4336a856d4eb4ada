"""Finishes each deletion on the coordinator's disk: the attachments, and the database's own bytes."""

import asyncio
import logging
import sqlite3
import time

from coordinator.files import Files
from coordinator.store import deleting
from coordinator.store.store import Store

log = logging.getLogger(__name__)

REST_FACTOR = 4  # a scrub holds up every room, so the next one waits this many times as long as it took
WAIT_FOR_READERS = 0.05  # seconds between tries at the write-ahead log
RETRY = 60.0  # seconds after a failure, such as a full disk
QUICK_TO_REBUILD = 8 << 20  # bytes of database, which take about as long as a Stop may
LONGEST_WAIT_FOR_REST = 900.0  # seconds for which the scrub of a larger one waits until no turn is running
LOOK_FOR_REST = 0.5  # seconds
PATIENCE = 20.0  # seconds for which a request waits for its scrub


class Scrubber:
    """What is left to do is in the database, so a scrub that a crash cut short is done at the next start."""

    def __init__(self, store: Store, files: Files) -> None:
        self._store, self._database, self._files = store, store.database, files
        self._wanted, self._clean = asyncio.Event(), asyncio.Event()

    async def scrub(self) -> bool:
        """Returns whether all that has been deleted is off the disk by now. If not, the work goes on."""
        self._clean.clear()
        self._wanted.set()
        try:
            async with asyncio.timeout(PATIENCE):
                return await self._clean.wait()
        except TimeoutError:
            return False

    async def run(self) -> None:
        while True:
            self._wanted.clear()
            try:
                rest = await self._scrub_once()
            except (sqlite3.Error, OSError) as error:
                log.error("deleted data is still on the disk, and will be tried again: %s", error)
                await asyncio.sleep(RETRY)
                continue
            if not self._wanted.is_set():
                self._clean.set()
            await asyncio.sleep(rest)
            await self._wanted.wait()

    async def _scrub_once(self) -> float:
        """Returns the seconds to rest."""
        database = self._database
        if not (latest := deleting.latest_leftover(database)):
            return 0
        await asyncio.to_thread(self._files.remove, deleting.leftover_files(database))
        await self._wait_until_no_stop_would_be_delayed()
        began = time.monotonic()
        deleting.rebuild(database)
        rest = (time.monotonic() - began) * REST_FACTOR
        while not deleting.empty_log(database):
            await asyncio.sleep(WAIT_FOR_READERS)
        deleting.forget_leftovers(database, latest)
        return rest

    async def _wait_until_no_stop_would_be_delayed(self) -> None:
        """Nothing can be committed while the file is written anew, not even a Stop."""
        if self._database.size <= QUICK_TO_REBUILD:
            return
        deadline = time.monotonic() + LONGEST_WAIT_FOR_REST
        while time.monotonic() < deadline and any(
            turn.state == "running" for turn in self._store.live_turns()
        ):
            await asyncio.sleep(LOOK_FOR_REST)

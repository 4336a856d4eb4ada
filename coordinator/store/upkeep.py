"""Work on the database that is done in the background, so that no turn and no Stop has to wait for it."""

import asyncio
import logging
import sqlite3

from coordinator.store.database import Database
from coordinator.store.store import Store

log = logging.getLogger(__name__)

INDEX_EVERY = 5.0  # seconds between looks for messages that the search index lacks
INDEX_PAUSE = 0.02  # seconds between two portions of them
COMMITS_FOR_A_CHECKPOINT = 40
LOOK_WHILE_BUSY, LOOK_WHILE_QUIET = 0.05, 1.0  # seconds between looks at the number of commits


async def keep_indexing(store: Store) -> None:
    """Fill the search index a little at a time, so that a search seldom has to."""
    while True:
        await asyncio.sleep(INDEX_EVERY)
        try:
            while store.index_some():
                await asyncio.sleep(INDEX_PAUSE)
        except sqlite3.Error as error:
            log.error("cannot add to the search index: %s", error)


async def keep_checkpointing(database: Database) -> None:
    """Copies the write-ahead log into the database from a worker thread.

    Otherwise SQLite would copy many megabytes during some commit, and stall the loop.
    """
    at_last_look = at_last_checkpoint = database.commits
    while True:
        is_busy, at_last_look = database.commits > at_last_look, database.commits
        await asyncio.sleep(LOOK_WHILE_BUSY if is_busy else LOOK_WHILE_QUIET)
        if database.commits >= at_last_checkpoint + COMMITS_FOR_A_CHECKPOINT:
            at_last_checkpoint = database.commits
            try:
                await asyncio.to_thread(database.checkpoint)
            except sqlite3.Error as error:
                log.error("cannot checkpoint the database: %s", error)

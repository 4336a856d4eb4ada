"""Fetches the bot's updates by long polling, and has each one handled once."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace
from telegram import Update

from coordinator.channels.bridge.acts import Acts
from coordinator.channels.bridge.carrier import ChatCarrier
from coordinator.channels.bridge.client import BotClient, SlowDown
from coordinator.core import Core
from protocol.errors import Refusal

log = logging.getLogger(__name__)

POLL_SECONDS = 25
FIRST_RETRY, LONGEST_RETRY = 1.0, 30.0
IDLE_SECONDS = 0.5  # at least this lies between two polls that bring nothing new
ALBUM_SECONDS = 1.0  # the photos of an album come as separate updates, within about this time
REMEMBERED = 300  # updates; one poll brings at most 100


def _album_or_update(update: Update) -> str | int:
    return (update.message and update.message.media_group_id) or update.update_id


def _not_stored(failure: sqlite3.Error) -> Refusal:
    return Refusal("an update could not be stored ({why})", code="bot-update-not-stored", why=str(failure))


class Poller:
    def __init__(self, core: Core, api_url: str, token: str) -> None:
        self._core = core
        self.client = BotClient(api_url, token)
        self.carrier = ChatCarrier(core, self.client)
        self._acts = Acts(core, self.client, self.carrier)

    def start(self) -> None:
        self.task = asyncio.create_task(self._poll())

    async def _poll(self) -> None:
        """An offset is sent only to confirm what has just been handled.

        After a quiet week Telegram numbers its updates afresh, and a standing offset would swallow them.
        """
        bridge, offset, pause = self._core.bridge, None, FIRST_RETRY
        async with self.client:
            while True:
                # After a failure a quick poll shows at once whether it is over.
                seconds, began = 0 if bridge.error else POLL_SECONDS, time.monotonic()
                try:
                    updates = await self._fetch(offset, seconds)
                    bridge.set_error(None)
                    anything_new = await self._handle(updates)
                except (Refusal, sqlite3.Error) as failure:
                    bridge.set_error(failure if isinstance(failure, Refusal) else _not_stored(failure))
                    await asyncio.sleep(max(pause, failure.seconds if isinstance(failure, SlowDown) else 0))
                    pause = min(2 * pause, LONGEST_RETRY)
                    continue
                offset = max(update.update_id for update in updates) + 1 if updates else None
                pause = FIRST_RETRY if seconds else pause
                if not anything_new:
                    await asyncio.sleep(max(0, began + IDLE_SECONDS - time.monotonic()))

    async def _fetch(self, offset: int | None, seconds: int) -> Sequence[Update]:
        updates = await self.client.updates(offset, seconds)
        if updates and isinstance(_album_or_update(updates[-1]), str):
            await asyncio.sleep(ALBUM_SECONDS)
            return await self.client.updates(offset, 0)
        return updates

    async def _handle(self, updates: Sequence[Update]) -> bool:
        """An update is recorded after its act. After a crash between them, the room knows the act's key."""
        anything_new = False
        for _, together in groupby(updates, _album_or_update):
            handled = bot.handled if (bot := self._core.bridge.bot) else []
            if fresh := list(
                {each.update_id: each for each in together if each.update_id not in handled}.values()
            ):
                anything_new = True
                await self._act(fresh)
                if bot := self._core.bridge.bot:
                    handled = [*bot.handled, *(update.update_id for update in fresh)][-REMEMBERED:]
                    self._core.store.commit([replace(bot, handled=handled)])
        return anything_new

    async def _act(self, updates: list[Update]) -> None:
        try:
            if press := updates[0].callback_query:
                await self._acts.pressed(press)
            elif messages := [update.message for update in updates if update.message]:
                await self._acts.written(messages)
        except sqlite3.Error:
            raise  # nothing was done, so the update is fetched again
        except Exception:
            log.exception("an update from Telegram could not be handled, and is skipped")

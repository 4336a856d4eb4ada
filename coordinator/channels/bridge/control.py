"""Sets the bot up, starts and ends its polling, and links people to it by one-time codes."""

import asyncio
import importlib
import re
import secrets
import time
from typing import TYPE_CHECKING, NamedTuple

from actors.records import Credential
from actors.rules.names import fold
from coordinator.channels.records import LINK_LABEL, Bot, Channel, Chat, Language
from coordinator.feed import EVERY_ROOM
from protocol.errors import Conflict, Refusal
from protocol.ids import new_id
from protocol.urls import host_of, is_loopback, origin_of

if TYPE_CHECKING:
    from coordinator.channels.bridge.carrier import ChatCarrier
    from coordinator.channels.bridge.poller import Poller
    from coordinator.core import Core

TELEGRAM_API = "https://api.telegram.org"
CODE_SECONDS = 600
CODE_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"  # none that is easily taken for another
CODE_LENGTH = 12


class LinkCode(NamedTuple):
    code: str
    made_with: Credential
    language: Language
    with_text: bool
    expires: float


class Bridge:
    def __init__(self, core: "Core") -> None:
        self._core = core
        self._codes: dict[str, LinkCode] = {}  # each person's latest
        self._starting: asyncio.Task[None] | None = None
        self._poller: Poller | None = None
        self.error: Refusal | None = None  # why the bot cannot fetch its updates just now

    @property
    def bot(self) -> Bot | None:
        return next(iter(self._core.store.select(Bot)), None)

    def start(self) -> None:
        if bot := self.bot:
            self._starting = asyncio.create_task(self._start_polling(bot))

    def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        if self._poller:
            self._poller.task.cancel()
        self._starting = self._poller = self.error = None

    async def carrier(self) -> "ChatCarrier":
        if starting := self._starting:
            await asyncio.wait([starting])
        if not self._poller:
            raise Refusal(
                "the Telegram bot is not running: see `otagh telegram status`", code="bot-not-running"
            )
        return self._poller.carrier

    def set_error(self, error: Refusal | None) -> None:
        if str(error) != str(self.error):
            self.error = error
            self._core.feed.signal_change(EVERY_ROOM)

    async def _start_polling(self, bot: Bot) -> None:
        try:
            self._poller = await self._new_poller(bot.api_url, self._core.sealer.unseal(bot.sealed_token))
        except Refusal as failure:
            self.set_error(failure)
        else:
            self._poller.start()

    async def _new_poller(self, api_url: str, token: str) -> "Poller":
        """Importing the library and loading certificates are slow, so both happen off the loop."""
        module = await asyncio.to_thread(importlib.import_module, "coordinator.channels.bridge.poller")
        poller: Poller = await asyncio.to_thread(module.Poller, self._core, api_url, token)
        return poller

    # The owner's acts

    async def set_bot(self, token: str, api_url: str) -> None:
        """Nothing changes unless the API accepts the token."""
        try:
            api_url = origin_of(api_url.strip())
        except Refusal as refusal:
            refusal.facts["field"] = "api_url"
            raise
        if api_url.startswith("http:") and not is_loopback(host_of(api_url)):
            raise Refusal(
                "plain HTTP would let the network read the bot's token: use https",
                code="bot-over-http",
                field="api_url",
            )
        if not re.fullmatch(r"[0-9]+:[\w-]+", token := token.strip(), re.ASCII):
            raise Refusal(
                "that is not a bot's token, which looks like 123456:ABC-DEF",
                code="not-a-bot-token",
                field="token",
            )
        async with (await self._new_poller(api_url, token)).client as client:
            id, username = await client.identify()
        bot = Bot(id=id, username=username, api_url=api_url, sealed_token=self._core.sealer.seal(token))
        if (old := self.bot) and (old.id, old.api_url) == (id, api_url):
            bot.handled = old.handled
        else:
            self.remove_bot()
        self._core.store.commit([bot])
        self.close()
        self.start()
        for channel in self.linked():
            self._core.notifier.retry_now(channel.id)

    def remove_bot(self) -> None:
        """The links go too: under another bot or service, a chat's number may be somebody else's."""
        self.close()
        self._codes.clear()
        for channel in self.linked():
            self._core.notifier.remove(channel)
        self._core.store.commit([], self._core.store.select(Bot))

    # Links

    def linked(self) -> list[Channel]:
        return [channel for channel in self._core.store.select(Channel) if channel.chat]

    def channel_of(self, chat: int) -> Channel | None:
        return next((channel for channel in self.linked() if channel.chat and channel.chat.id == chat), None)

    def new_code(self, made_with: Credential, language: Language, with_text: bool) -> LinkCode:
        if not self.bot:
            raise Conflict("no Telegram bot is set up: the owner does that first", code="no-bot")
        code = "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
        made = LinkCode(code, made_with, language, with_text, time.time() + CODE_SECONDS)
        self._codes[made_with.subject] = made
        return made

    def link(self, chat: int, typed: str) -> Channel | None:
        """Use up a code. A chat has one person and a person one chat, so either's earlier link ends."""
        core, typed_bytes = self._core, fold(typed.strip()).encode()
        code = next(
            (c for c in self._codes.values() if secrets.compare_digest(c.code.encode(), typed_bytes)), None
        )
        if not code or code.expires < time.time() or not core.credentials.stands(code.made_with):
            return None
        person, token = code.made_with.subject, code.made_with
        del self._codes[person]
        if core.directory.people[person].removed:
            return None
        for earlier in self.linked():
            if earlier.person == person or (earlier.chat and earlier.chat.id == chat):
                core.notifier.remove(earlier)
        # A link that a token made rests on that token, since it must not outlive the token's revocation.
        if token.kind == "panel":
            issued = core.credentials.find("token", core.credentials.issue("token", person, LINK_LABEL))
            assert issued
            token = issued
        channel = Channel(
            id=new_id(),
            person=person,
            created=time.time(),
            label="Telegram",
            language=code.language,
            with_text=code.with_text,
            chat=Chat(id=chat, token=token.digest),
        )
        core.store.commit([channel])
        core.notifier.reload()
        core.feed.signal_change(EVERY_ROOM, only=person)
        return channel

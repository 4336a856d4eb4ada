"""The Bot API, through python-telegram-bot. Every failure leaves here as a Refusal that holds no token."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import Any, Self, TypeVar

import telegram
from telegram import error
from telegram.constants import FileSizeLimit
from telegram.request import HTTPXRequest

from coordinator.channels.bridge.parts import Block, Part, pack, without_markdown
from protocol.errors import Refusal, TooLarge
from protocol.urls import host_of

T = TypeVar("T")
Buttons = Sequence[Sequence[tuple[str, str]]]  # rows of labels, each with its data of at most 64 bytes

PATIENCE = 10  # seconds for an answer
FILE_PATIENCE = 120
LONGEST_WAIT = 10  # seconds of a `retry_after` that a request sits out; after a longer one it fails

# These log each request's address, and the token is part of it.
for _name in ("httpx", "httpcore", "telegram"):
    logging.getLogger(_name).propagate = False


class RejectedByTelegram(Refusal):
    """The API will never take this request, however often it is tried."""


class SlowDown(Refusal):
    """The API's `retry_after`."""

    def __init__(self, host: str, seconds: float) -> None:
        super().__init__(
            "{host} asks the bot to wait for {seconds} seconds",
            code="bot-slowed",
            host=host,
            seconds=round(seconds),
        )
        self.seconds = seconds


def _keyboard(buttons: Buttons) -> telegram.InlineKeyboardMarkup | None:
    rows = [
        [telegram.InlineKeyboardButton(label, callback_data=data) for label, data in row] for row in buttons
    ]
    return telegram.InlineKeyboardMarkup(rows) if any(rows) else None


def _as_text(part: Part, buttons: Buttons) -> dict[str, Any]:
    return {
        "text": part.text,
        "entities": [telegram.MessageEntity("pre", offset, length) for offset, length in part.verbatim]
        or None,
        # To draw a preview Telegram would fetch an address that an agent wrote, with whatever it put in it.
        "link_preview_options": telegram.LinkPreviewOptions(is_disabled=True),
        "reply_markup": _keyboard(buttons),
    }


class BotClient:
    def __init__(self, api_url: str, token: str) -> None:
        self._token = token
        self._host = host_of(api_url)
        self._quiet_until = 0.0
        self._requests = HTTPXRequest(
            read_timeout=PATIENCE, connect_timeout=PATIENCE, media_write_timeout=FILE_PATIENCE
        )
        self._bot = telegram.Bot(
            token,
            base_url=f"{api_url}/bot",
            base_file_url=f"{api_url}/file/bot",
            request=self._requests,
            get_updates_request=self._requests,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._requests.shutdown()

    def pack(self, blocks: list[Block]) -> list[Part]:
        if self._host.endswith(".bale.ai"):
            blocks = [Block(without_markdown(block.text)) for block in blocks]
        return pack(blocks)

    # Receiving

    async def identify(self) -> tuple[int, str]:
        me = await self._call(self._bot.get_me)
        return me.id, me.username or ""

    async def updates(self, offset: int | None, seconds: int) -> Sequence[telegram.Update]:
        """Asking with an offset confirms every update below it."""
        wanted = [telegram.Update.MESSAGE, telegram.Update.CALLBACK_QUERY]
        return await self._call(
            lambda: self._bot.get_updates(offset, timeout=seconds, allowed_updates=wanted)
        )

    async def download(self, file_id: str, size: int | None) -> bytes:
        if (size or 0) > FileSizeLimit.FILESIZE_DOWNLOAD:
            raise TooLarge(
                "a bot cannot fetch a file of more than 20 MB: attach it in the panel",
                code="bot-file-too-large",
            )
        file = await self._call(lambda: self._bot.get_file(file_id))
        # Given the path of a file on this machine, the library would read that file.
        if not (file.file_path or "").startswith(self._bot.base_file_url):
            raise Refusal("{host} gave no address for the file", code="bot-file-missing", host=self._host)
        return bytes(await self._call(file.download_as_bytearray))

    # Sending. Each method that sends a message returns its number.

    async def send(self, chat: int, part: Part, buttons: Buttons = ()) -> int:
        sent = await self._send(lambda: self._bot.send_message(chat, **_as_text(part, buttons)))
        return sent.message_id

    async def send_file(self, chat: int, name: str, content: bytes, as_photo: bool) -> int:
        send = self._bot.send_photo if as_photo else self._bot.send_document
        sent = await self._send(lambda: send(chat, content, filename=name, read_timeout=FILE_PATIENCE))
        return sent.message_id

    async def rewrite(self, chat: int, message: int, part: Part, buttons: Buttons) -> None:
        edit = self._bot.edit_message_text
        await self._send(lambda: edit(chat_id=chat, message_id=message, **_as_text(part, buttons)))

    async def remove_buttons(self, chat: int, message: int) -> None:
        await self._send(lambda: self._bot.edit_message_reply_markup(chat, message))

    async def answer_press(self, press: str, text: str, alert: bool) -> None:
        fitting = text[: telegram.CallbackQuery.MAX_ANSWER_TEXT_LENGTH]
        await self._call(lambda: self._bot.answer_callback_query(press, fitting, show_alert=alert))

    async def _send(self, request: Callable[[], Awaitable[T]]) -> T:
        """Flood control is for sending. Updates are still fetched meanwhile, so that a Stop gets through."""
        while (wait := self._quiet_until - time.monotonic()) <= LONGEST_WAIT:
            await asyncio.sleep(max(wait, 0))
            try:
                return await self._call(request)
            except SlowDown as asked:
                self._quiet_until = time.monotonic() + asked.seconds
        raise SlowDown(self._host, wait)

    async def _call(self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            return await request()
        except error.RetryAfter as failure:
            wait = failure.retry_after
            raise SlowDown(
                self._host, wait.total_seconds() if isinstance(wait, timedelta) else wait
            ) from None
        except error.TelegramError as failure:
            raise self._explained(failure) from None
        except (TypeError, KeyError, AttributeError, ValueError):
            raise Refusal(
                "{host} did not answer as the Bot API does",
                code="not-a-bot-api",
                host=self._host,
                field="api_url",
            ) from None

    def _explained(self, failure: error.TelegramError) -> Refusal:
        cause = failure.message.replace(self._token, "…")[:300]
        match failure:
            case error.InvalidToken():
                return Refusal(
                    "{host} does not accept the bot's token",
                    code="bot-token-refused",
                    host=self._host,
                    field="token",
                )
            case error.Conflict():
                return Refusal(
                    "another program is receiving this bot's updates: stop it, or use a new bot ({why})",
                    code="bot-polled-elsewhere",
                    why=cause,
                )
            case error.Forbidden():
                return Refusal(
                    "the bot may not write to you: unblock it, and send it /start ({why})",
                    code="bot-blocked",
                    why=cause,
                )
            case error.BadRequest():
                return RejectedByTelegram(
                    "{host} refused the request ({why})",
                    code="bot-request-refused",
                    host=self._host,
                    why=cause,
                )
        return Refusal(
            "no answer from {host} ({why})", code="bot-api-unreachable", host=self._host, why=cause
        )

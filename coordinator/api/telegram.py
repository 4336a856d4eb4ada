"""The Telegram bot, and each person's link to it. A link is then one of their channels."""

from typing import Annotated

from msgspec import Meta, Struct

from coordinator.api.routing import Access, Visit, route
from coordinator.channels.bridge.control import TELEGRAM_API
from coordinator.channels.records import Language
from coordinator.triggers.records import Refusable

# The address that opens a bot's chat with a code filled in, for each API that has one.
_CHAT_LINKS = {TELEGRAM_API: "https://t.me", "https://tapi.bale.ai": "https://ble.ir"}


class BridgeView(Refusable):
    """Its error is why the bot cannot fetch its updates just now."""

    username: str | None  # the bot's; null until one is set up
    api_url: str


class NewBot(Struct, forbid_unknown_fields=True):
    token: Annotated[str, Meta(max_length=200)]
    api_url: Annotated[str, Meta(max_length=300)] = TELEGRAM_API


class NewLink(Struct, forbid_unknown_fields=True):
    language: Language = "en"
    with_text: bool = False


class CodeView(Struct):
    code: str
    username: str
    link: str | None
    expires: float


@route("GET", "/api/telegram", Access.PERSON)
async def show_bridge(visit: Visit) -> BridgeView:
    """The bot, if one is set up. Its token is never shown again."""
    bridge = visit.core.bridge
    bot = bridge.bot
    view = BridgeView(bot.username, bot.api_url) if bot else BridgeView(None, TELEGRAM_API)
    if bridge.error:
        view.note_refusal(bridge.error)
    return view


@route("PUT", "/api/telegram", Access.OWNER)
async def set_bot(visit: Visit, body: NewBot) -> BridgeView:
    """Set the bot up, or replace its token. A different bot ends every link."""
    await visit.core.bridge.set_bot(body.token, body.api_url)
    return await show_bridge(visit)


@route("DELETE", "/api/telegram", Access.OWNER)
async def remove_bot(visit: Visit) -> None:
    """Remove the bot, and every link to it."""
    visit.core.bridge.remove_bot()


@route("POST", "/api/telegram/code", Access.PERSON)
async def new_code(visit: Visit, body: NewLink) -> CodeView:
    """A one-time code. The private chat that sends it to the bot gets the rights of your API token."""
    assert visit.credential
    made, bot = (
        visit.core.bridge.new_code(visit.credential, body.language, body.with_text),
        visit.core.bridge.bot,
    )
    assert bot
    site = _CHAT_LINKS.get(bot.api_url)
    return CodeView(
        made.code, bot.username, site and f"{site}/{bot.username}?start={made.code}", made.expires
    )

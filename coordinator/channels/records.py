"""What is kept on disk about channels. None of it holds a message's text."""

from typing import Literal

from msgspec import Struct, field

from actors.records import Record

Language = Literal["en", "fa"]

LINK_LABEL = "Telegram link"  # of the API token that a link made in the panel gets


class Chat(Struct, kw_only=True):
    """A person's private chat with the Telegram bot."""

    id: int
    token: str  # the digest of the API token whose rights it has; the link ends when that token does
    room: str | None = None  # where a message goes that replies to nothing
    text_switched_by: int = 0  # the last /text message, which must not switch it back if it comes again


class Channel(Record, kw_only=True):
    """One way to reach one person: an Apprise address, or a chat."""

    id: str
    person: str
    created: float
    label: str  # names the service, and gives nothing secret away
    language: Language = "en"
    # The kinds of need that it is not told of. Keeping these means that a new kind is told by default.
    muted: list[str] = field(default_factory=list)
    with_text: bool = False
    last_sent: float | None = None
    last_failed: float | None = None
    sealed_error: bytes = b""  # sealed, because a service's error can quote the address
    sealed_address: bytes = b""
    chat: Chat | None = None


class Notice(Record, kw_only=True):
    """Says that a channel has been told of a need. It is kept for as long as the need lasts."""

    channel: str
    need: str
    room: str
    buttons_on: int | None = None  # the chat message whose buttons must go when the need is over


class AllowedService(Record, kw_only=True):
    """A service that staff may use: `ntfy`, or `ntfy://ntfy.example.com` for that host alone."""

    name: str


class Bot(Record, kw_only=True):
    """The Telegram bot. There is at most one."""

    id: int
    username: str
    api_url: str
    sealed_token: bytes
    # The latest updates, since Telegram repeats those whose confirmation it missed.
    handled: list[int] = field(default_factory=list)


class ChatMessage(Record, kw_only=True):
    """What a message in a chat is about, so that a reply to it finds its room and member."""

    channel: str
    id: int
    room: str
    at: float
    seq: int = 0
    member: str | None = None
    question: str | None = None  # the card that a reply to this message answers
    turn: str | None = None  # set if the notice is about how that turn ended, not about the message `seq`

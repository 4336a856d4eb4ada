"""Each person's channels for notices, and the services that staff may use."""

import time
from typing import Annotated, get_args

from msgspec import UNSET, Meta, Struct, UnsetType

from actors.room.commands import Edits
from coordinator.api.routing import Access, Visit, route
from coordinator.channels.records import AllowedService, Channel, Language
from coordinator.needs import NeedKind
from protocol.errors import Conflict, NotFound, TooLarge
from protocol.ids import new_id

MAX_CHANNELS = 20  # of one person

KINDS: tuple[NeedKind, ...] = get_args(NeedKind)


class ChannelChanges(Edits, frozen=True, kw_only=True):
    kinds: list[NeedKind] | UnsetType = UNSET
    add_kinds: list[NeedKind] | UnsetType = UNSET
    remove_kinds: list[NeedKind] | UnsetType = UNSET
    with_text: bool | UnsetType = UNSET
    language: Language | UnsetType = UNSET


class NewChannel(ChannelChanges, frozen=True, kw_only=True):
    url: Annotated[str, Meta(max_length=2000)]


class ChannelView(Struct):
    id: str
    label: str
    telegram: bool
    kinds: list[NeedKind]
    with_text: bool
    language: Language
    last_sent: float | None
    last_failed: float | None
    last_error: str | None
    failing: bool  # nothing has got through since the last error


class Services(Struct, forbid_unknown_fields=True):
    allowed: Annotated[list[Annotated[str, Meta(max_length=300)]], Meta(max_length=300)]


class Looking(Struct, forbid_unknown_fields=True):
    place: Annotated[str, Meta(max_length=200)]  # a room's name, or * for Needs you
    left: bool = False


def _view(visit: Visit, channel: Channel) -> ChannelView:
    return ChannelView(
        id=channel.id,
        label=channel.label,
        telegram=channel.chat is not None,
        kinds=[kind for kind in KINDS if kind not in channel.muted],
        with_text=channel.with_text,
        language=channel.language,
        last_sent=channel.last_sent,
        last_failed=channel.last_failed,
        last_error=visit.core.sealer.unseal(channel.sealed_error) if channel.sealed_error else None,
        failing=(channel.last_failed or 0) > (channel.last_sent or 0),
    )


def _own_channel(visit: Visit) -> Channel:
    channel = visit.core.notifier.channel(visit["id"])
    if not channel or channel.person != visit.person.name:
        raise NotFound("you have no channel {id}", code="no-channel", id=visit["id"][:100])
    return channel


def _apply(changes: ChannelChanges, channel: Channel) -> None:
    if changes.kinds is not UNSET:
        channel.muted = [kind for kind in KINDS if kind not in changes.kinds]
    added, removed = changes.add_kinds or [], changes.remove_kinds or []
    channel.muted = [
        kind for kind in KINDS if (kind in channel.muted and kind not in added) or kind in removed
    ]
    if changes.with_text is not UNSET:
        channel.with_text = changes.with_text
    if changes.language is not UNSET:
        channel.language = changes.language


@route("GET", "/api/channels", Access.PERSON)
async def list_channels(visit: Visit) -> list[ChannelView]:
    """Your channels. Their addresses are never shown again."""
    return [_view(visit, channel) for channel in visit.core.notifier.channels_of(visit.person.name)]


@route("POST", "/api/channels", Access.PERSON)
async def add_channel(visit: Visit, body: NewChannel) -> ChannelView:
    """Add an Apprise address. It is told of what enters your Needs you from now on."""
    core, person, url = visit.core, visit.person.name, body.url.strip()
    address = (await core.notifier.addresses()).check(person, url)
    others = core.notifier.channels_of(person)
    if len(others) >= MAX_CHANNELS:
        raise TooLarge(
            "a person has at most {limit} channels: remove one first",
            code="too-many-channels",
            limit=MAX_CHANNELS,
        )
    if any(other.sealed_address and core.sealer.unseal(other.sealed_address) == url for other in others):
        raise Conflict("you have a channel with that address already", code="channel-exists", field="url")
    channel = Channel(
        id=new_id(),
        person=person,
        created=time.time(),
        label=address.label,
        sealed_address=core.sealer.seal(url),
    )
    _apply(body, channel)
    core.store.commit([channel])
    core.notifier.reload()
    return _view(visit, channel)


@route("PATCH", "/api/channels/{id}", Access.PERSON)
async def change_channel(visit: Visit, body: ChannelChanges) -> ChannelView:
    """Choose a channel's kinds of notice, its language, and whether it gets message text."""
    channel = _own_channel(visit)
    _apply(body, channel)
    visit.core.store.commit([channel])
    visit.core.notifier.retry_now(channel.id)
    return _view(visit, channel)


@route("DELETE", "/api/channels/{id}", Access.PERSON)
async def remove_channel(visit: Visit) -> None:
    """Remove one of your channels. For Telegram, that ends the link."""
    visit.core.notifier.remove(_own_channel(visit))


@route("POST", "/api/channels/{id}/test", Access.PERSON)
async def send_test(visit: Visit) -> ChannelView:
    """Send a test notice. If the service does not take it, the answer is the service's error."""
    await visit.core.notifier.send_test(_own_channel(visit))
    return _view(visit, _own_channel(visit))


@route("GET", "/api/services", Access.PERSON)
async def list_services(visit: Visit) -> Services:
    """The services that staff may use for notices. The owner may use any."""
    return Services([each.name for each in visit.core.store.select(AllowedService, "ORDER BY name")])


@route("PUT", "/api/services", Access.OWNER)
async def allow_services(visit: Visit, body: Services) -> Services:
    """Replace that list. An entry is a service, as `ntfy`, or one host of it, as `ntfy://ntfy.sh`."""
    store, addresses = visit.core.store, await visit.core.notifier.addresses()
    store.commit([addresses.allowed_service(name) for name in body.allowed], store.select(AllowedService))
    return await list_services(visit)


@route("PUT", "/api/panel/looking", Access.PERSON, panel_only=True)
async def looking(visit: Visit, body: Looking) -> None:
    """Say that you have just touched a room or Needs you, or have left it. What you see there is not sent."""
    notifier, person = visit.core.notifier, visit.person.name
    (notifier.presence.leave if body.left else notifier.presence.touch)(person, body.place, time.time())
    notifier.reconsider(person)

"""Webhooks: signed addresses at which an outside service has a fixed instruction posted."""

import secrets
import time

from msgspec import Struct

from coordinator.api.routing import Access, Visit, route
from coordinator.api.triggers import (
    Instruction,
    check_instruction,
    check_room_takes,
    find_trigger,
    visible_triggers,
)
from coordinator.triggers.records import Delivery, Webhook
from protocol.errors import Conflict
from protocol.ids import new_id


class NewWebhook(Struct, forbid_unknown_fields=True):
    text: Instruction


class Authority(Struct, forbid_unknown_fields=True):
    authorised: bool


class WebhookView(Struct, omit_defaults=True):
    id: str
    room: str
    person: str
    text: str
    url: str
    authorised: bool
    deliveries: list[Delivery]  # the latest, oldest first
    secret: str | None = None  # only in the answer that makes it


def _view(visit: Visit, webhook: Webhook, secret: str | None = None) -> WebhookView:
    url, deliveries = f"{visit.core.config.url}/hooks/{webhook.id}", visit.core.deliveries.recent(webhook)
    return WebhookView(
        webhook.id, webhook.room, webhook.person, webhook.text, url, webhook.authorised, deliveries, secret
    )


def _save(visit: Visit, webhook: Webhook) -> None:
    visit.core.store.commit([webhook])
    visit.core.feed.signal_change(webhook.room)


def _save_with_new_secret(visit: Visit, webhook: Webhook) -> WebhookView:
    secret = secrets.token_hex(32)
    webhook.sealed_secret = visit.core.sealer.seal(secret)
    _save(visit, webhook)
    return _view(visit, webhook, secret)


@route("GET", "/api/webhooks", Access.COMMANDER)
async def list_webhooks(visit: Visit) -> list[WebhookView]:
    """The webhooks of the rooms that you see, each with its recent deliveries."""
    return [_view(visit, webhook) for webhook in visible_triggers(visit, Webhook)]


@route("POST", "/api/rooms/{room}/webhooks", Access.COMMANDER)
async def add_webhook(visit: Visit, body: NewWebhook) -> WebhookView:
    """Make a webhook whose turns are consultative. Its secret is shown this once."""
    if not visit.room.behaviour.allows_consultative_turns:
        raise Conflict(
            "a webhook needs a room: the turns of a direct chat or a task are always authorised",
            code="webhook-needs-room",
        )
    await check_instruction(visit, visit.room.name, body.text)
    check_room_takes(visit, Webhook)
    room, person = visit.room.name, visit.person.name
    webhook = Webhook(
        id=new_id(), room=room, person=person, text=body.text, created=time.time(), sealed_secret=b""
    )
    return _save_with_new_secret(visit, webhook)


@route("POST", "/api/webhooks/{id}/secret", Access.COMMANDER)
async def replace_secret(visit: Visit) -> WebhookView:
    """Replace the secret. The old one stops working at once."""
    return _save_with_new_secret(visit, find_trigger(visit, Webhook, owner_may=True))


@route("PUT", "/api/webhooks/{id}/authority", Access.COMMANDER, panel_only=True)
async def set_authority(visit: Visit, body: Authority) -> WebhookView:
    """Choose whether your webhook's turns are authorised. The owner may take that from anybody's."""
    webhook = find_trigger(visit, Webhook, owner_may=not body.authorised)
    webhook.authorised = body.authorised
    _save(visit, webhook)
    return _view(visit, webhook)


@route("DELETE", "/api/webhooks/{id}", Access.COMMANDER)
async def remove_webhook(visit: Visit) -> None:
    """Remove a webhook. Its address stops working at once."""
    webhook = find_trigger(visit, Webhook, owner_may=True)
    visit.core.store.commit([], [webhook])
    visit.core.feed.signal_change(webhook.room)


@route("POST", "/hooks/{id}", Access.ANYONE)
async def deliver(visit: Visit) -> Delivery:
    """A delivery, signed in `X-Hub-Signature-256`. One whose `X-GitHub-Delivery` is known posts nothing."""
    return await visit.core.deliveries.take(visit["id"], visit.request.headers, visit.request.stream())

"""Takes a webhook's deliveries, which are signed and named as GitHub's are."""

import hashlib
import hmac
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING

from actors.room.commands import Fire, Fired
from coordinator.triggers.records import Delivery, Webhook
from protocol.errors import Forbidden, NotFound, Overloaded, Refusal, TooLarge
from protocol.frames import File

if TYPE_CHECKING:
    from coordinator.core import Core

MAX_PAYLOAD = 1 << 20  # bytes
MAX_INLINE = 40_000  # characters of a payload that the room holds as text; a longer one is attached too
MAX_RATE = 30  # signed deliveries to one webhook in a minute
KEPT_DELIVERIES = 20


class Deliveries:
    def __init__(self, core: "Core") -> None:
        self._core = core
        self._times_of_latest: dict[str, deque[float]] = {}  # by webhook
        # Anybody can cause these, so they are kept in memory, and only the latest of each webhook.
        self._turned_away: dict[str, Delivery] = {}

    def recent(self, webhook: Webhook) -> list[Delivery]:
        turned_away = self._turned_away.get(webhook.id)
        return sorted([*webhook.deliveries, *filter(None, [turned_away])], key=lambda delivery: delivery.at)

    async def take(self, id: str, headers: Mapping[str, str], body: AsyncIterator[bytes]) -> Delivery:
        self._find(id)
        try:
            payload = await _read(body)
            webhook = self._find(id)  # again, since its secret may have been replaced while the body came
            self._check_signature(webhook, payload, headers.get("x-hub-signature-256", ""))
            self._count_against_rate(id)
        except Refusal as refusal:
            self._turned_away[id] = Delivery(id="", at=time.time(), outcome="refused")
            self._turned_away[id].note_refusal(refusal)
            raise
        name = headers.get("x-github-delivery") or hashlib.sha256(payload).hexdigest()
        delivery = Delivery(id=name[:100], at=time.time(), outcome="ping")
        try:
            if headers.get("x-github-event") != "ping":
                fired = await self._post(webhook, name, payload)
                delivery.outcome, delivery.seq = "repeated" if fired.repeated else "posted", fired.seq
        except Refusal as refusal:
            delivery.outcome = "refused"
            delivery.note_refusal(refusal)
            self._record(id, delivery)
            raise
        self._record(id, delivery)
        return delivery

    def _find(self, id: str) -> Webhook:
        for webhook in self._core.store.select(Webhook, "WHERE id = ?", id):
            return webhook
        raise NotFound("there is no webhook at this address", code="no-webhook")

    def _check_signature(self, webhook: Webhook, payload: bytes, given: str) -> None:
        secret = self._core.sealer.unseal(webhook.sealed_secret).encode()
        expected = f"sha256={hmac.new(secret, payload, hashlib.sha256).hexdigest()}"
        if not hmac.compare_digest(expected.encode(), given.strip().lower().encode()):
            raise Forbidden(
                "the signature is missing or wrong: X-Hub-Signature-256 must be sha256= and then the body's "
                "HMAC under this webhook's secret, in hex",
                code="bad-signature",
            )

    def _count_against_rate(self, id: str) -> None:
        times, now = self._times_of_latest.setdefault(id, deque(maxlen=MAX_RATE)), time.monotonic()
        if len(times) == MAX_RATE and now < times[0] + 60:
            raise Overloaded(
                "this webhook has had {limit} deliveries in a minute: wait a little",
                code="webhook-rate",
                limit=MAX_RATE,
            )
        times.append(now)

    async def _post(self, webhook: Webhook, name: str, payload: bytes) -> Fired:
        text = payload.decode(errors="replace").replace("\0", "\ufffd")
        files: list[File] = []
        if len(text) > MAX_INLINE:
            files.append(await self._core.files.keep(webhook.room, webhook.person, "payload.txt", payload))
        key = f"{webhook.id} {hashlib.sha256(name.encode()).hexdigest()}"
        fire = Fire(
            webhook.person, "webhook", webhook.text, key, webhook.authorised, text[:MAX_INLINE], files
        )
        fired: Fired = await self._core.ask(webhook.room, fire)
        return fired

    def _record(self, id: str, delivery: Delivery) -> None:
        for webhook in self._core.store.select(Webhook, "WHERE id = ?", id):
            webhook.deliveries = [*webhook.deliveries, delivery][-KEPT_DELIVERIES:]
            self._core.store.commit([webhook])
            self._core.feed.signal_change(webhook.room)


async def _read(body: AsyncIterator[bytes]) -> bytes:
    payload = bytearray()
    async for chunk in body:
        payload += chunk
        if len(payload) > MAX_PAYLOAD:
            raise TooLarge(
                "a payload has at most {limit} MiB", code="payload-too-large", limit=MAX_PAYLOAD >> 20
            )
    return bytes(payload)

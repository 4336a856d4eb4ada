"""What is kept on disk about schedules and webhooks."""

from typing import Literal

from msgspec import Struct, field

from actors.records import Record
from protocol.errors import Refusal

TriggerOutcome = Literal["starting", "running", "done", "failed", "stopped", "skipped"]


class Trigger(Record, kw_only=True):
    id: str
    room: str
    person: str  # who made it; its message is posted in their name
    text: str
    created: float


class Refusable(Struct, kw_only=True):
    """If it was refused, the code and the facts let the panel say why in any language."""

    error: str | None = None
    code: str | None = None
    facts: dict[str, str | int | float] = field(default_factory=dict)

    def note_refusal(self, refusal: Refusal) -> None:
        self.error, self.code, self.facts = str(refusal), refusal.code, refusal.facts


class ScheduleRun(Refusable, kw_only=True):
    id: str  # the key of its message, so that a run which a crash interrupted is posted once
    at: float
    outcome: TriggerOutcome
    failed_turn: str | None = None  # its error is not copied here, where deleting it would not reach
    seq: int | None = None
    # The turns that took its calls; one may belong to another chain, if calls merged.
    turns: list[str] = field(default_factory=list)


class Schedule(Trigger, kw_only=True):
    cron: str
    zone: str
    next_at: float | None  # None while it is paused
    failures_in_a_row: int = 0
    gave_up_at: float | None = None  # set while it is paused because of its failures
    runs: list[ScheduleRun] = field(default_factory=list)  # the latest, oldest first


class Delivery(Refusable, kw_only=True):
    id: str
    at: float
    outcome: Literal["posted", "repeated", "ping", "refused"]
    seq: int | None = None


class Webhook(Trigger, kw_only=True):
    sealed_secret: bytes
    authorised: bool = False
    deliveries: list[Delivery] = field(default_factory=list)  # the latest that were signed

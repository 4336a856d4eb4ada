"""Work that starts by itself: schedules and webhooks."""

import os
from datetime import datetime
from pathlib import Path

import click

from otagh.client import Client, path
from otagh.output import Row, json_option, report, table, when
from protocol.errors import NotFound, Refusal


def _zone_of_this_machine() -> str:
    named = os.environ.get("TZ", "").lstrip(":") or str(Path("/etc/localtime").resolve())
    zone = named.rpartition("zoneinfo/")[2]
    return "UTC" if zone.startswith("/") else zone


def _listed(kind: str, room: str | None) -> list[Row]:
    client = Client()
    name = room and client.get(path("rooms", room))["name"]
    return [each for each in client.get(path(kind)) if name in (None, each["room"])]


def _one(kind: str, id: str) -> Row:
    for each in _listed(kind, None):
        if each["id"] == id:
            return each
    raise NotFound(f"none of the {kind} that you see has the id {id}")


def _latest(entries: list[Row]) -> str | None:
    return f"{when(entries[-1]['at'])} {entries[-1]['outcome']}" if entries else None


def _start_of(trigger: Row) -> str:
    return trigger["text"] if len(trigger["text"]) <= 50 else f"{trigger['text'][:50]}…"


def _on_the_clock(time: str) -> str:
    return f"{datetime.fromisoformat(time):%a %Y-%m-%d %H:%M}"


def _report_times(schedule: Row, as_json: bool) -> None:
    times = "".join(f"\n  {_on_the_clock(time)}" for time in schedule["next"])
    state = "is paused." if schedule["paused"] else f"runs next, in {schedule['zone']}, at:{times}"
    report(schedule, as_json, f"Schedule {schedule['id']} {state}")


@click.group()
def schedule() -> None:
    """Messages that are posted in your name, at the times of a cron line."""


@schedule.command("add")
@click.argument("room")
@click.argument("cron")
@click.argument("text")
@click.option(
    "--zone", default=_zone_of_this_machine, help="Such as Asia/Tehran. By default, this machine's."
)
@json_option
def add_schedule(room: str, as_json: bool, **body: str) -> None:
    """Add a schedule, and show its next three times. Put CRON in quotes: "30 2 * * 1-5"."""
    _report_times(Client().post(path("rooms", room, "schedules"), body), as_json)


@schedule.command("list")
@click.argument("room", required=False)
@json_option
def list_schedules(room: str | None, as_json: bool) -> None:
    """List schedules, each with its next time and last result."""
    table(
        _listed("schedules", room),
        as_json,
        *("id", "room", "person", "cron", "zone", "next", "last_run", "text"),
        next=lambda each: _on_the_clock(each["next"][0]) if each["next"] else "paused",
        last_run=lambda each: _latest(each["runs"]),
        text=_start_of,
    )


@schedule.command()
@click.argument("id")
@json_option
def runs(id: str, as_json: bool) -> None:
    """Show a schedule's last results, oldest first."""
    table(
        _one("schedules", id)["runs"],
        as_json,
        "at",
        "outcome",
        "seq",
        "error",
        at=lambda run: when(run["at"]),
    )


@schedule.command("set")
@click.argument("id")
@click.option("--cron")
@click.option("--zone")
@click.option("--text")
@json_option
def change_schedule(id: str, as_json: bool, **options: str | None) -> None:
    """Change a schedule's times or message."""
    given = {name: value for name, value in options.items() if value is not None}
    _report_times(Client().call("PATCH", path("schedules", id), given), as_json)


@schedule.command("run")
@click.argument("id")
@json_option
def run_now(id: str, as_json: bool) -> None:
    """Run a schedule now, without changing its times."""
    changed = Client().post(path("schedules", id, "run"))
    if (run := changed["runs"][-1])["outcome"] == "failed":
        raise Refusal(run["error"])
    report(changed, as_json, f"Posted as message {run['seq']} in {changed['room']}.")


def _pause_or_resume(action: str, help: str) -> None:
    @schedule.command(action, help=help)
    @click.argument("id")
    @json_option
    def press(id: str, as_json: bool) -> None:
        _report_times(Client().call("PATCH", path("schedules", id), {"paused": action == "pause"}), as_json)


_pause_or_resume("pause", "Start no more runs until it is resumed.")
_pause_or_resume("resume", "Go on from its next time. The times that passed while it was paused are not run.")


@click.group()
def webhook() -> None:
    """Signed addresses at which an outside service has your fixed instruction posted."""


def _report_secret(made: Row, as_json: bool) -> None:
    report(made, as_json, f"URL:    {made['url']}\nSecret: {made['secret']}\nThe secret is not shown again.")


@webhook.command("add")
@click.argument("room")
@click.argument("text")
@json_option
def add_webhook(room: str, text: str, as_json: bool) -> None:
    """Add a webhook, and show its address and secret. Its turns are consultative."""
    _report_secret(Client().post(path("rooms", room, "webhooks"), {"text": text}), as_json)


@webhook.command("list")
@click.argument("room", required=False)
@json_option
def list_webhooks(room: str | None, as_json: bool) -> None:
    """List webhooks, each with its last delivery."""
    table(
        _listed("webhooks", room),
        as_json,
        *("id", "room", "person", "authorised", "url", "last_delivery", "text"),
        last_delivery=lambda each: _latest(each["deliveries"]),
        text=_start_of,
    )


@webhook.command()
@click.argument("id")
@json_option
def deliveries(id: str, as_json: bool) -> None:
    """Show a webhook's recent deliveries, oldest first."""
    recent = _one("webhooks", id)["deliveries"]
    table(recent, as_json, "at", "id", "outcome", "seq", "error", at=lambda delivery: when(delivery["at"]))


@webhook.command("replace-secret")
@click.argument("id")
@json_option
def replace_secret(id: str, as_json: bool) -> None:
    """Make a new secret. The old one stops working at once."""
    _report_secret(Client().post(path("webhooks", id, "secret")), as_json)


def _add_remove(group: click.Group) -> None:
    @group.command(help=f"Remove a {group.name}.")
    @click.argument("id")
    @json_option
    def remove(id: str, as_json: bool) -> None:
        Client().call("DELETE", path(f"{group.name}s", id))
        report({"removed": id}, as_json, "Removed.")


_add_remove(schedule)
_add_remove(webhook)

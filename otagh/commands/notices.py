"""Notices on a phone: each person's channels."""

import os
import sys
from collections.abc import Callable
from typing import Any

import click

from otagh.client import Client, path
from otagh.output import Row, json_option, report, table, when


def language_of_shell() -> str:
    return "fa" if os.environ.get("LANG", "").startswith("fa") else "en"


def _choices(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--kinds", help="The kinds to be told of, with commas. `notify list` shows them."),
        click.option(
            "--text/--no-text", "with_text", default=None, help="Include message text. Off at first."
        ),
        click.option("--language", type=click.Choice(["en", "fa"])),
    ]
    for option in options:
        command = option(command)
    return command


def _given(kinds: str | None, **others: object) -> dict[str, Any]:
    chosen = {**others, "kinds": None if kinds is None else kinds.replace(",", " ").split()}
    return {name: value for name, value in chosen.items() if value is not None}


def _last_error(channel: Row) -> str | None:
    return channel["last_error"] and f"{when(channel['last_failed'])} {channel['last_error']}"


@click.group()
def notify() -> None:
    """Be told, on a phone or elsewhere, when something needs you."""


@notify.command()
@click.argument("url")
@_choices
@json_option
def add(url: str, language: str | None, as_json: bool, **choices: Any) -> None:
    """Add a channel. URL is an Apprise address; with `-` it is read from standard input."""
    url = sys.stdin.read() if url == "-" else url
    body = _given(url=url, language=language or language_of_shell(), **choices)
    channel = Client().post(path("channels"), body)
    report(channel, as_json, f"Added {channel['label']}. Try it with `otagh notify test {channel['id']}`.")


@notify.command("list")
@json_option
def list_channels(as_json: bool) -> None:
    """List your channels, each with its last error."""
    columns = ("id", "label", "kinds", "with_text", "language", "failing", "last_error")
    table(Client().get(path("channels")), as_json, *columns, last_error=_last_error)


@notify.command("set")
@click.argument("id")
@_choices
@json_option
def change(id: str, as_json: bool, **choices: Any) -> None:
    """Change what a channel is told."""
    report(Client().call("PATCH", path("channels", id), _given(**choices)), as_json, "Saved.")


@notify.command("test")
@click.argument("id")
@json_option
def send_test(id: str, as_json: bool) -> None:
    """Send a test notice."""
    channel = Client().post(path("channels", id, "test"))
    report(channel, as_json, f"{channel['label']} took the test notice.")


@notify.command()
@click.argument("id")
@json_option
def remove(id: str, as_json: bool) -> None:
    """Remove a channel."""
    Client().call("DELETE", path("channels", id))
    report({"removed": id}, as_json, "Removed.")


@notify.command()
@click.argument("services", nargs=-1)
@click.option("--none", is_flag=True, help="Allow no service.")
@json_option
def allow(services: tuple[str, ...], none: bool, as_json: bool) -> None:
    """Show the services that staff may use, or as the owner replace them: `slack ntfy://ntfy.sh`."""
    if services and none:
        raise click.UsageError("Give services or --none, not both.")
    client, route = Client(), path("services")
    answer = client.call("PUT", route, {"allowed": services}) if services or none else client.get(route)
    report(answer["allowed"], as_json, "\n".join(answer["allowed"]) or "Staff may use no service.")

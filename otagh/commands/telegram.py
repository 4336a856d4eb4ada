"""The Telegram bridge."""

import sys

import click

from otagh.client import Client, path
from otagh.commands.notices import language_of_shell
from otagh.output import json_option, report
from protocol.errors import NotFound


@click.group()
def telegram() -> None:
    """Read notices, reply and press buttons from Telegram or Bale."""


@telegram.command()
@click.option("--api-url", default="https://api.telegram.org", help="For Bale: https://tapi.bale.ai")
@json_option
def setup(api_url: str, as_json: bool) -> None:
    """Set the bot up, as the owner. Its token is asked for, or read from standard input."""
    token = (
        click.prompt("The bot's token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()
    )
    bot = Client().call("PUT", path("telegram"), {"token": token, "api_url": api_url})
    report(bot, as_json, f"@{bot['username']} is set up. Each person now runs `otagh telegram link`.")


@telegram.command()
@click.option("--text", "with_text", is_flag=True, help="Include message text in notices.")
@click.option("--language", type=click.Choice(["en", "fa"]), default=language_of_shell)
@json_option
def link(with_text: bool, language: str, as_json: bool) -> None:
    """Print a one-time code that links your account. The link lasts as long as this command line's token."""
    made = Client().post(path("telegram", "code"), {"language": language, "with_text": with_text})
    advice = f"Within 10 minutes, send {made['code']} to @{made['username']} in a private chat."
    report(made, as_json, advice + (f"\nOr open {made['link']}" if made["link"] else ""))


@telegram.command()
@json_option
def unlink(as_json: bool) -> None:
    """End your own link."""
    client = Client()
    if not (linked := [channel["id"] for channel in client.get(path("channels")) if channel["telegram"]]):
        raise NotFound("you have no Telegram link")
    client.call("DELETE", path("channels", linked[0]))
    report({"removed": linked[0]}, as_json, "Your link has ended.")


@telegram.command()
@json_option
def status(as_json: bool) -> None:
    """Show the bot, and whether it is getting its updates."""
    bot = Client().get(path("telegram"))
    state = f"@{bot['username']} at {bot['api_url']}: {bot['error'] or 'working'}"
    report(bot, as_json, state if bot["username"] else "No bot is set up.")


@telegram.command()
@json_option
def remove(as_json: bool) -> None:
    """Remove the bot and everybody's links, as the owner."""
    Client().call("DELETE", path("telegram"))
    report({"username": None}, as_json, "The bot is removed.")

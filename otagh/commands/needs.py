"""Needs you."""

import click

from otagh.client import Client, path
from otagh.commands.turns import what_card_asks
from otagh.output import Row, json_option, table


@click.command()
@click.option("--mark-read", is_flag=True, help="Then mark each room as read, up to its last listed message.")
@json_option
def needs(mark_read: bool, as_json: bool) -> None:
    """List everything that waits for you, in all of your rooms."""
    client = Client()
    found = client.get(path("needs"))
    table(found, as_json, "kind", "room", "seq", "id", "about", id=_id_to_act_on, about=_summary)
    if mark_read:
        for room, seq in {need["room"]: need["seq"] for need in found if need["message"]}.items():
            client.call("PUT", path("rooms", room, "read"), {"seq": seq})


def _id_to_act_on(need: Row) -> str | None:
    subject = need["card"] or need["turn"]
    return subject and str(subject["id"])


def _summary(need: Row) -> str:
    if card := need["card"]:
        return f"@{card['member']}: {what_card_asks(card)}"[:120]
    if turn := need["turn"]:
        return f"@{turn['member']}: {turn['reason']}"[:120]
    message = need["message"]
    return f"@{message['author']}: {message['text']}"[:120] if message else ""

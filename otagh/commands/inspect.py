"""Looking at the live actors."""

import click

from otagh.client import Client, path
from otagh.output import json_option, table


@click.command()
@json_option
def actors(as_json: bool) -> None:
    """List the live actors of every host."""
    table(Client().get(path("actors")), as_json, "kind", "name", "host", "state", "mailbox", "pid")

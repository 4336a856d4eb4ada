"""`otagh activity`: what a turn did."""

from collections.abc import Iterator

import click

from otagh.client import Client, path
from otagh.output import Row, cell, duration, json_option, show, show_json

STEP = "    "
COLOURS = {"failed": "red", "running": "yellow"}


@click.command()
@click.argument("turn")
@click.option("--output", "all_output", is_flag=True, help="Print every call's output, not only the failed.")
@json_option
def activity(turn: str, all_output: bool, as_json: bool) -> None:
    """Show a turn's tool calls and narration, oldest first."""
    entries = list(_entries_of(Client(), turn))
    if as_json:
        show_json(entries)
        return
    children: dict[int | None, list[Row]] = {}
    for entry in entries:
        children.setdefault(entry["parent"], []).append(entry)
    _show_under(None, children, "", all_output)
    calls = [entry for entry in entries if entry["kind"] == "tool"]
    failed = sum(call["state"] == "failed" for call in calls)
    show(f"{len(calls)} tool{'s' * (len(calls) != 1)}" + f", {failed} failed" * bool(failed), bold=True)


def _entries_of(client: Client, turn: str) -> Iterator[Row]:
    after = 0
    while page := client.get(path("turns", turn, "activity"), after=after):
        yield from page
        after = page[-1]["number"]


def _show_under(parent: int | None, children: dict[int | None, list[Row]], margin: str, output: bool) -> None:
    for entry in children.get(parent, ()):
        if entry["kind"] == "text":
            _show_text(entry["text"], f"{margin}{'! ' if entry['note'] else '> '}")
            continue
        call = f"{cell(entry['tool'])} {cell(entry['text']) if entry['text'] else ''}".strip()
        show(
            f"{margin}{entry['state']:<7} {duration(entry['seconds']):>6}  {call}",
            fg=COLOURS.get(entry["state"]),
        )
        _show_under(entry["number"], children, margin + STEP, output)
        if output or entry["state"] == "failed":
            _show_text(entry["output"], f"{margin}{STEP}| ")


def _show_text(text: str, margin: str) -> None:
    """Every line gets the margin, so that no text can pass for a tool call."""
    for line in text.splitlines():
        show(margin + line)

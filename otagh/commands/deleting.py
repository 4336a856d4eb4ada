"""Deleting for good. `room`, `project` and `runner` each have a `delete` too, which uses these parts."""

import sys

import click

from otagh.client import Client, path
from otagh.output import Row, harmless, json_option, report
from protocol.errors import NotFound, Refusal

yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    click.echo(f"{harmless(question)} This cannot be undone. Delete? [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline()
    if not (sys.stdin.isatty() and answer):
        click.echo(err=True)
    if answer.strip().lower() not in ("y", "yes"):
        raise Refusal("nothing was deleted: answer y, or give --yes")


def report_deletion(deletion: Row, as_json: bool, room: str = "") -> None:
    lines = ["Deleted."]
    if not deletion["scrubbed"]:
        lines.append("The coordinator is still taking it out of its database file: see its log.")
    lines += [f"Runner {name} erases its copies when it is back." for name in deletion["offline_runners"]]
    lines += [
        f"@{handle} had read it. To erase its memory: otagh member reset {room} {handle}"
        for handle in deletion["readers"]
    ]
    report(deletion, as_json, "\n".join(lines))


@click.command()
@click.argument("room")
@click.argument("seq", type=click.IntRange(1, (1 << 32) - 2))
@click.option("--file", "file_name", metavar="NAME", help="Delete only this file of the message.")
@yes_option
@json_option
def delete(room: str, seq: int, file_name: str | None, yes: bool, as_json: bool) -> None:
    """Delete a message with its files: your own, or as the owner any."""
    client = Client()
    if not (found := client.get(path("rooms", room, "messages"), after=seq - 1, limit=1)):
        raise NotFound(f"{room} has no message {seq}")
    message = found[0]
    if file_name is None:
        confirm(f"Message {seq}, from {message['author']}: {' '.join(message['text'].split())[:80]!r}.", yes)
        target = path("rooms", room, "messages", str(seq))
    else:
        file = _file_of(message, file_name)
        confirm(f"The file {file['name']!r} of message {seq}.", yes)
        target = path("rooms", room, "files", file["id"])
    report_deletion(client.call("DELETE", target), as_json, room)


def _file_of(message: Row, name: str) -> Row:
    files: list[Row] = [file for file in message["files"] if name in (file["name"], file["id"])]
    if len(files) != 1:
        known = ", ".join(f"{file['name']} (id {file['id']})" for file in message["files"]) or "none"
        raise NotFound(f"give the name or the id of one file of message {message['seq']}, which has: {known}")
    return files[0]

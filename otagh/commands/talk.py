"""Writing in a room, and reading it."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import click

from actors.ids import Cursor
from otagh.client import PAGE, Client, path
from otagh.output import Row, json_option, report, show, show_json, show_messages, table, warn
from protocol.errors import Refusal, TooLarge

MAX_INPUT = 1 << 20  # bytes: more than the longest message takes

attach_option = click.option(
    "--attach",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Send a file with it. May be repeated.",
)


@click.command()
@click.argument("room")
@click.argument("text")
@click.option("--reply-to", type=int, metavar="N", help="Reply to message N, which calls its terminal.")
@attach_option
@click.option("--wait", is_flag=True, help="Stream the answers until the chain comes to rest.")
@click.option("--now", is_flag=True, help="Give it to a member's running turn, at its next tool boundary.")
@click.option("--dry-run", is_flag=True, help="Only say whom it would call.")
@click.option("--key", help="Sending again with the same key makes no second message.")
@json_option
def say(
    room: str,
    text: str,
    reply_to: int | None,
    attach: tuple[Path, ...],
    wait: bool,
    now: bool,
    dry_run: bool,
    key: str | None,
    as_json: bool,
) -> None:
    """Send a message to a room. A TEXT of - is read from standard input."""
    draft = {"text": _text(text), "reply_to": reply_to, "key": key, "now": now}
    if not dry_run:
        _send(room, draft, attach, wait, as_json)
        return
    preview = Client().post(path("rooms", room, "preview"), draft)
    _point_out(preview["unknown"])
    if as_json:
        show_json({"recipients": preview["recipients"]})
    else:
        show(f"It would call {_handles(preview['recipients'])}.")


@click.command()
@click.argument("project")
@click.argument("text", required=False)
@attach_option
@click.option("--wait/--no-wait", default=True, help="Stream the answer, as it does unless told not to.")
@json_option
def chat(project: str, text: str | None, attach: tuple[Path, ...], wait: bool, as_json: bool) -> None:
    """Write in a project's direct chat, or read it. To other commands it is the room chat.PROJECT."""
    from actors.kinds import direct_chat_of  # it imports the frames, which would slow every other command

    if text is None:
        _print_log(Client(), direct_chat_of(project), None, as_json)
    else:
        _send(direct_chat_of(project), {"text": _text(text)}, attach, wait, as_json)


def _text(given: str) -> str:
    if given != "-":
        return given
    if len(data := sys.stdin.buffer.read(MAX_INPUT + 1)) > MAX_INPUT:
        raise TooLarge(
            f"standard input may hold at most {MAX_INPUT >> 20} MiB: send longer text with --attach"
        )
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise Refusal(f"standard input is not UTF-8 (at byte {error.start})") from None


def _handles(handles: list[str]) -> str:
    return ", ".join(f"@{handle}" for handle in handles) or "nobody"


def _point_out(unknown: list[str]) -> None:
    if unknown:
        warn(f"unknown handle: {_handles(unknown)} is no member of this room")


def _upload(client: Client, room: str, attach: tuple[Path, ...]) -> list[str]:
    """All is checked before anything is sent. A pipe has no size until it has been read."""
    from tempfile import TemporaryDirectory

    from protocol.frames import MAX_FILE, check_file_count, check_file_size

    check_file_count(len(attach))
    with TemporaryDirectory() as folder:
        files = []
        for file in attach:
            if not file.is_file():
                with file.open("rb") as pipe:
                    (file := Path(folder, file.name)).write_bytes(pipe.read(MAX_FILE + 1))
            check_file_size(file.stat().st_size)
            files.append(file)
        return [client.upload(room, file)["id"] for file in files]


def _send(room: str, draft: Row, attach: tuple[Path, ...], wait: bool, as_json: bool) -> None:
    client = Client()
    files = _upload(client, room, attach) if attach else []
    posted = client.post(path("rooms", room, "messages"), {**draft, "files": files})
    _point_out(posted["unknown"])
    if not (wait and posted["recipients"]):
        report(posted, as_json, f"#{posted['seq']} calls {_handles(posted['recipients'])}.")
        return
    from otagh.follow import Follower

    follower = Follower(posted["chain"], quiet=as_json)
    follower.follow(client, room, posted["cursor"])
    turns = list(follower.turns.values())
    if as_json:
        show_json({**posted, "messages": follower.messages, "turns": turns})
    if failed := [turn for turn in turns if turn["state"] == "failed" and not turn["retried"]]:
        raise Refusal(
            "; ".join(f"@{t['member']} failed (`otagh retry {t['id']}`): {t['reason']}" for t in failed)
        )


@click.command()
@click.argument("room")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new messages; with --json, one a line.")
@click.option("--last", "-n", type=click.IntRange(min=0), metavar="N", help="Begin with the last N messages.")
@json_option
def log(room: str, follow: bool, last: int | None, as_json: bool) -> None:
    """Print a room's messages, oldest first."""
    client = Client()
    if not follow:
        _print_log(client, room, last, as_json)
        return
    found = client.get(path("rooms", room))
    cursor = Cursor(Cursor.read(found["cursor"]).rev, _first(found, last))
    for name, update in client.events(room, cursor.text):
        for message in update["messages"] if name == "update" else ():
            show_json(message) if as_json else show_messages([message])


def _first(room: Row, last: int | None) -> int:
    return 0 if last is None else max(0, int(room["seq"]) - last)


def _print_log(client: Client, room: str, last: int | None, as_json: bool) -> None:
    found = client.get(path("rooms", room))

    def messages(after: int) -> Iterator[Row]:
        while after < found["seq"]:
            page = client.get(path("rooms", room, "messages"), after=after, limit=PAGE)
            yield from page
            after = page[-1]["seq"]

    if as_json:
        show_json(list(messages(_first(found, last))))
    else:
        show_messages(messages(_first(found, last)))


@click.command()
@click.argument("room")
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", type=int, default=50, show_default=True)
@click.option("--before", type=int, metavar="N", help="Only messages before number N.")
@json_option
def search(room: str, words: tuple[str, ...], limit: int, before: int | None, as_json: bool) -> None:
    """Find the messages that hold every word or "quoted phrase", newest first."""
    found = Client().get(path("rooms", room, "search"), q=" ".join(words), limit=limit, before=before)
    table(found, as_json, "seq", "author", "text", text=lambda message: message["text"][:200])


@click.command()
@click.argument("room")
@click.option(
    "--format", "shape", type=click.Choice(["markdown", "json"]), default="markdown", show_default=True
)
@click.option("--output", "-o", type=click.File("wb"), default="-", help="Write to this file.")
@json_option
def export(room: str, shape: str, output: BinaryIO, as_json: bool) -> None:
    """Write out a whole room as Markdown or JSON."""
    from http.client import HTTPException

    response = Client().open("GET", path("rooms", room, "export"), format="json" if as_json else shape)
    try:
        if output.isatty():
            show(response.read().decode(), end="")
        else:
            shutil.copyfileobj(response, output)
    except HTTPException:
        raise Refusal("the export was cut short, so what was written is incomplete") from None

"""Printing. Whatever people and agents wrote stays text: it cannot move the cursor or retitle the window."""

import json
import re
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import click

Row = dict[str, Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text.replace("\r\n", "\n"))


def show(text: str = "", end: str = "\n", **style: Any) -> None:
    text = harmless(text)
    click.echo((click.style(text, **style) if style else text) + end, nl=False)


def warn(text: str) -> None:
    print(f"otagh: {' '.join(harmless(text).splitlines())}", file=sys.stderr)


def show_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False)
    click.echo(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def report(value: object, as_json: bool, text: str) -> None:
    if as_json:
        show_json(value)
    else:
        show(text)


def table(rows: list[Row], as_json: bool, *columns: str, **derived: Callable[[Row], object]) -> None:
    """A column is a key of the rows, unless it is given as a function."""
    if as_json:
        show_json(rows)
        return
    cells = [[name.replace("_", " ").upper() for name in columns]]
    cells += [
        [cell(derived[name](row) if name in derived else row.get(name)) for name in columns] for row in rows
    ]
    lines = aligned(cells)
    show(lines[0], bold=True)
    if rows:
        show("\n".join(lines[1:]))


def aligned(cells: list[list[str]]) -> list[str]:
    columns = []
    for column in zip(*cells, strict=True):
        widths = list(map(_width, column))
        most = max(widths)
        columns.append([text + " " * (most - width) for text, width in zip(column, widths, strict=True)])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def _width(text: str) -> int:
    """On a terminal a half-space or a vowel sign takes no cell, and a Chinese character two."""
    if text.isascii():
        return len(text)
    seen = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in seen)


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s"
    minutes, seconds = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
    return " ".join(harmless(text).split()) or "-"


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def indented(text: str) -> str:
    """Indents a message's text, so that none of it can be mistaken for the heading of another message."""
    return text.replace("\n", "\n    ")


def show_messages(messages: Iterable[Row]) -> None:
    for message in messages:
        who = f"@{message['author']}" if message["kind"] == "terminal" else message["author"]
        show(f"#{message['seq']} {who}  {when(message['at'])}", bold=True, dim=message["kind"] == "system")
        lines = [message["text"], *(f"[file: {file['name']}]" for file in message["files"])]
        show("    " + indented("\n".join(filter(None, lines)) or "(passed)"))

"""Stored diffs, read for people: line by line for the panel, and quoted for a review."""

import re
from typing import NamedTuple

from coordinator.store.store import Store
from protocol.changes import ChangedFile, unpack

QUOTED_LINES = 3  # the line that a comment is on, and those before it
MAX_QUOTED_LINE = 300  # characters

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
# Control characters, and those that reorder text, which could make a line look unlike what it does.
_DECEPTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class DiffLine(NamedTuple):
    """One line of a diff. A hunk's header has neither number."""

    old: int | None
    new: int | None
    text: str  # without its + or -


def changed_files(store: Store, room: str, name: str) -> list[ChangedFile]:
    """This can be slow, so call it off the loop."""
    diff = store.diff(room, name)
    return unpack(diff.packed) if diff else []


def rows_of(patch: str) -> list[DiffLine]:
    """A carriage return is shown only where the lines of one file differ in their endings."""
    rows: list[DiffLine] = []
    old = new = 0
    in_hunk = False
    for line in patch.split("\n"):
        if header := _HUNK_HEADER.match(line):
            old, new, in_hunk = int(header[1]), int(header[2]), True
            rows.append(DiffLine(None, None, line))
        elif line.startswith("diff --git "):
            in_hunk = False
        elif in_hunk and line[:1] in ("+", "-", " "):
            rows.append(DiffLine(None if line[0] == "+" else old, None if line[0] == "-" else new, line[1:]))
            old, new = old + (line[0] != "+"), new + (line[0] != "-")
    all_crlf = all(row.text.endswith("\r") for row in rows if row.old or row.new)
    return [
        DiffLine(old, new, visible(text.removesuffix("\r") if all_crlf else text)) for old, new, text in rows
    ]


def visible(text: str) -> str:
    return _DECEPTIVE.sub(lambda found: "␍" if found[0] == "\r" else f"⟨U+{ord(found[0]):04X}⟩", text)


def quotation(file: ChangedFile, line: int, removed: bool) -> str | None:
    """Markdown that shows this line of the diff. None if the diff has no such line.

    An agent wrote these lines. Inside a quotation they mention nobody, whatever stands around them.
    """
    rows = rows_of(file.patch)
    at = next((index for index, row in enumerate(rows) if (row.old if removed else row.new) == line), None)
    if at is None:
        return None
    shown = [visible(f"{file.path}:{line}").replace("\n", " ")]
    for old, new, text in rows[max(0, at + 1 - QUOTED_LINES) : at + 1]:
        if old or new:
            shown.append(f"{' ' if old and new else '+' if new else '-'}{text[:MAX_QUOTED_LINE]}")
        else:
            del shown[1:]
    longest_run = max(map(len, re.findall("`+", "\n".join(shown))), default=0)
    fence = "`" * max(3, longest_run + 1)
    return "\n".join(f"> {each}" for each in [f"{fence}diff", *shown, fence])

"""A diff as the panel draws it. Its lines come at once, and the colours of its code file by file."""

import re
import time
from html import escape
from itertools import groupby
from pathlib import PurePosixPath
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from coordinator.api.diffs import FileView, file_view
from coordinator.api.routing import Access, Visit, route
from coordinator.diffs import DiffLine, changed_files, rows_of, visible
from coordinator.panel.highlight import highlight
from coordinator.panel.markdown import off_loop

COLOUR_SECONDS = 0.5  # of processor time for one file; the rest of it stays plain
LINES_AT_ONCE = 200

_SPAN = re.compile(r'(<span class="\w+">)([^<]*)</span>')


class ShownFile(FileView):
    label: str  # its path, or both of them, with nothing invisible in it
    rows: list[DiffLine]


class WhichFile(Struct):
    file: Annotated[int, Meta(ge=0)]


def _shown_files(visit: Visit) -> list[ShownFile]:
    shown = []
    for file in changed_files(visit.core.store, visit.room.name, visit["name"]):
        label = visible(" → ".join(filter(None, [file.old_path, file.path])))
        facts = msgspec.structs.asdict(file_view(msgspec.structs.replace(file, patch="")))
        shown.append(ShownFile(**facts, label=label, rows=rows_of(file.patch)))
    return shown


def _coloured_rows(visit: Visit, index: int) -> list[str]:
    coloured: list[str] = []
    for file in changed_files(visit.core.store, visit.room.name, visit["name"])[index : index + 1]:
        path, deadline = PurePosixPath(file.path.lower()), time.thread_time() + COLOUR_SECONDS
        for is_code, run in groupby(rows_of(file.patch), key=lambda row: bool(row.old or row.new)):
            lines = [row.text for row in run]
            for start in range(0, len(lines), LINES_AT_ONCE):
                code = "\n".join(lines[start : start + LINES_AT_ONCE])
                in_time = is_code and time.thread_time() < deadline
                html = highlight(code, path.suffix[1:] or path.name) if in_time else escape(code)
                coloured += _SPAN.sub(_closed_at_each_line, html).split("\n")
    return coloured


def _closed_at_each_line(span: re.Match[str]) -> str:
    return "\n".join(f"{span[1]}{line}</span>" for line in span[2].split("\n"))


@route("GET", "/api/panel/rooms/{room}/diffs/{name}", Access.PERSON, panel_only=True)
async def diff(visit: Visit) -> list[ShownFile]:
    """The files of a turn's or a worktree's diff, each with its numbered lines."""
    return await off_loop(_shown_files, visit)


@route("GET", "/api/panel/rooms/{room}/diffs/{name}/colours", Access.PERSON, panel_only=True)
async def colours(visit: Visit, query: WhichFile) -> list[str]:
    """The lines of one file of a diff as HTML, with their code coloured."""
    return await off_loop(_coloured_rows, visit, query.file)

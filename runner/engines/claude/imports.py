"""Finds the hidden files that a project's instructions import with `@path` (ignored-files).

Claude Code loads these as it starts, with no tool call that the runner could refuse. Only a deny rule keeps
one out, so each must be named beforehand.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from runner.boundary import Boundary

INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md")
IMPORT = re.compile(r"@(?=((?:\\.|[^\s\\]){1,1000}))")


def hidden_imports(boundary: Boundary, user_home: Path) -> set[Path]:
    """Each is in the project's folder, and is given both as it is written and with its links resolved."""
    unread = [file for glob in INSTRUCTIONS for file in boundary.folder.glob(glob) if file.is_file()]
    seen, hidden = set(unread), set()
    while unread:
        for file in set(_named_in(unread.pop(), user_home)) - seen:
            seen.add(file)
            if boundary.refusal(str(file)):
                hidden |= {file, Path(os.path.realpath(file))}
            else:
                unread.append(file)
    return {file for file in hidden if file.is_relative_to(boundary.folder)}


def _named_in(file: Path, user_home: Path) -> Iterator[Path]:
    """It errs on the side of too many: a path may end at any mark, as in `**@a.yml**` or `@a.yml#top`."""
    try:
        text = file.read_text(errors="replace")
    except OSError:  # then the engine cannot read it either
        return
    folders = {file.parent, Path(os.path.realpath(file)).parent}
    for written in set(IMPORT.findall(text)):
        written = written.replace("\\", "")
        if written.startswith("~/"):
            written = f"{user_home}{written[1:]}"
        for end in re.finditer(r"[\W_]|$", written):
            paths = (os.path.normpath(folder / written[: end.start()]) for folder in folders)
            yield from map(Path, filter(os.path.isfile, paths))

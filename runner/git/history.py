"""The tools `git_log` and `git_blame`. Neither gives any earlier contents, which may hold old secrets."""

import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from protocol.changes import Hindered
from protocol.errors import Refusal
from protocol.tools import GitBlame, GitLog
from runner.boundary import Boundary
from runner.git.command import readable
from runner.git.repository import Repository

MAX_ANSWER = 20_000  # characters
MAX_ENTRY = 3000  # characters of one commit's message, or of one line
MAX_EXAMINED = 500  # commits that one call looks through
MAX_BLAMED_FILE = 4 << 20

_BLAMED_LINE = re.compile(
    rb"^(\w+) \d+ (\d+).*\nauthor (.*)\nauthor-mail .*\nauthor-time (-?\d+)\n(?:[^\t].*\n)*\t(.*)$",
    re.MULTILINE,
)


def use(
    boundary: Boundary, mask: Callable[[str], str], name: str, arguments: dict[str, Any]
) -> tuple[str, bool]:
    """The answer, and whether it is an error. A path must be one that a consultative turn may read."""
    try:
        if refusal := boundary.refusal(arguments["path"]):
            raise Refusal(f"its history cannot be read, since {refusal}")
        path = Path(os.path.realpath(boundary.folder / arguments["path"]))
        repository = Repository.find(boundary.folder)
        if not (repository and repository.head and path.is_relative_to(boundary.folder)):
            raise Refusal("it has no git history")
        if name == "git_log":
            entries = _log(repository, boundary, path, msgspec.convert(arguments, GitLog).skip)
            return _fit(map(mask, entries), "skip") or "No commit has changed that.", False
        entries = _blame(repository, path, msgspec.convert(arguments, GitBlame).from_line)
        return _fit(map(mask, entries), "from_line") or "No lines there.", False
    except Refusal as refusal:
        return f"Refused: {refusal}.", True
    except Hindered as hindered:
        return mask(
            f"Git could not answer: {hindered.trouble.args.get('reason', hindered.trouble.key)}."
        ), True
    except OSError as error:
        return f"Cannot read that: {error.strerror}.", True


def _log(repository: Repository, boundary: Boundary, path: Path, skip: int) -> Iterator[str]:
    """The commits that changed a file, or any readable file below a folder, newest first."""
    options = (f"--max-count={MAX_EXAMINED + skip}", "--date=short", "--format=%x00%h %ad %an%n%B")
    with repository.borrowed() as borrowed:
        output = borrowed.git("log", "-z", "--name-only", "--no-renames", *options, "HEAD", "--", path)
    for commit in output.removeprefix(b"\0").split(b"\0\0"):
        message, _, names = commit.partition(b"\0")
        files = (
            str(repository.root / os.fsdecode(name)) for name in names.lstrip(b"\n").split(b"\0") if name
        )
        if not all(map(boundary.refusal_by_name, files)) and (skip := skip - 1) < 0:
            yield "\n    ".join(readable(message).strip().splitlines())


def _blame(repository: Repository, path: Path, from_line: int) -> Iterator[str]:
    """Each line of the file as it is now, with the commit that last changed it."""
    if (
        not path.is_file()
        or path.stat().st_size > MAX_BLAMED_FILE
        or b"\0" in (contents := path.read_bytes())
    ):
        raise Refusal(f"that is not a text file of at most {MAX_BLAMED_FILE >> 20} MiB")
    name = os.fsencode(path.relative_to(repository.root))
    with repository.borrowed() as borrowed:
        if not borrowed.git("ls-tree", "HEAD", "--", name):
            raise Refusal("that file is not in the last commit")
        output = borrowed.git("blame", "--line-porcelain", "--contents", "-", "--", name, input=contents)
    for line in _BLAMED_LINE.finditer(output):
        commit, number, author, written, text = line.groups()
        if int(number) >= from_line:
            day = time.strftime("%Y-%m-%d", time.gmtime(int(written)))
            origin = (
                f"{commit[:7].decode()} {day} {readable(author)}" if commit.strip(b"0") else "not committed"
            )
            yield f"{int(number)} ({origin}): {readable(text).rstrip()}"


def _fit(entries: Iterator[str], way_on: str) -> str:
    kept: list[str] = []
    room = MAX_ANSWER
    for entry in entries:
        if (room := room - min(len(entry), MAX_ENTRY)) < 0:
            return "\n".join([*kept, f"[There is more after these {len(kept)}: go on with {way_on}.]"])
        kept.append(entry[:MAX_ENTRY])
    return "\n".join(kept)

"""A consultative turn's tools for reading, since no engine's own search can be kept from ignored files.

Each call runs in a process of its own, which an alarm ends: a regular expression cannot be interrupted, and
would hold up every thread of the runner.
"""

import base64
import fnmatch
import io
import os
import pickle
import re
import signal
import stat
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from protocol.errors import Refusal
from runner.boundary import DEPENDENCIES, NOTICE, Boundary
from runner.ignored import GitView
from runner.mcp import Answer
from runner.patterns import without_braces

SECONDS = 10.0
MAX_ANSWER = 32_000  # bytes; an engine moves a longer one into a file that this turn could not read
MAX_LINES = 1500
MAX_LINE = 2000  # characters that are shown of one line
MAX_FILE = 32 << 20
MAX_IMAGE = 3 << 20
MAX_INSTRUCTIONS = 200_000  # characters
IMAGES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}
BULKY = DEPENDENCIES | {"__pycache__", ".mypy_cache", ".tox", ".next"}  # entered only if the path names them
ADVICE = (
    "Look into it, and into the files sent to this room, with the room's read, list and search tools. "
    + NOTICE
)

Name = Annotated[str, Meta(min_length=1, max_length=4096)]


class Read(Struct):
    """Read a text file or an image. A path is absolute, or relative to your working folder."""

    path: Name
    from_line: Annotated[int, Meta(ge=1, le=1 << 53)] = 1


class List(Struct):
    """List a folder or, given a glob such as *.py, the files at any depth below it that match."""

    path: Name = "."
    glob: Name | None = None


class Search(Struct):
    """Find the lines that match a Python regular expression, in a file or below a folder."""

    pattern: Name
    path: Name = "."
    glob: Name | None = None


TOOLS: dict[str, type[Struct]] = {"read": Read, "list": List, "search": Search}


def use(boundary: Boundary, name: str, arguments: dict[str, Any]) -> Answer:
    job = pickle.dumps((boundary, name, arguments, SECONDS))
    try:
        done = subprocess.run([sys.executable, "-I", "-m", __name__], input=job, capture_output=True, cwd="/")
    except OSError as error:
        return f"The runner could not start this tool: {error.strerror}.", True
    if done.returncode == -signal.SIGALRM:
        return f"Gave up after {SECONDS:g} s: use a narrower path, or a simpler pattern.", True
    if done.returncode:
        return f"The tool failed with code {done.returncode}.", True
    answer: Answer = msgspec.json.decode(done.stdout, type=Answer)
    return answer


def instructions(boundary: Boundary, name: str) -> str:
    """Empty if the file is secret. It is written for the model, so git's ignoring it does not hide it."""
    path = boundary.folder / name
    if boundary.refusal(name) if path.is_symlink() else boundary.refusal_by_name(name):
        return ""
    try:
        return _decode(_contents(os.path.realpath(path), MAX_INSTRUCTIONS * 4))[:MAX_INSTRUCTIONS]
    except (OSError, Refusal):
        return ""


def _answer(boundary: Boundary, call: Struct) -> Answer:
    try:
        match call:
            case Read():
                return _read(boundary, call), False
            case List():
                return _fit(_list(boundary, call), "narrow the path or the glob") or "Nothing there.", False
            case _:
                assert isinstance(call, Search)
                return _fit(_search(boundary, call), "narrow the search") or "No match.", False
    except Refusal as refusal:
        return f"Refused: {refusal}.", True
    except OSError as error:
        return f"Cannot read that: {error.strerror}.", True


def _read(boundary: Boundary, call: Read) -> str | dict[str, str]:
    data = _contents(_allowed(boundary, call.path), MAX_FILE)
    kind = next((kind for start, kind in IMAGES.items() if data.startswith(start)), None)
    if kind := "webp" if (data[:4], data[8:12]) == (b"RIFF", b"WEBP") else kind:
        if len(data) > MAX_IMAGE:
            raise Refusal(f"an image may hold at most {MAX_IMAGE >> 20} MiB")
        return {"type": "image", "mimeType": f"image/{kind}", "data": base64.b64encode(data).decode()}
    lines = (f"{number}: {_cut(line)}" for number, line in _lines(data) if number >= call.from_line)
    return _fit(lines, "go on with from_line") or "No lines there."


def _list(boundary: Boundary, call: List) -> Iterator[str]:
    folder = _allowed(boundary, call.path)
    if call.glob:
        return (_shown(boundary, path) for path in _files(boundary, folder, call.glob))
    entries = _entries(boundary, folder, GitView(boundary.folder, many_questions=True))
    return (entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)


def _search(boundary: Boundary, call: Search) -> Iterator[str]:
    try:
        pattern = re.compile(call.pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise Refusal(f"that is not a regular expression ({error})") from error
    top = _allowed(boundary, call.path)
    for path in [str(top)] if top.is_file() else _files(boundary, top, call.glob or "*"):
        try:
            real = os.path.realpath(path) if Path(path).is_symlink() else path
            for number, line in _lines(_contents(real, MAX_FILE)):
                if pattern.search(line):
                    yield f"{_shown(boundary, path)}:{number}: {_cut(line)}"
        except (OSError, Refusal):
            if path == str(top):
                raise


def _allowed(boundary: Boundary, path: str) -> Path:
    if refusal := boundary.refusal(path):
        raise Refusal(f"a consultative turn cannot read that, since {refusal}")
    return Path(os.path.realpath(boundary.folder / path))


def _contents(real_path: Path | str, limit: int) -> bytes:
    # Without waiting for a pipe's writer, or following a link that was made since the check.
    descriptor = os.open(real_path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode):
            raise Refusal("that is not a file")
        if facts.st_size > limit:
            raise Refusal(f"the file holds more than {limit >> 20} MiB")
        return os.read(descriptor, facts.st_size)
    finally:
        os.close(descriptor)


def _entries(boundary: Boundary, folder: Path | str, git: GitView) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted((each for each in entries if boundary.allows(each, git)), key=lambda each: each.name)


def _files(boundary: Boundary, top: Path, glob: str) -> Iterator[str]:
    """Links to folders are not followed, so no file comes twice."""
    globs = [each.removeprefix("./").replace("**/", "*") for each in without_braces(glob)]
    matches = re.compile("|".join(fnmatch.translate(f"*/{each}") for each in globs)).match
    git = GitView(boundary.folder, many_questions=True)
    ahead = _entries(boundary, top, git)[::-1]
    while ahead:
        entry = ahead.pop()
        try:
            if entry.is_dir(follow_symlinks=False):
                ahead += [] if _is_bulky(boundary, entry, git) else _entries(boundary, entry.path, git)[::-1]
            elif entry.is_file() and matches(entry.path.removeprefix(str(top).rstrip("/"))):
                yield entry.path
        except OSError:
            continue


def _is_bulky(boundary: Boundary, folder: os.DirEntry[str], git: GitView) -> bool:
    """A `vendor` folder that git does not ignore is a part of the project, and is searched with it."""
    if folder.name == "vendor":
        return git.ignores(_shown(boundary, folder.path))
    return folder.name in BULKY


def _decode(data: bytes) -> str:
    text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace")
    if "\0" in text:
        raise Refusal("that is neither text nor an image")
    return text


def _lines(data: bytes) -> Iterator[tuple[int, str]]:
    return enumerate((line.removesuffix("\n") for line in io.StringIO(_decode(data), newline=None)), 1)


def _cut(line: str) -> str:
    return line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]}… [the line goes on]"


def _shown(boundary: Boundary, path: str) -> str:
    return path.removeprefix(f"{boundary.folder}/")


def _fit(lines: Iterator[str], advice: str) -> str:
    kept, room = [], MAX_ANSWER
    for count, line in enumerate(lines):
        data = line.encode(errors="replace")  # a file's name can be any bytes
        if (room := room - len(data) - 1) < 0 or count == MAX_LINES:
            kept.append(f"[There is more: {advice}.]")
            break
        kept.append(data.decode())
    return "\n".join(kept)


if __name__ == "__main__":
    within, tool, given, seconds = pickle.load(sys.stdin.buffer)
    signal.setitimer(signal.ITIMER_REAL, seconds)  # by default the alarm kills, even if the runner is gone
    sys.stdout.buffer.write(msgspec.json.encode(_answer(within, msgspec.convert(given, TOOLS[tool]))))

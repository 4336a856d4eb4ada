"""Asks git which of a project's files it does not ignore (ignored-files). Each question may start git.

It lists the files that may be read, and not those that are hidden. So a file that appears a moment later
is hidden too.
"""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from protocol.errors import Refusal

SECONDS = 8.0
# Listing files runs no hook or filter. These stop what it could run: a monitor, and a partial clone's fetch.
GIT = ("git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "safe.directory=*")
GIT_ENV = {"GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0"}


class Listing(NamedTuple):
    unignored: set[str]  # files, and the folders that hold them
    tracked: set[str]


class GitView:
    """One look at a project. Make a new one for each tool call, since the ignore rules can change."""

    def __init__(self, folder: Path, many_questions: bool = False) -> None:
        self._folder = folder
        self._many_questions = many_questions  # then each repository is listed once, whole
        self._listings: dict[tuple[str, str], Listing] = {}
        self._has_repository: dict[str, bool] = {}

    def ignores(self, path: str) -> bool:
        """For a path that exists, relative to the folder and free of links. May raise `Refusal`."""
        try:
            return not all(name in self._list(root, name).unignored for root, name in self._steps(path))
        except FileNotFoundError:
            place = self._folder / path
            markers = (folder / name for folder in place.parents for name in (".git", ".gitignore"))
            if any(map(os.path.lexists, markers)):
                raise Refusal("git, which must say what is ignored, is not installed on the runner") from None
            return False

    def tracks(self, path: str) -> bool:
        root, name = self._steps(path)[-1]
        try:
            return name in self._list(root, name).tracked
        except FileNotFoundError:
            return False

    def _steps(self, path: str) -> list[tuple[str, str]]:
        """Each repository on the way, with the path from it to the next one, or to the file."""
        steps, begin, end = [], 0, 0
        while end := path.find("/", end) + 1:
            if (folder := path[:end]) not in self._has_repository:
                self._has_repository[folder] = os.path.lexists(f"{self._folder}/{folder}.git")
            if self._has_repository[folder]:
                steps.append((path[:begin], path[begin : end - 1]))
                begin = end
        return [*steps, (path[:begin], path[begin:])]

    def _list(self, root: str, name: str) -> Listing:
        key = (root, "." if self._many_questions else name)
        if key not in self._listings:
            self._listings[key] = _listing(self._folder / root, key[1])
        return self._listings[key]


def _listing(folder: Path, below: str) -> Listing:
    ask = ["--literal-pathspecs", "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"]
    # Code 1 means that the folder is in a repository, which does not ignore all of it.
    if os.path.lexists(folder / ".git") or _git(folder, "check-ignore", "-q", ".").returncode == 1:
        answer = _git(folder, *ask, "--", below)
        if answer.returncode == 0:
            return _parse(answer.stdout)
    # With no usable repository the ignore files still say what is private, so git is lent an empty one.
    if (own_excludes := folder / ".git/info/exclude").is_file():
        ask.append(f"--exclude-from={own_excludes}")
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
        for name in ("objects", "refs"):
            Path(empty, name).mkdir()
        answer = _git(folder, f"--git-dir={empty}", "--work-tree=.", *ask, "--", below)
    if answer.returncode:
        raise Refusal(f"git could not say what it ignores (it ended with code {answer.returncode})")
    return _parse(answer.stdout)


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    # GIT_DIR and its like would point git at another repository. GIT_CONFIG_GLOBAL finds the user's excludes.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")}
    try:
        return subprocess.run(
            [*GIT, "-C", folder, *arguments],
            env=env | GIT_ENV,
            input=b"",
            capture_output=True,
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"git did not say what it ignores within {SECONDS:g} s") from None


def _parse(output: bytes) -> Listing:
    listing = Listing(set(), set())
    for entry in os.fsdecode(output).split("\0")[:-1]:
        tag, path = entry[0], entry[2:].removesuffix("/")
        if tag != "?":
            listing.tracked.add(path)
        while path and path not in listing.unignored:
            listing.unignored.add(path)
            path = path.rpartition("/")[0]
    return listing

"""Starts the git program, with an environment that holds only what we put there."""

import os
import subprocess
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from protocol.changes import Hindered

OLDEST_VERSION = (2, 38)  # the first with `merge-tree --write-tree`
TIME_LIMIT = 300.0  # seconds for one command

_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "TZ")
_ALWAYS = {
    "LC_ALL": "C",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    # A partial clone would fetch a missing object, through a program that its config names.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
}
_NO_PROGRAMS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")
_DISK_IS_FULL = (b"No space left", b"quota exceeded", b"Out of diskspace", b"error: unable to write file")
_running: set["subprocess.Popen[bytes]"] = set()

Argument = str | bytes | Path


class Git:
    """Runs git in one folder. A failure raises `Hindered`, with git's own words."""

    def __init__(self, folder: Path, **environment: str | Path) -> None:
        self.folder = folder
        self._environment = environment

    def using(self, **environment: str | Path) -> "Git":
        return Git(self.folder, **self._environment | environment)

    def __call__(self, *arguments: Argument, input: bytes = b"") -> bytes:
        return self.attempt(*arguments, input=input, allowed=(0,))[1]

    def text(self, *arguments: Argument, input: bytes = b"") -> str:
        return os.fsdecode(self(*arguments, input=input)).removesuffix("\n")

    def paths(self, *arguments: Argument, input: bytes = b"") -> list[bytes]:
        """For a command that is given `-z`."""
        return self(*arguments, input=input).split(b"\0")[:-1]

    def attempt(
        self, *arguments: Argument, input: bytes = b"", allowed: tuple[int, ...] = (0, 1)
    ) -> tuple[bool, bytes]:
        """Whether it exited with 0, and its output. Many commands answer "no" by exiting with 1."""
        with self._start(arguments) as process:
            output, errors = process.communicate(input)
        if process.returncode not in allowed:
            raise _failure(process.returncode, errors)
        return process.returncode == 0, output

    def stream(self, *arguments: Argument) -> Iterator[bytes]:
        """The output in portions, for a reader that may not want all of it."""
        with self._start(arguments) as process:
            assert process.stdout
            while portion := process.stdout.read(1 << 16):
                yield portion
            errors = process.communicate()[1]
        if process.returncode:
            raise _failure(process.returncode, errors)

    @contextmanager
    def _start(self, arguments: Iterable[Argument]) -> Iterator["subprocess.Popen[bytes]"]:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                ["git", *_NO_PROGRAMS, *arguments],
                cwd=self.folder,
                env={**inherited, **_ALWAYS, **self._environment},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
            )
        except FileNotFoundError as error:
            if error.filename == "git":
                raise Hindered("git-missing") from None
            raise
        deadline = threading.Timer(TIME_LIMIT, process.kill)
        deadline.daemon = True
        deadline.start()
        _running.add(process)
        with process:
            try:
                yield process
            finally:
                deadline.cancel()
                process.kill()
                _running.discard(process)


def end_all() -> None:
    """Called when the runner exits, which would otherwise wait for its worker threads."""
    for process in _running.copy():
        process.kill()


def isolated(folder: Path, git_dir: Path) -> Git:
    """Git that reads no configuration but that of `git_dir`, which is ours."""
    return Git(
        folder,
        GIT_DIR=git_dir,
        GIT_WORK_TREE=folder,
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
        GIT_AUTHOR_NAME="Otagh",
        GIT_AUTHOR_EMAIL="otagh@localhost",
        GIT_COMMITTER_NAME="Otagh",
        GIT_COMMITTER_EMAIL="otagh@localhost",
    )


def make_git_dir(git_dir: Path, object_format: str, config: str, attributes: str) -> None:
    """Lay out an empty repository. Unlike `git init`, this starts no process and copies no hooks."""
    for name in ("objects/pack", "refs", "info"):
        (git_dir / name).mkdir(parents=True, exist_ok=True)
    (git_dir / "config").write_text(
        f"[core]\nrepositoryFormatVersion = 1\nquotePath = false\n{config}\n"
        f"[extensions]\nobjectFormat = {object_format}\n[merge]\ndirectoryRenames = false\n"
    )
    (git_dir / "info" / "attributes").write_text(f"* {attributes}\n")
    (git_dir / "HEAD").write_text("ref: refs/heads/none\n")


def joined(paths: Iterable[bytes]) -> bytes:
    """The input of a command that is given `-z --stdin`."""
    return b"".join(path + b"\0" for path in paths)


def readable(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def _failure(code: int, errors: bytes) -> Hindered:
    if any(words in errors for words in _DISK_IS_FULL):
        return Hindered("disk-full")
    if code == 129:  # git's answer to an option that it does not know
        return Hindered("git-old")
    lines = readable(errors).strip().splitlines()
    causes = [line for line in lines if line.startswith(("fatal: ", "error: "))] or lines
    return Hindered("git-failed", reason=causes[0][:500] if causes else f"exit code {code}")

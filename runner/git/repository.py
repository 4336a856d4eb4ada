"""A user's repository, and the two safe ways to work with it."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from runner.git.command import Git, isolated, make_git_dir
from runner.git.fingerprint import Fingerprint

UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
_HARMLESS_SETTINGS = {
    "core.autocrlf": ("true", "input"),
    "core.eol": ("lf", "crlf"),
    "core.filemode": ("false",),
}


class Repository:
    """One checkout, as it was when `find` looked.

    `refs` is git as the user has configured it. It is only for commands that read or move refs, since these
    run no filter. Whatever reads files, the index or commits goes through `borrowed`.
    """

    def __init__(self, folder: Path, answers: list[str], found_at: int) -> None:
        self.root, self.git_dir, self.common_dir = map(Path, answers[:3])
        self.object_format = answers[3]
        self.head = answers[4] if len(answers) > 4 else None  # None until the first commit
        self.prefix = b"" if folder == self.root else os.fsencode(folder.relative_to(self.root)) + b"/"
        self.refs = Git(self.root)
        self._found_at = found_at

    @classmethod
    def find(cls, folder: Path) -> "Repository | None":
        """The repository of which this folder is a part."""
        if not any(os.path.lexists(parent / ".git") for parent in (folder, *folder.parents)):
            return None
        found_at = time.time_ns()
        questions = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format")
        _, output = Git(folder).attempt(
            "rev-parse", "--path-format=absolute", *questions, "-q", "--verify", "HEAD", allowed=(0, 1, 128)
        )
        answers = os.fsdecode(output).split("\n")[:-1]
        if len(answers) not in (4, 5) or not folder.is_relative_to(answers[0]):
            return None
        repository = cls(folder, answers, found_at)
        return None if repository.prefix and repository._ignores(repository.prefix) else repository

    @cached_property
    def branch(self) -> str | None:
        """None if HEAD is detached."""
        attached, name = self.refs.attempt("symbolic-ref", "-q", "HEAD")
        return os.fsdecode(name).strip().removeprefix("refs/heads/") if attached else None

    @property
    def name(self) -> str:
        """What a person calls the place where this checkout is."""
        return self.branch or (self.head or "")[:10]

    @property
    def filters(self) -> list[str]:
        """The filters, such as Git LFS, that the user's git would run."""
        return sorted({name.split(".")[1] for name in self.config if name.startswith("filter.")})

    @cached_property
    def config(self) -> dict[str, str]:
        pairs = (os.fsdecode(each).partition("\n") for each in self.refs.paths("config", "-z", "--list"))
        return {name: value for name, _, value in pairs}

    @property
    def unfinished(self) -> str | None:
        """The git command, such as a rebase, that is under way in this checkout."""
        return next((what for name, what in UNFINISHED.items() if (self.git_dir / name).exists()), None)

    @property
    def reflog(self) -> Path:
        return self.git_dir / "logs" / "HEAD"

    @property
    def exclude_files(self) -> list[Path]:
        """The files, apart from `.gitignore`, that say what git ignores here."""
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
        personal = os.path.expanduser(self.config.get("core.excludesfile", usual))  # noqa: PTH111 (never raises)
        return [self.root / personal, self.common_dir / "info" / "exclude"]

    @property
    def ignore_files_above(self) -> list[Path]:
        return [self.root / parent / ".gitignore" for parent in Path(os.fsdecode(self.prefix)).parents]

    def excludes(self) -> bytes:
        return b"\n".join(path.read_bytes() for path in self.exclude_files if path.is_file())

    @cached_property
    def telltales(self) -> list[Path]:
        """One of these changes with every commit, checkout, `git add` or change of what is ignored."""
        return [
            self.git_dir,
            self.reflog,
            self.common_dir / "reftable",
            self.common_dir / "refs" / "heads" / (self.branch or ""),
            self.root / os.fsdecode(self.prefix) / ".git",
            *self.exclude_files,
            *self.ignore_files_above,
        ]

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.telltales, self._found_at)

    @contextmanager
    def borrowed(self) -> Iterator["Borrowed"]:
        with tempfile.TemporaryDirectory(prefix="otagh-git-") as scratch:
            yield Borrowed(self, Path(scratch))

    def _ignores(self, path: bytes) -> bool:
        """A project that lies in an ignored folder of some other repository is no part of it."""
        with self.borrowed() as borrowed:
            git = borrowed.git.using(GIT_LITERAL_PATHSPECS="0")
            return git.attempt("check-ignore", "-q", "--no-index", b"./" + path.rstrip(b"/"))[0]


class Borrowed:
    """A temporary repository of ours that sees a checkout's files and objects, but none of its config.

    Git still converts line endings here, since that starts no program. New objects stay in the temporary
    repository until `keep_objects` is called.
    """

    def __init__(self, repository: Repository, scratch: Path) -> None:
        self.scratch = scratch
        self._objects = repository.common_dir / "objects"
        settings = [
            f"{name.removeprefix('core.')} = {value}"
            for name, values in _HARMLESS_SETTINGS.items()
            if (value := repository.config.get(name, "").lower()) in values
        ]
        # With `!diff`, a repository's attributes cannot hide a file's changes from its reviewer.
        make_git_dir(scratch, repository.object_format, "\n".join(["safecrlf = false", *settings]), "!diff")
        # Some filters, such as nbstripout, are assigned in this file and not in a `.gitattributes`.
        if (theirs := repository.common_dir / "info" / "attributes").is_file():
            ours = scratch / "info" / "attributes"
            ours.write_bytes(theirs.read_bytes() + b"\n" + ours.read_bytes())
        (scratch / "info" / "exclude").write_bytes(repository.excludes())
        (scratch / "objects" / "info").mkdir()
        self.also_read(self._objects)
        if repository.head:
            (scratch / "HEAD").write_text(f"{repository.head}\n")
        for part in [repository.common_dir / "shallow", *repository.git_dir.glob("sharedindex.*")]:
            if part.exists():
                (scratch / part.name).symlink_to(part)
        self.git = isolated(repository.root, scratch)
        self.with_their_index = self.git.using(GIT_INDEX_FILE=repository.git_dir / "index")

    def also_read(self, objects: Path) -> None:
        with (self.scratch / "objects" / "info" / "alternates").open("ab") as alternates:
            alternates.write(os.fsencode(objects) + b"\n")

    def keep_objects(self) -> None:
        """Copy the objects that were made here into the user's repository."""
        for made in self.scratch.glob("objects/??/*"):
            kept = self._objects / made.parent.name / made.name
            with suppress(FileExistsError):
                kept.parent.mkdir()
            draft = kept.with_name(f"tmp_obj_{made.name}")  # a name that `git gc` clears away
            with draft.open("wb") as file:
                file.write(made.read_bytes())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(kept)

"""Comparing, editing and merging git trees. Nothing here touches a working folder."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from runner.git.command import Git, joined

ABSENT = b"000000"
SYMLINK = b"120000"
SUBMODULE = b"160000"


class TreeEntry(NamedTuple):
    mode: bytes
    id: bytes

    @property
    def is_file(self) -> bool:
        """A symbolic link counts as a file, and a submodule does not."""
        return self.mode not in (ABSENT, SUBMODULE)


class Difference(NamedTuple):
    path: bytes
    old: TreeEntry
    new: TreeEntry


class Clash(Exception):
    """Two sets of changes cannot both be kept. Nothing has been written."""

    def __init__(self, paths: Iterable[bytes]) -> None:
        self.paths = sorted(set(paths))


def differences(git: Git, old: str, new: str) -> list[Difference]:
    return parse_raw(git.paths("diff-tree", "-r", "-z", "--no-renames", old, new)) if old != new else []


def parse_raw(fields: list[bytes]) -> list[Difference]:
    """Reads git's raw diff format, made with `-z` and without renames."""
    found = []
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = facts[1:].split()
        found.append(Difference(path, TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id)))
    return found


@contextmanager
def spare_index(git: Git, tree: str) -> Iterator[Git]:
    """Git with a temporary index that holds this tree."""
    with tempfile.TemporaryDirectory(prefix="otagh-index-") as scratch:
        spare = git.using(GIT_INDEX_FILE=Path(scratch, "index"))
        spare("read-tree", tree)
        yield spare


def set_entries(git: Git, entries: dict[bytes, TreeEntry]) -> None:
    """Change the index. Removals go first, so that a file can take the place of a folder."""
    ordered = sorted(entries.items(), key=lambda item: item[1].mode != ABSENT)
    lines = (b"%s %s\t%s" % (*entry, path) for path, entry in ordered)
    git("update-index", "-z", "--index-info", input=joined(lines))


def with_entries(git: Git, tree: str, entries: dict[bytes, TreeEntry]) -> str:
    if not entries:
        return tree
    with spare_index(git, tree) as spare:
        set_entries(spare, entries)
        return spare.text("write-tree")


def record_files(git: Git, present: list[bytes], absent: list[bytes], *options: str) -> None:
    """Bring the index up to date with these paths. Unlike `git add`, this enters no nested repository."""
    if absent:
        git("update-index", "-z", "--force-remove", "--stdin", input=joined(absent))
    if present:
        update = ("update-index", "-z", "--add", "--remove", "--replace", "--stdin")
        git(*options, *update, input=joined(present))


def merge_trees(git: Git, base: str, ours: str, theirs: str) -> str:
    """The tree that has both our changes to `base` and theirs. Raises `Clash` if there is none."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    parent = git.text("commit-tree", "-m", "base", base)
    sides = [git.text("commit-tree", "-m", "side", "-p", parent, tree) for tree in (ours, theirs)]
    return merge_commits(git, *sides)


def merge_commits(git: Git, ours: str, theirs: str) -> str:
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    clean, output = git.attempt("merge-tree", *options, ours, theirs)
    tree, *paths = output.split(b"\0")[:-1]
    if not clean:
        # Where a file meets a folder, git adds the commit's id to the file's name.
        raise Clash(re.sub(rb"~[0-9a-f]{40,64}$", b"", path) for path in paths)
    return tree.decode()


def with_moved_contents(changes: list[Difference], spared: set[bytes]) -> set[bytes]:
    """Add the files to which the old contents of these were moved.

    If a change is taken back for all files but some, those do not get their old contents again. The files
    that hold these contents now must then stay too.
    """
    old_ids = {old.id for path, old, _ in changes if path in spared and old.is_file}
    more = {path for path, _, new in changes if new.id in old_ids} - spared
    return with_moved_contents(changes, spared | more) if more else spared


def parents_of(path: bytes) -> Iterator[bytes]:
    """`a/b` and then `a`, for `a/b/c`."""
    while path := path.rpartition(b"/")[0]:
        yield path

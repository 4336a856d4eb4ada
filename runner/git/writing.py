"""Changes files in a working folder: all of them or none, even if the disk is full or the runner is killed.

The new contents are first written to a staging folder inside the workspace. A journal then records that the
change is decided, and each file is renamed into place. After a kill, `resume` reads the journal, and either
clears the staging folder or finishes the renames.
"""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from protocol.changes import Hindered
from protocol.home import write_private
from runner.git.command import Git, joined, readable
from runner.git.fingerprint import Signature, signature
from runner.git.trees import SYMLINK, Clash, Difference, parents_of, spare_index

# Paths are bytes here, which pathlib does not take.
# ruff: noqa: PTH102, PTH103, PTH105, PTH106, PTH108, PTH112, PTH114, PTH116, PTH120, PTH123, PTH208


class _WritingPlan(Struct):
    root: bytes  # ends with a slash, as `staging` does
    staging: bytes
    removals: list[bytes]
    replacements: list[bytes]
    expected: dict[bytes, Signature]  # a file that no longer has this signature was edited, and is left alone
    receipt: bytes
    decided: bool = False


def check_way_is_clear(folder: Path, changes: list[Difference]) -> None:
    """Raises `Clash` if something that is not part of the change stands where a file must go."""
    root = os.fsencode(folder) + b"/"
    removed = {change.path for change in changes if change.old.is_file and not change.new.is_file}
    blocked = []
    for path, old, new in changes:
        parents = [parent for parent in parents_of(path) if os.path.lexists(root + parent)]
        not_folders = [parent for parent in parents if not _is_folder(root + parent)]
        if not_folders:
            blocked += [] if not_folders[-1] in removed else [not_folders[-1]]
            continue
        if new.is_file and not old.is_file:
            blocked += [found for found in _files_at(root, path) if found not in removed]
        nearest = root + (parents[0] if parents else b"")
        if not os.access(nearest, os.W_OK | os.X_OK) or os.stat(nearest).st_dev != os.stat(root).st_dev:
            raise Hindered("cannot-write", path=readable(path))
    if blocked:
        raise Clash(blocked)


def write(
    git: Git,
    tree: str,
    changes: list[Difference],
    expected: dict[bytes, Signature],
    journal_file: Path,
    receipt: bytes = b"",
    private_modes: Mapping[bytes, int] = {},
) -> None:
    """Give the changed files the contents that they have in `tree`.

    The journal stays on disk. The caller removes it once it has recorded the change; until then `resume`
    gives the receipt back.
    """
    root = os.fsencode(git.folder) + b"/"
    staging = root + b".otagh-%s/" % os.urandom(4).hex().encode()
    removals = [change.path for change in changes if change.old.is_file and not change.new.is_file]
    replacements = [change for change in changes if change.new.is_file]
    journal = _WritingPlan(
        root, staging, removals, [change.path for change in replacements], expected, receipt
    )
    write_private(journal_file, msgspec.msgpack.encode(journal))
    try:
        _stage(git, tree, replacements, journal, private_modes)
        if edited := [path for path, _, _ in changes if signature(root + path) != expected[path]]:
            raise Clash(edited)
        journal.decided = True
        write_private(journal_file, msgspec.msgpack.encode(journal))
    except Exception:
        shutil.rmtree(staging, ignore_errors=True)
        journal_file.unlink()
        raise
    _finish(journal)


def resume(journal_file: Path) -> bytes | None:
    """Deal with a change that was cut short. Returns its receipt if the change is now complete."""
    if not journal_file.exists():
        return None
    journal = msgspec.msgpack.decode(journal_file.read_bytes(), type=_WritingPlan)
    if journal.decided:
        _finish(journal)
        return journal.receipt
    shutil.rmtree(journal.staging, ignore_errors=True)
    journal_file.unlink()
    return None


def _stage(
    git: Git,
    tree: str,
    replacements: list[Difference],
    journal: _WritingPlan,
    private_modes: Mapping[bytes, int],
) -> None:
    os.mkdir(journal.staging, 0o700)
    with open(journal.staging + b".gitignore", "wb") as ignore_file:
        ignore_file.write(b"*\n")
    drafts = journal.staging + b"files/"
    with spare_index(git, tree) as spare:
        spare("checkout-index", "-z", b"--prefix=" + drafts, "--stdin", input=joined(journal.replacements))
    for path, old, new in replacements:
        if new.mode == SYMLINK:
            continue
        with open(drafts + path, "rb") as draft:
            if old.is_file and old.mode != SYMLINK:
                mode = stat.S_IMODE(os.lstat(journal.root + path).st_mode)
            else:
                mode = private_modes.get(path, stat.S_IMODE(os.fstat(draft.fileno()).st_mode))
            if old.mode != new.mode:  # whoever may read an executable file may run it
                mode = mode | (mode & 0o444) >> 2 if new.mode == b"100755" else mode & ~0o111
            os.fchmod(draft.fileno(), mode)
            os.fsync(draft.fileno())


def _finish(journal: _WritingPlan) -> None:
    """Each step can be repeated, since a file that has been dealt with no longer has its old signature."""
    root = journal.root
    for path in journal.removals:
        if signature(root + path) == journal.expected[path]:
            os.unlink(root + path)
        with suppress(OSError):
            for parent in parents_of(path):
                os.rmdir(root + parent)
    for path in journal.replacements:
        draft, target = journal.staging + b"files/" + path, root + path
        parents = [root + parent for parent in parents_of(path)]
        if not os.path.lexists(draft) or any(os.path.lexists(p) and not _is_folder(p) for p in parents):
            continue
        if _is_folder(target) and not any(_files_at(root, path)):
            shutil.rmtree(target)
        if signature(target) in (None, journal.expected[path]):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(draft, target)
    shutil.rmtree(journal.staging, ignore_errors=True)


def _is_folder(path: bytes) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _files_at(root: bytes, path: bytes) -> Iterator[bytes]:
    """The path itself or, if it is a folder, all that is below it apart from folders."""
    if _is_folder(root + path):
        for name in os.listdir(root + path):
            yield from _files_at(root, path + b"/" + name)
    elif os.path.lexists(root + path):
        yield path

"""Recognises untouched files of Git LFS, without running its filter."""

import hashlib
import os

from runner.git.checkpoints import file_facts
from runner.git.command import Git, joined


def untouched_lfs_files(git: Git, paths: list[bytes]) -> set[bytes]:
    """Those of these files whose contents are exactly what their pointers in the index stand for.

    Git compares a file that was written in the same second as the index by its contents. Without the filter
    those differ from the pointer, so every file that `git lfs pull` has just fetched would look edited.
    """
    if not paths:
        return set()
    fields = git.paths("check-attr", "-z", "--stdin", "filter", input=joined(paths))
    under_lfs = [path for path, name in zip(fields[::3], fields[2::3], strict=True) if name == b"lfs"]
    return {path for path in under_lfs if _matches_its_pointer(git, path)}


def _matches_its_pointer(git: Git, path: bytes) -> bool:
    facts = file_facts(os.fsencode(git.folder) + b"/", path)
    pointer = git.attempt("cat-file", "blob", b":0:" + path, allowed=(0, 128))[1]
    file = git.folder / os.fsdecode(path)
    if not facts or file.is_symlink() or b"\nsize %d\n" % facts.st_size not in pointer:
        return False
    with file.open("rb") as contents:
        return f"\noid sha256:{hashlib.file_digest(contents, 'sha256').hexdigest()}\n".encode() in pointer

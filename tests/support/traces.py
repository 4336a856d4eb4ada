"""Looking for a word in every byte that the product has written."""

import contextlib
import os
import tarfile
from pathlib import Path


def _all_under(folder):
    """Unlike `rglob`, this goes on when a folder is removed while it is being listed."""
    return [Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files]


def traces(word, *folders):
    """The files that hold it. The search index may store a word without its first letters."""
    found = []
    for path in (path for folder in folders for path in _all_under(folder)):
        with contextlib.suppress(FileNotFoundError):
            if word in path.name or (path.is_file() and word[2:].encode() in path.read_bytes()):
                found.append(path)
    return found


def traces_in_a_new_backup(word, stack):
    folder = stack.folder / f"backup-{word}"
    folder.mkdir()
    stack.cli("backup", folder / "backup.tar.gz")
    with tarfile.open(folder / "backup.tar.gz") as archive:
        return [each.name for each in archive if word[2:].encode() in archive.extractfile(each).read()]

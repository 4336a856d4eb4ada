"""Looking for a word in every byte that the product has written."""

import contextlib
import tarfile


def traces(word, *folders):
    """The files that hold it. The search index may store a word without its first letters."""
    found = []
    for path in (path for folder in folders for path in folder.rglob("*")):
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

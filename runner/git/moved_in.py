"""Finds the files that a turn moved into view, from an ignored place or from outside its folder.

No checkpoint holds what such a file contained, so Undo would destroy the only copy. It is older than the
turn, and yet its inode belonged to none of the files that the turn's first checkpoint recorded.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from runner.git.checkpoints import Shadow
from runner.git.fingerprint import CLOCK_TICK, signature
from runner.git.trees import Difference

PATHS_AT_ONCE = 200  # on one command line
_INODES_IN_INDEX = 1 << 32  # git keeps only the low half of an inode's number


def find_moved_in(
    shadow: Shadow, changed: list[Difference], began: int, first_index: Path
) -> list[Difference]:
    root, began = os.fsencode(shadow.folder) + b"/", began - CLOCK_TICK
    recorded = {each.old.id for each in changed}
    candidates = [each for each in changed if each.new.is_file and each.new.id not in recorded]
    births = _birth_times([root + each.path for each in candidates])
    older = []
    for each in candidates:
        if found := signature(root + each.path):
            _, modified, _, inode = found
            # Where the file system keeps no time of birth, an old time of writing has to do.
            if (births.get(root + each.path) or modified) < began:
                older.append((each, inode % _INODES_IN_INDEX))
    known = _inodes(shadow, first_index, [each.path for each in changed if each.old.is_file]) if older else ()
    return [each for each, inode in older if inode not in known]


def _birth_times(paths: list[bytes]) -> dict[bytes, int]:
    """In nanoseconds, or 0 if unknown. Python cannot ask for them on Linux."""
    births = {}
    for some in _portions(paths):
        asked = subprocess.run(
            [b"stat", rb"--printf=%.9W %n\0", *some], capture_output=True, env=os.environ | {"LC_ALL": "C"}
        )
        for line in asked.stdout.split(b"\0")[:-1]:
            seconds, _, path = line.partition(b" ")
            births[path] = int(seconds.replace(b".", b""))
    return births


def _inodes(shadow: Shadow, index: Path, paths: list[bytes]) -> set[int]:
    git = shadow.git.using(GIT_INDEX_FILE=index)
    inodes: set[int] = set()
    for some in _portions([shadow.prefix + path for path in paths]):
        inodes.update(map(int, re.findall(rb"\tino: (\d+)", git("ls-files", "--debug", "--", *some))))
    return inodes


def _portions(paths: list[bytes]) -> Iterator[list[bytes]]:
    return (paths[start : start + PATHS_AT_ONCE] for start in range(0, len(paths), PATHS_AT_ONCE))

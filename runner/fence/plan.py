"""A fence as the runner hands it to the keeper: a way to build it, and a list of mounts."""

import os
from collections import namedtuple

VARIABLE = "OTAGH_FENCE"  # names the file that holds the plan; the engine does not inherit it
FAILED = 125  # the keeper's exit code when it could not build the fence

BY_SYSTEM_CALLS = "system calls"  # any other way is the path of `bwrap`

# What a mount does to its path, and to all that lies below it.
HIDE = "hide"  # a folder looks empty, and a file cannot be opened
READ = "read"
WRITE = "write"
TEMPORARY = "temporary"  # an empty folder in memory, which is gone when the engine ends
PIN = "pin"  # the folder cannot be renamed, and is otherwise unchanged

# `source` is what appears at `path`. It differs from `path` only where a copy stands in for a file.
Mount = namedtuple("Mount", ["effect", "path", "source"])


def encode(way: str, mounts: list[Mount]) -> bytes:
    return os.fsencode("\0".join([way, *(field for mount in mounts for field in mount)]))


def decode(data: bytes) -> tuple[str, list[Mount]]:
    way, *fields = os.fsdecode(data).split("\0")
    return way, [Mount(*fields[start : start + 3]) for start in range(0, len(fields), 3)]


def hidden_folders(mounts: list[Mount]) -> list[str]:
    return [mount.path for mount in mounts if mount.effect == HIDE and os.path.isdir(mount.path)]


def pinned_folders(mounts: list[Mount]) -> list[str]:
    """Deepest first, because the mount that pins a folder covers the folders below it."""
    return sorted((mount.path for mount in mounts if mount.effect == PIN), key=len, reverse=True)

"""A cheap way to learn that files have not changed, with no process started and no file read."""

import os
from collections.abc import Iterable
from pathlib import Path

Signature = tuple[int, int, int, int] | None  # None for a path at which there is nothing

CLOCK_TICK = 10_000_000  # nanoseconds by which a file's times may lag behind the clock
_COARSE_TICK = 2_000_000_000  # the same, on a file system that keeps whole seconds


def signature(path: bytes | Path) -> Signature:
    try:
        facts = os.lstat(path)
    except OSError:
        return None
    return facts.st_ctime_ns, facts.st_mtime_ns, facts.st_size, facts.st_ino


class Fingerprint:
    """The signatures of some paths. Adding or removing a file changes the signature of its folder."""

    def __init__(self, paths: Iterable[bytes | Path], read_at: int) -> None:
        """`read_at` is when the caller began to read what it wants to reuse."""
        self._signatures = [(os.fsencode(path), signature(path)) for path in paths]
        # A second change within the same tick of the clock would leave the signature as it is.
        self._trusted = all(_is_older(found[0], read_at) for _, found in self._signatures if found)

    def __len__(self) -> int:
        return len(self._signatures)

    def still_holds(self) -> bool:
        return self._trusted and all(signature(path) == known for path, known in self._signatures)


def _is_older(changed_at: int, moment: int) -> bool:
    return changed_at < moment - (CLOCK_TICK if changed_at % 1_000_000_000 else _COARSE_TICK)

"""One workspace's checkpoints and the record of its turns, on the runner's disk.

Below the shadow repository, `turns/` holds a file for each turn that can be undone, and `writing` is the
journal of an Undo or a merge that is under way.
"""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from protocol.changes import Hindered
from protocol.home import write_private
from runner.git import writing
from runner.git.checkpoints import Checkpoint, Shadow
from runner.git.turns import uncommitted
from runner.git.undo import plan_undo

GLANCE_PATHS = 100
KEEP_DAYS = 14
KEEP_BYTES = 1 << 30  # for one workspace, beyond what its files as they are now take
_COLLECT_EVERY = 86400  # seconds


class Undoable(Struct):
    turn: str
    room: str
    before: str  # the tree as it would be without the turn
    after: str
    spared: list[bytes]
    undone: bool = False


class Snapshot(NamedTuple):
    checkpoint: Checkpoint
    uncommitted: dict[bytes, bytes]  # the id of each such file's contents


class GitWorkspace:
    """Only one thread at a time may use it."""

    def __init__(self, folder: Path, stores: Path, otagh_home: Path) -> None:
        self.folder = folder
        self.store = stores / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        self.shadow = Shadow(folder, self.store, otagh_home)
        self.journal_file = self.store / "writing"
        self.open_trees: dict[str, list[str]] = {}  # the checkpoints of each turn that is still running
        self._turns = self.store / "turns"
        self._compared_with_head: Checkpoint | None = None
        self._uncommitted: dict[bytes, bytes] = {}

    def look(self) -> Snapshot:
        """Take a checkpoint, and find the files that have uncommitted changes."""
        checkpoint, known = self.shadow.checkpoint(), self._compared_with_head
        if not known or (known.tree, known.head) != (checkpoint.tree, checkpoint.head):
            try:
                self._uncommitted = uncommitted(self.shadow, checkpoint)
            except Hindered:  # the user's repository is damaged, but the checkpoint does not depend on it
                self._uncommitted = {}
        self._compared_with_head = checkpoint
        return Snapshot(checkpoint, self._uncommitted)

    def glance(self) -> Snapshot | None:
        """The same answer, if the folder is small and has not changed. This is quick enough for the loop."""
        checkpoint = self.shadow.unchanged(GLANCE_PATHS)
        return (
            Snapshot(checkpoint, self._uncommitted)
            if checkpoint and checkpoint is self._compared_with_head
            else None
        )

    def prepare_next_turn(self) -> None:
        self.look()
        self.shadow.prepare_next()

    def has_record(self, turn: str) -> bool:
        return (self._turns / turn).exists()

    def keep(self, undoable: Undoable) -> None:
        write_private(self._turns / undoable.turn, msgspec.msgpack.encode(undoable))

    def undoable(self, turn: str) -> Undoable:
        try:
            return msgspec.msgpack.decode((self._turns / Path(turn).name).read_bytes(), type=Undoable)
        except FileNotFoundError:
            raise Hindered("too-late", days=KEEP_DAYS) from None

    def undo(
        self, turns: list[str], redo: bool, receipt: Callable[[list[bytes]], bytes] | None
    ) -> tuple[list[bytes], list[bytes]]:
        """Undo these turns, given oldest first. Returns the files written, and those left alone.

        Without a `receipt`, it only checks for a clash. That function is given the files to be written.
        """
        records = [record for record in map(self.undoable, turns) if record.undone == redo]
        steps = [(each.before, each.after) for each in records]
        plan = plan_undo(self.shadow, steps if redo else [(after, before) for before, after in steps[::-1]])
        paths = [change.path for change in plan.changes]
        if receipt and records:
            shadow = self.shadow
            writing.write(
                shadow.git,
                plan.tree,
                plan.changes,
                plan.expected,
                self.journal_file,
                receipt(paths),
                shadow.private_modes,
            )
        return paths, sorted({*plan.spared, *(path for each in records for path in each.spared)})

    def mark(self, turns: list[str], undone: bool) -> None:
        """This also renews the records' age, so that an Undo can be redone for the full time."""
        for record in map(self.undoable, turns):
            self.keep(msgspec.structs.replace(record, undone=undone))

    def forget(self, unwanted: Callable[[Undoable], bool]) -> None:
        """Remove these turns' checkpoints from the disk."""
        if files := [file for file in self._records() if unwanted(self.undoable(file.name))]:
            self._drop(files)

    def prune(self, now: float) -> None:
        """Drop the turns that are too old, and then the oldest until the rest is small enough."""
        collected = self.store / "packed-refs"
        records = self._records()
        old = [file for file in records if file.stat().st_mtime < now - KEEP_DAYS * 86400]
        overdue = (
            collected if collected.exists() else self.store / "config"
        ).stat().st_mtime < now - _COLLECT_EVERY
        if overdue or self._excess_size() > KEEP_BYTES:
            self._drop(old)
        while self._excess_size() > KEEP_BYTES and (records := self._records()):
            self._drop(records[: (len(records) + 1) // 2])

    def remove(self) -> None:
        shutil.rmtree(self.store, ignore_errors=True)
        self.shadow.start_afresh()

    def _records(self) -> list[Path]:
        """Oldest first."""
        return sorted(self._turns.glob("[!.]*"), key=lambda file: file.stat().st_mtime)

    def _drop(self, files: list[Path]) -> None:
        """Delete these records, and every object that neither another record nor the index needs."""
        for file in files:
            file.unlink()
        records = [self.undoable(file.name) for file in self._records()]
        trees = {tree for each in records for tree in (each.before, each.after)}
        self.shadow.keep_only(trees.union(*self.open_trees.copy().values()))

    def _excess_size(self) -> int:
        git = self.shadow.git
        counts = dict(line.split(": ") for line in git.text("count-objects", "-v").splitlines())
        total = (int(counts["size"]) + int(counts["size-pack"])) << 10
        if total <= KEEP_BYTES:
            return 0
        return total - int(git.text("rev-list", "--disk-usage", "--objects", "--indexed-objects"))

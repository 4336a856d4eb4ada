"""An authorised turn from its first checkpoint to its last."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from protocol.changes import Place
from runner.git.authorship import Period, Stage, find_authors, stage_of
from runner.git.checkpoints import Checkpoint
from runner.git.diffs import Secrecy
from runner.git.turns import TurnDiff, compare
from runner.git.workspace import GitWorkspace, Undoable


class OpenTurn(Struct):
    turn: str
    place: Place
    began: int  # nanoseconds
    before: Checkpoint
    stages: list[Stage] = []
    was_saved: bool = False  # a very short turn leaves nothing on disk

    def protect(self, workspace: GitWorkspace) -> None:
        """Keep its checkpoints from being pruned."""
        workspace.open_trees[self.turn] = [self.before.tree, *(stage.new_tree for stage in self.stages)]

    def save(self, workspace: GitWorkspace) -> None:
        """If the runner dies, the next one finds this file and makes the turn's diff."""
        self.was_saved = True
        with suppress(OSError):
            self.file(workspace).write_bytes(msgspec.msgpack.encode(self))

    def close(self, workspace: GitWorkspace) -> None:
        workspace.open_trees.pop(self.turn, None)
        if self.was_saved:
            self.file(workspace).unlink(missing_ok=True)
            self._first_index(workspace).unlink(missing_ok=True)

    def file(self, workspace: GitWorkspace) -> Path:
        return workspace.store / f"open-{self.turn}"

    def _first_index(self, workspace: GitWorkspace) -> Path:
        return workspace.store / f"index-before-{self.turn}"

    @classmethod
    def left_in(cls, workspace: GitWorkspace) -> Iterator["OpenTurn"]:
        for file in workspace.store.glob("open-*"):
            try:
                yield msgspec.msgpack.decode(file.read_bytes(), type=cls)
            except msgspec.DecodeError:
                file.unlink()

    def end_stage(self, workspace: GitWorkspace) -> Checkpoint:
        """Take a checkpoint, and note when each file that has changed since the last one was written."""
        last = self.stages[-1] if self.stages else None
        old_tree, began = (last.new_tree, last.ended) if last else (self.before.tree, self.began)
        first_index = self._first_index(workspace)
        if not last:
            # Git replaces its index and never rewrites it, so a link keeps the one of the first checkpoint.
            with suppress(OSError):
                first_index.hardlink_to(workspace.store / "index")
        now, checkpoint = time.time_ns(), workspace.shadow.checkpoint()
        if checkpoint.tree != old_tree:
            self.stages.append(stage_of(workspace.shadow, old_tree, began, checkpoint.tree, now))
            self.protect(workspace)
        elif not last:
            first_index.unlink(missing_ok=True)
        return checkpoint

    def finish(self, workspace: GitWorkspace, secrecy: Secrecy, periods: Sequence[Period]) -> TurnDiff | None:
        """Take the last checkpoint, and keep what Undo needs. None if nothing has changed."""
        after = self.end_stage(workspace)
        if after == self.before or workspace.has_record(self.turn):
            return None
        authorship = find_authors(workspace.shadow.git, self.before.tree, self.stages, periods)
        diff = compare(
            workspace.shadow,
            self.before,
            after,
            self.began,
            self._first_index(workspace),
            authorship,
            secrecy,
        )
        if not (diff.files or diff.commits):
            return None
        without_turn = authorship.tree_without_turn
        workspace.keep(Undoable(self.turn, self.place.room, without_turn, diff.undoable_tree, diff.spared))
        return diff

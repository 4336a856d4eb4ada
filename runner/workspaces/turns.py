"""An authorised turn between its two checkpoints."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from protocol import changes
from protocol.changes import Changes, Place, Trouble
from protocol.frames import TurnChanged
from runner.git.checkpoints import Checkpoint
from runner.git.diffs import Secrecy, summarise
from runner.git.turns import compare
from runner.git.workspace import Undoable, Workspace
from runner.workspaces.outbox import new_report_id


class OpenTurn(Struct):
    turn: str
    place: Place
    began: int  # nanoseconds
    before: Checkpoint

    def save(self, workspace: Workspace) -> None:
        """If the runner dies, the next one finds this file and makes the turn's diff."""
        with suppress(OSError):
            self._file(workspace).write_bytes(msgspec.msgpack.encode(self))

    def close(self, workspace: Workspace) -> None:
        workspace.open_trees.pop(self.turn, None)
        self._file(workspace).unlink(missing_ok=True)

    def _file(self, workspace: Workspace) -> Path:
        return workspace.store / f"open-{self.turn}"

    @classmethod
    def left_in(cls, workspace: Workspace) -> Iterator["OpenTurn"]:
        for file in workspace.store.glob("open-*"):
            try:
                yield msgspec.msgpack.decode(file.read_bytes(), type=cls)
            except msgspec.DecodeError:
                file.unlink()

    def report(
        self, workspace: Workspace, secrecy: Secrecy, caveat: Trouble | None = None
    ) -> tuple[TurnChanged | None, dict[bytes, bytes]]:
        """Take the second checkpoint. Returns the diff, if there is one, and the ids of what was written."""
        after = workspace.shadow.checkpoint()
        if after == self.before or workspace.has_record(self.turn):
            return None, {}
        diff = compare(workspace.shadow, self.before, after, self.began, secrecy)
        if not (diff.files or diff.commits):
            return None, {}
        workspace.keep(
            Undoable(self.turn, self.place.room, self.before.tree, diff.undoable_tree, diff.spared)
        )
        summary = msgspec.structs.replace(summarise(diff.files, diff.commits), trouble=caveat)
        return TurnChanged(
            new_report_id(), self.place, self.turn, summary, changes.pack(diff.files)
        ), diff.written


def no_diff(place: Place, turn: str, trouble: Trouble) -> TurnChanged:
    return TurnChanged(new_report_id(), place, turn, Changes(trouble=trouble), b"")

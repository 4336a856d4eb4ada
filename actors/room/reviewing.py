"""Files what runners report about workspaces: each turn's diff, an Undo, and how a worktree stands."""

from dataclasses import dataclass

from msgspec.structs import replace

from actors.deletions import Erasure, is_deleted
from actors.lines import line, wording_of
from actors.records import Diff, Wording, Worktree
from actors.room.settings import Settings
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.turn import Turn
from actors.workspace_lines import listed
from protocol import frames
from protocol.changes import Trouble

FILES_IN_A_LINE = 8


@dataclass
class Reviewing:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    turns: Turns

    def hear_report(self, runner: str, report: frames.AnyReport) -> None:
        """A report may come twice, and a runner speaks only for its own turns and projects."""
        self.work.send(runner, frames.Filed(report.id))
        if isinstance(report, frames.TurnChanged):
            self._file_diff(runner, report)
        elif self.transcript.message_with_key(_key_of(report)):
            return
        elif isinstance(report, frames.Undone):
            self._file_undo(runner, report)
        elif self.work.directory.runner_of(report.place.project) != runner:
            return
        elif isinstance(report, frames.WorktreeChanged):
            self._file_worktree(report)
        else:
            self._announce(report, wording_of(report.said))

    def forget_diff(self, turn: Turn) -> None:
        """Its message was deleted, so the diff goes, and its runner erases the checkpoints."""
        if turn.run and turn.mode == "authorised":
            self.turns.note_changes(turn, None)
            self.work.drop(Diff(room=self.work.room, name=turn.id, packed=b""))
            self.work.save(Erasure(runner=turn.run.runner, erase=frames.Erase("turn", turn.id)))

    def forget_worktrees(self, project: str) -> None:
        """The project was deleted. Their folders and branches stay on its runner, with any unmerged work."""
        for worktree in self.work.store.worktrees(self.work.room):
            if worktree.project == project:
                self._drop(worktree)

    def _drop(self, worktree: Worktree) -> None:
        self.work.drop(worktree)
        self.work.drop(Diff(room=worktree.room, name=Diff.name_for_worktree(worktree.name), packed=b""))
        self.settings.show_again()

    def _file_diff(self, runner: str, report: frames.TurnChanged) -> None:
        turn = self._turn_run_by(runner, report.turn)
        if not turn or turn.changes:
            return
        if turn.reply and (reply := self.transcript.message(turn.reply)) and is_deleted(reply):
            self.forget_diff(turn)
            return
        changes = report.changes
        if changes.trouble:
            said = wording_of(changes.trouble)
            changes = replace(changes, trouble=Trouble(said.key, said.args))
        self.turns.note_changes(turn, changes)
        if report.diff:
            self.work.save(Diff(room=self.work.room, name=turn.id, packed=report.diff))

    def _file_undo(self, runner: str, report: frames.Undone) -> None:
        turns = [turn for id in report.turns if (turn := self._turn_run_by(runner, id)) and turn.changes]
        for turn in turns:
            assert turn.changes
            self.turns.note_changes(turn, replace(turn.changes, undone=not report.redo))
        if turns:
            files = listed(report.files, report.count, FILES_IN_A_LINE)
            key = "redone" if report.redo else "undone"
            self._announce(report, line(key, person=report.by, project=turns[0].project, files=files))

    def _file_worktree(self, report: frames.WorktreeChanged) -> None:
        work, name, project = self.work, report.place.worktree or "", report.place.project
        diff = Diff(room=work.room, name=Diff.name_for_worktree(name), packed=report.diff)
        known = next((each for each in work.store.worktrees(work.room) if each.name == name), None)
        if report.standing:
            worktree = Worktree(room=work.room, name=name, project=project, standing=report.standing)
            if worktree != known or diff != work.store.diff(work.room, diff.name):
                work.save(worktree)
                work.save(diff)
                self.settings.show_again()
        elif known:
            self._drop(known)
        if report.act:
            key = "worktree-merged" if report.act == "merge" else "worktree-discarded"
            self._announce(report, line(key, person=report.by, member=name, project=project))

    def _turn_run_by(self, runner: str, id: str) -> Turn | None:
        turn = self.turns.running.get(id) or self.turns.stored(id)
        return turn if turn and turn.run and turn.run.runner == runner else None

    def _announce(self, report: frames.AnyReport, said: Wording) -> None:
        self.transcript.announce(said, key=_key_of(report))


def _key_of(report: frames.AnyReport) -> str:
    return f"report.{report.place.project}.{report.id}"

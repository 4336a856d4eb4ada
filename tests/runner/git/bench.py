"""A workspace in which a test plays the turns, with no runner around it."""

import math
import time
from contextlib import contextmanager
from types import SimpleNamespace

from protocol.changes import Place
from runner.git.diffs import Secrecy
from runner.git.fingerprint import CLOCK_TICK
from runner.git.open_turn import OpenTurn
from runner.git.workspace import GitWorkspace

SECRET = "sk-live-0123456789"
SECRECY = Secrecy(lambda text: text.replace(SECRET, "[secret]"), lambda path: path.endswith(b".env"))


def let_the_clock_tick():
    """Files' times are coarse, so that what is written next must be seen to be later."""
    time.sleep(2 * CLOCK_TICK / 1e9)


class Bench:
    def __init__(self, tmp_path, folder="project", otagh_home="otagh"):
        self.folder = tmp_path / folder
        self.folder.mkdir(parents=True, exist_ok=True)
        self.otagh_home = tmp_path / otagh_home
        self.count = 0
        self.restart()

    def restart(self):
        self.workspace = GitWorkspace(self.folder, self.otagh_home / "checkpoints", self.otagh_home)
        self.shadow = self.workspace.shadow

    @contextmanager
    def turn(self):
        """What the block changes is the turn's work. Afterwards `files` holds its diff, by path."""
        self.count += 1
        turn = SimpleNamespace(id=f"turn{self.count}")
        let_the_clock_tick()
        self._open = OpenTurn(turn.id, Place("api", "main"), time.time_ns(), self.shadow.checkpoint())
        self._open.save(self.workspace)
        self._periods = [(0, math.inf)]
        yield turn
        diff = self._open.finish(self.workspace, SECRECY, self._periods)
        self._open.close(self.workspace)
        self.shadow.prepare_next()
        turn.files = {file.path: file for file in diff.files} if diff else {}
        turn.commits = diff.commits if diff else []

    @contextmanager
    def between_tools(self):
        """Within a turn: what the block changes is a person's work."""
        self._periods[-1] = (self._periods[-1][0], time.time_ns())
        self._open.end_stage(self.workspace)
        let_the_clock_tick()
        yield
        let_the_clock_tick()
        self._open.end_stage(self.workspace)
        self._periods.append((time.time_ns() - CLOCK_TICK, math.inf))

    def undo(self, *turns, redo=False):
        """Returns the files that were left alone."""
        ids = [turn.id for turn in turns]
        _, spared = self.workspace.undo(ids, redo, lambda paths: b"receipt")
        self.workspace.mark(ids, not redo)
        self.workspace.journal_file.unlink(missing_ok=True)
        return spared

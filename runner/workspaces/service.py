"""Puts the parts of this package together for the runner."""

import asyncio
from collections.abc import Callable
from functools import partial

from protocol import frames
from protocol.home import Home
from runner.git.workspace import Undoable
from runner.launcher import Launcher
from runner.workspaces.folders import Folders
from runner.workspaces.gate import Gate
from runner.workspaces.jobs import Jobs
from runner.workspaces.outbox import ReportOutbox
from runner.workspaces.places import worktrees_of
from runner.workspaces.worktrees import Worktrees


class Workspaces:
    def __init__(
        self,
        home: Home,
        launcher: Launcher,
        to_session: Callable[[frames.SessionFrame], None],
        to_coordinator: Callable[[frames.ToCoordinator], None],
    ) -> None:
        self._home, self._loop = home, asyncio.get_running_loop()
        self.folders = Folders(home, launcher.config)
        self.outbox = ReportOutbox(home.runner_state / "reports", to_coordinator)
        self._worktrees = worktrees = Worktrees(self.folders, self.outbox, launcher)
        self.gate = Gate(self.folders, worktrees, self.outbox, launcher, to_session, to_coordinator)
        launcher.watch_engines = self.gate.hear_engine
        self.jobs = Jobs(self.folders, worktrees, self.gate, self.outbox, launcher, to_coordinator)
        # In this order, so that no checkpoint sees an Undo half done.
        self.jobs.recover()
        self.gate.recover()
        self.folders.configure(launcher.config)

    def erase(self, erasures: list[frames.Erase]) -> list[frames.Erase]:
        """Remove what deleted turns and rooms have left. This blocks. Returns the erasures that are done."""
        return (
            erasures if asyncio.run_coroutine_threadsafe(self._erase(erasures), self._loop).result() else []
        )

    async def _erase(self, erasures: list[frames.Erase]) -> bool:
        def is_deleted(each: Undoable) -> bool:
            return frames.Erase("turn", each.turn) in erasures or frames.Erase("room", each.room) in erasures

        folders = self.folders
        jobs = [folders.submit(partial(each.forget, is_deleted), each) for each in folders.on_disk()]
        for room in (erasure.name for erasure in erasures if erasure.kind == "room"):
            for place in worktrees_of(self._home, room):
                if place.project in folders.config.projects:
                    self._worktrees.report(place, remove_if_empty=True)  # work that is not merged stays
        return not any(await asyncio.gather(*jobs))

    async def close(self) -> None:
        await self.gate.close()
        self.folders.close()

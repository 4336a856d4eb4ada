"""This runner's workspaces: where each is, who is working in it, and the line of git jobs for it."""

import asyncio
import errno
import logging
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from protocol.changes import Hindered, Place, Trouble
from protocol.home import Home
from runner.config import RunnerConfig
from runner.git import command
from runner.git.workspace import GitWorkspace, Snapshot
from runner.git.worktrees import GitWorktree
from runner.workspaces.places import worktree_at

log = logging.getLogger(__name__)

T = TypeVar("T")

THREADS = 8  # apart from the loop's own, so that a large first checkpoint delays no launch


class Folders:
    def __init__(self, home: Home, config: RunnerConfig) -> None:
        self._home, self.config = home, config
        self._stores = home.runner_state / "checkpoints"
        self._threads = ThreadPoolExecutor(THREADS, "git")
        self._workspaces: dict[str, GitWorkspace] = {}  # by folder
        self._last_jobs: dict[GitWorkspace, asyncio.Task[Any]] = {}  # of the workspaces that have any
        self._executing: dict[str, GitWorkspace] = {}  # by run
        self._some_turn_ended = asyncio.Event()

    def close(self) -> None:
        for job in self._last_jobs.values():
            job.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)
        command.end_all()

    def workspace(self, place: Place) -> GitWorkspace:
        if not (project := self.config.projects.get(place.project)):
            raise Hindered("project-gone", project=place.project)
        return self._at(str(self.worktree(place).folder) if place.worktree else project.path)

    def worktree(self, place: Place) -> GitWorktree:
        return worktree_at(self._home, self.config, place)

    def on_disk(self) -> list[GitWorkspace]:
        """Every workspace that has a checkpoint."""
        return [self._at(os.fsdecode(file.read_bytes())) for file in self._stores.glob("*/folder")]

    def _at(self, folder: str) -> GitWorkspace:
        if not (workspace := self._workspaces.get(folder)):
            workspace = self._workspaces[folder] = GitWorkspace(Path(folder), self._stores, self._home.root)
        return workspace

    # Jobs

    def submit(self, job: Callable[[], T], *workspaces: GitWorkspace) -> "asyncio.Task[T | Trouble]":
        """Run a job in a thread, after all earlier jobs for these folders and for folders nested with them.

        The task must not be cancelled, since the next job would then start while this one's thread runs.
        """
        earlier = [last for other, last in self._last_jobs.items() if _overlaps(other, workspaces)]

        async def in_its_turn() -> T | Trouble:
            try:
                if earlier:
                    await asyncio.wait(earlier)
                return await asyncio.get_running_loop().run_in_executor(self._threads, attempt, job)
            finally:
                self._last_jobs = {each: last for each, last in self._last_jobs.items() if last is not task}

        task = asyncio.create_task(in_its_turn())
        self._last_jobs = self._last_jobs | dict.fromkeys(workspaces, task)
        return task

    def has_jobs(self, workspace: GitWorkspace) -> bool:
        return any(_overlaps(other, [workspace]) for other in self._last_jobs)

    def glance(self, workspace: GitWorkspace) -> Snapshot | None:
        return None if self.has_jobs(workspace) else workspace.glance()

    # Turns

    def turn_began(self, run: str, workspace: GitWorkspace) -> None:
        self._executing[run] = workspace

    def turn_ended(self, run: str) -> None:
        del self._executing[run]
        self._some_turn_ended.set()

    async def becomes_free(self, workspaces: list[GitWorkspace], seconds: float) -> bool:
        """Whether no authorised turn runs there, after waiting at most this long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while any(_overlaps(busy, workspaces) for busy in self._executing.values()):
                    self._some_turn_ended.clear()
                    await self._some_turn_ended.wait()
                return True
        return False

    # Upkeep

    def configure(self, config: RunnerConfig) -> None:
        """A project's first checkpoint is taken now, in the background, so that no turn waits for it."""
        self.config = config
        for project in config.projects.values():
            workspace = self._at(project.path)
            if not workspace.shadow.latest:
                self.submit(workspace.prepare_next_turn, workspace)

    def prune(self) -> None:
        folders = {Path(project.path) for project in self.config.projects.values()}
        worktrees = [Path(os.path.realpath(self._home.worktrees), name) for name in self.config.projects]
        for workspace in self.on_disk():
            is_worktree = any(map(workspace.folder.is_relative_to, worktrees)) and workspace.folder.exists()
            if workspace.folder in folders or is_worktree:
                self.submit(partial(workspace.prune, time.time()), workspace)
            else:
                self.submit(workspace.remove, workspace)


def attempt(job: Callable[[], T]) -> T | Trouble:
    """Whatever goes wrong with git or the disk becomes a line for a person, and fails no turn."""
    try:
        return job()
    except Hindered as hindered:
        return hindered.trouble
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Trouble("disk-full")
        return Trouble("disk-failed", {"reason": command.readable(os.fsencode(str(error)))[:500]})
    except Exception:
        log.exception("a job in a workspace failed")
        return Trouble("runner-fault")


def _overlaps(workspace: GitWorkspace, others: Iterable[GitWorkspace]) -> bool:
    path = f"{workspace.folder}/"
    return any(path.startswith(f"{each.folder}/") or f"{each.folder}/".startswith(path) for each in others)

"""Where on this machine a worktree lies. The coordinator gives only its name."""

import os
from pathlib import Path

from protocol.changes import Hindered, Place
from protocol.home import Home
from runner.config import RunnerConfig
from runner.git.worktrees import GitWorktree

# Git usually does not track these. Without them a member could lose its instructions, or its provider.
ENGINE_SETTINGS = (".claude/settings.local.json", ".claude/settings.json", "CLAUDE.local.md", "opencode.json")


def worktree_at(home: Home, config: RunnerConfig, place: Place) -> GitWorktree:
    assert place.worktree
    if any(name.startswith(".") or "/" in name or "\0" in name for name in (place.room, place.worktree)):
        raise Hindered("git-failed", reason=f"{place.worktree!r} cannot be the name of a worktree")
    project = config.projects[place.project]
    root = Path(os.path.realpath(home.worktrees)) / place.project / place.room / place.worktree
    copied = [*ENGINE_SETTINGS, *project.worktree_files]
    return GitWorktree(Path(project.path), root, f"otagh/{place.room}/{place.worktree}", copied)


def worktrees_of(home: Home, room: str) -> list[Place]:
    """Those of this room that are on disk."""
    found = (root for root in home.worktrees.glob("*/*/[!.]*") if root.parent.name == room)
    return [Place(root.parent.parent.name, room, root.name) for root in found]

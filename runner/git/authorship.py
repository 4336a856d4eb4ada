"""Tells a person's edits from a turn's own, when both work in one folder at the same time.

The kernel does not say who wrote a file, but it says when. A turn writes only through its tools, so a file
that changed while none of them was running was changed by somebody else. Undo keeps those edits. To tell
apart two edits of one file, further checkpoints are taken while the turn runs, which cut it into stages.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from runner.git.checkpoints import Shadow
from runner.git.command import Git
from runner.git.fingerprint import CLOCK_TICK, signature
from runner.git.trees import Clash, TreeEntry, differences, merge_trees, with_entries

Period = tuple[int, float]  # from when until when the turn could write, in nanoseconds of the wall clock


class Stage(Struct, frozen=True):
    """A part of a turn, between two of its checkpoints."""

    old_tree: str
    new_tree: str
    ended: int
    written_at: dict[bytes, int]  # for each file that was written


class Authorship(NamedTuple):
    tree_without_turn: str  # the turn's first checkpoint, with the edits that others made while it ran
    edited_by_others: set[bytes]
    # The files in which an edit of theirs builds on one of the turn's, as the turn had left them. Undo treats
    # such an edit as one that was made after the turn, and so reports a clash.
    entangled: dict[bytes, TreeEntry]


def stage_of(shadow: Shadow, old_tree: str, began: int, new_tree: str, ended: int) -> Stage:
    """A deletion has no time, and counts as the turn's. To take one back destroys nothing."""
    root, written_at = os.fsencode(shadow.folder) + b"/", {}
    for path, _, new in differences(shadow.git, old_tree, new_tree):
        # A file with an older time was not written. It only moved with its folder, or came into view.
        if new.is_file and (found := signature(root + path)) and found[0] >= began - CLOCK_TICK:
            written_at[path] = found[0]
    return Stage(old_tree, new_tree, ended, written_at)


def find_authors(git: Git, first_tree: str, stages: Sequence[Stage], periods: Sequence[Period]) -> Authorship:
    tree, edited, entangled = first_tree, set[bytes](), dict[bytes, TreeEntry]()
    for stage in stages:
        theirs = {
            path
            for path, moment in stage.written_at.items()
            if not any(start <= moment <= end for start, end in periods)
        }
        edited |= theirs
        changes = differences(git, stage.old_tree, stage.new_tree) if theirs else []
        while separable := [each for each in changes if each.path in theirs and each.path not in entangled]:
            only_theirs = with_entries(git, stage.old_tree, {path: new for path, _, new in separable})
            try:
                tree = merge_trees(git, stage.old_tree, tree, only_theirs)
                break
            except Clash as clash:
                named = set(clash.paths)
                # If the turn has renamed one of these files, the clash is reported under its other name.
                clashing = [each for each in separable if each.path in named] or separable
                entangled |= {path: old for path, old, _ in clashing}
    return Authorship(tree, edited, entangled)

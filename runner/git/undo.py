"""Undo and Redo: a three-way merge that takes turns' changes out of the files as they are now."""

import os
from typing import NamedTuple

from runner.git.checkpoints import Shadow
from runner.git.fingerprint import Signature, signature
from runner.git.trees import Clash, Difference, differences, merge_trees, with_entries, with_moved_contents
from runner.git.writing import check_way_is_clear


class UndoPlan(NamedTuple):
    tree: str
    changes: list[Difference]
    expected: dict[bytes, Signature]
    spared: list[bytes]  # files that are ignored by now, and so are left alone


def plan_undo(shadow: Shadow, steps: list[tuple[str, str]]) -> UndoPlan:
    """Each step is a pair of trees, whose difference is applied to the workspace. Raises `Clash`.

    To undo a turn the pair is its second checkpoint and its first. To redo it, the pair is reversed.
    """
    git, now = shadow.git, shadow.checkpoint()
    tree, spared = now.tree, list[bytes]()
    for source, goal in steps:
        changed = differences(git, goal, source)
        if too_large := [path for path, _, _ in changed if path in now.skipped]:
            raise Clash(too_large)
        ignored = with_moved_contents(changed, {path for path, _, _ in changed if now.ignores(path)})
        as_they_are = {path: entry for path, _, entry in changed if path in ignored}
        tree = merge_trees(git, source, tree, with_entries(git, goal, as_they_are))
        spared += ignored
    changes = differences(git, now.tree, tree)
    root = os.fsencode(shadow.folder) + b"/"
    expected = {change.path: signature(root + change.path) for change in changes}
    # The signatures vouch for the checkpoint's contents only if nothing was edited before they were read.
    edited = {change.path for change in differences(git, now.tree, shadow.checkpoint().tree)}
    if edited := edited & expected.keys():
        raise Clash(edited)
    check_way_is_clear(shadow.folder, changes)
    return UndoPlan(tree, changes, expected, spared)

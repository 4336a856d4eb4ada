"""What a turn changed between its two checkpoints, and which of those changes Undo may take back."""

import os
from pathlib import Path
from typing import NamedTuple

from protocol.changes import ChangedFile, Commit, FileStatus
from runner.git.authorship import Authorship
from runner.git.checkpoints import Checkpoint, Shadow
from runner.git.diffs import Secrecy, describe, list_commits
from runner.git.fingerprint import signature
from runner.git.lfs import untouched_lfs_files
from runner.git.moved_in import find_moved_in
from runner.git.trees import Difference, differences, with_entries, with_moved_contents

MAX_CHECKED_EDITS = 500  # uncommitted files whose contents are compared with the last commit


class TurnDiff(NamedTuple):
    files: list[ChangedFile]
    commits: list[Commit]
    undoable_tree: str  # the second checkpoint, less the changes that Undo must leave alone
    spared: list[bytes]  # the paths of those changes
    written: dict[bytes, bytes]  # the id of the new contents of each file that the turn alone changed


def compare(
    shadow: Shadow,
    before: Checkpoint,
    after: Checkpoint,
    began: int,
    first_index: Path,
    authorship: Authorship,
    secrecy: Secrecy,
) -> TurnDiff:
    """`began` is when the turn began, in nanoseconds, and `first_index` is git's index of that time."""
    git, root = shadow.git, os.fsencode(shadow.folder) + b"/"
    changed = differences(git, before.tree, after.tree)
    unrecorded = _unrecorded(root, before, after, changed)
    moved_in = find_moved_in(shadow, changed, began, first_index)
    # If something that was ignored has vanished, one of these may be a secrets file under a new name.
    if moved_in and any(not signature(root + path) for path in (*before.ignored, *before.skipped)):
        for path, old, _ in moved_in:
            unrecorded.setdefault(path, "modified" if old.is_file else "added")
    left_by_turn = with_entries(git, after.tree, authorship.entangled)
    by_turn = differences(git, authorship.tree_without_turn, left_by_turn)
    spared = with_moved_contents(by_turn, unrecorded.keys() | {each.path for each in moved_in})
    return TurnDiff(
        describe(git, before.tree, after.tree, secrecy, unrecorded, authorship.edited_by_others),
        _commits_made(shadow, before, after, began, secrecy),
        with_entries(git, left_by_turn, {path: old for path, old, _ in by_turn if path in spared}),
        sorted(spared),
        {path: new.id for path, _, new in changed if path not in authorship.edited_by_others},
    )


def _unrecorded(
    root: bytes, before: Checkpoint, after: Checkpoint, changed: list[Difference]
) -> dict[bytes, FileStatus]:
    """The changed files that a checkpoint left out, with what really happened to each."""
    # A file that only one checkpoint left out looks added or deleted, though it was there all along.
    found: dict[bytes, FileStatus] = {
        path: "modified" for path, _, _ in changed if before.leaves_out(path) or after.leaves_out(path)
    }
    for path in before.skipped.keys() | after.skipped.keys():
        is_ignored = before.ignores(path) or after.ignores(path)
        if before.skipped.get(path) != after.skipped.get(path) and not is_ignored:
            status: FileStatus = "modified" if path in before.skipped else "added"
            found.setdefault(path, status if signature(root + path) else "deleted")
    return found


def uncommitted(shadow: Shadow, checkpoint: Checkpoint) -> dict[bytes, bytes]:
    """The files that differ from the last commit, each with the id of its contents."""
    repository = shadow.repository
    if not repository or not checkpoint.head:
        return {}
    prefix = repository.prefix
    with repository.borrowed() as borrowed:
        borrowed.also_read(shadow.git_dir / "objects")
        found = differences(borrowed.git, f"{checkpoint.head}:{os.fsdecode(prefix)}", checkpoint.tree)
        submodules = tuple(path + b"/" for path, old, _ in found if old.mode == b"160000")
        found = [
            each
            for each in found
            if not ((each.path + b"/").startswith(submodules) or checkpoint.leaves_out(each.path))
        ]
        # A checkpoint holds exact bytes, which differ from the commit's where git converts or filters them.
        doubtful = [prefix + path for path, old, new in found if old.is_file and new.is_file]
        compare_with_head = ("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", "HEAD", "--")
        edited = doubtful and borrowed.with_their_index.paths(
            *compare_with_head, *doubtful[:MAX_CHECKED_EDITS]
        )
        unedited = set(doubtful) - set(edited)
        if "lfs" in repository.filters:
            unedited |= untouched_lfs_files(borrowed.with_their_index, edited)
    return {path: new.id for path, _, new in found if prefix + path not in unedited}


def _commits_made(
    shadow: Shadow, before: Checkpoint, after: Checkpoint, began: int, secrecy: Secrecy
) -> list[Commit]:
    repository = shadow.repository
    if not (repository and after.head) or (before.head, before.reflog_size) == (
        after.head,
        after.reflog_size,
    ):
        return []
    tips = {after.head}
    if after.reflog_size > before.reflog_size:  # the turn may have committed on a branch that it then left
        with repository.reflog.open("rb") as reflog:
            reflog.seek(before.reflog_size)
            entries = [line.split(b" ") for line in reflog.read(1 << 20).splitlines()]
        tips |= {entry[1].decode() for entry in entries if len(entry) > 1 and entry[1].isalnum()}
    with repository.borrowed() as borrowed:
        revisions = [*tips, *([f"^{before.head}"] if before.head else [])]
        return list_commits(borrowed.git, revisions, secrecy, f"--max-age={began // 10**9 - 1}")

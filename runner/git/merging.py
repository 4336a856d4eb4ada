"""Merges a worktree's work into its project's checkout, around the user's uncommitted edits.

`git merge` cannot do this: it refuses any file that has an uncommitted edit, writes conflict markers, and
runs the repository's hooks. So the merge commit is worked out first, and then the checkout's files and its
index are each brought up to that commit by a three-way merge of their own.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from protocol.changes import Hindered
from runner.git import writing
from runner.git.checkpoints import file_facts
from runner.git.command import Git, joined, readable
from runner.git.fingerprint import Signature, signature
from runner.git.repository import Borrowed, Repository
from runner.git.trees import (
    SUBMODULE,
    Clash,
    Difference,
    differences,
    merge_commits,
    merge_trees,
    parse_raw,
    record_files,
    set_entries,
    spare_index,
    with_entries,
)
from runner.git.worktrees import GitWorktree, fork_point


class ClashWithEdits(Clash):
    """The branches merge, but the result clashes with edits that the user has not committed."""


class _Move(NamedTuple):
    """All that must be written to bring a checkout to another commit."""

    commit: str
    tree: str  # of its files afterwards
    files: list[Difference]
    expected: dict[bytes, Signature]
    index_changes: list[Difference]


def merge(worktree: GitWorktree, journal_file: Path) -> list[bytes]:
    """Returns the files that the merge changed. If it raises `Clash`, nothing has been written."""
    project = worktree.project()
    checkout = worktree.checkout(project)
    assert project.head
    assert checkout.head
    _check_at_rest(project, checkout)
    with checkout.borrowed() as theirs, project.borrowed() as ours:
        ours.also_read(theirs.scratch / "objects")
        tip = _commit_loose_work(worktree, project, checkout, theirs)
        base = fork_point(ours.git, project, checkout)
        if base == tip:
            raise Hindered("nothing-to-merge")
        merged = tip
        if base != project.head:
            tree = merge_commits(ours.git, project.head, tip)
            merged = _commit(ours.git, project, f"Merge branch '{checkout.name}'", tree, project.head, tip)
        try:
            move = _plan_move(project, ours, project.head, merged)
        except Clash as clash:
            raise ClashWithEdits(clash.paths) from None
        theirs.keep_objects()
        ours.keep_objects()
        # In this order, a kill at any point leaves a state from which another Merge finishes the job.
        if tip != checkout.head:
            theirs.with_their_index("read-tree", "--reset", tip)
            checkout.refs("update-ref", "-m", "otagh: commit before merging", "HEAD", tip, checkout.head)
        _make_move(project, ours, project.head, move, journal_file)
        # If the worktree cannot follow, its work is merged all the same, and it shows as being behind.
        with suppress(Clash, Hindered):
            _make_move(checkout, theirs, tip, _plan_move(checkout, theirs, tip, merged), journal_file)
    return [change.path for change in move.files]


def _check_at_rest(project: Repository, checkout: Repository) -> None:
    if what := project.unfinished:
        raise Hindered("checkout-unfinished", command=what)
    if what := checkout.unfinished:
        raise Hindered("worktree-unfinished", command=what)
    if not project.branch:
        raise Hindered("detached-head")
    for lock in (project.git_dir / "index.lock", checkout.git_dir / "index.lock"):
        if lock.exists():
            raise Hindered("index-locked", path=str(lock))


def _commit_loose_work(
    worktree: GitWorktree, project: Repository, checkout: Repository, theirs: Borrowed
) -> str:
    """The commit that holds all of the worktree's work. No branch points at it yet."""
    assert checkout.head
    work = worktree.work(project, checkout, theirs)
    if work.left_out:
        raise Hindered("cannot-commit", path=readable(work.left_out[0]))
    _refuse_filtered(checkout, theirs.git, work.uncommitted)
    if work.tree == theirs.git.text("rev-parse", "HEAD^{tree}"):
        return checkout.head
    return _commit(
        theirs.git, project, f"Add the uncommitted work of {checkout.name}", work.tree, checkout.head
    )


def _commit(git: Git, project: Repository, message: str, tree: str, *parents: str) -> str:
    """In the name that the user's git would use, if it has one."""
    identity = {
        f"GIT_{role}_{part.upper()}": value
        for role in ("AUTHOR", "COMMITTER")
        for part in ("name", "email")
        if (value := project.config.get(f"user.{part}"))
    }
    options = [word for parent in parents for word in ("-p", parent)]
    return git.using(**identity).text("commit-tree", "-m", message, *options, tree)


def _refuse_filtered(repository: Repository, git: Git, paths: list[bytes]) -> None:
    """A file under a filter such as Git LFS would be stored or written wrongly without that filter."""
    if repository.filters and paths:
        fields = git.paths("check-attr", "-z", "--stdin", "filter", input=joined(paths))
        for path, name in zip(fields[::3], map(readable, fields[2::3]), strict=True):
            if name in repository.filters:
                raise Hindered("filtered", path=readable(path), filter=name)


def _plan_move(checkout: Repository, borrowed: Borrowed, head: str, commit: str) -> _Move:
    git, root = borrowed.git, os.fsencode(checkout.root) + b"/"
    old, new = git.text("rev-parse", f"{head}^{{tree}}", f"{commit}^{{tree}}").split()
    changed = differences(git, old, new)
    paths = [path for path, *entries in changed if all(entry.mode != SUBMODULE for entry in entries)]
    _refuse_filtered(checkout, git, paths)
    expected = {path: signature(root + path) for path in paths}
    present = {path for path in paths if file_facts(root, path)}
    with spare_index(git, old) as spare:
        record_files(spare, sorted(present), [path for path in paths if path not in present])
        on_disk = spare.text("write-tree")
    tree = merge_trees(git, old, on_disk, new)
    files = [each for each in differences(git, on_disk, tree) if each.old.is_file or each.new.is_file]
    if strays := [change.path for change in files if change.path not in expected]:
        raise Clash(strays)
    writing.check_way_is_clear(checkout.root, files)

    if borrowed.with_their_index("ls-files", "--unmerged"):
        raise Hindered("checkout-unfinished", command="merge")
    fields = borrowed.with_their_index.paths("diff-index", "--cached", "-z", "--no-renames", old)
    staged = with_entries(git, old, {path: entry for path, _, entry in parse_raw(fields)})
    index = differences(git, staged, merge_trees(git, old, staged, new))
    return _Move(commit, tree, files, expected, index)


def _make_move(checkout: Repository, borrowed: Borrowed, head: str, move: _Move, journal_file: Path) -> None:
    if move.commit == head:
        return
    writing.write(borrowed.git, move.tree, move.files, move.expected, journal_file)
    journal_file.unlink()
    set_entries(borrowed.with_their_index, {change.path: change.new for change in move.index_changes})
    checkout.refs("update-ref", "-m", "otagh: merge", "HEAD", move.commit, head)

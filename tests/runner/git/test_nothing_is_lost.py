"""Random edits by a person and by a turn. Every line is unique, so it is known who wrote each."""

import itertools
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

from runner.git.merging import merge
from runner.git.trees import Clash
from runner.git.worktrees import GitWorktree
from tests.runner.git.bench import Bench
from tests.support.git import commit, contents, git, repository, write

NAMES = ["a.txt", "b.txt", "dir/c.txt", "dir/یادداشت.txt", "x.local", "cache/y"]
EXAMPLES = int(os.environ.get("OTAGH_EXAMPLES", "20"))

names = st.sampled_from(NAMES)
edits = st.lists(
    st.one_of(
        st.tuples(st.sampled_from(["insert", "replace"]), names, st.integers(0, 11)),
        st.tuples(st.just("delete"), names, st.none()),
        st.tuples(st.just("move"), names, st.sampled_from([*NAMES, "moved.txt"])),
        st.tuples(st.just("ignore"), st.sampled_from(["", "*.local", "cache/", "*.local\nb.txt"]), st.none()),
        st.tuples(st.sampled_from(["stage", "commit"]), st.none(), st.none()),
    ),
    max_size=4,
)
random_examples = settings(
    max_examples=EXAMPLES,
    deadline=None,
    derandomize=True,
    database=None,
    phases=[Phase.generate],  # each example starts dozens of processes, so shrinking would take minutes
    suppress_health_check=list(HealthCheck),
)
serial = itertools.count()


def new_line(author):
    return f"{author} {next(serial)}\r\n".encode()


def starting_files():
    files = {name: b"".join(new_line("person") for _ in range(12)) for name in NAMES}
    return files | {".gitignore": "*.local\ncache/\n"}


def apply(folder, author, steps):
    for verb, name, detail in steps:
        path = folder / (name or "")
        if verb in ("insert", "replace"):
            lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
            lines[detail : detail + (verb == "replace")] = [new_line(author)]
            write(folder, {name: b"".join(lines)})
        elif verb == "delete":
            path.unlink(missing_ok=True)
        elif verb == "move" and path.exists():
            (folder / detail).parent.mkdir(exist_ok=True)
            path.rename(folder / detail)
        elif verb == "ignore":
            write(folder, {".gitignore": f"{name}\n"})
        elif verb == "stage":
            git(folder, "add", "-A")
        elif verb == "commit":
            commit(folder, "Work")


def lines_in(folder):
    files = contents(folder)
    files.pop(".gitignore")
    return {line for text in files.values() for line in text.splitlines()}


def by(author, lines):
    return {line for line in lines if line.startswith(author.encode())}


@pytest.mark.rule("undo")
@random_examples
@given(before=edits, work=edits, during=edits, more_work=edits, after=edits)
def test_undo_loses_nothing_that_the_turn_did_not_write(before, work, during, more_work, after):
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        repository(bench.folder, starting_files())
        apply(bench.folder, "person", before)
        with bench.turn() as turn:
            apply(bench.folder, "turn", work)
            with bench.between_tools():
                apply(bench.folder, "person", during)
            apply(bench.folder, "turn", more_work)
        assume(turn.files)
        apply(bench.folder, "person", after)
        files, lines = contents(bench.folder, with_git=True), lines_in(bench.folder)
        try:
            bench.undo(turn)
        except Clash:
            assert contents(bench.folder, with_git=True) == files
            return
        assert by("person", lines) <= lines_in(bench.folder)
        # An edit that is made while a tool runs counts as the turn's, so Redo must bring every line back.
        with suppress(Clash):
            bench.undo(turn, redo=True)
            assert lines <= lines_in(bench.folder)


@pytest.mark.rule("merge")
@random_examples
@given(before=edits, work=edits, during=edits, after=edits)
def test_a_merge_loses_nothing_that_the_member_did_not_replace(before, work, during, after):
    with tempfile.TemporaryDirectory() as scratch:
        project = repository(Path(scratch, "project"), starting_files())
        apply(project, "person", before)
        worktree = GitWorktree(project, Path(scratch, "worktree"), "otagh/main/api", [])
        worktree.make(worktree.project())
        given_to_member = lines_in(worktree.root)
        apply(project, "person", during)
        apply(worktree.root, "turn", [("insert", "new.txt", 0), *work])
        apply(project, "person", after)
        files, lines = contents(project, with_git=True), lines_in(project)
        members_lines = lines_in(worktree.root)
        members_visible = set(git(worktree.root, "grep", "-h", "--untracked", "").encode().splitlines())
        try:
            merge(worktree, Path(scratch, "journal"))
        except Clash:
            assert (contents(project, with_git=True), lines_in(worktree.root)) == (files, members_lines)
            return
        assert lines - (given_to_member - members_visible) <= lines_in(project)
        assert by("turn", members_visible) <= lines_in(project)

import os
import resource
import shutil
import signal
import time

import pytest

from protocol.changes import Hindered
from runner.git import workspace, writing
from runner.git.trees import Clash
from tests.support.git import commit, contents, git, numbered, repository, write

pytestmark = pytest.mark.rule("undo")


def test_later_edits_stay_through_undo_and_redo(bench):
    write(bench.folder, {"a": numbered(9), "gone": "bye\r\n", "becomes-folder": "1", "folder/x": "1"})
    with bench.turn() as turn:
        shutil.rmtree(bench.folder / "folder")
        write(bench.folder, {"a": numbered(9, line1="turn"), "gone": None, "becomes-folder": None})
        write(bench.folder, {"becomes-folder/y": "2", "folder": "3"})
    write(bench.folder, {"a": numbered(9, line1="turn", line9="mine"), "later": "mine"})
    done = contents(bench.folder)
    bench.undo(turn)
    assert contents(bench.folder) == {
        "a": numbered(9, line9="mine").encode(),
        "gone": b"bye\r\n",
        "becomes-folder": b"1",
        "folder/x": b"1",
        "later": b"mine",
    }
    bench.restart()
    bench.undo(turn, redo=True)
    assert contents(bench.folder) == done


def test_a_persons_edits_between_the_turns_tools_stay(bench):
    write(bench.folder, {"shared": numbered(9), "theirs": "1\n"})
    with bench.turn() as turn:
        write(bench.folder, {"shared": numbered(9, line1="turn"), "new": "turn\n", "own": "turn\n"})
        with bench.between_tools():
            write(bench.folder, {"shared": numbered(9, line1="turn", line5="person"), "theirs": "2\n"})
            write(bench.folder, {"new": "turn\nperson\n"})
        write(bench.folder, {"shared": numbered(9, line1="turn", line5="person", line9="turn")})
    assert [path for path, file in turn.files.items() if not file.edited_by_others] == ["own"]
    with pytest.raises(Clash) as raised:
        bench.undo(turn)
    assert raised.value.paths == [b"new"]
    write(bench.folder, {"new": "turn\n"})
    bench.undo(turn)
    shared = numbered(9, line5="person").encode()
    assert contents(bench.folder) == {"shared": shared, "theirs": b"2\n"}


def test_a_clash_names_its_files_and_writes_nothing(bench):
    write(bench.folder, {"a": "1\n", "b": "1\n", "c": "1\n"})
    with bench.turn() as turn:
        write(bench.folder, {"a": "2\n", "b": "2\n", "new": "2\n"})
    write(bench.folder, {"a": "3\n", "new": "3\n"})
    before = contents(bench.folder)
    with pytest.raises(Clash) as raised:
        bench.undo(turn)
    assert (raised.value.paths, contents(bench.folder)) == ([b"a", b"new"], before)


def test_turns_that_build_on_each_other_are_undone_together(bench):
    with bench.turn() as first:
        write(bench.folder, {"a": "1\n"})
    with bench.turn() as second:
        write(bench.folder, {"a": "2\n"})
    with pytest.raises(Clash):
        bench.undo(first)
    bench.undo(first, second)
    assert contents(bench.folder) == {}
    bench.undo(first, second, redo=True)
    assert contents(bench.folder) == {"a": b"2\n"}


def test_ignored_files_are_never_touched(bench):
    write(bench.folder, {".gitignore": "local.cfg\ndata/\n", "local.cfg": "mine\n", "data/x": "mine\n"})
    write(bench.folder, {"notes": "1\n", "later": "1\n"})
    with bench.turn() as turn:
        write(
            bench.folder,
            {".gitignore": "notes\n", "local.cfg": "mine\nmore\n", "notes": "2\n", "later": "2\n"},
        )
    assert turn.files["local.cfg"].omitted == turn.files["data/x"].omitted == "unrecorded"
    write(bench.folder, {"sub/.keep": ""})
    repository(bench.folder)
    write(bench.folder, {".git/info/exclude": "later\n"})
    before = contents(bench.folder)
    assert bench.undo(turn) == [b"data/x", b"later", b"local.cfg", b"notes"]
    assert contents(bench.folder) == before | {".gitignore": b"local.cfg\ndata/\n"}


def test_a_file_that_the_turn_only_moved_into_view_is_not_destroyed(bench, tmp_path):
    write(bench.folder, {".gitignore": "*.local\n", "keys.local": "only copy\n", "tracked": "1\n"})
    write(tmp_path, {"download.pdf": "only copy\n2"})
    with bench.turn() as turn:
        (bench.folder / "keys.local").rename(bench.folder / "keys.txt")
        (tmp_path / "download.pdf").rename(bench.folder / "download.pdf")
        (bench.folder / "tracked").rename(bench.folder / "renamed")
        write(bench.folder, {"unpacked": "from an archive\n"})
        os.utime(bench.folder / "unpacked", (0, 0))
    assert not turn.files["keys.txt"].patch
    assert bench.undo(turn) == [b"download.pdf", b"keys.txt"]
    assert set(contents(bench.folder)) == {".gitignore", "keys.txt", "download.pdf", "tracked"}


def test_a_file_is_known_by_its_inode_even_if_it_is_edited_after_it_was_moved(bench):
    write(bench.folder, {".gitignore": "data/\n", "data/a": "only copy\n", "data/b": "only copy 2\n"})
    write(bench.folder, dict.fromkeys(["overwritten", "renamed", "edited"], "1\n"))
    with bench.turn() as turn:
        for old, new in (("data/a", "overwritten"), ("data/b", "new"), ("renamed", "other name")):
            (bench.folder / old).rename(bench.folder / new)
        for name in ("overwritten", "new", "other name", "edited"):
            with (bench.folder / name).open("a") as file:
                file.write(f"the turn added this to {name}\n")
    assert bench.undo(turn) == [b"new", b"overwritten"]
    assert set(contents(bench.folder)) == {".gitignore", "overwritten", "new", "renamed", "edited"}


def test_nothing_is_written_through_a_link_or_over_an_ignored_file(bench, tmp_path):
    write(bench.folder, {".gitignore": "*.log\n", "src/a": "1", "report": "1"})
    with bench.turn() as first:
        shutil.rmtree(bench.folder / "src")
    with bench.turn() as second:
        write(bench.folder, {"report": None})
    (tmp_path / "elsewhere").mkdir()
    (bench.folder / "src").symlink_to(tmp_path / "elsewhere")
    write(bench.folder, {"report/today.log": "mine"})
    for turn, path in ((first, b"src"), (second, b"report/today.log")):
        with pytest.raises(Clash) as raised:
            bench.undo(turn)
        assert path in raised.value.paths
    assert not list((tmp_path / "elsewhere").iterdir())


def test_permissions_come_back(bench):
    modes = {"deleted": 0o600, "edited": 0o640, "script": 0o755}
    write(bench.folder, dict.fromkeys(modes, "1"))
    for name, mode in modes.items():
        (bench.folder / name).chmod(mode)
    with bench.turn() as turn:
        write(bench.folder, {"deleted": None, "edited": "2"})
        (bench.folder / "script").chmod(0o644)
    bench.restart()
    bench.undo(turn)
    assert {name: (bench.folder / name).stat().st_mode & 0o777 for name in modes} == modes


def test_undo_restores_files_and_leaves_commits_even_during_a_rebase(bench):
    repository(bench.folder, {"a": "1\n"})
    with bench.turn() as turn:
        commit(bench.folder, "Work", {"a": "2\n"})
    git(bench.folder, "rebase", "--exec", "false", "HEAD~1", check=False)
    assert (bench.folder / ".git" / "rebase-merge").exists()
    bench.undo(turn)
    assert (git(bench.folder, "log", "-1", "--format=%s"), contents(bench.folder)) == ("Work", {"a": b"1\n"})


def in_a_child(job):
    """The child's exit status. It leaves without running the test's clean-up."""
    if not (child := os.fork()):
        try:
            job()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.parametrize(("call", "count"), [("fchmod", 2), ("unlink", 1), ("makedirs", 2), ("makedirs", 4)])
def test_a_kill_in_the_middle_leaves_all_or_nothing(bench, call, count):
    write(bench.folder, {"a": "1", "b": "1", "c": "1", "d/e": "1"})
    before = contents(bench.folder)
    with bench.turn() as turn:
        write(bench.folder, {"a": "2", "b": "2", "c": "2", "d/e": None, "new": "2"})
    after = contents(bench.folder)

    def undo_until_killed():
        real, calls = getattr(os, call), []

        def die_or_go_on(subject, *arguments, **options):
            if isinstance(subject, int) or os.fsencode(subject).startswith(os.fsencode(bench.folder)):
                calls.append(subject)
            if len(calls) == count:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(subject, *arguments, **options)

        setattr(os, call, die_or_go_on)
        bench.undo(turn)

    assert in_a_child(undo_until_killed) == -signal.SIGKILL
    write(bench.folder, {"c": "edited while the runner was down"})
    receipt = writing.resume(bench.workspace.journal_file)
    assert receipt == (None if call == "fchmod" else b"receipt")
    assert contents(bench.folder) == (before if receipt else after) | {
        "c": b"edited while the runner was down"
    }


def test_a_disk_that_takes_no_more_leaves_the_files_as_they_were(bench):
    write(bench.folder, {"a": "1", "big": "x" * 1_000_000})
    with bench.turn() as turn:
        write(bench.folder, {"a": "2", "big": None})

    def undo_without_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        with pytest.raises(Hindered):
            bench.undo(turn)

    assert in_a_child(undo_without_room) == 0
    assert contents(bench.folder) == {"a": b"2"}
    bench.undo(turn)
    assert len(contents(bench.folder)["big"]) == 1_000_000


def test_checkpoints_are_pruned_by_size_and_age_and_then_it_is_too_late(bench, monkeypatch):
    def too_late(turn):
        with pytest.raises(Hindered) as raised:
            bench.undo(turn)
        return raised.value.trouble.key == "too-late"

    write(bench.folder, {"big": os.urandom(300_000), "stays": os.urandom(300_000)})
    with bench.turn() as large:
        write(bench.folder, {"big": None})
    with bench.turn() as small:
        write(bench.folder, {"a": "1"})
    monkeypatch.setattr(workspace, "KEEP_BYTES", 200_000)
    bench.workspace.prune(time.time())
    assert too_late(large)
    assert sum(map(len, contents(bench.workspace.store).values())) < 400_000
    bench.undo(small)
    bench.workspace.prune(time.time() + (workspace.KEEP_DAYS + 1) * 86400)
    assert too_late(small)

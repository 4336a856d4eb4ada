import os
import subprocess

import pytest

from protocol import changes
from protocol.changes import Hindered
from runner.git import checkpoints
from runner.git.turns import uncommitted
from tests.runner.git.bench import SECRET, Bench, let_the_clock_tick
from tests.support.git import commit, contents, git, numbered, plant_programs, repository, write

pytestmark = pytest.mark.rule("turn-diff")

PNG = b"\x89PNG\r\n\x1a\n\0\0"


def test_a_diff_has_every_kind_of_change_and_applies_as_a_patch(bench, tmp_path):
    first = {"edit.py": numbered(9), "gone.txt": "bye\n", "old.txt": numbered(30), "link": "a file\n"}
    repository(bench.folder, first)
    with bench.turn() as turn:
        write(bench.folder, {"edit.py": numbered(9, line5="five"), "gone.txt": None, "link": None})
        write(bench.folder, {"old.txt": None, "new.txt": numbered(30), "سند/نام فایل.md": "سلام\r\n"})
        (bench.folder / "link").symlink_to("edit.py")
    assert {path: (f.status, f.added, f.removed, f.old_path) for path, f in turn.files.items()} == {
        "edit.py": ("modified", 1, 1, None),
        "gone.txt": ("deleted", 0, 1, None),
        "link": ("modified", 1, 1, None),
        "new.txt": ("renamed", 0, 0, "old.txt"),
        "سند/نام فایل.md": ("added", 1, 0, None),
    }
    copy = repository(tmp_path / "copy", first)
    write(tmp_path, {"patch": "".join(file.patch for file in turn.files.values())})
    git(copy, "apply", tmp_path / "patch")
    assert contents(copy) == contents(bench.folder)


def test_secrets_images_and_large_files_are_listed_without_their_text(bench):
    write(bench.folder, {"prod.env": "A=1\n" * 9, "logo.png": PNG + b"old", "grows.txt": "small\n"})
    with bench.turn() as turn:
        (bench.folder / "prod.env").rename(bench.folder / "harmless.txt")
        write(bench.folder, {".env": "KEY=hidden\n", "app.py": f"key = '{SECRET}'\n", "data.bin": b"\0\1"})
        write(bench.folder, {"logo.png": PNG + b"new", "long.txt": "x\n" * changes.MAX_PATCH, "z.txt": "z\n"})
        for name in ("video.mp4", "grows.txt"):
            with (bench.folder / name).open("ab") as file:
                file.truncate(200 << 20)
    assert {path: (file.status, file.omitted) for path, file in turn.files.items() if not file.patch} == {
        ".env": ("added", "secret"),
        "harmless.txt": ("renamed", "secret"),
        "data.bin": ("added", "binary"),
        "logo.png": ("modified", "binary"),
        "long.txt": ("added", "long"),
        "video.mp4": ("added", "unrecorded"),
        "grows.txt": ("modified", "unrecorded"),
    }
    assert turn.files["app.py"].patch.endswith("+key = '[secret]'\n")
    assert turn.files["z.txt"].patch.endswith("+z\n")
    assert (turn.files["logo.png"].old_image, turn.files["logo.png"].new_image) == (
        PNG + b"old",
        PNG + b"new",
    )


def test_a_checkpoint_leaves_the_users_git_as_it_was_and_runs_none_of_its_programs(bench, tmp_path):
    attributes = "* filter=planted diff=planted merge=planted text eol=crlf ident\n"
    repository(bench.folder, {"a.txt": numbered(9), ".gitignore": "*.log\n"})
    nested = repository(bench.folder / "vendor", {"lib.txt": "1\n"})
    for folder in (bench.folder, nested):
        write(folder, {".gitattributes": attributes})
        plant_programs(folder, tmp_path / "witness")

    def git_folders():
        paths = [path for folder in (bench.folder, nested) for path in (folder / ".git").rglob("*")]
        return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    before = git_folders()
    with bench.turn() as turn:
        write(bench.folder, {"a.txt": numbered(9, line1="$Id$"), "vendor/lib.txt": "2\n"})
    assert list(turn.files) == ["a.txt", "vendor/lib.txt"]
    assert b"a.txt" in uncommitted(bench.shadow, bench.shadow.checkpoint())
    write(bench.folder, {"a.txt": numbered(9, line1="$Id$", line9="mine")})
    bench.undo(turn)
    assert (bench.folder / "a.txt").read_bytes() == numbered(9, line9="mine").encode()
    assert git_folders() == before
    assert not (tmp_path / "witness").exists()


def test_the_commits_of_a_turn_are_listed_even_on_a_branch_that_it_left(bench):
    repository(bench.folder)
    with bench.turn() as first:
        commit(bench.folder, "The very first", {"a": "1"})
    with bench.turn() as second:
        git(bench.folder, "checkout", "-qb", "side")
        commit(bench.folder, f"Use {SECRET}", {"b": "1"})
        git(bench.folder, "checkout", "-q", "--detach", "main")
    assert [each.subject for each in first.commits] == ["The very first"]
    assert ([each.subject for each in second.commits], second.files) == (["Use [secret]"], {})


def test_what_git_ignores_is_left_out_unless_it_is_tracked(tmp_path):
    bench = Bench(tmp_path, "mono/packages/api", otagh_home="mono/packages/api/otagh")
    top = repository(tmp_path / "mono", {"packages/api/kept.log": "1\n", "other/x": "1\n"})
    write(top, {".gitignore": "*.log\n/packages/*/dist\n", ".git/info/exclude": "local\n"})
    write(tmp_path, {"user/.config/git/ignore": "*.swp\n"})
    with bench.turn() as turn:
        write(
            bench.folder, dict.fromkeys(["kept.log", "new.log", "dist/a", "local", "a.swp", "src/a"], "2\n")
        )
        write(top, {"other/x": "2\n", "packages/api/otagh/state": "2\n"})
    assert list(turn.files) == ["kept.log", "src/a"]
    bench.undo(turn)
    assert (bench.folder / "kept.log").read_text() == "1\n"
    assert not (bench.folder / "src").exists()


def test_a_folder_that_an_outer_repository_ignores_is_still_covered(tmp_path):
    repository(tmp_path / "dotfiles", {})
    write(tmp_path, {"dotfiles/.gitignore": "*\n"})
    bench = Bench(tmp_path, "dotfiles/code/api")
    with bench.turn() as turn:
        write(bench.folder, {"a": "1\n"})
    assert list(turn.files) == ["a"]


def test_odd_names_and_odd_files_do_not_stop_a_checkpoint(bench):
    names = ["-rf", ":(top)x", "new\nline", "*", 'quo"te\\', os.fsdecode(b"bad\xff"), "git~1", "a b\t"]
    repository(bench.folder / "no-commit")
    with bench.turn() as turn:
        write(bench.folder, dict.fromkeys([*names, ".GIT/x", "no-commit/file"], "1\n"))
        os.mkfifo(bench.folder / "pipe")
    assert len(turn.files) == len(names) + 2
    bench.undo(turn)
    assert contents(bench.folder) == {".GIT/x": b"1\n"}


def test_an_unchanged_folder_costs_no_process_and_any_change_is_seen(bench, monkeypatch):
    repository(bench.folder, {"src/a": "1", ".gitignore": "*.log\n"})
    (bench.folder / "empty").mkdir()
    for change in (
        lambda: write(bench.folder, {"src/a": "2"}),
        lambda: write(bench.folder, {"empty/new": "1"}),
        lambda: write(bench.folder, {"src/b.log": "1"}),
        lambda: write(bench.folder, {".git/info/exclude": "new\n"}),
        lambda: commit(bench.folder, "Second"),
    ):
        with bench.turn():
            pass
        known = bench.shadow.latest
        with monkeypatch.context() as patch:
            patch.delattr(subprocess, "Popen")
            assert bench.shadow.checkpoint() is known
        change()
        let_the_clock_tick()
        assert bench.shadow.checkpoint() != known


def test_uncommitted_files_are_told_from_those_that_git_only_converts(bench):
    repository(bench.folder, {".gitattributes": "*.bat eol=crlf\n", "run.bat": "a\r\n", "a": "1", "b": "1"})
    write(bench.folder, {"a": "2", "b": None, "draft": "1"})
    assert set(uncommitted(bench.shadow, bench.shadow.checkpoint())) == {b"a", b"b", b"draft"}


def test_a_checkpoint_that_cannot_be_taken_says_why(bench, monkeypatch):
    def trouble():
        with pytest.raises(Hindered) as raised:
            bench.shadow.checkpoint()
        return raised.value.trouble.key

    write(bench.folder, dict.fromkeys("abc", "1"))
    for key, patch in {
        "git-missing": lambda patch: patch.setenv("PATH", "/nowhere"),
        "whole-home": lambda patch: patch.setenv("HOME", str(bench.folder)),
        "too-many-files": lambda patch: patch.setattr(checkpoints, "MAX_NEW_FILES", 2),
    }.items():
        with monkeypatch.context() as context:
            patch(context)
            assert trouble() == key
    bench.restart()
    (bench.shadow.git_dir / "index.lock").touch()
    tree = bench.shadow.checkpoint().tree
    write(bench.shadow.git_dir, {"index": "cut short by a power failure", "HEAD": ""})
    assert bench.shadow.checkpoint().tree == tree


def test_ten_thousand_changed_files_are_listed_and_undone(bench):
    with bench.turn() as turn:
        write(bench.folder, {f"d{n % 50}/{n}.txt": f"{n}\n" * 100 for n in range(10_000)})
    assert (len(turn.files), sum(file.added for file in turn.files.values())) == (10_000, 1_000_000)
    assert {file.omitted for file in turn.files.values()} == {None, "long"}
    bench.undo(turn)
    assert not list(bench.folder.iterdir())


@pytest.mark.rule("masking")
def test_a_secret_that_git_cuts_short_in_a_heading_is_not_shown(bench):
    body = "    pass\n" * 9
    files = {"long.py": f"KEY = {'x' * 60}{SECRET}\n{body}", "short.py": f"def total():\n{body}"}
    write(bench.folder, files)
    with bench.turn() as turn:
        write(bench.folder, {name: f"{text}    new\n" for name, text in files.items()})
    assert SECRET[:8] not in turn.files["long.py"].patch
    assert "\n@@ -8,3 +8,4 @@\n" in turn.files["long.py"].patch
    assert "\n@@ -8,3 +8,4 @@ def total():\n" in turn.files["short.py"].patch

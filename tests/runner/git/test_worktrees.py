import hashlib
import sys

import pytest

from protocol.changes import Hindered
from runner.git import merging
from runner.git.merging import ClashWithEdits, merge
from runner.git.trees import Clash
from runner.git.worktrees import GitWorktree
from tests.runner.git.bench import SECRECY, Bench
from tests.support.git import commit, contents, git, numbered, plant_programs, repository, write

pytestmark = pytest.mark.rule("worktree", "merge")

BRANCH = "otagh/main/آرش"


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "project", {"a": numbered(20), "b": "1\n", ".gitignore": "*.local\n"})


def made(project, copied=()):
    top = next(folder for folder in (project, *project.parents) if (folder / ".git").exists())
    worktree = GitWorktree(project, top.with_name("worktree"), BRANCH, list(copied))
    worktree.make(worktree.project())
    return worktree


def merged(worktree):
    return merge(worktree, worktree.root.with_name("journal"))


def trouble(job, *arguments):
    with pytest.raises(Hindered) as raised:
        job(*arguments)
    return raised.value.trouble.key


def test_a_merge_keeps_commits_and_the_users_staged_and_unstaged_edits(project):
    write(project, {"keys.local": "ignored", "settings": "untracked"})
    worktree = made(project, ["*.local", "settings"])
    assert {"keys.local", "settings"} < set(contents(worktree.root))
    commit(project, "Meanwhile", {"c": "1\n", "settings": None})
    write(project, {"settings": "untracked", "a": numbered(20, line10="staged")})
    git(project, "add", "a")
    write(project, {"a": numbered(20, line10="staged", line20="unstaged")})
    write(worktree.root, {"a": numbered(20, line1="member")})
    git(worktree.root, "commit", "-qam", "Member's commit")
    write(worktree.root, {"loose": "never committed\n", "b": None})

    standing, files = worktree.report(SECRECY)
    assert (standing.branch, standing.base, standing.ahead, standing.behind) == (BRANCH, "main", 1, 1)
    assert [file.path for file in files] == ["a", "b", "loose"]
    assert merged(worktree) == [b"a", b"b", b"loose"]

    assert (project / "a").read_text() == numbered(20, line1="member", line10="staged", line20="unstaged")
    assert git(project, "show", ":a") + "\n" == numbered(20, line1="member", line10="staged")
    assert git(project, "status", "--short").splitlines() == ["MM a", "?? settings"]
    assert "Tester: Member's commit" in git(project, "log", "--format=%an: %s")
    git(project, "fsck", "--strict")
    standing, _ = worktree.report(SECRECY)
    assert (standing.has_work, standing.behind, git(worktree.root, "status", "--short")) == (
        False,
        0,
        "?? settings",
    )
    assert trouble(merged, worktree) == "nothing-to-merge"


@pytest.mark.parametrize("committed", [True, False])
def test_a_clash_writes_nothing_at_all(project, committed):
    worktree = made(project)
    write(worktree.root, {"b": "member\n", "new": "fine\n"})
    write(project, {"b": "user\n"})
    if committed:
        commit(project, "Mine")
    before = contents(project, with_git=True), contents(worktree.root)
    with pytest.raises(Clash) as raised:
        merged(worktree)
    assert (raised.value.paths, isinstance(raised.value, ClashWithEdits)) == ([b"b"], not committed)
    assert (contents(project, with_git=True), contents(worktree.root)) == before


def test_a_merge_that_was_cut_short_is_finished_by_the_next(project, monkeypatch):
    worktree = made(project)
    write(worktree.root, {"a": numbered(20, line1="member"), "new": "1\n", "b": None})
    write(project, {"a": numbered(20, line20="user")})
    with monkeypatch.context() as patch:
        patch.setattr(merging, "set_entries", lambda *_: sys.exit("killed once the files are written"))
        with pytest.raises(SystemExit):
            merged(worktree)
    merged(worktree)
    assert (project / "a").read_text() == numbered(20, line1="member", line20="user")
    assert git(project, "status", "--short") == " M a"


def test_a_shallow_clone_with_a_split_index_is_merged_too(project, tmp_path):
    commit(project, "Second", {"c": "1\n"})
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{project}", "clone")
    git(tmp_path / "clone", "update-index", "--split-index")
    worktree = made(tmp_path / "clone")
    write(worktree.root, {"c": "2\n"})
    assert merged(worktree) == [b"c"]
    assert git(tmp_path / "clone", "status", "--short") == ""


def test_an_ignored_file_of_the_users_is_not_overwritten(project):
    worktree = made(project)
    write(worktree.root, {".gitignore": "", "keys.local": "member\n"})
    write(project, {"keys.local": "user\n"})
    with pytest.raises(ClashWithEdits):
        merged(worktree)


def test_none_of_the_repositorys_programs_is_run(project, tmp_path):
    commit(project, "Attributes", {".gitattributes": "* diff=planted merge=planted\n*.bin filter=planted\n"})
    commit(project, "Filtered", {"large.bin": "pointer\n"})
    plant_programs(project, tmp_path / "witness")
    worktree = made(project)
    assert worktree.incomplete_parts(worktree.project()) == ["planted"]
    write(worktree.root, {"a": numbered(20, line1="member"), "large.bin": "changed\n"})
    write(project, {"a": numbered(20, line20="user")})
    assert worktree.report(SECRECY)[0].changes.files == 2
    assert trouble(merged, worktree) == "filtered"
    write(worktree.root, {"large.bin": "pointer\n"})
    assert merged(worktree) == [b"a"]
    worktree.discard()
    worktree.remove(even_unmerged=True)
    assert not (tmp_path / "witness").exists()


def test_a_file_that_lfs_has_fetched_is_no_change_until_it_is_edited(project, tmp_path):
    fetched = b"\0the real contents"
    pointer = f"version 1\noid sha256:{hashlib.sha256(fetched).hexdigest()}\nsize {len(fetched)}\n"
    commit(project, "Model", {".gitattributes": "*.bin filter=lfs\n", "model.bin": pointer})
    git(project, "config", "filter.lfs.clean", "git-lfs clean -- %f")
    worktree = made(project)
    write(worktree.root, {"model.bin": fetched, "b": "2\n"})
    assert [file.path for file in worktree.report(SECRECY)[1]] == ["b"]
    assert list(Bench(tmp_path, "worktree").workspace.look().uncommitted) == [b"b"]
    assert merged(worktree) == [b"b"]
    write(worktree.root, {"model.bin": fetched.upper()})
    assert trouble(merged, worktree) == "filtered"


def test_a_filter_that_only_this_clone_assigns_is_not_bypassed(project):
    write(project, {".git/info/attributes": "*.ipynb filter=strip"})
    git(project, "config", "filter.strip.clean", "head -1")
    worktree = made(project)
    write(worktree.root, {"notes.ipynb": "code\noutput that must not be committed\n"})
    assert trouble(merged, worktree) == "filtered"


def test_line_endings_are_converted_as_the_users_git_would(project):
    git(project, "config", "core.autocrlf", "true")
    worktree = made(project)
    write(project, {"a": numbered(20, line20="user").replace("\n", "\r\n")})
    write(worktree.root, {"a": (worktree.root / "a").read_bytes().replace(b"line 1\r\n", b"member\r\n")})
    merged(worktree)
    assert (project / "a").read_bytes() == numbered(20, line1="member", line20="user").replace(
        "\n", "\r\n"
    ).encode()
    assert git(project, "diff", "--numstat", "HEAD~1", "HEAD") == "1\t1\ta"


def test_a_project_with_a_submodule_inside_a_larger_repository(project, tmp_path):
    library = repository(tmp_path / "library", {"lib": "1\n"})
    git(project, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library), "api/vendor")
    commit(project, "Submodule", {"api/main": "1\n"})
    worktree = made(project / "api")
    assert worktree.incomplete_parts(worktree.project()) == ["submodules"]
    write(worktree.root, {"api/main": "2\n"})
    assert merged(worktree) == [b"api/main"]
    assert (git(project, "status", "--short"), (project / "api/vendor/lib").read_text()) == ("", "1\n")


def test_a_repository_that_is_not_ready_is_named(project, tmp_path):
    (tmp_path / "plain").mkdir()
    assert trouble(GitWorktree(tmp_path / "plain", tmp_path / "w", BRANCH, []).project) == "no-repository"
    assert trouble(made, repository(tmp_path / "new")) == "no-first-commit"
    commit(project, "Second")
    git(project, "checkout", "-q", "--detach")
    worktree = made(project)
    write(worktree.root, {"new": "1\n"})
    assert trouble(merged, worktree) == "detached-head"
    git(project, "rebase", "--exec", "false", "HEAD~1", "main", check=False)
    assert trouble(merged, worktree) == "checkout-unfinished"
    git(project, "rebase", "--abort")
    repository(worktree.root / "nested", {"work": "1\n"})
    assert trouble(merged, worktree) == "cannot-commit"


def test_discard_starts_again_and_a_lost_folder_comes_back_with_its_commits(project):
    worktree = made(project)
    commit(worktree.root, "Unmerged", {"new": "1\n"})
    worktree.remove(even_unmerged=False)
    assert "new" in contents(made(project).root)
    write(worktree.root, {"b": "2\n", "loose/file": "1", "cache.local": "kept"})
    worktree.discard()
    assert contents(worktree.root) == contents(project) | {"cache.local": b"kept"}
    assert not worktree.report(SECRECY)[0].has_work
    worktree.remove(even_unmerged=False)
    assert (git(project, "branch", "--format=%(refname:short)"), worktree.root.exists()) == ("main", False)

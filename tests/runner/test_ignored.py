"""What git ignores is hidden from a consultative turn, and so is what `secret_patterns` names."""

import os
import subprocess
from pathlib import Path

import pytest

from protocol.errors import Refusal
from protocol.home import Home
from runner import reading
from runner.boundary import Boundary
from runner.config import load_config
from runner.patterns import expand

pytestmark = pytest.mark.rule("ignored-files")


def git(folder, *words):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    env = {"PATH": os.defpath, "HOME": str(folder)}
    subprocess.run(["git", *who, *words], cwd=folder, env=env, check=True, capture_output=True)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def readable(folder, patterns=()):
    """The files that say `hello` and may be read. A search must find exactly these, outside dependencies."""
    boundary = Boundary(
        folder, folder.parent / "files", [], [glob for each in patterns for glob in expand(each)]
    )
    files = [path for path in folder.rglob("*") if path.is_file() and path.read_bytes() == b"hello"]
    names = {str(path.relative_to(folder)) for path in files if not boundary.refusal(str(path))}
    found, _ = reading.use(boundary, "search", {"pattern": "^hello$"})
    searched = {line.removesuffix(":1: hello") for line in found.splitlines() if line.endswith("hello")}
    assert searched == {name for name in names if "node_modules/" not in name}
    return names


def hello(*names):
    return dict.fromkeys(names, "hello")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / "web").mkdir()
    return tmp_path / "web"


def test_every_kind_of_ignore_rule_holds_and_no_command_of_the_project_runs(project, tmp_path):
    shown = {
        "app.py",
        "keep.log",
        "tracked.log",
        "build/tracked",
        "new/فایل",
        "*",
        ":(top)x",
        "vendor/lib.go",
    }
    shown |= {".env.example", "node_modules/a/b.log", "nested/app.py", "module/app.py"}
    hidden = [
        "a.log",
        "build/out",
        "new/deep/a.log",
        "new/mine",
        "global.txt",
        "excluded",
        "new/.env.example",
    ]
    hidden += [
        "nested/own",
        "module/own",
        "ignored-repo/app.py",
        "node_modules/a/.npmrc",
        "secrets/.env.example",
    ]
    write(project, hello(*shown, *hidden))
    rules = {".gitignore": "\ufeff*.log\r\n!keep.log\r\nbuild/\r\nnode_modules\r\nignored-repo\r\n"}
    write(
        project, rules | {"new/.gitignore": "/mine", "nested/.gitignore": "own", "module/.gitignore": "own"}
    )
    write(tmp_path, {".config/git/ignore": "global.txt"})
    repositories = [project / name for name in (".", "nested", "module", "ignored-repo")]
    for repository in repositories:
        git(repository, "init")
    git(project / "module", "commit", "--allow-empty", "-m", "First")
    git(project, "add", "-f", "tracked.log", "build/tracked", ".env.example", "secrets", "module")
    write(project, {".git/info/exclude": "excluded", ".gitattributes": "* filter=theirs"})
    (project / "link").symlink_to("a.log")
    for repository in repositories:
        for setting in ("core.fsmonitor", "filter.theirs.clean", "core.pager"):
            git(repository, "config", setting, f"touch {tmp_path}/ran; false")
    assert readable(project) == shown
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("place", ["no repository", "broken repository", "ignored by the home's repository"])
def test_ignore_files_hold_without_a_usable_repository(project, tmp_path, place):
    write(project, hello("app.py", "token.json", ".env.example") | {".gitignore": "token.json"})
    if place == "broken repository":
        git(project, "init")
        write(project, {".git/index": "broken"})
    elif place != "no repository":
        git(tmp_path, "init")
        write(tmp_path, {".gitignore": "*"})
    assert readable(project) == {"app.py"}


def test_a_folder_of_a_larger_repository_keeps_its_rules(project, tmp_path):
    git(tmp_path, "init")
    write(tmp_path, hello("web/app.py", "web/token.json") | {".gitignore": "/web/token.json"})
    assert readable(project) == {"app.py"}


def test_without_git_only_a_folder_with_no_ignore_rules_is_readable(project, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    write(project, hello("app.py"))
    assert readable(project) == {"app.py"}
    write(project, {".gitignore": ""})
    text, error = reading.use(Boundary(project, Path("/nonexistent"), [], []), "list", {})
    assert (error, "is not installed on the runner" in text) == (True, True)


def test_ignored_instructions_are_kept_but_not_a_link_to_an_ignored_file(project):
    write(project, hello("AGENTS.md", "token.json") | {".gitignore": "*"})
    (project / "CLAUDE.md").symlink_to("token.json")
    boundary = Boundary(project, Path("/nonexistent"), [], [])
    assert [reading.instructions(boundary, name) for name in ("AGENTS.md", "CLAUDE.md")] == ["hello", ""]


def test_absolute_paths_braces_and_the_home_work_in_secret_patterns(project, tmp_path):
    (tmp_path / "link").symlink_to(project)
    hidden = ["config/database.yml", "a.ini", "b/c.CFG", "x/y", "linked", "deep/any.db", "top", "log1"]
    write(project, hello("app.py", "config/routes.yml", *hidden))
    patterns = [f"{project}/config/database.yml", "*.{ini, cfg}", "~/web/x/", "~/link/linked", "~/**/*.db"]
    assert readable(project, [*patterns, "/top", "log[^a]", "/web"]) == {"app.py", "config/routes.yml"}


@pytest.mark.parametrize(
    "pattern",
    [
        "!a",
        r"a\b",
        "$HOME/x",
        r"^a$",
        "a|b",
        "{1..3}",
        "../x",
        "*.{ini",
        "[ab",
        "*.a, *.b",
        "~nobody-here/x",
        " ",
    ],
)
def test_a_pattern_that_would_not_work_as_meant_is_refused_by_name(tmp_path, pattern):
    (tmp_path / "runner.toml").write_text(f"secret_patterns = ['*.db', '{pattern}']")
    with pytest.raises(Refusal) as refusal:
        load_config(Home(tmp_path))
    assert f"secret_patterns: {pattern!r} cannot be used: " in str(refusal.value)

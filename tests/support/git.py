"""Folders and repositories as a user has them."""

import os
import subprocess
from pathlib import Path

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}


def git(folder, *arguments, check=True):
    done = subprocess.run(["git", *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True)
    assert not (check and done.returncode), done.stderr
    return os.fsdecode(done.stdout).rstrip("\n")


def write(folder, files):
    """`files` maps each name to its text or bytes, or to None for a file that is to be deleted."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(folder, message, files=()):
    write(folder, dict(files))
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)


def repository(folder, files=None):
    """A repository on the branch `main`. With `files`, they are its first commit."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "--template=", "-b", "main")
    with Path(folder, ".git", "config").open("a") as config:
        config.write("[user]\nname = Tester\nemail = tester@example.com\n")
    if files is not None:
        commit(folder, "First", files)
    return Path(folder)


def contents(folder, with_git=False):
    """Every file's bytes, and every link's target, by its name within the folder."""
    found = {}
    for path in Path(folder).rglob("*"):
        name = path.relative_to(folder)
        if with_git or ".git" not in name.parts:
            if path.is_symlink():
                found[str(name)] = str(path.readlink())
            elif path.is_file():
                found[str(name)] = path.read_bytes()
    return found


def numbered(count, **replaced):
    """Lines `line 1` and so on. `line3="x"` puts `x` in the place of the third."""
    return "".join(f"{replaced.get(f'line{n}', f'line {n}')}\n" for n in range(1, count + 1))


def plant_programs(folder, witness):
    """Have every hook, filter and configurable program of this repository leave a mark if it is run."""
    program = Path(folder, ".git", "planted")
    program.write_text(f'#!/bin/sh\necho "$0 $*" >> {witness}\ncat\n')
    program.chmod(0o755)
    hooks = Path(folder, ".git", "hooks")
    hooks.mkdir(exist_ok=True)
    for hook in ("post-checkout", "post-index-change", "reference-transaction", "post-merge", "pre-commit"):
        (hooks / hook).symlink_to(program)
    names = (
        "core.fsmonitor",
        "diff.external",
        "diff.planted.textconv",
        "merge.planted.driver",
        "gpg.program",
    )
    for name in (*names, "filter.planted.clean", "filter.planted.smudge", "core.pager"):
        git(folder, "config", name, str(program))
    for name in ("log.showSignature", "commit.gpgSign"):
        git(folder, "config", name, "true")

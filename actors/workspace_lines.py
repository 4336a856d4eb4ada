"""What the product says about diffs, Undo and worktrees. These join the table in `actors.lines`."""

WORKSPACE_LINES = {
    # Why there is no diff, or why something cannot be done. A runner gives these keys as a `Trouble`.
    "git-missing": "git is not installed on the runner's machine",
    "git-old": "the runner's git is too old: version 2.38 or later is needed",
    "git-failed": "git failed: {reason}",
    "disk-full": "the runner's disk is full",
    "disk-failed": "the runner could not read or write a file: {reason}",
    "runner-fault": "the runner failed: see its log",
    "project-gone": "the runner no longer has project {project}",
    "whole-home": "the project is a whole home folder, of which no checkpoint is taken: choose a smaller "
    "folder",
    "too-many-files": "the folder has more than {files} new files, or {size} GiB of them: have git ignore "
    "some",
    "checkpoint-slow": "the checkpoint took more than {seconds} seconds, so the turn started without one",
    "diff-after-restart": "the runner died during this turn, so the diff also holds any edits made until it "
    "came back",
    "too-late": "it is too late: the runner no longer has that checkpoint (it keeps each for up to {days} "
    "days)",
    "cannot-write": "{path} lies in a folder that the runner cannot write to, or on another disk; nothing "
    "was written",
    "clash-with-later": "nothing was written, because later changes in {project} clash with this: {files}",
    "clash-with-base": "nothing was written, because the work clashes with {base}: {files}",
    "clash-with-edits": "nothing was written, because the work clashes with uncommitted changes in the "
    "checkout "
    "of {project}: {files}. Commit them or set them aside, and merge again",
    "no-repository": "a worktree needs a git repository, and the project's folder is not in one",
    "no-first-commit": "a worktree needs a commit to start from, and the project's repository has none yet",
    "worktree-damaged": "{path} is no longer a worktree of the project: save what you need from it, then "
    "discard it",
    "unrelated-history": "the worktree and the project's checkout have no commit in common",
    "nothing-to-merge": "the worktree has no work to merge",
    "detached-head": "the project's checkout is on no branch (a detached HEAD): switch to a branch, and "
    "merge again",
    "checkout-unfinished": "a git {command} is under way in the project's checkout: finish it or abort it "
    "first",
    "worktree-unfinished": "a git {command} is under way in the worktree: have the member finish it or "
    "abort it",
    "index-locked": "another git command is running, or one that crashed has left {path} behind",
    "cannot-commit": "{path} is a nested repository or a very large file: have the member commit, ignore or "
    "remove it",
    "filtered": "{path} needs the git filter {filter}, which Otagh does not run: have the member commit its "
    "work, "
    "and merge its branch with git",
    # System lines.
    "undone": "{person} undid changes in {project}: {files}",
    "redone": "{person} redid changes in {project}: {files}",
    "worktree-merged": "{person} merged the worktree of @{member} into {project}.",
    "worktree-discarded": "{person} discarded the work in the worktree of @{member}.",
    "worktree-on": "@{member} now works in a worktree of its own, with a new session.",
    "worktree-off": "@{member} now works in the checkout of {project}, with a new session. Its worktree "
    "stays.",
    "worktree-incomplete": "The worktree of @{member} lacks the contents of: {parts}. "
    "Give the project a worktree_setup command that fetches them.",
    "set-up-began": "Setting up the worktree of @{member}: {command}",
    "set-up-failed": "The set-up of the worktree of @{member} failed. The turn goes on without it.\n{reason}",
    "workspace-changed": "the member was moved to another workspace",
    # Why a project cannot work at all.
    "no-folder": "project {project} cannot work, because there is no folder {path}: "
    "create it, or correct runner.toml",
    "no-path": "project {project} cannot work, because there is no {path}: create it, or correct runner.toml",
    "secrets-bad-line": "the secrets file {path}, line {line}, must be NAME=value, with any quotes closed",
    "secrets-stray-mark": "the secrets file {path}, line {line}, has a curly quote or an invisible mark "
    "({character}): remove it, or put the value in straight quotes",
    "secrets-not-utf8": "the secrets file {path} is not UTF-8: save it as UTF-8",
    "secrets-unreadable": "the secrets file {path} cannot be read: "
    "it must be a file of at most 1 MiB that the runner's user may read",
}


def listed(files: list[str], count: int, at_most: int) -> str:
    """Some files' names, and how many more there are, in a form that needs no translation."""
    more = f" (+{count - at_most})" if count > at_most else ""
    return (", ".join(files[:at_most]) or "-") + more

"""All that the runner does with git: checkpoints, diffs, Undo, worktrees, merges and history.

Everything here blocks, so it is called in worker threads. It runs outside the fence, and a turn can write to
its project's `.git`. Therefore no command here may run a repository's hooks, filters or configured programs.
Paths inside a workspace are bytes, since a file's name need not be valid UTF-8.
"""

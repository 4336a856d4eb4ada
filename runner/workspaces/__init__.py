"""The runner's side of diffs, Undo and worktrees, on the event loop. `runner.git` does the work, in threads.

- `folders` knows the workspaces, and runs the jobs for each in order.
- `gate` stands between the link and the sessions, and takes the checkpoints around each authorised turn.
- `jobs` does what the coordinator asks: Undo, Redo, Merge and Discard.
- `outbox` keeps each report until the coordinator has it.
"""

-- The diff of each turn and worktree, and how each worktree stands to its project's checkout.

CREATE TABLE diffs (room TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (room, name));
CREATE TABLE worktrees (room TEXT, name TEXT, body TEXT NOT NULL, PRIMARY KEY (room, name)) WITHOUT ROWID;

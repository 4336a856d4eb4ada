-- What a deletion has left to do: an attachment to remove, or with no file, the database's bytes to scrub.
CREATE TABLE leftovers (file TEXT);

-- The commit in which a message lost its text or a file, for a client that was away at the time.
CREATE TABLE rewrites (room TEXT, seq INTEGER, rev INTEGER NOT NULL, PRIMARY KEY (room, seq)) WITHOUT ROWID;

-- By a digest, because the name is deleted too.
CREATE TABLE deleted_rooms (digest TEXT PRIMARY KEY, next_rev INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE erasures (
    runner TEXT, kind TEXT, name TEXT, body TEXT NOT NULL, PRIMARY KEY (runner, kind, name)
) WITHOUT ROWID;

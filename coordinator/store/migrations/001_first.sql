-- Each row is one record, as JSON in `body`. The other columns exist to find it by.

CREATE TABLE people (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE passwords (person TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE credentials (digest TEXT PRIMARY KEY, subject TEXT NOT NULL, body TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX credentials_by_subject ON credentials (subject);

CREATE TABLE runners (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE projects (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE secrets (project TEXT, name TEXT, body TEXT NOT NULL, PRIMARY KEY (project, name)) WITHOUT ROWID;

CREATE TABLE rooms (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, body TEXT NOT NULL);
CREATE TABLE tallies (room TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE members (
    number INTEGER PRIMARY KEY, room TEXT NOT NULL, handle TEXT NOT NULL, body TEXT NOT NULL,
    UNIQUE (room, handle)
);
CREATE TABLE halts (
    session TEXT PRIMARY KEY, room TEXT NOT NULL, runner TEXT NOT NULL, body TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE messages (
    number INTEGER PRIMARY KEY, room TEXT NOT NULL, seq INTEGER NOT NULL, key TEXT, kind TEXT NOT NULL,
    author TEXT NOT NULL, body TEXT NOT NULL,
    UNIQUE (room, seq)
);
CREATE UNIQUE INDEX messages_by_key ON messages (room, key) WHERE key IS NOT NULL;

CREATE TABLE marks (room TEXT, person TEXT, body TEXT NOT NULL, PRIMARY KEY (room, person)) WITHOUT ROWID;

-- The rowid is the room's number above the message's, so that one room's hits are one range.
CREATE VIRTUAL TABLE search USING fts5 (
    text, content = '', columnsize = 0, tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
);
CREATE TABLE indexed (upto INTEGER NOT NULL);
INSERT INTO indexed VALUES (0);

CREATE TABLE uploads (id TEXT PRIMARY KEY, created REAL NOT NULL, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE attachments (
    room TEXT, seq INTEGER, id TEXT, body TEXT NOT NULL, PRIMARY KEY (room, seq, id)
) WITHOUT ROWID;
CREATE INDEX attachments_by_id ON attachments (id);

CREATE TABLE turns (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, room TEXT NOT NULL, project TEXT NOT NULL,
    chain TEXT NOT NULL, state TEXT NOT NULL, rev INTEGER NOT NULL, body TEXT NOT NULL
);
CREATE INDEX turns_by_room ON turns (room);
CREATE INDEX turns_by_rev ON turns (room, rev);
CREATE INDEX turns_by_chain ON turns (chain);
CREATE INDEX turns_live ON turns (room) WHERE state IN ('queued', 'held', 'running');
CREATE INDEX turns_failed ON turns (room) WHERE state = 'failed';

CREATE TABLE cards (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, room TEXT NOT NULL, state TEXT NOT NULL,
    rev INTEGER NOT NULL, body TEXT NOT NULL
);
CREATE INDEX cards_by_room ON cards (room);
CREATE INDEX cards_by_rev ON cards (room, rev);
CREATE INDEX cards_pending ON cards (room) WHERE state = 'pending';

CREATE TABLE tasks (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL, state TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX tasks_by_project ON tasks (project);
CREATE INDEX tasks_assigned ON tasks (project) WHERE state = 'assigned';
CREATE INDEX tasks_inbox ON tasks (project) WHERE state = 'inbox';

CREATE TABLE spending (
    room TEXT, day TEXT, member TEXT, turns INTEGER NOT NULL, input INTEGER NOT NULL, output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL, cost REAL NOT NULL,
    PRIMARY KEY (room, day, member)
) WITHOUT ROWID;

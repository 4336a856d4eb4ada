CREATE TABLE channels (id TEXT PRIMARY KEY, person TEXT NOT NULL, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE notices (channel TEXT, need TEXT, body TEXT NOT NULL, PRIMARY KEY (channel, need)) WITHOUT ROWID;
CREATE TABLE allowed_services (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE bots (id INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE chat_messages (
    channel TEXT, id INTEGER, room TEXT NOT NULL, at REAL NOT NULL, body TEXT NOT NULL, PRIMARY KEY (channel, id)
) WITHOUT ROWID;
CREATE INDEX chat_messages_by_age ON chat_messages (at);

CREATE TRIGGER notices_go_with_their_channel AFTER DELETE ON channels BEGIN
    DELETE FROM notices WHERE channel = old.id;
    DELETE FROM chat_messages WHERE channel = old.id;
END;

CREATE TRIGGER channels_go_with_their_person AFTER UPDATE ON people WHEN json_extract(new.body, '$.removed') BEGIN
    DELETE FROM channels WHERE person = new.name;
END;

CREATE TRIGGER a_link_ends_with_its_token AFTER DELETE ON credentials BEGIN
    DELETE FROM channels WHERE json_extract(body, '$.chat.token') = old.digest;
END;

-- A new room may take the name, and must not get the messages that were meant for this one.
CREATE TRIGGER chats_forget_a_deleted_room AFTER DELETE ON rooms BEGIN
    UPDATE channels SET body = json_remove(body, '$.chat.room') WHERE json_extract(body, '$.chat.room') = old.name;
END;

CREATE TABLE schedules (id TEXT PRIMARY KEY, room TEXT NOT NULL, person TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX schedules_by_room ON schedules (room);
CREATE TABLE webhooks (id TEXT PRIMARY KEY, room TEXT NOT NULL, person TEXT NOT NULL, body TEXT NOT NULL);

CREATE TRIGGER schedules_and_webhooks_go_with_their_person AFTER UPDATE ON people
WHEN json_extract(new.body, '$.removed') BEGIN
    DELETE FROM schedules WHERE person = new.name;
    DELETE FROM webhooks WHERE person = new.name;
END;

-- A turn's tool calls and narration. They are kept apart from its reply, and read only when asked for.
CREATE TABLE activity (
    turn TEXT NOT NULL, number INTEGER NOT NULL, room TEXT NOT NULL, state TEXT NOT NULL, body TEXT NOT NULL,
    UNIQUE (turn, number)
);
CREATE INDEX activity_not_ok ON activity (turn, state, number) WHERE state != 'ok';

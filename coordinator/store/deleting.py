"""Takes deleted things out of the database: first out of its rows, and then out of its bytes.

A table with a column named `room` is emptied with its room, with no change here. Rows that belong to one
message are removed in `_rewrite`.
"""

import hashlib
import sqlite3

from actors.deletions import Rewrite, RoomDeletion
from actors.kinds import TASK_QUEUE, ProjectRoom
from coordinator.store import search
from coordinator.store.database import Database, Statement
from coordinator.store.tables import statements

_TABLES_OF_A_ROOM = """
SELECT tables.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
WHERE tables.type = 'table' AND columns.name = 'room'
"""
_FILES_THAT_NOTHING_NAMES = """
SELECT file FROM leftovers WHERE file IS NOT NULL
    AND file NOT IN (SELECT id FROM attachments) AND file NOT IN (SELECT id FROM uploads)
"""


def carry_out(
    before: list[Statement], deletions: list[Rewrite | RoomDeletion], connection: sqlite3.Connection
) -> None:
    """`before` is the rest of the same commit, whose rows must not outlive their room."""
    for sql, values, _ in before:
        connection.execute(sql, values)
    for deletion in deletions:
        if isinstance(deletion, Rewrite):
            _rewrite(deletion, connection)
        else:
            _delete_room(deletion.room, connection)


def delete_upload(id: str, connection: sqlite3.Connection) -> None:
    connection.execute("DELETE FROM uploads WHERE id = ?", [id])
    connection.execute("INSERT INTO leftovers VALUES (?)", [id])


def _rewrite(record: Rewrite, connection: sqlite3.Connection) -> None:
    message = record.message
    _remove_messages(connection, "room = ? AND seq = ?", message.room, message.seq)
    for sql, values, _ in statements(message):
        connection.execute(sql, values)
    connection.execute("REPLACE INTO rewrites VALUES (?, ?, ?)", (message.room, message.seq, record.rev))


def _delete_room(room: str, connection: sqlite3.Connection) -> None:
    _remove_messages(connection, "room = ?", room)
    uploaded_here = "FROM uploads WHERE json_extract(body, '$.room') = ?"
    connection.execute(f"INSERT INTO leftovers SELECT id {uploaded_here}", [room])
    connection.execute(f"DELETE {uploaded_here}", [room])
    if (own := ProjectRoom.named(room)) and own.kind is TASK_QUEUE:
        connection.execute("DELETE FROM tasks WHERE project = ?", [own.project])
    connection.execute(
        "REPLACE INTO deleted_rooms SELECT ?, rev + 1 FROM (SELECT json_extract(body, '$.rev') AS rev "
        "FROM tallies WHERE room = ?)",
        (_digest(room), room),
    )
    for (table,) in connection.execute(_TABLES_OF_A_ROOM).fetchall():
        connection.execute(f"DELETE FROM {table} WHERE room = ?", [room])
    connection.execute("DELETE FROM rooms WHERE name = ?", [room])


def _remove_messages(connection: sqlite3.Connection, where: str, *values: object) -> None:
    search.forget(connection, where, *values)
    connection.execute(f"INSERT INTO leftovers SELECT id FROM attachments WHERE {where}", values)
    connection.execute(f"DELETE FROM attachments WHERE {where}", values)
    connection.execute(f"DELETE FROM messages WHERE {where}", values)
    # SQLite reuses the numbers of the last rows once they are deleted. The index's position moves back, or it
    # would take the new rows as already indexed.
    connection.execute("UPDATE indexed SET upto = min(upto, (SELECT coalesce(max(number), 0) FROM messages))")
    ask_for_scrub(connection)


def first_rev(database: Database, room: str) -> int:
    """Returns the number at which a new room's commits begin.

    It is above those of any deleted room of the same name, so a client's cursor from that room cannot be
    mistaken for one of this room.
    """
    rows = database.read("SELECT next_rev FROM deleted_rooms WHERE digest = ?", [_digest(room)])
    return int(rows[0][0]) if rows else 0


def _digest(room: str) -> str:
    return hashlib.sha256(room.encode()).hexdigest()


# The bytes


def ask_for_scrub(connection: sqlite3.Connection) -> None:
    connection.execute("INSERT INTO leftovers VALUES (NULL)")


def latest_leftover(database: Database) -> int | None:
    """None if no deletion is waiting for a scrub."""
    latest: int | None = database.read("SELECT max(rowid) FROM leftovers")[0][0]
    return latest


def leftover_files(database: Database) -> list[str]:
    return [id for (id,) in database.read(_FILES_THAT_NOTHING_NAMES)]


def rebuild(database: Database) -> None:
    """Write the index and the file anew.

    The index keeps a deleted word until its parts are merged. And `secure_delete` would not do for the file,
    since it misses the stale copies of a row that SQLite leaves behind when it moves rows between pages.
    """
    database.transact(
        lambda connection: connection.execute("INSERT INTO search (search) VALUES ('optimize')")
    )
    database.maintain("VACUUM")


def empty_log(database: Database) -> bool:
    """Returns False if a reader, such as a backup, still needs the old pages in the write-ahead log."""
    ((busy, _, _),) = database.maintain("PRAGMA wal_checkpoint(TRUNCATE)", wait=False)
    return not busy


def forget_leftovers(database: Database, upto: int) -> None:
    database.transact(lambda connection: connection.execute("DELETE FROM leftovers WHERE rowid <= ?", [upto]))

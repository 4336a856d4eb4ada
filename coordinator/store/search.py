"""Full-text search. The index is filled in batches, off the path of a turn, and before each search."""

import re
import sqlite3

from actors.rules.names import fold
from protocol.errors import Refusal

BATCH = 128  # messages
MAX_TERMS = 32

QUERY = """
SELECT body FROM (
    SELECT rowid & 0xFFFFFFFF AS hit FROM search
    WHERE search MATCH :match AND rowid > :base AND rowid < :base + :before
    ORDER BY rowid DESC LIMIT :limit
) JOIN messages ON room = :room AND seq = hit ORDER BY seq DESC
"""


def catch_up(connection: sqlite3.Connection) -> None:
    fresh = connection.execute(
        """SELECT (rooms.number << 32) + seq AS id, json_extract(messages.body, '$.text')
        FROM messages CROSS JOIN rooms ON rooms.name = room
        WHERE messages.number > (SELECT upto FROM indexed) ORDER BY id"""
    )
    rows = ((id, fold(text)) for id, text in fresh)
    connection.executemany("INSERT INTO search (rowid, text) VALUES (?, ?)", rows)
    connection.execute("UPDATE indexed SET upto = (SELECT coalesce(max(number), 0) FROM messages)")


def match(query: str) -> str:
    """Every word or "quoted phrase" must be there. Nothing that a person types is FTS5 syntax."""
    terms = [
        phrase or word for phrase, word in re.findall(r'"([^"]+)"|([^\s"]+)', fold(query).replace("\0", " "))
    ]
    if not terms:
        raise Refusal("the search is empty: give a word to look for")
    if len(terms) > MAX_TERMS:
        raise Refusal(f"a search takes at most {MAX_TERMS} words")
    return " ".join(f'"{term}"' for term in terms)

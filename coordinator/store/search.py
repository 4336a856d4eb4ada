"""Full-text search. The index is filled in portions, off the path of a turn, and before each search."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing

from actors.rules.names import fold
from protocol.errors import Refusal

PORTION = 100_000  # characters that are indexed in one go, while nothing else can write
OVERHEAD = 200  # characters that each message counts for besides its text, since an empty one takes time too
MAX_TERMS = 32
HALF_SPACE = "\u200c"

QUERY = """
SELECT body FROM (
    SELECT rowid & 0xFFFFFFFF AS hit FROM search
    WHERE search MATCH :match AND rowid > :base AND rowid < :base + :before
    ORDER BY rowid DESC LIMIT :limit
) JOIN messages ON room = :room AND seq = hit ORDER BY seq DESC
"""


def catch_up(connection: sqlite3.Connection) -> None:
    """Index one portion of the oldest messages that are not in the index yet."""
    portion, size, last = [], 0, None
    for number, rowid, words in _entries(connection, "number > (SELECT upto FROM indexed)"):
        portion.append((rowid, words))
        size, last = size + len(words) + OVERHEAD, number
        if size > PORTION:
            break
    connection.executemany("INSERT INTO search (rowid, text) VALUES (?, ?)", sorted(portion))
    connection.execute("UPDATE indexed SET upto = coalesce(?, upto)", (last,))


def forget(connection: sqlite3.Connection, where: str, *values: object) -> None:
    """Take the messages that meet an SQL condition out of the index, before their rows change.

    The index keeps no text, so it must be told the very words that it was given.
    """
    indexed = _entries(connection, f"({where}) AND number <= (SELECT upto FROM indexed)", *values)
    connection.executemany(
        "INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)",
        ((rowid, words) for _, rowid, words in indexed),
    )


def _entries(connection: sqlite3.Connection, where: str, *values: object) -> Iterator[tuple[int, int, str]]:
    """Each message's number, its rowid in the index, and its words. New words need a migration."""
    query = f"""SELECT number, (SELECT number << 32 FROM rooms WHERE name = room) + seq, body
        FROM messages WHERE {where} ORDER BY number"""
    with closing(connection.execute(query, values)) as rows:
        for number, rowid, body in rows:
            message = json.loads(body)
            text = "\n".join([message["text"], *(file["name"] for file in message.get("files", ()))])
            yield number, rowid, "\n".join(_spellings(text))


def _spellings(text: str) -> list[str]:
    """People type a Persian half-space as a space, or leave it out, so it counts in both ways."""
    joined = fold(text)
    return [joined, fold(text.replace(HALF_SPACE, " "))] if HALF_SPACE in text else [joined]


def match(query: str) -> str:
    """Every word or "quoted phrase" must be there. Nothing that a person types is FTS5 syntax."""
    if not query.strip():
        raise Refusal("the search is empty: give a word to look for", code="search-empty")
    found = re.findall(r'["“”«»]([^"“”«»]+)["“”«»]|([^\s"“”«»]+)', query.replace("\0", " "))
    terms = [phrase or word for phrase, word in found if re.search(r"[^\W_]", fold(phrase or word))]
    if len(terms) > MAX_TERMS:
        raise Refusal("a search takes at most {limit} words", code="search-too-long", limit=MAX_TERMS)
    alternatives = (" OR ".join(map(_quoted, _spellings(term))) for term in terms)
    return " AND ".join(f"({each})" for each in alternatives) or _quoted("")  # signs alone find nothing


def _quoted(words: str) -> str:
    return '"' + words.replace('"', " ") + '"'

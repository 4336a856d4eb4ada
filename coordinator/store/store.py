"""The records, and every question that is asked of them. Each answer comes by an index."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple, TypeVar

import msgspec

from actors.deletions import Erasure, Rewrite, RoomDeletion
from actors.kinds import direct_chat_of, task_queue_of
from actors.records import (
    Card,
    Credential,
    Diff,
    Member,
    Message,
    Password,
    Record,
    Room,
    Spending,
    StopOrder,
    Tally,
    Task,
    Upload,
    WithdrawnCall,
    WithdrawnKey,
    Worktree,
)
from actors.turn import Turn
from coordinator.store import deleting, search
from coordinator.store.database import Database
from coordinator.store.tables import TABLES, Mark, statements
from protocol.frames import File, Usage

R = TypeVar("R", bound=Record)

END = (1 << 32) - 1  # above every message number
_FROM_OTHERS = """FROM messages WHERE room = ? AND seq > ?
    AND (kind = 'terminal' OR kind = 'human' AND author != ?)"""
_LIVE = "state IN ('queued', 'held', 'running')"
_EACH = "(SELECT value FROM json_each(?))"

_decoder = cache(msgspec.json.Decoder)


def _listed(values: Iterable[str]) -> str:
    return msgspec.json.encode(list(values)).decode()


class ChangedRecords(NamedTuple):
    tally: Tally
    turns: list[Turn]
    cards: list[Card]


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    def commit(self, put: Iterable[Record], drop: Iterable[Record] = ()) -> None:
        """All or nothing. During a round it joins the round's transaction; otherwise it syncs at once."""
        work = [TABLES[type(record)].drop(record) for record in drop]
        deletions = []
        for record in put:
            if type(record) is Rewrite or type(record) is RoomDeletion:
                deletions.append(record)
            else:
                work += statements(record)
        if deletions:
            self.database.transact(partial(deleting.carry_out, work, deletions))
        else:
            self.database.write(work)

    def index_some(self) -> bool:
        """Add a few more messages to the search index. Returns False if there were none to add."""
        if not self.database.read("SELECT 1 FROM messages WHERE number > (SELECT upto FROM indexed) LIMIT 1"):
            return False
        self.database.transact(search.catch_up)
        return True

    def select(self, kind: type[R], where: str = "", *values: object) -> list[R]:
        rows = self.database.read(f"SELECT body FROM {TABLES[kind].name} {where}", values)
        return [_decoder(kind).decode(body) for (body,) in rows]

    def _one(self, kind: type[R], where: str, *values: object) -> R | None:
        return next(iter(self.select(kind, f"WHERE {where}", *values)), None)

    def _page(self, kind: type[R], column: str, value: str, before: str | None, limit: int) -> list[R]:
        """The latest, or those before the one with that id; oldest first."""
        below = f"coalesce((SELECT number FROM {TABLES[kind].name} WHERE id = ?), 1 << 62)"
        where = f"WHERE {column} = ? AND number < {below} ORDER BY number DESC LIMIT ?"
        return self.select(kind, where, value, before, limit)[::-1]

    # People

    def credential(self, digest: str) -> Credential | None:
        return self._one(Credential, "digest = ?", digest)

    def credentials(self, subject: str) -> list[Credential]:
        return sorted(self.select(Credential, "WHERE subject = ?", subject), key=lambda each: each.created)

    def password(self, person: str) -> Password | None:
        return self._one(Password, "person = ?", person)

    # Rooms

    def room(self, name: str) -> Room | None:
        return self._one(Room, "name = ?", name)

    def rooms(self) -> list[Room]:
        return self.select(Room, "ORDER BY number")

    def rooms_with_work(self) -> list[str]:
        """Those that must be loaded at the start, since a turn or a timer is under way in them."""
        rows = self.database.read(
            f"""SELECT room FROM turns INDEXED BY turns_live WHERE {_LIVE}
            UNION SELECT room FROM cards INDEXED BY cards_pending WHERE state = 'pending'"""
        )
        assigned = self.select(Task, "INDEXED BY tasks_assigned WHERE state = 'assigned'")
        return sorted({name for (name,) in rows} | {task_queue_of(task.project) for task in assigned})

    def tally(self, room: str) -> Tally:
        return self._one(Tally, "room = ?", room) or Tally(
            room=room, rev=deleting.first_rev(self.database, room)
        )

    def members(self, room: str) -> list[Member]:
        return self.select(Member, "WHERE room = ? ORDER BY number", room)

    def members_taken_over_in(self, workspace: str) -> list[Member]:
        return self.select(Member, "WHERE json_extract(body, '$.takeover.workspace') = ?", workspace)

    def stop_orders(self, room: str) -> list[StopOrder]:
        return self.select(StopOrder, "WHERE room = ?", room)

    def stop_orders_for(self, runner: str) -> list[StopOrder]:
        return self.select(StopOrder, "WHERE runner = ?", runner)

    def changes(self, room: str, rev: int | None, limit: int) -> ChangedRecords:
        """At one instant: what has changed after that commit, or with no commit named, all that is open."""
        later = "" if rev is None else f"rev > {rev:d}"
        with self.database.reader() as connection:

            def read(kind: type[R], condition: str) -> list[R]:
                query = f"SELECT body FROM {TABLES[kind].name} WHERE room = ? AND {condition} LIMIT ?"
                return [_decoder(kind).decode(body) for (body,) in connection.execute(query, (room, limit))]

            tally = next(iter(read(Tally, "TRUE")), Tally(room=room))
            return ChangedRecords(tally, read(Turn, later or _LIVE), read(Card, later or "state = 'pending'"))

    # Messages

    def message(self, room: str, seq: int) -> Message | None:
        return self._one(Message, "room = ? AND seq = ?", room, seq)

    def message_by_key(self, room: str, key: str) -> Message | None:
        return self._one(Message, "room = ? AND key = ?", room, key)

    def is_key_withdrawn(self, room: str, key: str) -> bool:
        return self._one(WithdrawnKey, "room = ? AND key = ?", room, key) is not None

    def withdrawn_calls(self, room: str, after: int) -> list[WithdrawnCall]:
        return self.select(WithdrawnCall, "WHERE room = ? AND seq > ?", room, after)

    def messages_back(self, room: str, before: int, after: int = 0) -> Iterator[Message]:
        where = "WHERE room = ? AND seq < ? AND seq > ? ORDER BY seq DESC LIMIT 32"
        while before - 1 > after and (page := self.select(Message, where, room, before, after)):
            yield from page
            before = page[-1].seq

    def messages_after(self, room: str, after: int, upto: int = END) -> Iterator[Message]:
        where = "WHERE room = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT 100"
        while after < upto and (page := self.select(Message, where, room, after, upto)):
            yield from page
            after = page[-1].seq

    def search(self, room: str, query: str, before: int | None, limit: int) -> list[Message]:
        """Newest first. This can be slow, so call it off the loop."""
        match = search.match(query)
        while self.index_some():
            pass
        with self.database.reader() as connection:
            found = connection.execute("SELECT number << 32 FROM rooms WHERE name = ?", (room,)).fetchone()
            base = found[0] if found else 0
            values = {
                "match": match,
                "base": base,
                "before": min(before or END, END),
                "limit": limit,
                "room": room,
            }
            return [_decoder(Message).decode(body) for (body,) in connection.execute(search.QUERY, values)]

    def mark(self, room: str, person: str) -> Mark:
        return self._one(Mark, "room = ? AND person = ?", room, person) or Mark(room=room, person=person)

    def count_from_others(self, room: str, person: str, after: int) -> int:
        return int(self.database.read(f"SELECT count(*) {_FROM_OTHERS}", (room, after, person))[0][0])

    def first_from_others(self, room: str, person: str, after: int) -> int | None:
        found = self.database.read(f"SELECT seq {_FROM_OTHERS} ORDER BY seq LIMIT 1", (room, after, person))
        return int(found[0][0]) if found else None

    # Diffs and worktrees

    def diff(self, room: str, name: str) -> Diff | None:
        return self._one(Diff, "room = ? AND name = ?", room, name)

    def worktrees(self, room: str) -> list[Worktree]:
        return self.select(Worktree, "WHERE room = ? ORDER BY name", room)

    # Files

    def files(self, room: str, after: int, upto: int) -> list[File]:
        query = "SELECT body FROM attachments WHERE room = ? AND seq > ? AND seq <= ? ORDER BY seq"
        return [_decoder(File).decode(body) for (body,) in self.database.read(query, (room, after, upto))]

    def attachment(self, room: str, id: str) -> File | None:
        rows = self.database.read("SELECT body FROM attachments WHERE id = ? AND +room = ?", (id, room))
        return _decoder(File).decode(rows[0][0]) if rows else None

    def upload(self, id: str) -> Upload | None:
        return self._one(Upload, "id = ?", id)

    def uploads_before(self, time: float) -> list[Upload]:
        return self.select(Upload, "WHERE created < ?", time)

    # Turns, cards and tasks

    def turn(self, id: str) -> Turn | None:
        return self._one(Turn, "id = ?", id)

    def turns(self, room: str, before: str | None, limit: int) -> list[Turn]:
        return self._page(Turn, "room", room, before, limit)

    def live_turns(self, room: str | None = None) -> list[Turn]:
        return self._live_turns_where("room = ?", room) if room else self._live_turns_where("TRUE")

    def running_turns_of(self, projects: Iterable[str]) -> list[Turn]:
        return self._live_turns_where(f"state = 'running' AND project IN {_EACH}", _listed(projects))

    def turns_executing_in(self, workspace: str) -> list[Turn]:
        return self._live_turns_where("json_extract(body, '$.run.workspace') = ?", workspace)

    def _live_turns_where(self, condition: str, *values: object) -> list[Turn]:
        where = f"INDEXED BY turns_live WHERE {_LIVE} AND {condition} ORDER BY +number"
        return self.select(Turn, where, *values)

    def chain_turns(self, chain: str) -> list[Turn]:
        return self.select(Turn, "WHERE chain = ? ORDER BY number", chain)

    def turns_of_chains(self, chains: Iterable[str], limit: int) -> list[Turn]:
        where = f"INDEXED BY turns_by_chain WHERE chain IN {_EACH} ORDER BY +number DESC LIMIT ?"
        return self.select(Turn, where, _listed(chains), limit)[::-1]

    def failed_turns(self, room: str, limit: int) -> list[Turn]:
        """The latest, oldest first."""
        where = "INDEXED BY turns_failed WHERE room = ? AND state = 'failed' ORDER BY number DESC LIMIT ?"
        return self.select(Turn, where, room, limit)[::-1]

    def card(self, id: str) -> Card | None:
        return self._one(Card, "id = ?", id)

    def cards(self, room: str, before: str | None, limit: int) -> list[Card]:
        return self._page(Card, "room", room, before, limit)

    def pending_cards(self, room: str) -> list[Card]:
        return self.select(Card, "INDEXED BY cards_pending WHERE room = ? AND state = 'pending'", room)

    def task(self, id: str) -> Task | None:
        return self._one(Task, "id = ?", id)

    def tasks(self, project: str, before: str | None, limit: int) -> list[Task]:
        return self._page(Task, "project", project, before, limit)

    def inbox(self, person: str, projects: Iterable[str]) -> list[Task]:
        where = f"""INDEXED BY tasks_inbox WHERE project IN {_EACH} AND state = 'inbox'
            AND json_extract(body, '$.person') = ? ORDER BY +number"""
        return self.select(Task, where, _listed(projects), person)

    def assigned_tasks(self, project: str) -> list[Task]:
        return self.select(
            Task, "INDEXED BY tasks_assigned WHERE project = ? AND state = 'assigned'", project
        )

    def spending(self, room: str, since: str) -> list[Spending]:
        rows = self.database.read("SELECT * FROM spending WHERE room = ? AND day >= ?", (room, since))
        return [
            Spending(room=room, day=row[1], member=row[2], turns=row[3], usage=Usage(*row[4:]))
            for row in rows
        ]

    # Deleting. It is rare, so these may read all of a room.

    def messages_where(self, room: str, field: str, value: str) -> list[Message]:
        where = "WHERE room = ? AND json_extract(body, ?) = ? ORDER BY seq"
        return self.select(Message, where, room, f"$.{field}", value)

    def messages_with_file(self, room: str, id: str) -> list[Message]:
        where = "WHERE room = ?1 AND seq IN (SELECT seq FROM attachments WHERE id = ?2 AND +room = ?1)"
        return self.select(Message, f"{where} ORDER BY seq", room, id)

    def messages_rewritten(self, room: str, after_rev: int) -> list[Message]:
        where = "WHERE room = ?1 AND seq IN (SELECT seq FROM rewrites WHERE room = ?1 AND rev > ?2)"
        return self.select(Message, f"{where} ORDER BY seq", room, after_rev)

    def tasks_where(self, field: str, value: str) -> list[Task]:
        return self.select(Task, "WHERE json_extract(body, ?) = ? ORDER BY number", f"$.{field}", value)

    def sessions_of(self, room: str) -> list[tuple[str, str]]:
        """Every session in which a turn of the room has run, after its runner."""
        query = """SELECT DISTINCT json_extract(body, '$.run.runner'), json_extract(body, '$.run.session')
            FROM turns WHERE room = ? AND json_extract(body, '$.run') NOTNULL"""
        return self.database.read(query, (room,))

    def room_that_uses(self, project: str) -> str | None:
        query = f"""SELECT name FROM rooms WHERE name IN (?2, ?3)
            UNION SELECT room FROM members WHERE json_extract(body, '$.project') = ?1
            UNION SELECT room FROM turns INDEXED BY turns_live WHERE {_LIVE} AND project = ?1
            UNION SELECT ?3 FROM tasks WHERE project = ?1"""
        rooms = self.database.read(query, (project, direct_chat_of(project), task_queue_of(project)))
        return next((name for (name,) in rooms), None)

    def erasures(self, runner: str) -> list[Erasure]:
        return self.select(Erasure, "WHERE runner = ?", runner)

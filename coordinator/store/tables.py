"""How each record becomes rows."""

from collections.abc import Iterator
from operator import attrgetter

import msgspec

from actors import records
from actors.deletions import Erasure
from actors.turn import Turn
from coordinator.channels import records as channels
from coordinator.store.database import Statement
from coordinator.triggers.records import Schedule, Webhook


class Mark(records.Record, kw_only=True):
    """How far a person has got in a room. No actor needs it."""

    room: str
    person: str
    read: int = 0  # the last message
    # The values are failed turns. The keys are not read: in old rows they are the turns' members.
    dismissed: dict[str, str] = msgspec.field(default_factory=dict)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Table:
    def __init__(self, name: str, keys: str, columns: str = "", rewritten: bool = True) -> None:
        """`keys` and `columns` are paths into the record; the last word of each names its column."""
        paths = [*keys.split(), *columns.split()]
        names = [path.rpartition(".")[2] for path in paths] + ["body"]
        self.name = name
        # `attrgetter` returns a tuple only for two paths or more, so the first path is repeated.
        self._columns = attrgetter(*paths, paths[0])
        self._rewritten = rewritten
        self._keys = len(keys.split())
        self._put = f"INSERT INTO {name} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        if rewritten:
            updates = ", ".join(f"{column} = excluded.{column}" for column in names[self._keys :])
            self._put += f" ON CONFLICT ({', '.join(names[: self._keys])}) DO UPDATE SET {updates}"
        self._drop = f"DELETE FROM {name} WHERE {' AND '.join(f'{key} = ?' for key in names[: self._keys])}"

    def put(self, record: records.Record) -> Statement:
        values = (*self._columns(record)[:-1], _json(record))
        return Statement(self._put, values, (self.name, values[: self._keys]) if self._rewritten else None)

    def drop(self, record: records.Record) -> Statement:
        return Statement(self._drop, self._columns(record)[: self._keys])


TABLES: dict[type[records.Record], Table] = {
    records.Person: Table("people", "name"),
    records.Password: Table("passwords", "person"),
    records.Credential: Table("credentials", "digest", "subject"),
    records.Runner: Table("runners", "name"),
    records.Project: Table("projects", "name"),
    records.Secret: Table("secrets", "project name"),
    records.Room: Table("rooms", "name"),
    records.Tally: Table("tallies", "room"),
    records.Member: Table("members", "room handle"),
    records.StopOrder: Table("halts", "session", "room runner"),
    records.Message: Table("messages", "room seq", "key kind author", rewritten=False),
    records.WithdrawnCall: Table("withdrawn_calls", "room seq member"),
    records.WithdrawnKey: Table("withdrawn_keys", "room key"),
    Mark: Table("marks", "room person"),
    records.Upload: Table("uploads", "id", "created"),
    records.Diff: Table("diffs", "room name"),
    records.Worktree: Table("worktrees", "room name"),
    Turn: Table("turns", "id", "room project lead.chain state rev"),
    records.ActivityOfTurn: Table("activity", "turn"),
    records.ActivityEntry: Table("activity", "turn entry.number", "room entry.state"),
    records.Card: Table("cards", "id", "room state rev"),
    Erasure: Table("erasures", "runner erase.kind erase.name"),
    records.Task: Table("tasks", "id", "project state"),
    channels.Channel: Table("channels", "id", "person"),
    channels.Notice: Table("notices", "channel need"),
    channels.AllowedService: Table("allowed_services", "name"),
    channels.Bot: Table("bots", "id"),
    channels.ChatMessage: Table("chat_messages", "channel id", "room at"),
    Schedule: Table("schedules", "id", "room person"),
    Webhook: Table("webhooks", "id", "room person"),
}

_SPEND = """
INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    turns = turns + excluded.turns, input = input + excluded.input, output = output + excluded.output,
    cache_read = cache_read + excluded.cache_read, cache_write = cache_write + excluded.cache_write,
    cost = cost + excluded.cost
"""


def statements(record: records.Record) -> Iterator[Statement]:
    if isinstance(record, records.Spending):
        yield Statement(
            _SPEND,
            (record.room, record.day, record.member, record.turns, *msgspec.structs.astuple(record.usage)),
        )
        return
    if isinstance(
        record, records.ActivityEntry
    ):  # a frame that comes late must not bring a call back to life
        sql, values, _ = TABLES[records.ActivityEntry].put(record)
        yield Statement(f"{sql} WHERE activity.state = 'running'", values)
        return
    yield TABLES[type(record)].put(record)
    if isinstance(record, records.Message):
        for file in record.files:
            yield Statement(
                "INSERT INTO attachments VALUES (?, ?, ?, ?)",
                (record.room, record.seq, file.id, _json(file)),
            )
            yield Statement("DELETE FROM uploads WHERE id = ?", (file.id,))

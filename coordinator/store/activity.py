"""Reading a turn's activity. Every answer is bounded, however many entries the turn has."""

from actors.records import ActivityEntry
from coordinator.store.store import END, Store
from protocol.frames import Entry


def _select(store: Store, turn: str, rest: str, *values: object, index: str = "") -> list[Entry]:
    rows = store.select(ActivityEntry, f"{index} WHERE turn = ? AND {rest}", turn, *values)
    return [row.entry for row in rows]


def entries_after(store: Store, turn: str, after: int, limit: int) -> list[Entry]:
    return _select(store, turn, "number > ? ORDER BY number LIMIT ?", after, limit)


def entries_to_show(store: Store, turn: str, before: int | None, limit: int) -> list[Entry]:
    """The entries just before a number, with their subagents' headings.

    The latest page also has the earlier calls that are running or have failed, since those matter most.
    """
    entries = _select(store, turn, "number < ? ORDER BY number DESC LIMIT ?", before or END, limit)
    for state in ("running", "failed") if before is None else ():
        rest = "state != 'ok' AND state = ? ORDER BY number DESC LIMIT ?"
        entries += _select(store, turn, rest, state, limit, index="INDEXED BY activity_not_ok")
    found = {entry.number: entry for entry in entries}
    for entry in entries:  # the list grows, since a subagent may have started a subagent
        if entry.parent and entry.parent not in found:
            headings = _select(store, turn, "number = ?", entry.parent)
            found |= {heading.number: heading for heading in headings}
            entries += headings
    return [found[number] for number in sorted(found)]

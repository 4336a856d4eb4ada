"""A turn's activity as the panel draws it: narration as HTML, and calls without their input and output."""

import msgspec
from msgspec import Struct

from coordinator.activity_views import ActivityUpdate, EntrySummary, counts_of, entry_summary
from coordinator.api.activity import Number
from coordinator.api.routing import Access, Visit, route
from coordinator.panel.markdown import off_loop, render
from coordinator.store.activity import entries_to_show

PAGE = 100  # entries


class ShownEntry(EntrySummary):
    html: str


class EarlierEntriesQuery(Struct):
    before: Number | None = None


def has_narration(worked: ActivityUpdate) -> bool:
    return any(map(_is_narration, worked.entries))


def with_html(worked: ActivityUpdate) -> ActivityUpdate:
    """Slow for long narration: never call it on the event loop. No mention is marked, since none calls."""
    entries = [
        ShownEntry(**msgspec.structs.asdict(entry), html=render(entry.text))
        if _is_narration(entry)
        else entry
        for entry in worked.entries
    ]
    return ActivityUpdate(worked.turn, entries, worked.counts)


def _is_narration(entry: EntrySummary) -> bool:
    return entry.kind == "text" and not entry.note


def _page(visit: Visit, before: int | None) -> ActivityUpdate:
    store = visit.core.store
    turn = store.turn(visit["turn"])
    assert turn
    entries = [entry_summary(turn, entry) for entry in entries_to_show(store, turn.id, before, PAGE)]
    return with_html(ActivityUpdate(turn.id, entries, counts_of(turn)))


@route("GET", "/api/panel/turns/{turn}/activity", Access.PERSON, panel_only=True)
async def show_activity(visit: Visit, query: EarlierEntriesQuery) -> ActivityUpdate:
    """The latest entries with the earlier calls that run or have failed; or the entries before a number."""
    return await off_loop(_page, visit, query.before)

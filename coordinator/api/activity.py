"""What a turn did: its tool calls and its narration."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from coordinator import activity_views
from coordinator.api.routing import Access, Visit, route
from coordinator.store.activity import entries_after

Number = Annotated[int, Meta(ge=0, le=10**9)]


class LaterEntriesQuery(Struct):
    after: Number = 0
    limit: Annotated[int, Meta(ge=1, le=200)] = 200


@route("GET", "/api/turns/{turn}/activity", Access.PERSON)
async def list_activity(visit: Visit, query: LaterEntriesQuery) -> list[activity_views.EntryView]:
    """A page of a turn's tool calls and narration, oldest first: the first, or those after a number."""
    store = visit.core.store
    turn = store.turn(visit["turn"])
    assert turn
    entries = await asyncio.to_thread(entries_after, store, turn.id, query.after, query.limit)
    return [activity_views.entry_view(turn, entry) for entry in entries]

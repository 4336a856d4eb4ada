"""Turns and cards, the buttons that act on them, and what they cost."""

import time
from typing import Annotated

from msgspec import Meta, Struct

from actors.records import Choice
from actors.room import commands
from actors.rules.brakes import day_of
from coordinator import views
from coordinator.api.messages import Limit
from coordinator.api.rooms import visible_rooms
from coordinator.api.routing import Access, Visit, route
from protocol.tools import TaskTitle, Text


class PageQuery(Struct):
    before: str | None = None  # an id
    limit: Limit = 100


class StopWhom(Struct, forbid_unknown_fields=True):
    member: str | None = None


class ContinueWhat(Struct, forbid_unknown_fields=True):
    line: int | None = None


class Released(Struct):
    released: int


class TaskDecision(Struct, forbid_unknown_fields=True):
    choice: Choice
    title: TaskTitle | None = None
    description: Text | None = None


class Days(Struct):
    days: Annotated[int, Meta(ge=1, le=3660)] = 30


class UsageOfDay(Struct):
    room: str
    member: str
    day: str  # in UTC
    turns: int
    usage: views.UsageView


def _turn(visit: Visit, id: str) -> views.TurnView:
    turn = visit.core.store.turn(id)
    assert turn
    return views.turn_view(turn)


def card_of(visit: Visit) -> views.CardView:
    card = visit.core.store.card(visit["card"])
    assert card
    return views.card_view(card)


@route("GET", "/api/rooms/{room}/turns", Access.PERSON)
async def list_turns(visit: Visit, query: PageQuery) -> list[views.TurnView]:
    """A page of turns, oldest first: the latest, or those before an id."""
    return [
        views.turn_view(turn) for turn in visit.core.store.turns(visit.room.name, query.before, query.limit)
    ]


@route("GET", "/api/turns/{turn}", Access.PERSON)
async def show_turn(visit: Visit) -> views.TurnView:
    """One turn, with its calls and every decision about it."""
    return _turn(visit, visit["turn"])


@route("POST", "/api/rooms/{room}/stop", Access.COMMANDER)
async def stop(visit: Visit, body: StopWhom) -> views.RoomView:
    """Stop the room, or one member. `stopping` names the runners that have yet to confirm."""
    await visit.command(commands.Stop, body.member)
    return views.room_view(visit.core.store, visit.room)


@route("POST", "/api/rooms/{room}/continue", Access.COMMANDER)
async def carry_on(visit: Visit, body: ContinueWhat) -> Released:
    """Release the held calls of every chain, or of the chain that one system line speaks of."""
    return Released(await visit.command(commands.Continue, body.line))


@route("POST", "/api/turns/{turn}/retry", Access.COMMANDER)
async def retry(visit: Visit) -> views.TurnView:
    """Make the calls of a failed or interrupted turn again. Answers with the new turn."""
    return _turn(visit, await visit.command(commands.Retry, visit["turn"]))


@route("POST", "/api/turns/{turn}/withdraw", Access.COMMANDER)
async def withdraw(visit: Visit) -> views.TurnView:
    """Cancel a queued or held turn, without stopping anything. Its member gets its messages as data."""
    await visit.command(commands.Withdraw, visit["turn"])
    return _turn(visit, visit["turn"])


@route("POST", "/api/turns/{turn}/now", Access.COMMANDER)
async def send_now(visit: Visit) -> views.TurnView:
    """Give the messages of a waiting turn to its member's running turn, at the next tool boundary."""
    await visit.command(commands.SendNow, visit["turn"])
    return _turn(visit, visit["turn"])


@route("POST", "/api/turns/{turn}/go", Access.COMMANDER)
async def go_for_turn(visit: Visit) -> views.TurnView:
    """Give Go to the calls of a turn that met a busy project, or that background work blocks."""
    await visit.command(commands.GoForTurn, visit["turn"])
    return _turn(visit, visit["turn"])


@route("POST", "/api/turns/{turn}/unblock", Access.COMMANDER)
async def unblock(visit: Visit) -> views.TurnView:
    """End the background work that blocks this turn, and let the turn run."""
    await visit.command(commands.EndBlockingWork, visit["turn"])
    return _turn(visit, visit["turn"])


@route("POST", "/api/turns/{turn}/abandon", Access.COMMANDER)
async def abandon(visit: Visit) -> views.TurnView:
    """Give up a turn that is cut off from its runner."""
    await visit.command(commands.Abandon, visit["turn"])
    return _turn(visit, visit["turn"])


@route("GET", "/api/rooms/{room}/cards", Access.PERSON)
async def list_cards(visit: Visit, query: PageQuery) -> list[views.CardView]:
    """A page of cards, oldest first: the latest, or those before an id."""
    return [
        views.card_view(card) for card in visit.core.store.cards(visit.room.name, query.before, query.limit)
    ]


@route("POST", "/api/cards/{card}/go", Access.COMMANDER)
async def go(visit: Visit) -> views.CardView:
    """Give Go to a run request, a plan or a request for permission."""
    await visit.command(commands.DecideRun, visit["card"], True)
    return card_of(visit)


@route("POST", "/api/cards/{card}/no", Access.COMMANDER)
async def no(visit: Visit) -> views.CardView:
    """Reject a run request, a plan or a request for permission."""
    await visit.command(commands.DecideRun, visit["card"], False)
    return card_of(visit)


@route("POST", "/api/cards/{card}/decision", Access.COMMANDER, panel_only=True)
async def decide_task(visit: Visit, body: TaskDecision) -> views.CardView:
    """Decide a task proposal, with any edits."""
    await visit.command(commands.DecideTask, visit["card"], body.choice, body.title, body.description)
    return card_of(visit)


def _spending(visit: Visit, rooms: list[str], days: int) -> list[UsageOfDay]:
    since = day_of(time.time() - (days - 1) * 86400)
    rows = (row for room in rooms for row in visit.core.store.spending(room, since))
    return [UsageOfDay(row.room, row.member, row.day, row.turns, views.usage_view(row.usage)) for row in rows]


@route("GET", "/api/usage", Access.PERSON)
async def usage(visit: Visit, query: Days) -> list[UsageOfDay]:
    """Tokens and cost by room, day and member, in all that you see: direct chats and tasks too."""
    return _spending(visit, [room.name for room in visible_rooms(visit)], query.days)


@route("GET", "/api/rooms/{room}/usage", Access.PERSON)
async def room_usage(visit: Visit, query: Days) -> list[UsageOfDay]:
    """Tokens and cost of one room, by day and member."""
    return _spending(visit, [visit.room.name], query.days)

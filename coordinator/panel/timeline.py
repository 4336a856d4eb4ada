"""A page of the conversation with all that the panel needs to draw it, in one answer."""

from collections.abc import Iterable
from itertools import islice

import msgspec
from msgspec import Struct

from actors.records import Message, Wording, Worktree
from actors.rules.names import EVERYONE, fold
from actors.turn import Turn
from coordinator import views
from coordinator.api.messages import Seq
from coordinator.api.routing import Access, Visit, route
from coordinator.api.tasks import show_task
from coordinator.panel.markdown import off_loop, render
from coordinator.store.store import Store
from protocol.changes import Changes

PAGE = 40  # messages
MAX_TEXT = 100_000  # characters, past which a page ends early
MAX_TURNS = 1000
QUOTE = 200  # characters


class Quote(Struct):
    author: str
    kind: str
    text: str
    line: Wording | None


class Shown(views.MessageView):
    html: str
    quote: Quote | None  # of the message that it answers


class Where(Struct):
    before: Seq | None = None
    after: Seq | None = None
    around: Seq | None = None


class Timeline(Struct):
    room: views.RoomView
    messages: list[Shown]
    turns: list[views.TurnView]  # those of these messages' chains, and all that are open
    cards: list[views.CardView]
    read: int
    first_unread: int | None


class ShownTask(Struct):
    task: views.TaskView
    line: Wording | None  # why it is in its state
    description: str  # as HTML
    result: str
    changes: Changes | None
    worktrees: list[views.WorktreeView]  # of its tries, until each is merged or discarded


def handles_of(store: Store, room: str) -> frozenset[str]:
    return frozenset(fold(member.handle) for member in store.members(room))


def show(store: Store, room: str, messages: list[views.MessageView]) -> list[Shown]:
    """Slow for long messages: never call it on the event loop."""
    members = handles_of(store, room)
    shown = []
    for message in messages:
        handles = members.union(EVERYONE) if message.kind == "human" else members
        answered = store.message(room, message.reply_to) if message.reply_to else None
        shown.append(
            Shown(
                **msgspec.structs.asdict(message),
                html=_plan_in(message) if message.kind == "system" else render(message.text, handles),
                quote=Quote(answered.author, answered.kind, answered.text[:QUOTE], answered.line)
                if answered
                else None,
            )
        )
    return shown


def _plan_in(message: views.MessageView) -> str:
    """A plan is the only Markdown that a system line holds."""
    plan = message.line.args.get("plan") if message.line else None
    return render(str(plan)) if plan else ""


def _page(messages: Iterable[Message], limit: int) -> list[Message]:
    page, size = [], 0
    for message in islice(messages, limit):
        page.append(message)
        if (size := size + len(message.text)) > MAX_TEXT:
            break
    return page


def _messages(store: Store, room: str, last: int, where: Where) -> list[Message]:
    if where.after is not None:
        return _page(store.messages_after(room, where.after, last), PAGE)
    if where.around is not None:
        earlier = _page(store.messages_back(room, min(where.around, last) + 1), PAGE // 2)
        return earlier[::-1] + _page(store.messages_after(room, where.around, last), PAGE // 2)
    return _page(store.messages_back(room, last + 1 if where.before is None else where.before), PAGE)[::-1]


def _timeline(visit: Visit, where: Where) -> Timeline:
    store, name = visit.core.store, visit.room.name
    # The cursor is read first, so the stream brings whatever changes while the rest is read.
    room = views.room_view(store, store.room(name) or visit.room)
    read = store.mark(name, visit.person.name).read
    # Somebody who has never read the room starts at its end, not at the beginning of its history.
    first_unread = store.first_from_others(name, visit.person.name, read) if read else None
    if where == Where() and first_unread:
        where = Where(around=first_unread)
    messages = _messages(store, name, room.seq, where)
    chained = store.turns_of_chains({message.chain for message in messages if message.chain}, MAX_TURNS)
    turns = {turn.id: turn for turn in (*chained, *store.live_turns(name))}
    unchained = map(store.turn, {m.turn for m in messages if m.turn and m.turn not in turns})
    cards = (store.card(message.card) for message in messages if message.card)
    return Timeline(
        room=room,
        messages=show(store, name, [views.message_view(message) for message in messages]),
        turns=[views.turn_view(turn) for turn in (*unchained, *turns.values()) if turn],
        cards=[views.card_view(card) for card in cards if card],
        read=read,
        first_unread=first_unread,
    )


@route("GET", "/api/panel/rooms/{room}/timeline", Access.PERSON, panel_only=True)
async def timeline(visit: Visit, query: Where) -> Timeline:
    """Messages as HTML, with their turns and cards: before, after or around one, or where you left off."""
    return await off_loop(_timeline, visit, query)


@route("GET", "/api/panel/tasks/{task}", Access.COMMANDER, panel_only=True)
async def task(visit: Visit) -> ShownTask:
    """A task, with its description and result as HTML."""
    view: views.TaskView = await show_task(visit)
    turn = visit.core.store.turn(view.turn) if view.turn else None
    line = turn.story[-1].line if turn and turn.story else None
    description, result = [await off_loop(render, text or "") for text in (view.description, view.result)]
    worktrees = [views.worktree_view(each) for each in _worktrees_of_task(visit.core.store, turn)]
    return ShownTask(view, line, description, result, turn.changes if turn else None, worktrees)


def _worktrees_of_task(store: Store, latest: Turn | None) -> list[Worktree]:
    """Every try at a task is called by a message with the same text."""

    def order_of(turn: Turn | None) -> str | None:
        return message.text if turn and (message := store.message(turn.room, turn.lead.seq)) else None

    worktrees = store.worktrees(latest.room) if latest else []
    return [each for each in worktrees if order_of(store.turn(each.name)) == order_of(latest)]

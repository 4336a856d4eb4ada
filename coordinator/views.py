"""The shapes that the API gives out. They are the interface; the records behind them may change."""

from typing import Any, TypeVar

from msgspec import Struct

from actors.calls import Call, FromPerson, FromTerminal
from actors.ids import ChainId, Cursor
from actors.lines import words
from actors.records import Card, Message, Person, Room, Task, Wording, Worktree
from actors.room.settings import TEMPLATE
from actors.rules.rights import people_in
from actors.turn import Turn
from coordinator.activity_views import Counts, counts_of
from coordinator.store.store import Store
from protocol.changes import Changes
from protocol.commands import Context
from protocol.frames import File, Kind, Mode, Usage
from protocol.questions import Question

V = TypeVar("V", bound=Struct)


def _shared(view: type[V], record: Struct, **more: Any) -> V:
    """A view takes the fields of the same name from its record."""
    return view(
        **{name: more[name] if name in more else getattr(record, name) for name in view.__struct_fields__}
    )


class UsageView(Struct):
    input: int
    output: int
    cache_read: int
    cache_write: int
    tokens: int
    cost: float


def usage_view(usage: Usage) -> UsageView:
    return _shared(UsageView, usage)


class MessageView(Struct):
    seq: int
    kind: str
    author: str
    via: str | None  # schedule or webhook, if one of those posted it for its author
    text: str
    at: float
    moderator: bool
    recipients: list[str]
    reply_to: int | None
    chain: str | None
    turn: str | None
    card: str | None
    files: list[File]
    activity: list[str]  # a line for each of the first tool calls
    line: Wording | None


def message_view(message: Message) -> MessageView:
    return _shared(MessageView, message)


class CallView(Struct):
    seq: int
    at: float
    caller: str
    person: bool
    moderator: bool
    chain: str
    depth: int
    card: str | None
    parent: str | None


def call_view(call: Call) -> CallView:
    terminal = call.origin if isinstance(call.origin, FromTerminal) else None
    return _shared(
        CallView,
        call,
        caller=call.origin.caller,
        person=isinstance(call.origin, FromPerson),
        moderator=bool(terminal and terminal.is_moderator),
        parent=terminal.turn if terminal else None,
    )


class DecisionView(Struct):
    at: float
    state: str
    rule: str
    reason: str
    line: Wording


class TurnView(Struct):
    id: str
    room: str
    member: str
    project: str
    mode: Mode
    state: str
    chain: str
    depth: int
    on_behalf_of: str | None
    rule: str  # the latest that decided anything about it
    reason: str
    mode_rule: str
    calls: list[CallView]
    story: list[DecisionView]
    floor: int  # the depth cap counts from here
    lap: int  # turns with the same chain and lap share one allowance
    counted: bool
    step: bool
    line: int | None
    cut_off: bool
    retried: bool
    can_take_go: bool  # it met a busy project, or background work blocks it
    retry_of: str | None
    created: float
    started: float | None
    ended: float | None
    reply: int | None
    context: Context | None  # how full its member's context was when it ended
    usage: UsageView
    activity: Counts
    changes: Changes | None  # None unless something changed in its workspace, or no diff could be made


def turn_view(turn: Turn) -> TurnView:
    story = [_shared(DecisionView, decision, reason=words(decision.line)) for decision in turn.story]
    allowance_drawn_on = turn.run.allowance_number if turn.run else None
    return _shared(
        TurnView,
        turn,
        chain=turn.lead.chain,
        depth=turn.lead.depth,
        mode_rule=turn.verdict.rule,
        floor=turn.lead.depth_counted_from,
        lap=turn.lead.allowance_number if allowance_drawn_on is None else allowance_drawn_on,
        counted=allowance_drawn_on is not None,
        step=turn.verdict.spends_step,
        line=turn.continue_line,
        context=turn.run.context if turn.run else None,
        cut_off=turn.is_cut_off,
        reason=story[-1].reason if story else "",
        calls=[call_view(call) for call in turn.calls],
        story=story,
        activity=counts_of(turn),
        usage=usage_view(turn.usage),
    )


class CardView(Struct):
    id: str
    room: str
    kind: str
    member: str
    state: str
    project: str
    turn: str
    created: float
    tool: str
    action: str
    reason: str
    title: str
    description: str
    decided_by: str | None
    choice: str | None
    offered: bool  # in place of a consultative turn that the engine cannot take
    questions: list[Question]
    answers: list[str]
    waits: bool  # its turn is waiting for it now
    task: str | None


def card_view(card: Card) -> CardView:
    return _shared(CardView, card, waits=card.state == "pending" and card.awaited_as is not None)


class MemberView(Struct):
    handle: str
    project: str
    role: str
    model: str | None
    effort: str | None
    context: Context | None
    worktree: bool
    taken_over_by: str | None


class WorktreeView(Struct):
    room: str
    name: str
    project: str
    branch: str
    base: str  # the branch of the project's checkout
    ahead: int  # commits
    behind: int
    changes: Changes  # since it parted from the base, committed or not
    version: str  # differs whenever its diff does


def worktree_view(worktree: Worktree) -> WorktreeView:
    return _shared(
        WorktreeView, worktree.standing, room=worktree.room, name=worktree.name, project=worktree.project
    )


class RoomView(Struct):
    name: str
    kind: Kind
    title: str
    topic: str
    rules: str
    has_template_rules: bool  # nobody has edited them, so the panel shows them in the reader's language
    moderator: str | None
    full: bool
    steps: int
    staff: list[str]
    turn_cap: int
    depth_cap: int
    concurrency_cap: int
    budget_tokens: int | None
    budget_cost: float | None
    archived: bool
    members: list[MemberView]
    worktrees: list[WorktreeView]
    people: list[str]  # those who see the room, and so can be mentioned
    stopping: list[str]  # runners that have yet to confirm a Stop
    seq: int
    cursor: str


def room_view(store: Store, room: Room) -> RoomView:
    tally, members = store.tally(room.name), store.members(room.name)
    people = people_in(room, {member.project for member in members}, store.select(Person))
    return _shared(
        RoomView,
        room,
        has_template_rules=room.rules == TEMPLATE,
        steps=tally.steps,
        worktrees=[worktree_view(each) for each in store.worktrees(room.name)],
        members=[
            _shared(MemberView, member, taken_over_by=member.takeover.person if member.takeover else None)
            for member in members
        ],
        people=[person.name for person in people],
        stopping=sorted({order.runner for order in store.stop_orders(room.name) if order.announce}),
        seq=tally.seq,
        cursor=Cursor(tally.rev, tally.seq).text,
    )


class TaskView(Struct):
    id: str
    project: str
    title: str
    description: str
    person: str
    state: str  # inbox, or as a turn's
    reason: str
    result: str | None
    created: float
    turn: str | None
    room: str | None
    card: str | None
    usage: UsageView


def task_view(store: Store, task: Task) -> TaskView:
    turn = store.turn(task.turn) if task.turn else None
    reply = store.message(turn.room, turn.reply) if turn and turn.reply else None
    return _shared(
        TaskView,
        task,
        state=turn.state
        if turn
        else {"assigned": "queued", "dropped": "cancelled"}.get(task.state, task.state),
        reason=words(turn.story[-1].line) if turn and turn.story else "",
        result=reply.text if reply else None,
        usage=usage_view(turn.usage if turn else Usage()),
    )


class Update(Struct, omit_defaults=True):
    """One commit, or all that were missed. Each turn, card and room replaces the one that the client has."""

    steps: int
    messages: list[MessageView]
    turns: list[TurnView]
    cards: list[CardView]
    room: RoomView | None = None
    rewritten: list[MessageView] = []  # earlier messages that have lost their text, or a file
    working_chains: list[ChainId] = []  # a chain that is not among them is at rest
    partial: bool = False  # a page of missed messages, whose turns and cards follow

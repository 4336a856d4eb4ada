"""Each member's queue: calls go in, merge, are held, or are cancelled."""

from collections.abc import Callable, Iterable

from actors.grants import Ask, Release
from actors.lines import because, line
from actors.records import Call, Line, Turn
from actors.room.state import RoomState
from actors.rules.authority import judge
from actors.rules.brakes import call_brake
from protocol.rules import Rule


def call_from(room: RoomState, turn: Turn, seq: int, card: str | None = None) -> Call:
    """A call that a terminal makes in this turn."""
    lead, moderator = turn.lead, turn.member == room.settings.moderator
    return Call(
        seq=seq,
        at=room.now,
        caller=turn.member,
        chain=lead.chain,
        starter=lead.starter,
        moderator=moderator,
        full=moderator and room.settings.full,
        card=card,
        parent=turn.id,
        answering=[call.seq for call in turn.calls],
        depth=lead.depth + 1,
        floor=lead.floor,
        lap=lead.lap,
    )


def call_by(room: RoomState, person: str, seq: int, card: str | None = None) -> Call:
    """A person's call, which starts a chain."""
    chain = f"{room.name}/{seq}"
    return Call(seq=seq, at=room.now, caller=person, chain=chain, starter=person, person=True, card=card)


def enqueue(room: RoomState, handle: str, calls: list[Call]) -> Turn:
    """Returns the turn that will answer these calls, which are of one chain if a brake can hold them."""
    project = room.members[handle].project
    lead = judge(calls, room.standing(handle, project)).lead
    brake = call_brake(lead, room.settings, room.spending_brakes(project))
    if turn := _held_alike(room, handle, lead.chain, brake) if brake else open_turn(room, handle):
        set_calls(room, turn, [*turn.calls, *calls])
        return turn
    turn = new_turn(room, handle, calls)
    if brake:
        hold(room, turn, brake)
    return turn


def open_turn(room: RoomState, handle: str) -> Turn | None:
    """The waiting turn into which this member's next call merges."""
    return next((t for t in room.in_state("queued") if t.member == handle and not t.apart), None)


def absorb(room: RoomState, turn: Turn) -> None:
    """A turn is back in the queue, where its member may have another by now."""
    others = (t for t in room.in_state("queued") if t.member == turn.member and t is not turn and not t.apart)
    if not turn.apart and (other := next(others, None)):
        set_calls(room, turn, [*turn.calls, *other.calls])
        turn.retry_of = turn.retry_of or other.retry_of
        room.move(other, "cancelled", Rule.CALLS_MERGE, line("merged", turn=turn.id))


def _held_alike(room: RoomState, handle: str, chain: str, brake: Rule) -> Turn | None:
    return next(
        (t for t in room.in_state("held") if (t.member, t.lead.chain, t.rule) == (handle, chain, brake)), None
    )


def new_turn(room: RoomState, handle: str, calls: list[Call]) -> Turn:
    turn = Turn(
        id=room.world.new_id(),
        room=room.name,
        member=handle,
        project=room.members[handle].project,
        created=room.now,
        calls=calls,
        lead=calls[-1],
        apart=room.settings.kind == "tasks",
    )
    room.turns[turn.id] = turn
    set_calls(room, turn, calls)
    return turn


def set_calls(room: RoomState, turn: Turn, calls: Iterable[Call]) -> None:
    turn.calls = sorted(calls, key=lambda call: call.seq)
    room.parked.pop(turn.id, None)  # what turned it away may not apply to its new lead
    rejudge(room, room.save(turn))


def rejudge(room: RoomState, turn: Turn) -> None:
    verdict = judge(turn.calls, room.standing(turn.member, turn.project))
    if verdict != (turn.lead, turn.mode_rule, turn.on_behalf_of, turn.step):
        turn.lead, turn.mode_rule, turn.on_behalf_of, turn.step = verdict
        turn.mode = verdict.mode
        room.save(turn)
        # A full runner is full in either mode, and each try at it would change the next one's verdict.
        if (parked := room.parked.get(turn.id)) and parked.rule not in (Rule.SESSION_CAP, Rule.OWN_CHAIN):
            del room.parked[turn.id]


def split_off(room: RoomState, turn: Turn, leaves: Callable[[Call], bool]) -> None:
    """Give the calls that need not share this turn's wait a turn of their own."""
    if others := [call for call in turn.calls if leaves(call)]:
        set_calls(room, turn, [call for call in turn.calls if not leaves(call)])
        if waiting := open_turn(room, turn.member):
            set_calls(room, waiting, [*waiting.calls, *others])
        else:
            new_turn(room, turn.member, others)


def withdraw(room: RoomState, gone: Callable[[Turn, Call], bool], rule: Rule, why: Line) -> None:
    """Take calls out of the waiting turns. A turn with none left is cancelled."""
    for turn in room.in_state("queued", "held"):
        left = [call for call in turn.calls if not gone(turn, call)]
        if not left:
            room.move(turn, "cancelled", rule, why)
        elif len(left) < len(turn.calls):
            set_calls(room, turn, left)


def cancel_revoked(room: RoomState) -> None:
    for turn in room.in_state("queued"):
        if all(call.person and not room.commands(call.caller, turn.project) for call in turn.calls):
            room.move(turn, "cancelled", Rule.REVOCATION, line("revoked", person=turn.lead.caller))


def hold(room: RoomState, turn: Turn, brake: Rule) -> None:
    caps = {Rule.DEPTH_CAP: room.settings.depth_cap, Rule.TURN_CAP: room.settings.turn_cap}
    why = line(brake, cap=caps[brake]) if brake in caps else line(brake)
    room.move(turn, "held", brake, why)
    chain = turn.lead.chain
    split_off(room, turn, lambda call: call.chain != chain)
    offer_continue(room, turn, because("held", why, member=turn.member))


def offer_continue(room: RoomState, turn: Turn, said: Line) -> None:
    """One line serves all the turns that one brake holds in one chain."""
    chain = turn.lead.chain
    kin = (t for t in room.turns.values() if t is not turn and (t.lead.chain, t.rule) == (chain, turn.rule))
    turn.line = next((t.line for t in kin if t.line), None) or room.announce(said, chain=chain).seq


def release(room: RoomState, run: str, chain: str, project: str | None, started: bool) -> None:
    """Give back what a try was granted."""
    room.tell("chain", chain, Release(run, started))
    if project:
        room.tell("project", project, Release(run, started))


def drop_asks(room: RoomState, unwanted: Callable[[Ask], bool]) -> None:
    for ask in list(filter(unwanted, room.asking.values())):
        release(room, room.asking.pop(ask.turn).run, ask.chain, ask.project, started=False)

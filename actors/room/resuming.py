"""Continue and Retry. Neither confers authority: the calls are judged as they were made."""

from msgspec.structs import replace

from actors.lines import line
from actors.records import Call, Turn
from actors.room import queue, steps
from actors.room.commands import Continue, Retry
from actors.room.state import RoomState
from protocol.errors import Conflict, NotFound, Refusal
from protocol.rules import Rule

_HOLDS = [Rule.TURN_CAP, Rule.QUOTA_BRAKE, Rule.BUDGET_BRAKE]


def braked(turn: Turn) -> bool:
    return turn.state == "held" or (turn.state, turn.rule) == ("queued", Rule.CONCURRENCY_CAP)


def carry_on(room: RoomState, command: Continue) -> int:
    """Returns how many turns were released."""
    chains = {t.lead.chain for t in room.turns.values() if braked(t) and command.line in (None, t.line)}
    released = [turn for turn in room.turns.values() if braked(turn) and turn.lead.chain in chains]
    if not released:
        return 0
    lap = room.announce(line("continued", person=command.by)).seq
    steps.refill(room)
    for turn in room.turns.values():
        waived = [] if turn not in released else _HOLDS if turn.state == "held" else [Rule.CONCURRENCY_CAP]
        calls = [_afresh(call, lap, waived) if call.chain in chains else call for call in turn.calls]
        if turn.state != "running":
            if calls != turn.calls:
                queue.set_calls(room, turn, calls)
            continue
        room.save(turn).calls = calls  # in case its runner refuses it, and it is judged again
        if turn.lead.chain in chains:
            turn.lead = replace(turn.lead, lap=lap, floor=turn.lead.depth)
    for turn in released:
        if turn.id in room.turns:
            turn.line = None
            room.move(turn, "queued", Rule.CONTINUE, line("released", person=command.by))
            queue.absorb(room, turn)
    return len(released)


def _afresh(call: Call, lap: int, waived: list[Rule]) -> Call:
    return replace(call, lap=lap, floor=call.depth - 1, waived=[*call.waived, *waived])


def retry(room: RoomState, command: Retry) -> str:
    """Returns the id of the new turn."""
    old = room.store.turn(command.turn)
    if not old or old.room != room.name:
        raise NotFound(f"{room.name} has no turn {command.turn}")
    if room.settings.kind == "tasks":
        raise Refusal("that turn ran a task: use `otagh task retry`")
    if old.state not in ("failed", "interrupted"):
        raise Conflict(f"turn {old.id} is {old.state}: only a failed or interrupted turn can be retried")
    if old.retried:
        raise Conflict(f"turn {old.id} has been retried already")
    if old.own:
        raise Conflict(f"nobody called turn {old.id}: write to @{old.member} instead")
    if room.member(old.member).project != old.project:
        raise Conflict(f"@{old.member} is another project by now")
    room.save(old).retried = True
    room.announce(line("retried", person=command.by, member=old.member), chain=old.lead.chain)
    laps = {chain: _lap(room, chain) for chain in {call.chain for call in old.calls}}
    calls = [replace(call, waived=[], lap=max(call.lap, laps[call.chain])) for call in old.calls]
    turn = queue.enqueue(room, old.member, calls)
    turn.retry_of = old.id
    return turn.id


def _lap(room: RoomState, chain: str) -> int:
    return max((turn.lead.lap for turn in room.store.chain_turns(chain)), default=0)

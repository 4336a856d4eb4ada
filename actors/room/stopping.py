"""Ending work: Stop, closing a session, and giving a turn up."""

from actors.lines import because, line
from actors.records import Halt, Line, Member, Step, Turn
from actors.room import queue, steps
from actors.room.commands import Abandon, Stop
from actors.room.state import RoomState, new_session
from protocol import frames
from protocol.errors import Conflict, Refusal
from protocol.rules import Rule


def stop(room: RoomState, command: Stop) -> None:
    if room.settings.kind == "tasks":
        raise Refusal("a task is not a room's work: use `otagh task cancel`")
    members = [room.member(command.member)] if command.member else list(room.members.values())
    why = line("stopped", person=command.by)
    if command.member:
        room.announce(line("stop-member", person=command.by, member=members[0].handle))
    else:
        room.announce(line("stop-room", person=command.by))
    steps.empty(room)
    for member in members:
        clear(room, member, Rule.STOP, why)


def clear(room: RoomState, member: Member, rule: Rule, why: Line) -> None:
    """End all that a member is doing, and all that waits for it."""
    queue.withdraw(room, lambda turn, _: turn.member == member.handle, rule, why)
    halt(room, member, rule, why)


def halt(room: RoomState, member: Member, rule: Rule, why: Line) -> None:
    """Close a member's process. Its running turn ends when the runner says so, and calls nobody."""
    room.save(member).epoch += 1
    member.background = False
    running = [turn for turn in room.in_state("running") if turn.member == member.handle]
    for turn in running:
        room.save(turn).halted = turn.halted or Step(room.now, "running", rule, why)
        room.move(turn, "running", rule, why)
        order(room, turn.runner, turn.session, member.epoch, turn.run, announce=rule == Rule.STOP)
    if member.runner:
        order(room, member.runner, member.session, member.epoch, "", announce=rule == Rule.STOP)


def order(room: RoomState, runner: str, session: str, epoch: int, run: str, announce: bool) -> None:
    """A Stop stays on disk until it is confirmed, so that a runner that is away gets it on its return."""
    before = room.halts.get(session)
    runs = sorted({*(before.runs if before else ()), *filter(None, [run])})
    if before and before.epoch >= epoch and before.runs == runs:
        return
    epoch, announce = max(epoch, before.epoch if before else 0), announce or bool(before and before.announce)
    pending = Halt(room=room.name, session=session, runner=runner, epoch=epoch, runs=runs, announce=announce)
    room.halts[session] = room.save(pending)
    room.send(runner, stop_frame(pending))


def stop_frame(pending: Halt) -> frames.Stop:
    return frames.Stop(pending.room, pending.session, pending.epoch, pending.runs)


def confirmed(room: RoomState, runner: str, frame: frames.Stopped) -> None:
    pending = room.halts.get(frame.session)
    if not pending or pending.runner != runner or frame.epoch < pending.epoch:
        return
    room.drop(room.halts.pop(frame.session))
    if pending.announce and not any(
        other.runner == runner and other.announce for other in room.halts.values()
    ):
        room.announce(line("stop-confirmed", runner=runner))


def renew_session(room: RoomState, member: Member) -> None:
    member.session, member.since, member.started, member.recap = new_session(), member.cursor, False, False
    member.runner, member.background, member.backers, member.unsure = None, False, [], 0
    room.show_cold(room.save(member))
    room.unpark(member)  # no `Vacancy` will come from the old session


def mark_seen(room: RoomState, turn: Turn, sure: bool) -> None:
    """An engine that fails before its first word may not have kept the prompt, nor is it given twice."""
    if turn.reached and (member := room.member_of(turn)):
        member.unsure = 0 if sure else member.unsure or member.cursor + 1
        room.save(member).cursor = max(member.cursor, turn.upto)
        member.started, member.recap = True, False


def fail(room: RoomState, turn: Turn, rule: Rule, why: Line) -> None:
    room.move(turn, "failed", rule, why)
    room.announce(because("turn-failed", why, member=turn.member), turn=turn.id, chain=turn.lead.chain)


def abandon(room: RoomState, command: Abandon) -> None:
    turn = room.turns.get(command.turn)
    if not turn or not turn.cut_off:
        raise Conflict(
            f"turn {command.turn} is not cut off from its runner: only such a turn can be abandoned"
        )
    give_up(room, turn, Rule.RUNNER_LOST, line("abandoned", person=command.by))


def give_up(room: RoomState, turn: Turn, rule: Rule, why: Line) -> None:
    """Fail a running turn without its runner's word. The runner ends it first if it returns."""
    member = room.member_of(turn)
    if member:
        room.save(member).epoch += 1
    order(
        room, turn.runner, turn.session, member.epoch if member else turn.epoch + 1, turn.run, announce=False
    )
    queue.release(room, turn.run, turn.lead.chain, turn.project if turn.executing else None, started=True)
    mark_seen(room, turn, sure=False)
    turn.abandoned, turn.cut_off = True, False
    fail(room, turn, rule, why)

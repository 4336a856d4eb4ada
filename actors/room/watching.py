"""Keeping up with what changes outside the room: time, people's rights, and runners that come and go."""

from actors.grants import Recount, Reset
from actors.lines import line, why_mode
from actors.records import Member, Turn
from actors.room import cards, queue, stopping, tasks
from actors.room.commands import Recheck, RunnerBack, own_room
from actors.room.state import RoomState
from actors.rules.authority import own_authority
from actors.rules.brakes import gather_ends
from protocol import frames
from protocol.rules import Rule

LOST = 60  # seconds of a runner's silence after which its turns are cut off


def recover(room: RoomState) -> None:
    """On loading. Whatever was in flight when the last actor ended is asked for, or said, again."""
    if room.world.restarts(room.address):
        # Not only those of live turns: the last actor may have ended a turn, and failed before it let go.
        chains = [each for each in room.world.running("chain") if each.name.startswith(f"{room.name}/")]
        for grantor in (*chains, *room.world.running("project")):
            room.tell(*grantor, Reset(room.name))
        # Or assigned a task, and failed before it told the queue.
        for project in filter(room.store.assigned_tasks, room.directory.projects):
            room.tell("room", own_room("tasks", project), Recheck())
    runners = {h.runner for h in room.halts.values()} | {t.runner for t in room.in_state("running")}
    runners |= {member.runner for member in room.members.values() if member.runner and member.background}
    for runner in sorted(runners):
        if room.link.silent_since(runner) is None:
            runner_back(room, RunnerBack(runner))
    recheck(room)


def recount(room: RoomState, message: Recount) -> None:
    kind, name = message.asker
    queue.drop_asks(room, lambda ask: name == (ask.chain if kind == "chain" else ask.project))
    if kind == "project":
        room.lined = {turn: project for turn, project in room.lined.items() if project != name}
    room.parked.clear()
    room.tell(kind, name, Reset(room.name))


def runner_back(room: RoomState, message: RunnerBack) -> None:
    runner = room.directory.runners[message.runner]
    for pending in room.halts.values():
        if pending.runner == runner.name:
            room.send(runner.name, stopping.stop_frame(pending))
    room.unparkable = {turn.run for turn in room.in_state("running")}
    for turn in room.in_state("running"):
        if turn.runner != runner.name:
            continue
        if turn.journal != runner.journal:
            stopping.give_up(room, turn, Rule.NO_RERUN, line("journal-lost", runner=runner.name))
            continue
        room.send(runner.name, frames.Check(room.name, turn.session, turn.run))
        if turn.cut_off:
            turn.cut_off = False
            rule, why = (
                (turn.halted.rule, turn.halted.line) if turn.halted else (turn.mode_rule, why_mode(turn))
            )
            room.move(turn, "running", rule, why)
    for member in room.members.values():
        # The session answers with all that it is doing: its status, and any turn that it began by itself.
        if member.runner == runner.name and (member.background or room.shows_alive(member.handle)):
            room.send(runner.name, frames.Tune(room.name, member.session, member.model, member.effort))
    room.parked.clear()


def recheck(room: RoomState, _: object = None) -> None:
    """After any change to people, projects, runners or the room's own settings."""
    tasks.take_assigned(room)
    queue.cancel_revoked(room)
    for turn in room.in_state("running"):
        if turn.runner != room.runner_of(turn.project):
            stopping.give_up(room, turn, Rule.CLOSE_AT_ONCE, line("project-moved"))
        elif turn.own and turn.executing and not turn.halted:
            member = room.members[turn.member]
            if not own_authority(member.backers, room.standing(member.handle, member.project), turn.step):
                stopping.halt(room, member, Rule.OWN_CHAIN, line("no-authority"))
    for member in room.members.values():
        if member.runner and member.runner != room.runner_of(member.project):
            _left_behind(room, member)
        elif member.runner and room.link.silent_since(member.runner) is not None:
            room.show_cold(member)


def _left_behind(room: RoomState, member: Member) -> None:
    """Its project has moved. The session's memory stays on the old machine."""
    remembered = member.started
    stopping.halt(room, member, Rule.CLOSE_AT_ONCE, line("project-moved"))
    stopping.renew_session(room, member)
    if remembered:
        member.recap = True
        room.announce(line("memory-lost", member=member.handle))


def deadlines(room: RoomState) -> list[float]:
    """Each is worked out from what is on disk, so none is lost in a restart."""
    gathering = [gather_ends(turn) for turn in room.in_state("queued") if turn.rule == Rule.GATHER]
    return [*gathering, *(at for at, _ in (*cards.expiries(room), *_silences(room)))]


def keep_time(room: RoomState) -> None:
    for at, card in cards.expiries(room):
        if at <= room.now:
            cards.expire(room, card)
    for at, turn in _silences(room):
        if at <= room.now:
            turn.cut_off = True
            room.move(turn, "running", Rule.RUNNER_LOST, line("cut-off", runner=turn.runner))
            room.announce(line("turn-cut-off", member=turn.member, runner=turn.runner), turn=turn.id)
            queue.release(room, turn.run, turn.lead.chain, None, started=True)


def _silences(room: RoomState) -> list[tuple[float, Turn]]:
    waiting = [turn for turn in room.in_state("running") if not turn.cut_off]
    heard = [(room.link.silent_since(turn.runner), turn) for turn in waiting]
    return [(since + LOST, turn) for since, turn in heard if since is not None]

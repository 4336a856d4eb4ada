"""What a runner says of a turn: that it began, how it goes, and how it ended."""

import re

from msgspec.structs import replace

from actors.lines import because, line, why_mode
from actors.project import Occupy
from actors.records import Call, Member, Turn
from actors.room import cards, queue, steps, stopping
from actors.room.state import RoomState
from actors.rules.authority import own_authority
from actors.rules.calling import terminal_calls
from actors.session.mask import HIDDEN
from protocol import frames
from protocol.errors import TooLarge
from protocol.rules import Rule

_MASKED = re.compile(rf"(?<!\S)@{re.escape(HIDDEN)}")
_REFUSALS = {
    Rule.SESSION_CAP: "wait-session",
    Rule.BACKGROUND_BLOCKS_SWITCH: "wait-background",
    Rule.OWN_CHAIN: "wait-own",
}


def open_run(room: RoomState, runner: str, run: str) -> Turn | None:
    """A runner speaks only for the runs that it was given."""
    turn = room.turns.get(run.partition(".")[0])
    return turn if turn and (turn.state, turn.run, turn.runner) == ("running", run, runner) else None


def session_member(room: RoomState, runner: str, session: str) -> Member | None:
    members = (member for member in room.members.values() if member.session == session)
    return next((member for member in members if room.runner_of(member.project) == runner), None)


def began(room: RoomState, runner: str, frame: frames.Began) -> None:
    if turn := open_run(room, runner, frame.run) or _own_turn(room, runner, frame):
        turn.reached = True  # saved with the turn's next change: `Ended` says it again


def progressed(room: RoomState, runner: str, frame: frames.Progress) -> None:
    if not (turn := open_run(room, runner, frame.run)):
        return
    draft = room.drafts.get(turn.id) or replace(frame, offset=0, text="", activity=[])
    # After a gap the text is shown from there on; `Ended` brings all of it.
    fresh = frame.text[max(0, draft.offset + len(draft.text) - frame.offset) :]
    offset = frame.offset + len(frame.text) - len(fresh) - len(draft.text) if fresh else draft.offset
    room.drafts[turn.id] = replace(
        draft,
        offset=offset,
        text=(draft.text + fresh) if len(draft.text) < frames.MAX_REPLY else draft.text,
        activity=[*draft.activity, *frame.activity][: frames.MAX_ACTIVITY],
        notice=draft.notice if frame.notice is None else frame.notice,
    )
    room.feed.streamed(room.name, turn.id, replace(frame, offset=len(draft.text), text=fresh))


def status(room: RoomState, runner: str, frame: frames.Status) -> None:
    if member := session_member(room, runner, frame.session):
        room.statuses[member.handle] = frame
        room.feed.streamed(room.name, member.handle, frame)


def vacancy(room: RoomState, runner: str, frame: frames.Vacancy) -> None:
    if member := session_member(room, runner, frame.session):
        room.unpark(member)
        # A refusal that had to be sent again comes after its vacancy.
        room.unparkable = {
            turn.run
            for turn in room.in_state("running")
            if turn.member == member.handle or turn.run in room.unparkable
        }


def ended(room: RoomState, runner: str, frame: frames.Ended) -> None:
    """The reply, the turn's end and the calls that it makes are one commit."""
    room.send(runner, frames.Ack(frame.run))
    if turn := open_run(room, runner, frame.run) or _own_turn(room, runner, frame):
        _end(room, turn, frame)
        return
    late = room.store.turn(frame.run.partition(".")[0])
    if late and late.abandoned and (late.room, late.run, late.runner) == (room.name, frame.run, runner):
        late.abandoned = False
        _record(room, room.save(late), frame, may_call=False)


def _end(room: RoomState, turn: Turn, frame: frames.Ended) -> None:
    refused = frame.outcome == "refused"
    queue.release(room, frame.run, turn.lead.chain, turn.project if turn.executing else None, not refused)
    if refused and not turn.halted and frame.rule != Rule.FAILS_CLOSED:
        _requeue(room, turn, frame)
        return
    _record(room, turn, frame, may_call=frame.outcome == "done" and not turn.halted)
    if frame.outcome == "done":
        room.move(turn, "done", turn.mode_rule, why_mode(turn))
    elif refused and not turn.halted:
        room.move(turn, "cancelled", Rule.FAILS_CLOSED, line("no-boundary"))
        cards.offer_go(room, turn)
    elif halt := turn.halted:
        room.move(turn, "interrupted", halt.rule, halt.line)
        if halt.rule != Rule.STOP:
            room.announce(because("turn-closed", halt.line, member=turn.member), turn=turn.id)
    else:
        stopping.fail(
            room,
            turn,
            frame.rule or Rule.NOTHING_SILENT,
            line("engine", reason=frame.reason or frame.outcome),
        )
        if frame.rule == Rule.FAILS_CLOSED and turn.mode == "consultative" and not frame.reached:
            cards.offer_go(room, turn)  # found unproven only as it started, as after an update


def _record(room: RoomState, turn: Turn, frame: frames.Ended, may_call: bool) -> None:
    turn.reached = frame.reached
    stopping.mark_seen(room, turn, sure=frame.outcome != "failed" or bool(frame.text or frame.activity))
    if frame.reached:
        room.spend(turn, frame.usage)
        if member := room.member_of(turn):
            room.save(member).background = frame.background
    text = frame.text.strip("\n") if frame.text.strip() else ""
    if not text and not frame.activity:
        return
    try:
        reach = terminal_calls(
            text if may_call else "", turn.member, room.settings, room.members, room.directory.people
        )
    except TooLarge:
        reach = None
    moderator = turn.member == room.settings.moderator and room.member_of(turn) is not None
    reply = room.append(
        kind="terminal",
        author=turn.member,
        text=text,
        authority=turn.lead.starter if moderator and may_call else None,
        moderator=moderator,
        chain=turn.lead.chain,
        turn=turn.id,
        recipients=reach.recipients if reach else [],
        activity=frame.activity[: frames.MAX_ACTIVITY],
    )
    turn.reply = reply.seq
    if not reach:
        room.announce(line("mentions-unread", member=turn.member), turn=turn.id)
        return
    # A handle that is also the value of a secret has been masked, and so calls nobody.
    if unknown := reach.unknown + [HIDDEN] * (may_call and bool(_MASKED.search(text))):
        handles_named = ", ".join(f"@{name}" for name in unknown[:10])
        room.announce(line("unknown-handle", member=turn.member, handles=handles_named))
    for handle in reach.recipients:
        queue.enqueue(room, handle, [queue.call_from(room, turn, reply.seq)])


def _requeue(room: RoomState, turn: Turn, frame: frames.Ended) -> None:
    """A turn that must wait holds nothing, and is judged again at its next try."""
    member = room.members[turn.member]
    demoted = turn.mode_rule == Rule.PROJECT_BUSY
    if turn.step:
        steps.refund(room, turn.allowance)
    turn.run, turn.lap, turn.started, turn.cut_off = "", None, None, False
    queue.rejudge(room, turn)
    if frame.rule in _REFUSALS:
        # Background work may never end, but a free project lets the turn run in that work's own mode.
        for_project = demoted and frame.rule == Rule.BACKGROUND_BLOCKS_SWITCH
        room.park(turn, frame.rule, line(_REFUSALS[frame.rule], work=frame.reason), for_project)
        if frame.run in room.unparkable:
            del room.parked[turn.id]
    else:
        room.move(turn, "queued", frame.rule or Rule.ONCE, line("again"))
    if frame.rule == Rule.MEMORY_LOST:
        stopping.renew_session(room, member)
        member.recap = True
        room.announce(line("memory-lost", member=member.handle))
    queue.absorb(room, turn)


def _own_turn(room: RoomState, runner: str, frame: frames.Began | frames.Ended) -> Turn | None:
    """Take up a turn that the engine began by itself, the first time that it is heard of."""
    own, member = frame.own, session_member(room, runner, frame.session)
    if not own or not member or "." in frame.run or room.store.turn(frame.run):
        return None
    lead = Call(seq=0, at=room.now, caller=member.handle, chain=f"{room.name}/{frame.run}", starter=None)
    turn = room.turns[frame.run] = Turn(
        id=frame.run,
        room=room.name,
        member=member.handle,
        project=member.project,
        created=room.now,
        calls=[],
        lead=lead,
        mode=own.mode,
        mode_rule=Rule.OWN_CHAIN,
        own=True,
        run=frame.run,
        runner=runner,
        journal=room.directory.runners[runner].journal,
        session=member.session,
        epoch=own.epoch,
        started=room.now,
    )
    room.move(turn, "running", Rule.OWN_CHAIN, why_mode(turn))
    if turn.executing:
        room.tell("project", turn.project, Occupy(frame.run, room.name))
        turn.on_behalf_of = own_authority(
            member.backers, room.standing(member.handle, member.project), paid=False
        )
    if own.epoch < member.epoch:
        turn.halted = replace(turn.story[-1], rule=Rule.STOP, line=line("before-stop"))
    elif turn.executing and not turn.on_behalf_of:
        stopping.halt(room, member, Rule.OWN_CHAIN, line("no-authority"))
    elif brakes := room.spending_brakes(member.project):
        stopping.halt(room, member, Rule.OWN_CHAIN, line(brakes[0]))
    elif turn.executing and None in member.backers:
        turn.step = True
        steps.spend(room)
    return turn

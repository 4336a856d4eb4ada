"""From a queued turn to a running one: ask the chain, then the project, then the runner."""

from actors.chain import Quiet
from actors.grants import Answer, Ask
from actors.lines import line, why_mode
from actors.project import Free, Join, Leave
from actors.records import Line, Turn
from actors.room import cards, queue, steps
from actors.room.prompt import brief, prompt
from actors.room.state import Parked, RoomState, new_session
from actors.rules.brakes import call_brake, still_awaited
from protocol import frames
from protocol.rules import Rule

Wait = tuple[Rule, Line]


def advance(room: RoomState) -> None:
    """After every change: judge each queued turn again, and try those that nothing stops."""
    cards.drop_empty_gos(room)
    if room.settings.kind != "room":  # a direct chat or a task has no consultative turn to fall back on
        queue.cancel_revoked(room)
    for turn in room.in_state("queued"):
        queue.rejudge(room, turn)
        if brake := call_brake(turn.lead, room.settings, room.spending_brakes(turn.project)):
            queue.hold(room, turn, brake)
    queued = {turn.id for turn in room.in_state("queued")}
    queue.drop_asks(room, lambda ask: ask.turn not in queued)
    running = {turn.member: turn for turn in room.in_state("running")}
    taken = {turn.member for turn in room.turns.values() if turn.id in room.asking}
    in_line: dict[str, Turn] = {}
    for turn in room.in_state("queued"):
        patient = _patient(room, turn)
        if turn.id in room.asking:
            stands = patient
        elif wait := _obstacle(room, turn, running.get(turn.member)):
            room.move(turn, "queued", *wait)
            # Behind its own member's work it waits for the project too, and keeps its place.
            stands = patient and wait[0] == Rule.CALLS_MERGE and running[turn.member].executing
        elif parked := _still_parked(room, turn):
            room.move(turn, "queued", parked.rule, parked.line)
            stands = parked.for_project
        elif turn.member in taken:
            stands = patient and turn.id in room.lined
        else:
            _ask(room, turn)
            taken.add(turn.member)
            stands = patient
        if stands:
            in_line.setdefault(turn.member, turn)
        if room.settings.kind == "tasks":
            break  # the rest wait behind the oldest, and were told so when they were made
    _update_lines(room, {turn.id: turn for turn in in_line.values()})
    active = {turn.lead.chain for turn in room.in_state("queued", "running")}
    for chain in sorted(room.chains - active):
        room.tell("chain", chain, Quiet())
    room.chains &= active


def _obstacle(room: RoomState, turn: Turn, running: Turn | None) -> Wait | None:
    name = room.runner_of(turn.project)
    runner = room.directory.runners.get(name or "")
    if runner and room.link.silent_since(runner.name) is not None:
        return Rule.ONCE, line("wait-runner", runner=runner.name)
    chat = room.settings.kind != "room"
    if not runner or turn.project not in runner.offers or not (runner.chats if chat else runner.rooms):
        command = "chat_command" if chat else "room_command"
        return Rule.NEEDS_RUNNER, line("no-command", project=turn.project, command=command)
    if room.members[turn.member].runner not in (None, runner.name):
        # Its project has moved, and the `Recheck` that closes its old session is on its way.
        return Rule.CLOSE_AT_ONCE, line("wait-stop")
    if (running and running.halted) or room.members[turn.member].session in room.halts:
        return Rule.AFTER_STOP, line("wait-stop")
    if running:
        return Rule.CALLS_MERGE, line("wait-member")
    if turn.member == room.settings.moderator and (
        awaited := still_awaited(turn, room.turns.values(), room.now)
    ):
        return Rule.GATHER, line("wait-gather", members=", ".join(f"@{handle}" for handle in awaited))
    return None


def _still_parked(room: RoomState, turn: Turn) -> Parked | None:
    parked = room.parked.get(turn.id)
    if parked and parked.rule == Rule.CONCURRENCY_CAP and not _crowded(room, turn.lead.chain):
        del room.parked[turn.id]
    return room.parked.get(turn.id)


def _crowded(room: RoomState, chain: str) -> bool:
    """By the room's own count, which already has what it gave back after the chain last answered."""
    holders = [turn.lead.chain for turn in room.in_state("running") if not turn.cut_off]
    holders += [ask.chain for ask in room.asking.values()]
    return holders.count(chain) >= room.settings.concurrency_cap


def _patient(room: RoomState, turn: Turn) -> bool:
    """It waits for a busy project, where an ordinary turn would run consultatively."""
    return turn.mode == "authorised" and (
        room.settings.kind != "room" or any(call.card for call in turn.calls)
    )


def _update_lines(room: RoomState, in_line: dict[str, Turn]) -> None:
    for turn in in_line.values():
        if turn.id not in room.lined:
            room.lined[turn.id] = turn.project
            room.tell("project", turn.project, Join(turn.id, room.name, turn.created))
    for gone in [id for id in room.lined if id not in in_line]:
        room.tell("project", room.lined.pop(gone), Leave(gone))


def _ask(room: RoomState, turn: Turn) -> None:
    room.asking[turn.id] = ask = _request(room, turn, f"{turn.id}.{room.world.new_id()}")
    room.chains.add(ask.chain)
    room.ask(ask)


def _request(room: RoomState, turn: Turn, run: str) -> Ask:
    lead, settings = turn.lead, room.settings
    return Ask(
        run=run,
        turn=turn.id,
        room=room.name,
        chain=lead.chain,
        lap=None if lead.person else lead.lap,
        turn_cap=None if lead.person or Rule.TURN_CAP in lead.waived else settings.turn_cap,
        concurrency_cap=None if Rule.CONCURRENCY_CAP in lead.waived else settings.concurrency_cap,
        project=turn.project if turn.mode == "authorised" else None,
        since=turn.created if _patient(room, turn) else None,
    )


def answered(room: RoomState, answer: Answer) -> None:
    ask, brake = answer.ask, answer.brake
    placed = brake in (None, Rule.PROJECT_BUSY)
    turn = _still_wanted(room, ask)
    if turn and placed:
        cards.confirm_gos(room, turn)
        if not brake or ask.since is None:
            _start(room, turn, ask, busy=brake is not None)
            return
    if placed:
        queue.release(room, ask.run, ask.chain, None if brake else ask.project, started=False)
    if not turn:
        return
    if brake == Rule.TURN_CAP:
        queue.hold(room, turn, brake)
    elif brake == Rule.CONCURRENCY_CAP:
        _wait_for_place(room, turn, ask)
    else:
        _wait_for_project(room, turn)


def _still_wanted(room: RoomState, ask: Ask) -> Turn | None:
    """Anything may have happened since the ask, so everything is judged again."""
    if room.asking.get(ask.turn) != ask:
        return None
    del room.asking[ask.turn]
    cards.drop_empty_gos(room)
    turn = room.turns.get(ask.turn)
    if not turn or turn.state != "queued":
        return None
    queue.rejudge(room, turn)
    running = next((other for other in room.in_state("running") if other.member == turn.member), None)
    braked = call_brake(turn.lead, room.settings, room.spending_brakes(turn.project))
    lapsed = room.settings.kind != "room" and turn.mode != "authorised"
    if braked or lapsed or _obstacle(room, turn, running) or _request(room, turn, ask.run) != ask:
        return None
    return turn


def _wait_for_place(room: RoomState, turn: Turn, ask: Ask) -> None:
    if not _crowded(room, ask.chain):
        return
    cap = room.settings.concurrency_cap
    told = any(step.rule == Rule.CONCURRENCY_CAP for step in turn.story)
    room.park(turn, Rule.CONCURRENCY_CAP, line("wait-place", cap=cap))
    if not told:
        queue.offer_continue(room, turn, line("crowded", cap=cap, member=turn.member))


def _wait_for_project(room: RoomState, turn: Turn) -> None:
    rule = Rule.TURN_HOLDS_PROJECT
    if room.settings.kind == "room":
        rule, turn.apart = Rule.GO_WAITS, True
        queue.split_off(room, turn, lambda call: not call.card)
    room.park(turn, rule, line("wait-project", project=turn.project), for_project=True)


def project_free(room: RoomState, free: Free) -> None:
    if free.turn not in room.lined:
        room.tell("project", free.project, Leave(free.turn))
    elif (parked := room.parked.get(free.turn)) and parked.for_project:
        del room.parked[free.turn]


def _start(room: RoomState, turn: Turn, ask: Ask, busy: bool) -> None:
    member = room.save(room.members[turn.member])
    runner = room.directory.runners[room.runner_of(turn.project) or ""]
    if busy:
        turn.mode, turn.mode_rule, turn.on_behalf_of, turn.step = (
            "consultative",
            Rule.PROJECT_BUSY,
            None,
            False,
        )
    if turn.mode == "authorised":
        backer = None if turn.step else turn.on_behalf_of
        earlier = [other for other in member.backers if other != backer] if member.background else []
        member.backers = [*earlier, backer]
    turn.run, turn.lap, turn.started = ask.run, ask.lap, room.now
    turn.runner, turn.journal, turn.epoch = runner.name, runner.journal, member.epoch
    task = room.settings.kind == "tasks"
    turn.session = new_session() if task else member.session
    member.runner = None if task else runner.name
    text, files = prompt(room, member, turn)
    turn.upto = room.tally.seq  # the prompt is read from disk, so lines of this commit come after it
    if busy and not any(step.rule == Rule.PROJECT_BUSY for step in turn.story):
        room.announce(line("made-consultative", member=turn.member, project=turn.project), turn=turn.id)
    if turn.step:
        turn.allowance = room.tally.allowance
        steps.spend(room)
    room.move(turn, "running", turn.mode_rule, why_mode(turn))
    start = frames.Start(
        room=room.name,
        session=turn.session,
        run=ask.run,
        epoch=member.epoch,
        kind=room.settings.kind,
        project=turn.project,
        handle=member.handle,
        mode=turn.mode,
        brief=brief(room, member),
        prompt=text,
        resume=member.started and not task,
        place=(0 if turn.lead.person else 1, turn.created),
        model=member.model,
        effort=member.effort,
        files=files,
        secrets=room.directory.secrets(turn.project),
        chain=turn.lead.chain,
    )
    room.send(runner.name, start)

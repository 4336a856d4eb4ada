"""Run requests and task proposals: filing them, and deciding each once."""

from typing import Any

from actors.lines import line, words
from actors.records import Card, Choice, Task, Turn
from actors.room import queue, steps
from actors.room.commands import DecideRun, DecideTask, Recheck, own_room
from actors.room.state import RoomState
from actors.rules.authority import authority
from protocol import tools
from protocol.errors import Conflict, Forbidden, NotFound, Overloaded, Refusal
from protocol.rules import Rule

EXPIRY = 24 * 3600
MAX_PENDING = 50  # cards of one member


def request_run(room: RoomState, turn: Turn, asked: tools.RequestRun) -> str:
    fields = {"tool": asked.tool, "action": asked.action, "reason": asked.reason}
    card = _file(room, turn, "run", "run-requested", fields, calls_moderator=True)
    return f"Filed as card {card.id}. Finish this turn: with Go you get a new, authorised one."


def propose_task(room: RoomState, turn: Turn, asked: tools.ProposeTask) -> str:
    fields = {"title": asked.title, "description": asked.description}
    card = _file(room, turn, "task", "task-proposed", fields, calls_moderator=room.settings.full)
    return f"Filed as card {card.id}."


def offer_go(room: RoomState, turn: Turn) -> None:
    """In place of a consultative turn that the member's engine cannot take. Only a person decides it."""
    if not any(card.offered and card.member == turn.member for card in room.cards.values()):
        messages = ", ".join(f"#{call.seq}" for call in turn.calls)
        fields = {"tool": "all tools", "action": f"answer {messages}", "reason": words(line("no-boundary"))}
        _file(room, turn, "run", "go-offered", fields, calls_moderator=False).offered = True


def _file(
    room: RoomState, turn: Turn, kind: Any, key: str, fields: dict[str, Any], calls_moderator: bool
) -> Card:
    pending = sum(card.member == turn.member for card in room.cards.values())
    if pending >= MAX_PENDING and turn.state == "running":
        raise Overloaded(f"{MAX_PENDING} of your cards are pending: wait until some are decided")
    card = Card(
        id=room.world.new_id(),
        room=room.name,
        kind=kind,
        member=turn.member,
        project=turn.project,
        turn=turn.id,
        created=room.now,
        **fields,
    )
    room.cards[card.id] = room.save(card)
    said = line(key, member=card.member, card=card.id, **fields)
    seq = room.announce(said, card=card.id, chain=turn.lead.chain).seq
    moderator = room.settings.moderator
    if calls_moderator and moderator and moderator != turn.member:
        queue.enqueue(room, moderator, [queue.call_from(room, turn, seq)])
    return card


def _pending(room: RoomState, id: str, kind: str) -> Card:
    card = room.cards.get(id) or room.store.card(id)
    if not card or card.room != room.name:
        raise NotFound(f"{room.name} has no card {id}")
    if card.kind != kind:
        raise Refusal(
            f"card {id} is a task proposal: a person decides it in the panel"
            if card.kind == "task"
            else f"card {id} is a run request: it takes Go or No"
        )
    if card.state != "pending":
        raise Conflict(
            f"card {id} is {card.state} already" + (f", by {card.decided_by}" if card.decided_by else "")
        )
    return card


def _close(room: RoomState, card: Card, state: Any, by: str | None) -> None:
    card.state, card.decided_by = state, by
    del room.cards[room.save(card).id]


def _void_gos(room: RoomState, card: Card) -> None:
    """A moderator's Go that no chain has admitted yet gives way to whatever closes the card."""
    queue.withdraw(room, lambda _, call: call.card == card.id, Rule.DECIDED_ONCE, line("card-closed"))


def expire(room: RoomState, card: Card) -> None:
    _void_gos(room, card)
    _close(room, card, "expired", None)
    room.announce(line("card-expired", card=card.id, member=card.member))


def expiries(room: RoomState) -> list[tuple[float, Card]]:
    return [(card.created + EXPIRY, card) for card in room.cards.values() if card.kind == "run"]


def _say_go(room: RoomState, card: Card, by: str, **fields: Any) -> int:
    return room.announce(
        line("go", by=by, member=card.member, card=card.id, action=card.action), **fields
    ).seq


def _say_no(room: RoomState, card: Card, by: str) -> None:
    _void_gos(room, card)
    _close(room, card, "rejected", by)
    room.announce(line("no", by=by, member=card.member, card=card.id))


def person_decides_run(room: RoomState, command: DecideRun) -> None:
    card = _pending(room, command.card, "run")
    steps.refill(room)
    if not command.go:
        _say_no(room, card, command.by)
        return
    _void_gos(room, card)
    _close(room, card, "approved", command.by)
    call = queue.call_by(room, command.by, room.tally.seq + 1, card.id)
    _say_go(room, card, command.by, chain=call.chain)
    queue.enqueue(room, card.member, [call])


def _for_moderator(room: RoomState, turn: Turn, id: str, kind: str) -> Card:
    if turn.member != room.settings.moderator:
        raise Forbidden("only the moderator decides cards")
    card = _pending(room, id, kind)
    if card.member == turn.member:
        raise Forbidden("your own card is for a person to decide")
    if card.offered:
        raise Forbidden("that card is for a person to decide")
    return card


def moderator_decides_run(room: RoomState, turn: Turn, asked: tools.DecideRun) -> str:
    card = _for_moderator(room, turn, asked.card, "run")
    call = queue.call_from(room, turn, room.tally.seq + 1, card.id)
    if not authority(call, room.standing(card.member, card.project)):
        raise Forbidden("no commander stands behind this chain, so the card is for a person to decide")
    if any(other.card == card.id for waiting in room.turns.values() for other in waiting.calls):
        raise Conflict(f"card {card.id} has a moderator's Go already")
    if not asked.go:
        _say_no(room, card, f"@{turn.member}")
        return "Rejected."
    _say_go(room, card, f"@{turn.member}", chain=call.chain)
    if queue.enqueue(room, card.member, [call]).state == "held":
        return "Your Go is held by a brake. The card stays pending, for a person."
    return "Go given. It gets an authorised turn, within the chain's caps: no mention is needed."


def confirm_gos(room: RoomState, turn: Turn) -> None:
    """A moderator's Go decides its card only here, once no brake has held it."""
    for call in turn.calls:
        if card := room.cards.get(call.card or ""):
            _close(room, card, "approved", f"@{call.caller}")


def drop_empty_gos(room: RoomState) -> None:
    """A moderator's Go that has lost its authority leaves the card to a person."""
    if room.cards:
        queue.withdraw(
            room,
            lambda turn, call: (
                call.card in room.cards and not authority(call, room.standing(turn.member, turn.project))
            ),
            Rule.RECHECK_AT_START,
            line("no-authority"),
        )


def person_decides_task(room: RoomState, command: DecideTask) -> None:
    card = _pending(room, command.card, "task")
    card.title, card.description = command.title or card.title, command.description or card.description
    steps.refill(room)
    _decide_task(room, card, command.choice, command.by, command.by)


def moderator_decides_task(room: RoomState, turn: Turn, asked: tools.DecideTask) -> str:
    card = _for_moderator(room, turn, asked.card, "task")
    if not room.standing(turn.member, turn.project).full:
        raise Forbidden("only full authority with a step left decides a task, so the card is for a person")
    _decide_task(room, card, asked.choice, f"@{turn.member}", room.directory.owner)
    if asked.choice == "assign":
        steps.spend(room)
    return f"Done: task {card.task}." if card.task else "Rejected."


def _decide_task(room: RoomState, card: Card, choice: Choice, by: str, person: str) -> None:
    _close(room, card, "rejected" if choice == "reject" else "approved", by)
    card.choice = choice
    if choice != "reject":
        task = Task(
            id=room.world.new_id(),
            project=card.project,
            title=card.title,
            description=card.description,
            person=person,
            created=room.now,
            state="assigned" if choice == "assign" else "inbox",
            room=room.name,
            card=card.id,
        )
        card.task = room.save(task).id
    if choice == "assign":
        room.tell("room", own_room("tasks", card.project), Recheck())
    said = line(
        f"task-{choice}", by=by, title=card.title, project=card.project, person=person, task=card.task or ""
    )
    room.announce(said)

"""The room's side of the room tools."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import msgspec

from actors.lines import words
from actors.records import Turn
from actors.room import cards
from actors.room.prompt import CATCH_UP, entry, introduce
from actors.room.running import open_run
from actors.room.state import RoomState
from protocol import frames, tools
from protocol.errors import Forbidden, NotFound, Refusal

PAGE = 40_000  # characters in one answer of `history`, unless a single message is longer


def called(room: RoomState, runner: str, frame: frames.ToolCall) -> None:
    try:
        result = frames.ToolResult(frame.id, _answer(room, runner, frame))
    except (Refusal, msgspec.ValidationError) as error:
        result = frames.ToolResult(frame.id, str(error), error=True)
    room.send(runner, result)


def _answer(room: RoomState, runner: str, frame: frames.ToolCall) -> str:
    turn = open_run(room, runner, frame.run)
    if not turn or turn.halted or room.settings.kind == "tasks":
        raise Forbidden("the room's tools work only while your turn in the room runs")
    if frame.name not in tools.TOOLS:
        raise NotFound(f"there is no tool {frame.name}")
    arguments = msgspec.convert(frame.arguments, tools.TOOLS[frame.name])
    if read := _READS.get(type(arguments)):
        return read(room, turn, arguments)
    if frame.id not in turn.answers:
        answer = _ACTS[type(arguments)](room, turn, arguments)
        room.save(turn).answers = {**turn.answers, frame.id: answer}
    return turn.answers[frame.id]


def _history(room: RoomState, turn: Turn, asked: tools.History) -> str:
    if asked.query:
        found = room.store.search(room.name, asked.query, asked.before, asked.limit)
    else:
        found = list(
            islice(room.store.messages_back(room.name, asked.before or room.tally.seq + 1), asked.limit)
        )
    entries: list[str] = []
    space = PAGE
    for message in found:
        if entries and len(message.text) > space:
            entries.append(f"[There is more: ask again with before={message.seq + 1}.]")
            break
        entries.append(entry(room, message, None, CATCH_UP))
        space -= len(message.text)
    return "\n".join(reversed(entries)) or "No messages."


def _members(room: RoomState, turn: Turn, asked: tools.Members) -> str:
    lines = []
    for member in room.members.values():
        live = [other for other in room.turns.values() if other.member == member.handle and other.story]
        doing = "; ".join(f"{other.state}, {words(other.story[-1].line)}" for other in live)
        lines.append(f"{introduce(room, member)} [project {member.project}; {doing or 'idle'}]")
    return "\n".join(lines)


Tool = Callable[[RoomState, Turn, Any], str]

_READS: dict[type, Tool] = {tools.History: _history, tools.Members: _members}
_ACTS: dict[type, Tool] = {
    tools.RequestRun: cards.request_run,
    tools.ProposeTask: cards.propose_task,
    tools.DecideRun: cards.moderator_decides_run,
    tools.DecideTask: cards.moderator_decides_task,
}

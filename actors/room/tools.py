"""The room's side of the room tools."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from actors.lines import words
from actors.records import Message
from actors.room.asking import Asking
from actors.room.deciding import Deciding
from actors.room.members import Members
from actors.room.prompt import MAX_CALLING_TEXT, as_data, introduce, introduce_people
from actors.room.settings import Settings
from actors.room.sharing import Sharing
from actors.room.slow_work import SlowWork
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.turn import Turn
from protocol import frames, tools
from protocol.errors import Forbidden, NotFound, Refusal

PAGE = 40_000  # characters in one answer of `history`, unless a single message is longer

Tool = Callable[[Turn, Any], str]


@dataclass
class RoomTools:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    turns: Turns
    deciding: Deciding
    asking: Asking
    sharing: Sharing
    slow_work: SlowWork

    def __post_init__(self) -> None:
        self._tools_that_read: dict[type, Tool] = {tools.History: self._history, tools.Members: self._members}
        self._tools_that_act: dict[type, Tool] = {
            tools.RequestRun: self.deciding.request_run,
            tools.AttachUpload: self.sharing.attach,
            tools.ProposeTask: self.deciding.propose_task,
            tools.DecideRun: self.deciding.moderator_decides_run,
            tools.DecideTask: self.deciding.moderator_decides_task,
        }

    def hear_call(self, runner: str, frame: frames.ToolCall) -> None:
        try:
            result = self._answer(runner, frame)
        except (Refusal, msgspec.ValidationError) as error:
            result = frames.ToolResult(frame.id, str(error), error=True)
        if result:
            self.work.send(runner, result)

    def _answer(self, runner: str, frame: frames.ToolCall) -> frames.ToolResult | None:
        """None if the result will be sent later."""
        turn = self.turns.with_open_run(runner, frame.run)
        if not turn or turn.is_stopping or not self.settings.kind.is_conversation:
            raise Forbidden("the room's tools work only while your turn in the room runs")
        if frame.name not in tools.TOOLS or frame.name in tools.HISTORY_TOOLS:
            raise NotFound(f"there is no tool {frame.name}")
        shape = tools.AttachUpload if frame.name == "share_file" else tools.TOOLS[frame.name]
        arguments = msgspec.convert(frame.arguments, shape)
        if isinstance(arguments, tools.Ask):
            result = self.asking.ask(turn, frame.id, arguments)
            return self.asking.give_up(turn, frame.id) if frame.is_given_up and not result else result
        if read := self._tools_that_read.get(type(arguments)):
            return frames.ToolResult(frame.id, read(turn, arguments))
        if frame.id not in turn.current_run.tool_answers:
            answer = self._tools_that_act[type(arguments)](turn, arguments)
            self.turns.note_tool_answer(turn, frame.id, answer)
        return frames.ToolResult(frame.id, turn.current_run.tool_answers[frame.id])

    def _history(self, turn: Turn, asked: tools.History) -> str:
        entries: list[str] = []
        space = PAGE
        for message in self._find_messages(asked):
            if entries and len(message.text) > space:
                entries.append(f"[There is more: ask again with before={message.seq + 1}.]")
                break
            entries.append(as_data(message, MAX_CALLING_TEXT))
            space -= len(message.text)
            if member := self.members.who_ran(turn):
                self.members.note_looked_up(member, message.seq, message.seq)
        return "\n".join(reversed(entries)) or "No messages."

    def _find_messages(self, asked: tools.History) -> list[Message]:
        """Newest first."""
        if asked.query:
            return self.slow_work.messages_found()
        before = asked.before or self.transcript.next_seq
        return list(islice(self.transcript.newest_first(before), asked.limit))

    def _members(self, turn: Turn, asked: tools.Members) -> str:
        lines = []
        live = [other for other in self.turns.live() if other.story]
        for member in self.members:
            own = [other for other in live if other.member == member.handle]
            doing = "; ".join(f"{other.state}, {words(other.story[-1].line)}" for other in own) or "idle"
            lines.append(f"{introduce(member, self.settings.current)} [project {member.project}; {doing}]")
        return "\n".join([*lines, introduce_people(self.members.people(self.settings.current))])

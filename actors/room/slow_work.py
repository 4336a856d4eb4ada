"""The work that a room does off the loop, so that it delays no other room: long parses, and searches.

The room's actor offers each message here before it handles it. If the message needs slow work, the room's
mail waits until the result has come, and the message is then handled as usual, with that result at hand.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec

from actors.actor import Later
from actors.records import Message
from actors.room.commands import MAX_MESSAGE, Fire, FromRunner, Post
from actors.room.members import Members
from actors.room.work import UnitOfWork
from actors.rules.mentions import Mentions, find_mentions, is_slow_to_search
from protocol import frames, tools
from protocol.errors import Refusal
from protocol.worker_process import in_worker_process


class SlowWorkDone(NamedTuple):
    """A message whose slow work is done. A refusal is a result too."""

    message: object
    result: object


class SlowWork:
    def __init__(self, work: UnitOfWork, members: Members) -> None:
        self._work = work
        self._members = members
        self._result: Any = None  # for the message in hand

    def postpone(self, message: object) -> Later | None:
        """What the handler returns if this message must wait for slow work."""
        self._result = None
        job = self._job_for(message)
        return Later(partial(_prepare, message, job)) if job else None

    def resume(self, prepared: SlowWorkDone) -> object:
        self._result = prepared.result
        return prepared.message

    def find_mentions(self, text: str, handles: Collection[str]) -> Mentions:
        """The mentions in the text of the message in hand."""
        mentions: Mentions = self._take_result() or find_mentions(text, handles)
        return mentions

    def messages_found(self) -> list[Message]:
        """What the query of the `history` call in hand has found."""
        found: list[Message] = self._take_result()
        return found

    def _take_result(self) -> Any:
        result, self._result = self._result, None
        if isinstance(result, Refusal):
            raise result
        return result

    def _job_for(self, message: object) -> Callable[[], object] | None:
        subject: Any = message.message if type(message) is FromRunner else message
        is_post = type(subject) is Post and len(subject.text) <= MAX_MESSAGE
        if is_post or type(subject) is frames.Ended or type(subject) is Fire:
            if is_slow_to_search(subject.text):
                return partial(in_worker_process, find_mentions, subject.text, list(self._members.handles))
        elif type(subject) is frames.ToolCall and subject.name == "history":
            with suppress(msgspec.ValidationError):  # the tool itself says what is wrong
                asked = msgspec.convert(subject.arguments, tools.History)
                if asked.query:
                    return partial(
                        self._work.store.search, self._work.room, asked.query, asked.before, asked.limit
                    )
        return None


def _prepare(message: object, job: Callable[[], object]) -> SlowWorkDone:
    try:
        return SlowWorkDone(message, job())
    except Refusal as refusal:
        return SlowWorkDone(message, refusal)

"""A room's messages, in their one order."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from actors.deletions import Rewrite
from actors.lines import words
from actors.records import Message, WithdrawnCall, WithdrawnKey, Wording
from actors.room.work import UnitOfWork
from protocol.frames import File

MAX_RECENT_MESSAGES = 64
MAX_RECENT_CHARACTERS = 64_000
MAX_MENTIONS = 20  # of one person, that are remembered for their Needs you


class Transcript:
    """Keeps the latest messages in memory too, so that an ordinary turn reads nothing from disk."""

    def __init__(self, work: UnitOfWork) -> None:
        self._work = work
        self._recent: deque[Message] = deque()  # without gaps, and ending with the last message
        self._recent_characters = 0

    @property
    def last_seq(self) -> int:
        return self._work.tally.seq

    @property
    def next_seq(self) -> int:
        return self._work.tally.seq + 1

    def append(self, **fields: Any) -> Message:
        work = self._work
        work.tally.seq += 1
        message = Message(room=work.room, seq=work.tally.seq, at=work.now, **fields)
        work.save(message)
        self._recent.append(message)
        self._recent_characters += len(message.text)
        while len(self._recent) > MAX_RECENT_MESSAGES or self._recent_characters > MAX_RECENT_CHARACTERS:
            self._recent_characters -= len(self._recent.popleft().text)
        return message

    def announce(self, said: Wording, **fields: Any) -> Message:
        """Add a system line."""
        return self.append(kind="system", author="system", text=words(said), line=said, **fields)

    def note_mentions_of_people(self, message: Message, people: list[str]) -> None:
        mentions = self._work.tally.mentions_of_people
        for person in people:
            mentions[person] = [*mentions.get(person, []), message.seq][-MAX_MENTIONS:]

    def rewrite(self, message: Message) -> None:
        """Put a message that has lost its text, or a file, in the place of the one with its number."""
        if (index := message.seq - self._first_recent_seq) >= 0:
            self._recent_characters += len(message.text) - len(self._recent[index].text)
            self._recent[index] = message
        self._work.save(Rewrite(message=message))

    def message(self, seq: int) -> Message | None:
        if self._first_recent_seq <= seq <= self.last_seq:
            return self._recent[seq - self._first_recent_seq]
        return self._work.store.message(self._work.room, seq)

    def message_with_key(self, key: str) -> Message | None:
        return self._work.store.message_by_key(self._work.room, key)

    def newest_first(self, before: int, after: int = 0) -> Iterator[Message]:
        for message in reversed(self._recent):
            if message.seq <= after:
                return
            if message.seq < before:
                yield message
        yield from self._work.store.messages_back(self._work.room, min(before, self._first_recent_seq), after)

    def files_after(self, seq: int) -> list[File]:
        if seq + 1 < self._first_recent_seq:
            return self._work.store.files(self._work.room, seq, self.last_seq)
        messages = reversed(list(self.newest_first(self.next_seq, seq)))
        return [file for message in messages for file in message.files]

    @property
    def _first_recent_seq(self) -> int:
        return self.next_seq - len(self._recent)

    # What was withdrawn

    def mark_call_withdrawn(self, seq: int, handle: str) -> None:
        tally = self._work.tally
        tally.last_withdrawn_message = max(tally.last_withdrawn_message, seq)
        self._work.save(WithdrawnCall(room=self._work.room, seq=seq, member=handle))

    def withdrawn_calls_after(self, seq: int) -> dict[int, list[str]]:
        """For each later message that has any, the members whose calls were withdrawn."""
        withdrawn: dict[int, list[str]] = {}
        if seq < self._work.tally.last_withdrawn_message:
            for call in self._work.store.withdrawn_calls(self._work.room, seq):
                withdrawn.setdefault(call.seq, []).append(call.member)
        return withdrawn

    def mark_key_withdrawn(self, key: str) -> None:
        self._work.save(WithdrawnKey(room=self._work.room, key=key))

    def is_key_withdrawn(self, key: str) -> bool:
        return self._work.store.is_key_withdrawn(self._work.room, key)

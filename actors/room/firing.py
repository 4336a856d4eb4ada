"""A message from a schedule or a webhook. It is in a person's name, but that person is not speaking."""

from dataclasses import dataclass

from msgspec.structs import replace

from actors.calls import Call, FromSchedule, FromWebhook
from actors.ids import chain_id
from actors.lines import line, words
from actors.room.commands import Fire, Fired
from actors.room.members import Members
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.slow_work import SlowWork
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.calling import person_calls
from protocol.errors import NotFound, Overloaded

MAX_HELD = 100  # turns; each message starts a chain of its own, so under a brake they would pile up


@dataclass
class Firing:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    turns: Turns
    queue: Queue
    slow_work: SlowWork

    def fire(self, command: Fire) -> Fired:
        key = f"{command.via}:{command.key}"  # no person's name has a colon, so their keys are apart
        if earlier := self.transcript.message_with_key(key):
            turns = self.work.store.chain_turns(chain_id(self.work.room, earlier.seq))
            return Fired(earlier.seq, [turn.id for turn in turns], repeated=True)
        recipients = self._whom_it_calls(command.text)
        call = self._call(command)
        self.transcript.append(
            kind="human",
            author=command.by,
            via=command.via,
            text=command.text,
            authority=call.starter,
            chain=call.chain,
            recipients=recipients,
            key=key,
        )
        if command.payload:
            self._add_payload(command, call)
        return Fired(call.seq, [self.queue.enqueue(handle, [call]).id for handle in recipients])

    def _whom_it_calls(self, text: str) -> list[str]:
        reach = person_calls(
            text,
            None,
            self.settings.current,
            self.members.handles,
            self.work.directory.people,
            self.slow_work.find_mentions,
        )
        if reach.unknown and not reach.recipients:
            raise NotFound(
                "@{handle} is no longer a member", code="called-member-gone", handle=reach.unknown[0]
            )
        if len(self.turns.held) >= MAX_HELD:
            raise Overloaded(
                "{limit} turns are held in this room: press Continue or Stop",
                code="too-many-held",
                limit=MAX_HELD,
            )
        self.queue.check_there_is_space()
        return reach.recipients

    def _call(self, command: Fire) -> Call:
        """Without authority the chain has no starter, so that a moderator's calls in it carry none."""
        seq = self.transcript.next_seq
        return Call(
            seq=seq,
            at=self.work.now,
            origin=FromSchedule(command.by) if command.via == "schedule" else FromWebhook(command.by),
            chain=chain_id(self.work.room, seq),
            starter=command.by if command.authorised else None,
            is_kept_consultative=not command.authorised,
        )

    def _add_payload(self, command: Fire, call: Call) -> None:
        """As a system line, it is always delivered as data, and nobody reads mentions in it."""
        heading = line("webhook-payload")
        self.transcript.append(
            kind="system",
            author="system",
            text=f"{words(heading)}\n{command.payload}",
            line=heading,
            chain=call.chain,
            files=[replace(file, seq=self.transcript.next_seq) for file in command.files],
        )

"""A person's message: sending it, and taking it back."""

from collections import deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from actors.deletions import is_deleted
from actors.kinds import ProjectRoom
from actors.lines import reason
from actors.records import Message
from actors.room.commands import MAX_MESSAGE, MessageWithdrawn, Post, Posted, WithdrawMessage
from actors.room.members import Members
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.slow_work import SlowWork
from actors.room.steering import Steering
from actors.room.steps import Steps
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.rules.calling import Reach, person_calls
from actors.rules.slash_commands import command_in, members_who_run_command
from protocol.errors import Conflict, NotFound, Overloaded, Refusal, TooLarge
from protocol.rules import Rule

MAX_RATE = 3000  # messages of one person in one room, in a minute


def _stored_key(person: str, key: str) -> str:
    """Each person has keys of their own, so nobody can block or withdraw another's message."""
    return f"{person} {key}"


def _receipt(message: Message, unknown: list[str], rev: int) -> Posted:
    return Posted(message.seq, message.chain, message.recipients, unknown, f"{rev}.{message.seq - 1}")


@dataclass
class Talking:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    steps: Steps
    turns: Turns
    queue: Queue
    slow_work: SlowWork
    steering: Steering
    _times_of_latest_messages: dict[str, deque[float]] = field(default_factory=dict)  # by person

    def post(self, command: Post) -> Posted:
        key = _stored_key(command.by, command.key) if command.key else None
        if key and (earlier := self.transcript.message_with_key(key)):
            if earlier.text != command.text and not is_deleted(earlier):
                raise Conflict(
                    "that key was used for message {seq}, which has another text",
                    code="key-reused",
                    seq=earlier.seq,
                )
            return _receipt(earlier, [], 0)
        if key and self.transcript.is_key_withdrawn(key):
            raise Conflict("the message with that key was withdrawn before it arrived", code="key-withdrawn")
        self._check(command)
        reach = self._whom_message_calls(command)
        commanded = members_who_run_command(command.text, reach.recipients)
        if reach.recipients:
            self.queue.check_there_is_space()
        self._count_against_rate(command.by)
        call = self.queue.call_by_person(command.by, self.transcript.next_seq)
        message = self.transcript.append(
            kind="human",
            author=command.by,
            text=command.text,
            authority=command.by,
            chain=call.chain,
            reply_to=command.reply_to,
            recipients=reach.recipients,
            files=[replace(file, seq=call.seq) for file in command.files],
            key=key,
        )
        self.transcript.note_mentions_of_people(message, reach.people)
        self.steps.refill()
        for handle in reach.recipients:
            if handle in commanded and self._takes_as_command(handle, command):
                self.queue.enqueue(handle, [replace(call, runs_command=True)])
                continue
            turn = self.queue.enqueue(handle, [call])
            if command.now:
                self.steering.send_new_call_now(turn, call)
        return _receipt(message, [] if commanded else reach.unknown, self.work.tally.rev)

    def _takes_as_command(self, handle: str, post: Post) -> bool:
        """Usually the engine decides whether it knows the name, since the room's list of them may be old.

        A message that is sent now cannot wait for that: "/tmp is the wrong path" must reach the running turn.
        """
        project = self.work.directory.projects[self.members[handle].project]
        if "commands" not in project.abilities:
            return False
        if not (post.now and self.turns.running_for(handle)):
            return True
        command = command_in(post.text)
        return command is not None and any(known.name == command.name for known in project.commands)

    def _check(self, command: Post) -> None:
        if not self.settings.kind.is_conversation:
            raise Refusal(
                "a task queue takes tasks, not messages: use `otagh task add`",
                code="task-queue-takes-no-messages",
            )
        chat = ProjectRoom.named(self.work.room)
        if chat and not self.work.directory.projects[chat.project].runner:
            raise Refusal(
                "{project} is a cloud project: it has no runner, so nothing can answer",
                code="cloud-project-cannot-answer",
                project=chat.project,
            )
        if not command.text.strip() and not command.files:
            raise Refusal("the message is empty", code="message-empty", field="text")
        if len(command.text) > MAX_MESSAGE:
            raise TooLarge(
                "a message holds at most {limit:,} characters: attach longer text as a file",
                code="message-too-long",
                limit=MAX_MESSAGE,
                field="text",
            )

    def _whom_message_calls(self, command: Post) -> Reach:
        answered = None
        if command.reply_to is not None and not (answered := self.transcript.message(command.reply_to)):
            raise NotFound(
                "{room} has no message {seq}", code="no-message", room=self.work.room, seq=command.reply_to
            )
        people = self.work.directory.people
        return person_calls(
            command.text,
            answered,
            self.settings.current,
            self.members.handles,
            people,
            self.slow_work.find_mentions,
        )

    def _count_against_rate(self, person: str) -> None:
        times = self._times_of_latest_messages.setdefault(person, deque(maxlen=MAX_RATE))
        if len(times) == MAX_RATE and self.work.now < times[0] + 60:
            raise Overloaded(
                "you have sent {limit:,} messages to {room} in a minute: wait a little",
                code="message-rate",
                limit=MAX_RATE,
                room=self.work.room,
            )
        times.append(self.work.now)

    def withdraw_message(self, command: WithdrawMessage) -> MessageWithdrawn:
        """For a writer who cannot know whether the message arrived. Asking again gives the same answer."""
        key = _stored_key(command.by, command.key)
        message = self.transcript.message_with_key(key)
        if not message:
            self.transcript.mark_key_withdrawn(key)
            return MessageWithdrawn(None, [], [])
        seq = message.seq
        withdrawn = set(self.transcript.withdrawn_calls_after(seq - 1).get(seq, ()))
        withdrawn |= {turn.member for turn in self.turns.waiting() for call in turn.calls if call.seq == seq}
        why = reason(Rule.WITHDRAWN, "withdrawn", person=command.by)
        self.queue.cancel_calls(lambda _, call: call.seq == seq, why)
        went_to = [handle for handle in message.recipients if handle not in withdrawn]
        return MessageWithdrawn(seq, sorted(withdrawn), went_to)

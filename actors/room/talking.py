"""A person's message."""

from collections import deque

from msgspec.structs import replace

from actors.records import Message
from actors.room import queue, steps
from actors.room.commands import MAX_MESSAGE, Post, Posted, own_room_settings
from actors.room.state import RoomState
from actors.rules.calling import person_calls
from protocol.errors import Conflict, NotFound, Overloaded, Refusal, TooLarge

MAX_WAITING = 1000  # calls in one room that no turn has taken up yet
MAX_RATE = 3000  # messages of one person in one room, in a minute


def post(room: RoomState, command: Post) -> Posted:
    key = command.key and f"{command.by} {command.key}"
    if key and (earlier := room.store.message_by_key(room.name, key)):
        if earlier.text != command.text:
            raise Conflict(f"that key was used for message {earlier.seq}, which has another text")
        return _receipt(earlier, [], 0)
    answered = room.store.message(room.name, command.reply_to) if command.reply_to is not None else None
    _check(room, command, answered)
    reach = person_calls(command.text, answered, room.settings, room.members, room.directory.people)
    if reach.recipients:
        check_space(room)
    written = room.written.setdefault(command.by, deque(maxlen=MAX_RATE))
    if len(written) == MAX_RATE and room.now < written[0] + 60:
        raise Overloaded(f"you have sent {MAX_RATE:,} messages to {room.name} in a minute: wait a little")
    written.append(room.now)
    call = queue.call_by(room, command.by, room.tally.seq + 1)
    message = room.append(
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
    steps.refill(room)
    for handle in reach.recipients:
        queue.enqueue(room, handle, [replace(call)])
    return _receipt(message, reach.unknown, room.tally.rev)


def check_space(room: RoomState) -> None:
    if sum(len(turn.calls) for turn in room.in_state("queued")) >= MAX_WAITING:
        raise Overloaded(f"{MAX_WAITING} calls are waiting in {room.name}: let them run, or press Stop")


def _check(room: RoomState, command: Post, answered: Message | None) -> None:
    if room.settings.kind == "tasks":
        raise Refusal("a task queue takes tasks, not messages: use `otagh task add`")
    if (own := own_room_settings(room.name)) and not room.directory.projects[own[1]].runner:
        raise Refusal(f"{own[1]} is a cloud project: it has no runner, so nothing can answer")
    if not command.text.strip() and not command.files:
        raise Refusal("the message is empty")
    if len(command.text) > MAX_MESSAGE:
        raise TooLarge(f"a message holds at most {MAX_MESSAGE:,} characters: attach longer text as a file")
    if command.reply_to is not None and not answered:
        raise NotFound(f"{room.name} has no message {command.reply_to}")


def _receipt(message: Message, unknown: list[str], rev: int) -> Posted:
    return Posted(message.seq, message.chain, message.recipients, unknown, f"{rev}.{message.seq - 1}")

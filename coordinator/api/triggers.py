"""What the routes of schedules and of webhooks share: who sees or changes one, and what a new one needs."""

import asyncio
from typing import Annotated, TypeVar

from msgspec import Meta

from actors.rules.calling import person_calls
from coordinator.api.guard import visible
from coordinator.api.routing import Visit
from coordinator.triggers.records import Trigger
from protocol.errors import Conflict, Forbidden, NotFound, Refusal, TooLarge

T = TypeVar("T", bound=Trigger)

MAX_TRIGGERS = 50  # schedules in one room, and as many webhooks
MAX_INSTRUCTION = 20_000  # characters

Instruction = Annotated[str, Meta(max_length=MAX_INSTRUCTION)]


def visible_triggers(visit: Visit, kind: type[T]) -> list[T]:
    triggers = visit.core.store.select(kind, "ORDER BY id")
    seen = {room for room in {each.room for each in triggers} if visible(visit.core, visit.person, room)}
    return [each for each in triggers if each.room in seen]


def find_trigger(visit: Visit, kind: type[T], owner_may: bool) -> T:
    """It acts in its maker's name, so nobody else may change what it does. The owner may end or pause it."""
    found = next(iter(visit.core.store.select(kind, "WHERE id = ?", visit["id"])), None)
    if not found or not visible(visit.core, visit.person, found.room):
        raise NotFound("no schedule or webhook has the id {id}", code="no-trigger", id=visit["id"][:100])
    if found.person != visit.person.name and not (owner_may and visit.person.owner):
        raise Forbidden(
            "that acts in the name of {person}, so only they may do this",
            code="not-your-trigger",
            person=found.person,
        )
    return found


def check_room_takes(visit: Visit, kind: type[Trigger]) -> None:
    room = visit.room
    if not room.behaviour.is_conversation or room.archived:
        raise Conflict("{room} takes no messages", code="room-takes-no-messages", room=room.name)
    if len(visit.core.store.select(kind, "WHERE room = ?", room.name)) >= MAX_TRIGGERS:
        raise TooLarge(
            "a room has at most {limit} schedules and {limit} webhooks",
            code="too-many-triggers",
            limit=MAX_TRIGGERS,
        )


async def check_instruction(visit: Visit, room_name: str, text: str) -> None:
    """Nobody will be there to see that it reached no one, so a mistyped handle is refused now."""
    if not text.strip():
        raise Refusal("write the message that is to be posted", code="no-instruction", field="text")
    room, store = visible(visit.core, visit.person, room_name), visit.core.store
    assert room
    handles = [member.handle for member in store.members(room.name)]
    reach = await asyncio.to_thread(person_calls, text, None, room, handles, visit.core.directory.people)
    if reach.unknown and not reach.recipients:
        raise Refusal(
            "that would call nobody: @{handle} is no member of {room}",
            code="instruction-calls-nobody",
            handle=reach.unknown[0],
            room=room.name,
            field="text",
        )

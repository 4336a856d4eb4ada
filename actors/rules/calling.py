"""Whom a message calls. The preview and the real delivery both ask here."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from actors.records import Message, Room
from actors.rules.mentions import Mentions, find_mentions
from actors.rules.names import fold

MentionFinder = Callable[[str, Collection[str]], Mentions]


class Reach(NamedTuple):
    recipients: list[str]
    unknown: list[str]


def person_calls(
    text: str,
    answered: Message | None,
    room: Room,
    handles: Collection[str],
    people: Iterable[str],
    find: MentionFinder = find_mentions,
) -> Reach:
    if not room.behaviour.calls_by_mention:
        return Reach(list(handles), [])
    found = find(text, handles)
    called = found.handles
    if found.everyone:
        called = sorted(handles, key=lambda handle: handle == room.moderator)
    if answered and answered.kind == "terminal" and answered.author in handles:
        called = list(dict.fromkeys([*called, answered.author]))
    if not called and room.moderator:
        called = [room.moderator]
    return Reach(called, _strangers(found.unknown, people))


def terminal_calls(
    text: str,
    author: str,
    room: Room,
    handles: Collection[str],
    people: Iterable[str],
    find: MentionFinder = find_mentions,
) -> Reach:
    if not room.behaviour.calls_by_mention:
        return Reach([], [])
    found = find(text, handles)
    return Reach([handle for handle in found.handles if handle != author], _strangers(found.unknown, people))


def _strangers(names: list[str], people: Iterable[str]) -> list[str]:
    """Naming a person calls nobody, and is no mistake."""
    known = {fold(person) for person in people} if names else ()
    return [name for name in names if fold(name) not in known]

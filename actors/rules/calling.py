"""Decides whom a message calls. The preview uses this too, so it always agrees with the delivery."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from actors.records import Message, Room
from actors.rules.mentions import Mentions, find_mentions
from actors.rules.names import fold

MentionFinder = Callable[[str, Collection[str]], Mentions]


class Reach(NamedTuple):
    recipients: list[str]
    unknown: list[str]
    people: list[str]  # those whom it mentions, which starts no turn


def person_calls(
    text: str,
    answered: Message | None,
    room: Room,
    handles: Collection[str],
    people: Iterable[str],
    find: MentionFinder = find_mentions,
) -> Reach:
    if not room.behaviour.calls_by_mention:
        return Reach(list(handles), [], [])
    found = find(text, handles)
    called = found.handles
    if found.everyone:
        called = sorted(handles, key=lambda handle: handle == room.moderator)
    if answered and answered.kind == "terminal" and answered.author in handles:
        called = list(dict.fromkeys([*called, answered.author]))
    if not called and room.moderator:
        called = [room.moderator]
    return _reach(called, found.unknown, people)


def terminal_calls(
    text: str,
    author: str,
    room: Room,
    handles: Collection[str],
    people: Iterable[str],
    find: MentionFinder = find_mentions,
) -> Reach:
    if not room.behaviour.calls_by_mention:
        return Reach([], [], [])
    found = find(text, handles)
    return _reach([handle for handle in found.handles if handle != author], found.unknown, people)


def _reach(called: list[str], other_names: list[str], people: Iterable[str]) -> Reach:
    """A name that is no member's is either a person's or a mistake."""
    if not other_names:
        return Reach(called, [], [])
    known = {fold(person): person for person in people}
    unknown = [name for name in other_names if fold(name) not in known]
    return Reach(called, unknown, [known[fold(name)] for name in other_names if fold(name) in known])

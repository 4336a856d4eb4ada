"""Which messages ask an engine to run one of its commands or skills (command)."""

import re
from typing import NamedTuple

from actors.rules.names import EVERYONE, fold
from protocol.errors import Refusal

# A path such as /etc/hosts is no command, since a name ends at white space.
_COMMAND = re.compile(r"\s*+((?:[@＠]\S++\s++){0,12})(/([\w:.-]{1,100})(?:\s.*)?)", re.DOTALL)

# These commands are refused, because each would defeat a rule. Their aliases are listed with them.
_FORGETS = ("clear", "reset", "new")  # the room would go on counting on a memory that is gone
_REPEATS = ("loop", "proactive", "schedule", "goal")  # its work would come back after a Stop
_TUNES = ("model", "effort", "config", "settings")  # only the owner chooses these; /config sets a model too
REFUSED = frozenset({*_FORGETS, *_REPEATS, *_TUNES})


class SlashCommand(NamedTuple):
    mentions: list[str]  # folded, without their @
    name: str
    text: str  # from the slash to the end of the message


def command_in(message: str) -> SlashCommand | None:
    if "/" not in message or not (found := _COMMAND.fullmatch(message)):
        return None
    return SlashCommand([fold(word[1:]) for word in found[1].split()], found[3], found[2].rstrip())


def members_who_run_command(message: str, recipients: list[str]) -> list[str]:
    """Returns the recipients that run the message as a command, or raises if the command is refused.

    A member that is mentioned only in the command's arguments gets the message as ordinary text.
    """
    if not (command := command_in(message)):
        return []
    if not command.mentions:
        members = recipients if len(recipients) == 1 else []
    elif any(name in EVERYONE for name in command.mentions):
        members = recipients
    else:
        members = [handle for handle in recipients if fold(handle) in command.mentions]
    if members:
        _check_is_allowed(command.name.lower())
    return members


def _check_is_allowed(name: str) -> None:
    if name in _FORGETS:
        raise Refusal(
            "/{name} is not run in a room: use Fresh start (`otagh member reset`), or /compact",
            code="command-forgets",
            name=name,
        )
    if name in _REPEATS:
        raise Refusal(
            "/{name} is not run in a room, since Stop cannot end it: use a schedule (`otagh schedule add`)",
            code="command-repeats",
            name=name,
        )
    if name in _TUNES:
        raise Refusal(
            "/{name} is not run in a room: the owner sets it in the member list (`otagh member set`)",
            code="command-tunes",
            name=name,
        )

"""A call is a request that a member answer. What it may do follows from its origin.

To add an origin, add a class here, and say in `actors.rules.authority.authority` what it confers.
"""

from typing import ClassVar

from msgspec import Struct

from actors.ids import ChainId
from protocol.rules import Rule


class BaseOrigin(Struct, frozen=True, omit_defaults=True):
    caller: str

    # Somebody is waiting for the answer. So no brake holds the call, the moderator does
    # not wait for others before it answers, and the call leads the calls that it merges with.
    is_person_speaking: ClassVar[bool] = False

    @property
    def is_question(self) -> bool:
        """A terminal made the call with the `ask` tool, and may be waiting for the answer."""
        return False

    counts_against_turn_cap: ClassVar[bool] = True

    @property
    def commander(self) -> str | None:
        """The person who asked for the call. If they lose the right to command, it is cancelled."""
        return None

    @property
    def label(self) -> str:
        """How a prompt names the caller."""
        return f"@{self.caller}"


class InPersonsName(BaseOrigin, frozen=True):
    """A call that starts a chain. Its caller is the person on whose right to command it rests."""

    counts_against_turn_cap: ClassVar[bool] = False

    @property
    def commander(self) -> str:
        return self.caller


class FromPerson(InPersonsName, frozen=True, tag="person"):
    """A person's message, Go or task."""

    is_person_speaking: ClassVar[bool] = True

    @property
    def label(self) -> str:
        return self.caller


class FromSchedule(InPersonsName, frozen=True, tag="schedule"):
    @property
    def label(self) -> str:
        return f"a schedule of {self.caller}"


class FromWebhook(InPersonsName, frozen=True, tag="webhook"):
    """Its call has a starter, and so carries authority, only if its maker chose that in the panel."""

    @property
    def label(self) -> str:
        return f"a webhook of {self.caller}"


class FromTerminal(BaseOrigin, frozen=True, tag="terminal"):
    """A terminal's mention, card or Go, with what was true of that terminal when it called."""

    turn: str | None = None  # the turn in which it called
    answering: list[int] = []  # the messages that had called that turn
    is_moderator: bool = False
    has_full_authority: bool = False
    is_asking: bool = False

    @property
    def is_question(self) -> bool:
        return self.is_asking


class FromEngine(BaseOrigin, frozen=True, tag="engine"):
    """Nobody called: background work ended, or a wake-up fired, and the engine began a turn."""


Origin = FromPerson | FromSchedule | FromWebhook | FromTerminal | FromEngine


class Call(Struct, frozen=True, kw_only=True, omit_defaults=True):
    seq: int  # the message that made it
    at: float
    origin: Origin
    chain: ChainId
    starter: str | None  # the person who started the chain
    card: str | None = None  # set if this call is the Go for that card
    runs_command: bool = False  # its message is a person's `/name arguments` for this member
    depth: int = 1
    # A consultative webhook began the chain. Outsiders wrote its payload, so full authority does not apply.
    is_kept_consultative: bool = False

    # Continue changes these three.
    depth_counted_from: int = 0
    allowance_number: int = 0  # which of its chain's allowances of turns it draws on
    waived_brakes: list[Rule] = []

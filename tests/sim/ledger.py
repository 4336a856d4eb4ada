"""The oracle's own account of the world. It imports nothing of the product's rules."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Chain:
    starter: str | None
    consultative: bool = False  # a webhook that has no authority began it
    counted: list = field(default_factory=list)  # terminals' turns since its start, or its last Continue


@dataclass(eq=False)
class Call:
    seq: int
    member: str
    caller: str
    at: float
    chain: Chain
    person: bool = False
    trigger: bool = False  # a schedule or a webhook made it, and `caller` is its maker
    chair: bool = False  # its caller was the moderator
    full: bool = False  # and had full authority
    card: str | None = None
    depth: int = 1  # since the chain's start, or its last Continue
    group: frozenset = frozenset()  # the messages that had called its caller
    asker: "Run | None" = None  # the run that made this call with the ask tool
    owed: int = 1  # turns that it may still have
    released: bool = False
    void: bool = False  # a Stop or a removal has ended it
    excused: bool = False  # at some time a rule allowed it to be dropped


@dataclass
class Steps:
    """One allowance of full authority."""

    size: int
    used: int = 0


@dataclass(eq=False)
class Run:
    id: str
    room: "Room"
    member: str
    project: str
    runner: str
    authorised: bool
    chain: Chain
    depth: int = 1
    calls: list = field(default_factory=list)
    backer: str | None = None  # on whose authority; None is full authority, or none
    steps: Steps | None = None  # the allowance that pays for it
    own: bool = False
    start: Any = None
    lap: list = field(default_factory=list)
    turn_cap: int | None = None  # None if no cap applied to it
    given: list = field(default_factory=list)
    again: frozenset = frozenset()  # what a Retry may bring a second time
    upto: int = 0
    ends_at_command: bool = False
    engine: Any = None
    text: str = ""
    mentions: list = field(default_factory=list)
    outcome: str | None = None  # as its engine ended it
    tools: list = field(default_factory=list)  # each finished call, and whether it failed
    replies: int = 0
    stopped: bool = False
    closed: bool = False  # the room has shown its end
    placeless: bool = False  # Continue let it past the concurrency cap, or it was cut off, or it asked
    given_up: int | None = None  # how many hellos its runner had said by then
    ended_badly: bool = False  # the room shows it as failed or interrupted
    unbacked_at_change: int | None = None  # its end came after this change of rights had taken its authority
    forgotten: bool = False  # its runner has lost its journal since


@dataclass(eq=False)
class Member:
    project: str
    session: str
    seen: int  # the last message that it was given, or that came before it joined
    given_during_turn: set = field(default_factory=set)
    unsure: bool = False  # nobody can know whether its last prompt arrived
    taken_over: bool = False


@dataclass
class Said:
    author: str | None  # if a terminal
    authority: str | None
    given_to: list = field(default_factory=list)  # the runs that were waiting for it as an answer


class Room:
    def __init__(self, name, clock):
        self.name, self.clock = name, clock
        self.kind = name.partition(".")[0] if "." in name else "room"
        self.settings = None
        self.is_deleted = False
        self.moderator, self.full = None, False
        self.members, self.said, self.calls, self.cards = {}, {}, {}, {}
        self.turns = {}  # the live ones, as the room shows them
        self.withdrawn = set()  # (message, member), for calls that were cancelled before they arrived
        self.withdrawn_before = set()
        self.texts, self.deleted = (
            {},
            {},
        )  # by message: its text, and the text that it had until it was deleted
        self.begun = set()  # (message, member), for calls whose turn the room has heard begin
        self.regrouped = {}  # when each turn last gained or lost a call
        self.runs = []  # those that the room has not closed
        self.steps = Steps(0)
        self.shown_steps = self.shown_before = 0
        self.last = self.last_before = 0  # "before" is before the latest commit
        self.tokens = {}  # by day

    @property
    def day(self):
        return int(self.clock() // 86400)

    def spent(self):
        return self.tokens.get(self.day, 0)

    def refill(self):
        self.steps = Steps(self.settings.turn_cap)

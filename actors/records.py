"""What the coordinator keeps on disk. A new field needs a default, so that older rows still load."""

from typing import Literal

from msgspec import Struct, field

from protocol.frames import File, Kind, Mode, Usage
from protocol.rules import Rule

TurnState = Literal["queued", "held", "running", "done", "interrupted", "failed", "cancelled"]
Choice = Literal["assign", "record", "reject"]

LIVE = ("queued", "held", "running")


class Record(Struct, kw_only=True):
    pass


class Person(Record, kw_only=True):
    name: str
    owner: bool = False
    commands: bool = False
    projects: list[str] = []
    removed: bool = False  # the name stays taken, since old messages carry its authority


class Runner(Record, kw_only=True):
    name: str
    key: str | None  # None once revoked
    journal: str = ""
    rooms: bool = False
    chats: bool = False
    offers: list[str] = []


class Project(Record, kw_only=True):
    name: str
    runner: str | None = None  # a cloud project has none
    path: str = ""
    engine: str = ""
    abilities: list[str] = []  # the engine's, as its runner names them
    quota_used: float = 0.0
    quota_resets_at: float = 0.0


class Room(Record, kw_only=True):
    """A room's settings. A project's direct chat and its task queue are rooms too, of one member."""

    name: str
    kind: Kind = "room"
    title: str = ""
    topic: str = ""
    rules: str = ""
    moderator: str | None = None
    full: bool = False
    staff: list[str] = []
    turn_cap: int = 8
    depth_cap: int = 3
    concurrency_cap: int = 3
    budget_tokens: int | None = None
    budget_cost: float | None = None
    archived: bool = False


class Tally(Record, kw_only=True):
    """A room's counters, apart from its settings because they change at every commit."""

    room: str
    seq: int = 0  # the last message
    rev: int = 0  # the last commit
    steps: int = 0
    allowance: int = 0  # counts the refills and Stops, each of which replaces the steps
    told: bool = False  # the room has been told that no step is left


class Member(Record, kw_only=True):
    room: str
    handle: str
    project: str
    session: str
    role: str = ""
    model: str | None = None
    effort: str | None = None
    runner: str | None = None  # where this session has run, if it has
    epoch: int = 0
    cursor: int = 0  # the last message that it was given
    unsure: int = 0  # from this message to the cursor, its engine may not have kept what it was given
    since: int = 0  # where the cursor stood when this session began
    started: bool = False  # a turn has reached this session's engine
    recap: bool = False  # its memory was lost, so the next turn opens with a recap
    background: bool = False  # its last turn left background work or a wake-up
    backers: list[str | None] = []  # on whose authority that work may rest; None is full authority


class Line(Struct, frozen=True):
    """Something that the product says, as a key of `actors.lines`, to be shown in any language."""

    key: str
    args: dict[str, str | int] = {}


class Message(Record, kw_only=True, omit_defaults=True):
    room: str
    seq: int
    at: float
    kind: Literal["human", "terminal", "system"]
    author: str
    text: str
    authority: str | None = None  # the person whose authority it carried when it was written
    moderator: bool = False
    chain: str | None = None
    turn: str | None = None
    card: str | None = None
    reply_to: int | None = None
    recipients: list[str] = []
    files: list[File] = []
    activity: list[str] = []
    line: Line | None = None
    key: str | None = None


class Call(Struct, kw_only=True, omit_defaults=True):
    """A request that a member answer, with all that was true of its caller when it was made."""

    seq: int
    at: float
    caller: str
    chain: str  # ROOM/NUMBER, after the message that started it
    starter: str | None  # the person who started the chain
    person: bool = False
    moderator: bool = False
    full: bool = False
    card: str | None = None  # this call is the Go for that card
    parent: str | None = None  # the turn that made it
    answering: list[int] = []  # the messages that called that turn
    depth: int = 1
    floor: int = 0  # the depth from which the cap counts; Continue raises it
    lap: int = 0  # which allowance of turns it draws on; Continue begins a new one
    waived: list[Rule] = []


class Step(Struct, frozen=True):
    at: float
    state: TurnState
    rule: Rule
    line: Line


class Turn(Record, kw_only=True):
    id: str
    room: str
    member: str
    project: str
    created: float
    calls: list[Call]
    state: TurnState = "queued"
    story: list[Step] = []  # every decision about it; the last says why it is in this state
    rev: int = 0

    # Judged again at each try, and fixed when it starts.
    lead: Call
    mode: Mode = "consultative"
    mode_rule: Rule = Rule.CONSULTATIVE
    on_behalf_of: str | None = None
    step: bool = False

    apart: bool = False  # no call merges into it
    line: int | None = None  # the system line whose Continue releases it
    retry_of: str | None = None
    retried: bool = False
    own: bool = False  # the engine began it

    # Set when it is sent to a runner.
    run: str = ""
    lap: int | None = None  # the allowance that it drew on; None if it did not count
    allowance: int = 0  # that of the step which it spent
    runner: str = ""
    journal: str = ""
    session: str = ""
    epoch: int = 0
    upto: int = 0  # the last message in its prompt
    started: float | None = None
    reached: bool = False
    cut_off: bool = False
    halted: Step | None = None  # why it was told to stop
    abandoned: bool = False  # closed without its runner's word, which may still come
    answers: dict[str, str] = {}  # by tool call, so that a repeated call acts once

    ended: float | None = None
    reply: int | None = None
    usage: Usage = field(default_factory=Usage)

    @property
    def rule(self) -> Rule:
        return self.story[-1].rule if self.story else self.mode_rule

    @property
    def executing(self) -> bool:
        return self.state == "running" and self.mode == "authorised"


class Halt(Record, kw_only=True):
    """A Stop that its runner has yet to confirm."""

    room: str
    session: str
    runner: str
    epoch: int
    runs: list[str]
    announce: bool


class Card(Record, kw_only=True):
    id: str
    room: str
    kind: Literal["run", "task"]
    member: str
    project: str
    turn: str
    created: float
    state: Literal["pending", "approved", "rejected", "expired"] = "pending"
    rev: int = 0
    tool: str = ""
    action: str = ""
    reason: str = ""
    title: str = ""
    description: str = ""
    offered: bool = False  # the room made it, in place of a consultative turn
    decided_by: str | None = None
    choice: Choice | None = None
    task: str | None = None


class Task(Record, kw_only=True):
    id: str
    project: str
    title: str
    description: str
    person: str
    created: float
    state: Literal["inbox", "assigned", "taken", "dropped"]  # once taken, its turn has the state
    turn: str | None = None
    room: str | None = None
    card: str | None = None


class Upload(Record, kw_only=True):
    id: str
    room: str
    person: str
    created: float
    file: File


class Credential(Record, kw_only=True):
    id: str
    digest: str  # of the secret, which is never kept
    kind: str  # see `coordinator.credentials`
    subject: str
    label: str = ""
    created: float
    expires: float | None = None


class Password(Record, kw_only=True):
    person: str
    hash: str


class Secret(Record, kw_only=True):
    project: str
    name: str
    sealed: bytes


class Spending(Record, kw_only=True):
    """Added to the member's total for that day."""

    room: str
    member: str
    day: str
    usage: Usage
    turns: int = 1

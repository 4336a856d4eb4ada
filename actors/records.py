"""What the coordinator keeps on disk, but for turns, which are in `actors.turn`.

A new field needs a default, so that older rows still load.
"""

from typing import Literal

from msgspec import Struct

from actors.ids import ChainId
from actors.kinds import KINDS, ProjectRoom, RoomKind
from protocol import frames
from protocol.changes import Trouble, WorktreeStatus
from protocol.commands import Context, EngineCommand
from protocol.frames import Entry, File, Kind, Usage, Window
from protocol.questions import Question
from protocol.rules import Rule

Choice = Literal["assign", "record", "reject"]
Via = Literal["schedule", "webhook"]
CardKind = Literal["run", "task", "question", "plan", "permission"]
CardState = Literal["pending", "approved", "rejected", "expired"]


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
    process: str = ""  # new each time that the runner starts
    rooms: bool = False
    chats: bool = False
    offers: list[str] = []

    def can_run(self, project: str, kind: RoomKind) -> bool:
        commands = {"room_command": self.rooms, "chat_command": self.chats}
        return commands[kind.runner_command] and project in self.offers


class Project(Record, kw_only=True):
    name: str
    runner: str | None = None  # a cloud project has none
    path: str = ""
    engine: str = ""
    abilities: list[str] = []  # the engine's, as its runner names them
    commands: list[EngineCommand] = []  # the engine's, for the composer to complete
    tasks_in_worktrees: bool = False
    trouble: Trouble | None = None
    quota_used: float = 0.0
    quota_resets_at: float = 0.0
    weekly_quota: Window = Window()
    limit_spent_until: float = 0.0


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

    @property
    def behaviour(self) -> RoomKind:
        return KINDS[self.kind]

    @classmethod
    def of_project(cls, room: ProjectRoom) -> "Room":
        return cls(name=room.name, kind=room.kind.name, title=room.project)


class Tally(Record, kw_only=True):
    """A room's counters. They are kept apart from its settings because they change at every commit."""

    room: str
    seq: int = 0  # the last message
    rev: int = 0  # the last commit
    steps: int = 0
    step_allowance_number: int = 0  # rises at each refill and each Stop, which both replace the steps
    told_no_step_is_left: bool = False
    last_withdrawn_message: int = 0
    mentions_of_people: dict[str, list[int]] = {}  # for each person, the latest messages that mention them
    working_chains: list[ChainId] = []  # every other chain is at rest


class Takeover(Struct, frozen=True):
    """A person has a member's session open in their own terminal."""

    id: str
    person: str
    workspace: str = ""  # which it holds, as an authorised turn would


class Member(Record, kw_only=True, omit_defaults=True):
    room: str
    handle: str
    project: str
    session: str
    role: str = ""
    model: str | None = None
    effort: str | None = None
    worktree: bool = False  # it works in a git worktree of its own, which is named after its handle
    runner: str | None = None  # where this session has run, if it has
    epoch: int = 0
    cursor: int = 0  # the last message that it was given
    first_doubtful_message: int = 0  # from here to the cursor, its engine may not have kept what it got
    given_during_turn: list[int] = []  # later messages that it has had already, such as the answer to an ask
    cursor_at_session_start: int = 0
    # The first and the last message that this session has had from `history` or in a recap.
    looked_up: tuple[int, int] | None = None
    has_memory: bool = False  # a turn has reached this session's engine
    context: Context | None = None  # at the end of its last turn
    copy_of: str | None = None  # the Claude Code session whose copy this one begins as
    takeover: Takeover | None = None
    needs_recap: bool = False  # its memory was lost, so the next turn opens with a recap
    needs_files_again: bool = False  # its room was archived, which took the files off its runner
    has_background_work: bool = False  # its last turn left background work or a wake-up
    # The people on whose authority that work may rest. None stands for full authority.
    background_authorities: list[str | None] = []


class Wording(Struct, frozen=True):
    """Something that the product says, as a key of `actors.lines`, to be shown in any language."""

    key: str
    args: dict[str, str | int] = {}


class Reason(Struct, frozen=True):
    """The rule that decided something, and how that is put to people."""

    rule: Rule
    line: Wording


class Message(Record, kw_only=True, omit_defaults=True):
    room: str
    seq: int
    at: float
    kind: Literal["human", "terminal", "system"]
    author: str
    text: str
    via: Via | None = None  # set if a person's message was posted for them
    authority: str | None = None  # the person whose authority it carried when it was written
    moderator: bool = False
    chain: str | None = None
    turn: str | None = None
    card: str | None = None
    reply_to: int | None = None
    recipients: list[str] = []
    files: list[File] = []
    activity: list[str] = []  # the outline: a line for each of its turn's first tool calls
    line: Wording | None = None
    key: str | None = None


class ActivityEntry(Record, kw_only=True):
    """It takes the place of the stored entry of its number only while that one is running."""

    turn: str
    room: str
    entry: Entry


class ActivityOfTurn(Record, kw_only=True):
    """To drop this is to drop every entry of the turn."""

    turn: str


class WithdrawnCall(Record, kw_only=True):
    """The call that this message made to this member was cancelled before the member got it."""

    room: str
    seq: int
    member: str


class WithdrawnKey(Record, kw_only=True):
    """Its writer took back the message with this key before it arrived, so it is refused if it does."""

    room: str
    key: str


class StopOrder(Record, kw_only=True):
    """A Stop that its runner has yet to confirm."""

    room: str
    session: str
    runner: str
    epoch: int
    runs: list[str]
    announce: bool  # a person pressed Stop, so the room is told of the confirmation

    @property
    def frame(self) -> frames.Stop:
        return frames.Stop(self.room, self.session, self.epoch, self.runs)


class Card(Record, kw_only=True):
    id: str
    room: str
    kind: CardKind
    member: str
    project: str
    turn: str
    created: float
    state: CardState = "pending"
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
    # Only for the kinds for which a turn waits. A plan is in `description`.
    seq: int = 0  # the message that shows the card
    questions: list[Question] = []
    answers: list[str] = []  # a late answer is not here, but in a message of its own
    awaited_as: str | None = None  # the id of the engine's request, for as long as the turn waits
    was_decided_in_time: bool = False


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

    @property
    def text(self) -> str:
        return f"{self.title}\n\n{self.description}".strip()


class Worktree(Record, kw_only=True):
    """A worktree as its runner last described it. It outlives its member, until it is merged or discarded."""

    room: str
    name: str  # its member's handle, or the id of a task's turn
    project: str
    standing: WorktreeStatus


class Diff(Record, kw_only=True):
    room: str
    name: str  # a turn's id, or a worktree's name as below
    packed: bytes  # see `protocol.changes.pack`

    @staticmethod
    def name_for_worktree(worktree: str) -> str:
        return f"worktree.{worktree}"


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
    # The runner and the path that it belongs to. None until the project has a folder.
    folder: tuple[str, str] | None = None


class Spending(Record, kw_only=True):
    """Added to the member's total for that day."""

    room: str
    member: str
    day: str
    usage: Usage
    turns: int = 1

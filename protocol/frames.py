"""Every frame that passes between the coordinator and a runner.

Any frame may be lost with its connection, or arrive twice. A *run* is one delivery of a turn to a runner:
the runner gives each run exactly one outcome, and answers a repeated `Start` with that same outcome.
"""

import operator
from functools import cache
from typing import Annotated, Any, Literal

import msgpack
import msgspec
from msgspec.structs import astuple

from protocol.changes import Changes, Job, JobResult, Place, Trouble, WorktreeStatus
from protocol.commands import Context, EngineCommand
from protocol.errors import TooLarge
from protocol.questions import Request, Response
from protocol.rules import Rule

VERSION = 2
MAX_FRAME = 8 << 20
MAX_REPLY = 1 << 20  # bytes of UTF-8; the runner cuts the middle out of a longer reply, and says so
MAX_OUTLINE = 200  # tool calls that a reply lists, each in a line; its turn's activity has them all
MAX_WARNINGS = 10  # of one run
MAX_FILE = 100 << 20
MAX_ATTACHMENTS = 20  # of one message
CHUNK = 256 << 10  # bytes of a file in one frame
SYNC = 2 << 20  # bytes of a file between syncs: one large sync would hold up the commit of a Stop
QUICKEST_PACE = 0.04  # seconds between two portions of one run's streamed text

Mode = Literal["authorised", "consultative"]
Kind = Literal["room", "chat", "tasks"]
Outcome = Literal["done", "interrupted", "failed", "refused"]
Phase = Literal["cold", "starting", "idle", "busy", "interrupting", "closing"]


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """A part of a frame."""


class Usage(Value, frozen=True):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float = 0.0  # US dollars

    def __post_init__(self) -> None:
        # An engine's word is stored and summed. Nonsense counts as nothing, and the reply still arrives.
        for name in self.__struct_fields__:
            if not 0 <= getattr(self, name) <= 10**15:
                msgspec.structs.force_setattr(self, name, 0)

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(operator.add, astuple(self), astuple(other)))

    def beyond(self, counted: "Usage") -> "Usage":
        """The part of this that is not in `counted`. A difference below zero counts as nothing."""
        return Usage(*map(operator.sub, astuple(self), astuple(counted)))


Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=10**11)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Entry(Value, frozen=True):
    """One tool call or one passage of narration in a run's activity. All of it is masked."""

    number: Count  # from 1, in the order in which they began
    kind: Literal["text", "tool"]
    after: Seconds  # from the start of the run
    text: str = ""  # for a tool call, what it works on
    is_note: bool = False  # the text is the engine's or the runner's, and not the agent's
    tool: str = ""
    input: str = "{}"  # as JSON
    state: Literal["running", "ok", "failed"] = "ok"
    output: str = ""  # its end
    seconds: Seconds = 0.0
    parent: Count | None = None  # the call that started the subagent which made this one


class Totals(Value, frozen=True):
    """A run's activity so far, in numbers."""

    frames: Count = 0
    entries: Count = 0
    tools: Count = 0
    failed: Count = 0
    running: Count = 0


class Window(Value, frozen=True):
    """How much of a quota is used."""

    used: Share = 0.0
    resets_at: Seconds = 0.0


class File(Value, frozen=True):
    id: str
    seq: int  # the message that it came with
    name: str  # the sender's: shown, and never part of a path
    suffix: str  # "" or one of a few known endings such as ".png", by which engines tell an image
    size: int
    sha256: str

    @property
    def landed_name(self) -> str:
        return f"{self.seq}-{self.id}{self.suffix}"


def check_file_size(size: int) -> None:
    if size > MAX_FILE:
        raise TooLarge("a file is at most {limit} MiB", code="file-too-large", limit=MAX_FILE >> 20)


def check_file_count(count: int) -> None:
    if count > MAX_ATTACHMENTS:
        raise TooLarge(f"a message takes at most {MAX_ATTACHMENTS} files, so none of these {count} was sent")


class Offered(Value, frozen=True):
    """A project, as its runner describes it."""

    name: str
    path: str
    engine: str
    abilities: list[str] | None = None  # short keys, such as "consult"; None if the runner does not say
    tasks_in_worktrees: bool = False
    trouble: Trouble | None = None  # why it cannot work, although its runner does


class Erase(Value, frozen=True):
    """A session and its transcript, a project's entry in runner.toml, or a turn's or room's checkpoints."""

    kind: Literal["session", "project", "turn", "room"]
    name: str


class Held(Value, frozen=True):
    """Things of one room on a runner's disk, by the names that they have there."""

    room: str
    sessions: list[str]
    files: list[str]


class ActorInfo(Value, frozen=True):
    kind: str
    name: str
    state: str
    mailbox: int
    oldest: float  # seconds for which the oldest unfinished message has been there
    restarts: int
    details: dict[str, Any] = {}
    recent: list[str] = []  # this and the stack are filled only when one actor is asked for
    stack: list[str] = []


class Frame(msgspec.Struct, frozen=True, omit_defaults=True, tag=True):
    pass


class SessionFrame(Frame, frozen=True):
    """A frame between a room and one of its sessions."""

    room: str
    session: str


# From the coordinator


class Start(SessionFrame, frozen=True):
    """Run a turn now, or refuse it. A runner never queues."""

    run: str
    epoch: int
    kind: Kind
    project: str
    handle: str
    mode: Mode
    brief: str  # the standing prompt; a new one takes effect when the session has no background work
    prompt: str
    resume: bool  # an earlier turn reached this session's engine, so its memory must exist
    place: tuple[int, float]  # who gets a free place first: the lowest
    model: str | None = None
    effort: str | None = None
    files: list[File] = []
    secrets: dict[str, str] = {}  # the panel's: masked in both modes, given only to authorised work
    secrets_for: str | None = None  # the folder that they belong to; a project in another does not get them
    chain: str | None = None  # only for the runner's log
    command: str = ""  # a commander's `/name arguments`, run after the prompt if the engine has that name
    worktree: str | None = None  # the name of the worktree to work in, in place of the project's checkout
    copy_of: str | None = None  # unless it resumes, the session begins as a copy of this one


class Stop(SessionFrame, frozen=True):
    """End all of a session's work and its process, unless it has seen this epoch. Answered by `Stopped`."""

    epoch: int
    runs: list[str] = []  # each gets an outcome, even if its `Start` never came


class Check(SessionFrame, frozen=True):
    """Sent for each open run after a `Welcome`, in place of its `Start`, whose authority may be stale by now.

    A run that is open goes on. If the runner does not know the run, and is the very process that was sent
    it, the run is refused with the rule once, so that the room can judge the turn again. Any other process
    fails the run, because its journal may be an older copy.
    """

    run: str
    process: str = ""  # from the `Hello` of the runner that the `Start` was sent to


class Tune(SessionFrame, frozen=True):
    model: str | None
    effort: str | None


class CardAnswer(SessionFrame, frozen=True):
    """Ends the wait that an `NeedsPerson` with this id began."""

    run: str
    id: str
    response: Response


class SteeringMessage(Value, frozen=True):
    seq: int
    text: str  # as the engine is to get it
    files: list[File] = []


class Steer(SessionFrame, frozen=True):
    """All the messages that wait for a run's next tool boundary, in place of any earlier list.

    It is sent once the run has begun, and again after every `Welcome`. A run takes each message only once.
    """

    run: str
    messages: list[SteeringMessage]


class Ack(Frame, frozen=True):
    """This run's `Ended` is on the coordinator's disk."""

    run: str


class Stored(Frame, frozen=True):
    """This `Activity` frame is on the coordinator's disk, or is not wanted."""

    run: str
    frame: int


class ToolResult(Frame, frozen=True):
    id: str
    text: str
    error: bool = False
    files: list[File] = []  # they land before the engine gets the text


class ChunkTaken(Frame, frozen=True):
    """The answer to a `SharedChunk`. With neither an upload nor an error, it asks for the next one."""

    id: str
    upload: str | None = None
    error: str | None = None


class Chunk(Frame, frozen=True):
    file: str
    offset: int
    data: bytes
    error: str | None = None


class Sweep(Frame, frozen=True):
    """Erase these, and the text of every reply that is acknowledged. Answered by `Holdings`."""

    erase: list[Erase] = []


class Discard(Frame, frozen=True):
    """The part of a runner's `Holdings` that is no longer wanted."""

    gone: list[Held]
    archived: list[str]  # sessions that may be resumed one day, and need only their memory until then


class DoJob(Frame, frozen=True):
    """Answered by `JobDone`. Neither is sent again: what a job changes is also told in a `Report`."""

    id: str
    job: Job


class Filed(Frame, frozen=True):
    """This `Report` is on the coordinator's disk."""

    id: str


class Welcome(Frame, frozen=True):
    stops: list[Stop] = []  # no turn is sent until each is confirmed
    restored: float = 0.0  # when the coordinator last came from a backup; a change closes every session


class Rejected(Frame, frozen=True):
    """Final: the runner says why, and exits."""

    reason: str
    deleted: Sweep | None = None  # the runner was deleted, so it erases this and all else that it holds


class Unknown(Frame, frozen=True):
    """The coordinator has given this connection up. Answered by a new `Hello`."""


class Ping(Frame, frozen=True):
    """Answered at once by `Beat`."""


class Pace(Frame, frozen=True):
    """How often each run may send `Progress`. It holds until the next `Pace` or `Welcome`."""

    seconds: float = QUICKEST_PACE


class PanelSecrets(Frame, frozen=True):
    """For masking only, since another project may show one of them before this project has had a turn."""

    project: str
    secrets: dict[str, str]


class FindSession(Frame, frozen=True):
    """Asks whether this project's Claude Code has the session from which a new member is to start."""

    id: str
    project: str
    session: str
    secrets: dict[str, str]  # those from the panel, which can move Claude Code's folder


class Inspect(Frame, frozen=True):
    id: str
    name: str | None = None


# From a runner


class Offer(Frame, frozen=True):
    """What this runner can do. Sent inside `Hello`, and alone when its config changes."""

    projects: list[Offered]
    rooms: bool  # it has a room_command
    chats: bool  # it has a chat_command


class Hello(Frame, frozen=True):
    """The first frame on every connection."""

    version: int
    process: str  # new at each start, to tell a reconnection from a second runner with the same key
    journal: str  # made with the journal: a different one knows nothing of the runs sent before
    offer: Offer


class Beat(Frame, frozen=True):
    """Sent by the runner's own loop, since libzmq answers its heartbeats even while Python is stuck."""


class Own(Value, frozen=True):
    """Marks a run that the engine began by itself."""

    mode: Mode
    epoch: int


class Began(SessionFrame, frozen=True):
    """The run has reached the engine. Sent again, for each open run, after every `Welcome`."""

    run: str
    own: Own | None = None


class Progress(SessionFrame, frozen=True):
    """Streamed text. It may be dropped: `Ended` or `Activity` holds all of it."""

    run: str
    offset: int  # characters of this passage that come before `text`
    text: str = ""
    activity: list[str] = []  # new lines of the outline, each a tool's name and what it works on
    notice: str | None = None  # trouble that has not ended the turn, such as a retry; "" when it is over
    passage: int = 0  # rises when the text so far is set aside as narration


class Activity(SessionFrame, frozen=True):
    """Entries that are new or have ended. Sent until `Stored` answers it, and may come in any order.

    It may also come after `Ended`, because a subagent can outlive its turn.
    """

    run: str
    entries: list[Entry]
    totals: Totals  # `totals.frames` is this frame's number
    usage: Usage = Usage()  # all that the run has spent so far
    own: Own | None = None


class Ended(SessionFrame, frozen=True):
    """A run's one outcome. Sent until it is acknowledged.

    A refusal's rule is session-cap, background-blocks-switch or own-chain, each followed by a `Vacancy`;
    or memory-lost; or limit-waits; or fails-closed, when the engine can take no consultative turn.
    """

    run: str
    outcome: Outcome
    reached: bool  # the prompt got to the engine
    text: str = ""
    activity: list[str] = []  # the outline
    rule: Rule | None = None
    reason: str = ""
    usage: Usage = Usage()
    background: bool = False  # the session still has background work or a wake-up
    steered: list[int] | None = None  # the messages that it took; None if it knows of no `Steer`
    context: Context | None = None
    own: Own | None = None
    is_narration: bool = False  # the agent went on working after `text`, and wrote nothing more
    warnings: list[str] = []  # what weakened the run


class Stopped(SessionFrame, frozen=True):
    """Nothing of an epoch before this one is alive."""

    epoch: int


class Steered(SessionFrame, frozen=True):
    """All the messages that this run has taken so far. It may be lost, since `Ended` lists them too."""

    run: str
    messages: list[int]


class JobsEnded(SessionFrame, frozen=True):
    """Jobs that the agent had detached were ended with its session. This is sent only once."""

    jobs: list[str]


class Vacancy(SessionFrame, frozen=True):
    """What made this session refuse a run has passed."""


class Status(SessionFrame, frozen=True):
    """For display only. Sent on each change, and for each live session after every `Welcome`."""

    phase: Phase
    mode: Mode | None = None
    background: list[str] = []


class ToolCall(SessionFrame, frozen=True):
    """Sent again under the same id after every `Welcome`, until it is answered."""

    run: str
    id: str
    name: str
    arguments: dict[str, Any]
    is_given_up: bool = False  # the engine no longer waits for the answer to this ask, and works on


class NeedsPerson(SessionFrame, frozen=True):
    """The engine waits for a person. Sent again after every `Welcome`, until a `CardAnswer` comes."""

    run: str
    id: str
    request: Request


class NoLongerNeedsPerson(SessionFrame, frozen=True):
    """The engine has taken a request back. Sent again after every `Welcome`, while the run is open."""

    run: str
    id: str


class Quota(Frame, frozen=True):
    """A reading of the quotas of the account that these projects share."""

    projects: list[str]
    used: Share  # of the five-hour quota
    resets_at: Seconds
    week: Window = Window()
    spent_until: Seconds = 0.0  # the account refuses every request until then


class Commands(Frame, frozen=True):
    """The commands and skills of a project's engine. Sent when they change, and after every `Welcome`."""

    project: str
    commands: list[EngineCommand]


class Fetch(Frame, frozen=True):
    room: str
    file: str
    offset: int


class SharedChunk(Frame, frozen=True):
    """A part of a file that a terminal shares. The next is sent when `ChunkTaken` has come."""

    room: str
    session: str
    id: str
    name: str
    offset: int
    data: bytes
    is_last: bool


class Holdings(Frame, frozen=True):
    """All that rooms have on this runner's disk. Answered by `Discard`."""

    rooms: list[Held]
    erased: list[Erase] = []


class JobDone(Frame, frozen=True):
    id: str
    result: JobResult


class Report(Frame, frozen=True):
    """News of a workspace, for a room. Sent until it is `Filed`."""

    id: str
    place: Place

    @property
    def room(self) -> str:
        return self.place.room


class TurnChanged(Report, frozen=True):
    """Sent before the turn's `Ended`, unless the turn was stopped or its diff takes long."""

    turn: str
    changes: Changes
    diff: bytes  # see `protocol.changes.pack`


class Undone(Report, frozen=True):
    turns: list[str]
    by: str
    redo: bool
    files: list[str]  # the first of those that were written
    count: int


class WorktreeChanged(Report, frozen=True):
    standing: WorktreeStatus | None  # None if the worktree is gone
    diff: bytes
    act: Literal["merge", "discard"] | None = None  # what a person has just done to it
    by: str = ""


class WorktreeNotice(Report, frozen=True):
    """A line for the room, such as that the set-up command has failed."""

    said: Trouble


class SessionSought(Frame, frozen=True):
    id: str
    is_missing: bool


class Inspection(Frame, frozen=True):
    id: str
    actors: list[ActorInfo]


# Enrolment, on a connection made with an invitation's one-time key


class Enrol(Frame, frozen=True):
    """The only frame that such a key may send. Answered by `Enrolled` or `Rejected`."""

    public_key: str


class Enrolled(Frame, frozen=True):
    pass


ToRunner = (
    Start
    | Stop
    | Check
    | Tune
    | Steer
    | CardAnswer
    | Ack
    | Stored
    | ToolResult
    | Chunk
    | ChunkTaken
    | Sweep
    | Discard
    | DoJob
    | Filed
    | Welcome
    | Rejected
    | Unknown
    | Pace
    | PanelSecrets
    | Ping
    | Inspect
    | FindSession
)
AnyReport = TurnChanged | Undone | WorktreeChanged | WorktreeNotice
ToRoom = (
    Began
    | Progress
    | Activity
    | Ended
    | Steered
    | JobsEnded
    | Stopped
    | Vacancy
    | Status
    | ToolCall
    | NeedsPerson
    | NoLongerNeedsPerson
)
ToCoordinator = (
    ToRoom
    | AnyReport
    | JobDone
    | Hello
    | Offer
    | Beat
    | Quota
    | Commands
    | Fetch
    | SharedChunk
    | Holdings
    | Inspection
    | SessionSought
    | Enrol
)


class BadFrame(ValueError):
    """The peer's fault, not ours."""


# An engine can emit half of a surrogate pair, which must not cost the whole frame.
_packer = msgpack.Packer(unicode_errors="replace")
_decoder_of = cache(msgspec.msgpack.Decoder)


def encode(frame: Frame) -> bytes:
    data: bytes = _packer.pack(msgspec.to_builtins(frame, builtin_types=(bytes,)))
    return data


def decode(data: bytes, expected: Any) -> Any:
    """One of the `expected` frames. Unknown fields are ignored."""
    try:
        return _decoder_of(expected).decode(data)
    except (ValueError, TypeError, RecursionError) as error:
        raise BadFrame(str(error) or type(error).__name__) from error

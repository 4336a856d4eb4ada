"""What a room can be asked or told, apart from frames and grants. `by` is a person's name."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from actors.records import Choice, Via
from protocol.frames import AnyReport, File, Progress, Status, ToRoom
from protocol.tools import VISIBLE

MAX_MESSAGE = 200_000  # characters

# A room whose title is empty is shown by its name, but one of only spaces would be shown as nothing.
Title = Annotated[str, Meta(max_length=200, pattern=rf"\A(?=\Z|.*{VISIBLE})[^\r\n]*\Z")]
OneLine = Annotated[str, Meta(max_length=1000, pattern=r"\A[^\r\n]*\Z")]
Cap = Annotated[int, Meta(ge=1, le=1000)]
Model = Annotated[str, Meta(max_length=200, pattern=r"\A\w[\w.:/@\[\]-]*\Z")]
Effort = Annotated[str, Meta(pattern=r"\A(low|medium|high|xhigh|max)\Z")]
SessionId = Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\Z")]


class Edits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Only the fields that are given change."""

    def given(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__struct_fields__}
        return {name: value for name, value in values.items() if value is not UNSET}


class RoomChanges(Edits, frozen=True, kw_only=True):
    title: Title | UnsetType = UNSET
    topic: OneLine | UnsetType = UNSET
    rules: Annotated[str, Meta(max_length=50_000)] | UnsetType = UNSET
    moderator: str | UnsetType | None = UNSET
    staff: list[str] | UnsetType = UNSET
    turn_cap: Cap | UnsetType = UNSET
    depth_cap: Cap | UnsetType = UNSET
    concurrency_cap: Cap | UnsetType = UNSET
    budget_tokens: Annotated[int, Meta(ge=0, le=1 << 53)] | UnsetType | None = UNSET
    budget_cost: Annotated[float, Meta(ge=0)] | UnsetType | None = UNSET
    archived: bool | UnsetType = UNSET


class MemberChanges(Edits, frozen=True, kw_only=True):
    role: OneLine | UnsetType = UNSET
    model: Model | UnsetType | None = UNSET
    effort: Effort | UnsetType | None = UNSET
    worktree: bool | UnsetType = UNSET


class NewMember(Struct, frozen=True, forbid_unknown_fields=True):
    project: str
    handle: str | None = None  # the project's name, if not given
    role: OneLine = ""
    model: Model | None = None
    effort: Effort | None = None
    worktree: bool = False
    session: SessionId | None = None  # a Claude Code session on its runner, from whose copy it starts


class Command(Struct, frozen=True):
    by: str


class Post(Command, frozen=True):
    text: str
    reply_to: int | None = None
    files: list[File] = []
    key: str | None = None
    now: bool = False  # it goes to each called member's running turn, where that can take it


class Posted(Struct, frozen=True):
    seq: int
    chain: str | None
    recipients: list[str]
    unknown: list[str]
    cursor: str  # events after this one include the message


class Fire(Command, frozen=True):
    """A schedule is due, or a webhook has a delivery. `by` is its maker."""

    via: Via
    text: str
    key: str
    authorised: bool
    payload: str = ""
    files: list[File] = []


class Fired(Struct, frozen=True):
    seq: int
    turns: list[str]
    repeated: bool = False  # its key was known, so nothing was posted


class Stop(Command, frozen=True):
    member: str | None = None
    key: str | None = None  # a second Stop with the same key does nothing


class Continue(Command, frozen=True):
    line: int | None = None  # only what this system line holds; without it, every chain


class Retry(Command, frozen=True):
    turn: str


class Abandon(Command, frozen=True):
    turn: str


class Withdraw(Command, frozen=True):
    turn: str


class SendNow(Command, frozen=True):
    turn: str


class GoForTurn(Command, frozen=True):
    turn: str


class EndBlockingWork(Command, frozen=True):
    turn: str


class WithdrawMessage(Command, frozen=True):
    key: str


class MessageWithdrawn(Struct, frozen=True):
    seq: int | None  # None if the message had not arrived, in which case it never will
    withdrawn: list[str]  # the members whose calls were cancelled
    went_to: list[str]  # the members whose calls could no longer be cancelled


class DecideRun(Command, frozen=True):
    card: str
    go: bool


class AnswerQuestion(Command, frozen=True):
    card: str
    answers: list[str]


class DecideTask(Command, frozen=True):
    card: str
    choice: Choice
    title: str | None = None
    description: str | None = None


class Configure(Command, frozen=True):
    changes: RoomChanges


class SetFull(Command, frozen=True):
    on: bool


class AddMember(Command, frozen=True):
    member: NewMember


class SetMember(Command, frozen=True):
    handle: str
    changes: MemberChanges


class ResetMember(Command, frozen=True):
    handle: str


class RemoveMember(Command, frozen=True):
    handle: str


class TakeOver(Command, frozen=True):
    handle: str
    id: str


class HandBack(Command, frozen=True):
    handle: str
    id: str | None  # without one, whichever takeover there is


class AddTask(Command, frozen=True):
    title: str
    description: str
    assign: bool


class AssignTask(Command, frozen=True):
    task: str


class RetryTask(Command, frozen=True):
    task: str


class CancelTask(Command, frozen=True):
    task: str


class DeleteMessage(Command, frozen=True):
    seq: int


class DeleteFile(Command, frozen=True):
    file: str


class DeleteTask(Command, frozen=True):
    task: str


class DeleteRoom(Command, frozen=True):
    pass


class LeaveProject(Command, frozen=True):
    """The project is being deleted."""

    project: str


class Deleted(Struct, frozen=True):
    readers: list[str] = []  # members that may remember it
    tasks: list[tuple[str, str]] = []  # each with its project, whose task queue must delete it too


class ReadLive:
    """Asks for `Live`."""


class Live(Struct, frozen=True):
    """What a room knows that is not on disk."""

    drafts: dict[str, Progress]  # by turn
    statuses: dict[str, Status]  # by member


class Recheck:
    """People, projects, runners or tasks have changed."""


class RunnerBack(Struct, frozen=True):
    runner: str


class FromRunner(Struct, frozen=True):
    runner: str  # by its authenticated key
    message: ToRoom | AnyReport

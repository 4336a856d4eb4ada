"""The room's tools. The runner lists them to the engine; the room checks the arguments and acts."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

VISIBLE = r"[^\s\u200b-\u200f\ufeff]"  # any character but a space, a half-space or a direction mark

TaskTitle = Annotated[str, Meta(min_length=1, max_length=200, pattern=VISIBLE)]
ShortText = Annotated[str, Meta(min_length=1, max_length=200)]
Text = Annotated[str, Meta(min_length=1, max_length=20_000)]


class History(Struct):
    """Read this room's earlier messages: the latest, those before a message number, or matches of a query."""

    before: Annotated[int, Meta(ge=1, le=1 << 53)] | None = None
    query: ShortText | None = None
    limit: Annotated[int, Meta(ge=1, le=200)] = 30


class Members(Struct):
    """List this room's members, their roles and what each is doing."""


class Ask(Struct):
    """Put a question or a job to one member, and wait for its answer. Your turn then goes on."""

    member: ShortText
    question: Text

    def __post_init__(self) -> None:
        if not re.search(VISIBLE, self.question):
            raise ValueError("a question cannot be blank")


class ShareFile(Struct):
    """Attach a file to your reply, so that people and the other members get it."""

    path: Annotated[str, Meta(min_length=1, max_length=4096)]


class AttachUpload(Struct):
    """What the runner asks of the room, in the place of `share_file`, once it has uploaded the file."""

    upload: ShortText


class RequestRun(Struct):
    """Ask for Go to use a tool for an action. With Go you get a new, authorised turn."""

    tool: ShortText
    action: Text
    reason: Text


class ProposeTask(Struct):
    """Propose work to be done later, unattended, in your project."""

    title: ShortText
    description: Text

    def __post_init__(self) -> None:
        """As a pattern, this would be in the tool's schema, for which every session pays in tokens."""
        if not re.search(VISIBLE, self.title):
            raise ValueError("a title cannot be blank")


class DecideRun(Struct):
    """Moderator only: give Go or No to another member's run request."""

    card: ShortText
    go: bool


class DecideTask(Struct):
    """Moderator with full authority only: decide another member's task proposal."""

    card: ShortText
    choice: Literal["assign", "record", "reject"]


class GitLog(Struct):
    """List the commit messages of a file or folder, newest first."""

    path: Annotated[str, Meta(min_length=1, max_length=4096)] = "."
    skip: Annotated[int, Meta(ge=0, le=100_000)] = 0


class GitBlame(Struct):
    """Show which commit last changed each line of a file."""

    path: Annotated[str, Meta(min_length=1, max_length=4096)]
    from_line: Annotated[int, Meta(ge=1, le=1 << 53)] = 1


# The runner answers these by itself, so that nothing of a repository travels to the coordinator.
HISTORY_TOOLS: dict[str, type[Struct]] = {"git_log": GitLog, "git_blame": GitBlame}

TOOLS: dict[str, type[Struct]] = {
    "history": History,
    "members": Members,
    "ask": Ask,
    "share_file": ShareFile,
    "request_run": RequestRun,
    "propose_task": ProposeTask,
    "decide_run": DecideRun,
    "decide_task": DecideTask,
    **HISTORY_TOOLS,
}

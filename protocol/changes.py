"""What changed in a workspace, in the form in which a runner reports it and the coordinator keeps it."""

import zlib
from typing import Literal

import msgspec
from msgspec import Struct

from protocol.errors import Refusal

MAX_PATCH = 512 << 10  # bytes that are shown of one file's changes
MAX_PATCHES = 3 << 20  # bytes that are shown of all files' changes together
MAX_IMAGE = 1 << 20
MAX_IMAGES = 2 << 20
MAX_LISTED_FILES = 20_000
MAX_COMMITS = 50
MAX_NAMED_FILES = 50  # in a list of files that clash, or that were left alone
_MAX_PACKED = 6 << 20  # it must fit in a frame
_MAX_UNPACKED = 64 << 20

FileStatus = Literal["added", "modified", "deleted", "renamed"]
# Why a file's lines are not shown. An unrecorded file was ignored, too large or unreadable at a checkpoint.
Omission = Literal["secret", "binary", "long", "unrecorded"]


class Trouble(Struct, frozen=True):
    """Why something could not be done: a key of `actors.lines`, and the values that its sentence needs."""

    key: str
    args: dict[str, str | int] = {}


class Hindered(Exception):
    """Ends a piece of work in a workspace with a `Trouble`."""

    def __init__(self, key: str, **args: str | int) -> None:
        super().__init__(key, args)
        self.trouble = Trouble(key, args)


class Commit(Struct, frozen=True):
    id: str
    subject: str


class ChangedFile(Struct, omit_defaults=True):
    path: str
    status: FileStatus
    old_path: str | None = None
    added: int = 0
    removed: int = 0
    patch: str = ""  # this file's part of a unified diff, with git's header
    omitted: Omission | None = None
    edited_by_others: bool = False  # it was written while none of the turn's tools was running
    old_image: bytes | None = None
    new_image: bytes | None = None


class Changes(Struct, frozen=True):
    """The summary that stands under a reply."""

    files: int = 0
    added: int = 0
    removed: int = 0
    commits: list[Commit] = []
    trouble: Trouble | None = None  # why there is no diff, or why it may hold more than the turn's own work
    undone: bool = False


class WorktreeStatus(Struct, frozen=True):
    """How a worktree stands to its project's checkout."""

    branch: str
    base: str  # the branch of the project's checkout
    ahead: int  # commits
    behind: int
    changes: Changes  # since the two parted, committed or not
    version: str  # differs whenever its diff does

    @property
    def has_work(self) -> bool:
        return bool(self.ahead or self.changes.files)


class Place(Struct, frozen=True):
    """Names a workspace. Only the runner knows which folder that is."""

    project: str
    room: str
    worktree: str | None = None  # a member's handle, or a task's id; None for the project's own checkout


class UndoJob(Struct, frozen=True, tag=True):
    place: Place
    turns: list[str]  # oldest first
    by: str
    redo: bool
    only_check: bool


class WorktreeJob(Struct, frozen=True, tag=True):
    place: Place
    act: Literal["make", "report", "merge", "discard"]
    by: str
    in_use: bool  # a member or a running task works in it; any other goes once it is merged or discarded


class CatchUpJob(Struct, frozen=True, tag=True):
    """It is done when the diff of every turn that has ended in this workspace has been sent."""

    place: Place


Job = UndoJob | WorktreeJob | CatchUpJob


class JobResult(Struct, frozen=True):
    state: Literal["done", "waiting", "clash", "refused"]  # a job that is waiting must be asked for again
    files: list[str] = []  # those that were written, or that clash; at most MAX_NAMED_FILES
    count: int = 0  # of all such files
    spared: list[str] = []  # files that Undo left alone
    trouble: Trouble | None = None


def pack(files: list[ChangedFile]) -> bytes:
    """A diff travels and is stored compressed, so that neither process handles its text on the loop."""
    files = files[:MAX_LISTED_FILES]
    while len(packed := zlib.compress(msgspec.msgpack.encode(files), 3)) > _MAX_PACKED:
        files = files[: len(files) // 2]
    return packed


def unpack(packed: bytes) -> list[ChangedFile]:
    try:
        plain = zlib.decompressobj().decompress(packed, _MAX_UNPACKED)
        return msgspec.msgpack.decode(plain, type=list[ChangedFile])
    except (zlib.error, msgspec.DecodeError) as error:
        raise Refusal("the runner sent a damaged diff: {why}", code="diff-damaged", why=str(error)) from error

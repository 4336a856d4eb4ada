"""The three kinds of room, and everything in which they differ.

A project's direct chat and its task queue are rooms of one member, so that they share a turn's path.
"""

from typing import NamedTuple

from protocol.frames import Kind
from protocol.rules import Rule


class RoomKind:
    """The defaults describe a group room. The other kinds say where they depart from it."""

    name: Kind = "room"
    is_made_by_owner = True  # so it has settings, members and staff, and counts against the plan
    is_conversation = True  # so it takes messages and Stop, has the room's tools, and can be unread
    calls_by_mention = True
    allows_consultative_turns = True  # where it does not, every turn waits for its workspace
    keeps_session = True  # where it does not, each turn has a new session with no memory
    merges_calls = True  # where it does not, each call has its own turn, and they run oldest first
    takes_session_place = True  # so its sessions count against `max_room_sessions`
    runner_command = "room_command"
    rule_of_persons_call = Rule.AUTHORISED
    rule_of_workspace_wait = Rule.GO_WAITS


class DirectChat(RoomKind):
    name: Kind = "chat"
    is_made_by_owner = False
    calls_by_mention = False
    allows_consultative_turns = False
    takes_session_place = False
    runner_command = "chat_command"
    rule_of_persons_call = Rule.DIRECT_CHAT
    rule_of_workspace_wait = Rule.TURN_HOLDS_PROJECT


class TaskQueue(DirectChat):
    name: Kind = "tasks"
    is_conversation = False
    keeps_session = False
    merges_calls = False
    rule_of_persons_call = Rule.TASKS_RUN


GROUP_ROOM, DIRECT_CHAT, TASK_QUEUE = RoomKind(), DirectChat(), TaskQueue()
KINDS: dict[str, RoomKind] = {kind.name: kind for kind in (GROUP_ROOM, DIRECT_CHAT, TASK_QUEUE)}


class ProjectRoom(NamedTuple):
    """A project's direct chat or task queue. Its name has a dot, which no other room's name may have."""

    kind: RoomKind
    project: str

    @property
    def name(self) -> str:
        return f"{self.kind.name}.{self.project}"

    @classmethod
    def named(cls, name: str) -> "ProjectRoom | None":
        prefix, dot, project = name.partition(".")
        kind = KINDS.get(prefix)
        return cls(kind, project) if dot and kind and not kind.is_made_by_owner else None


def kind_of_room(name: str) -> RoomKind:
    project_room = ProjectRoom.named(name)
    return project_room.kind if project_room else GROUP_ROOM


def direct_chat_of(project: str) -> str:
    return ProjectRoom(DIRECT_CHAT, project).name


def task_queue_of(project: str) -> str:
    return ProjectRoom(TASK_QUEUE, project).name

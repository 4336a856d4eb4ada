"""A project's task queue: a room of one member, in which each task is a message and a turn."""

from actors.lines import line
from actors.records import LIVE, Task
from actors.room import queue, stopping
from actors.room.commands import AddTask, AssignTask, CancelTask, RetryTask
from actors.room.state import RoomState
from actors.room.talking import check_space
from protocol.errors import Conflict, NotFound
from protocol.rules import Rule


def add(room: RoomState, command: AddTask) -> str:
    if command.assign:
        check_space(room)
    task = Task(
        id=room.world.new_id(),
        project=_project(room),
        title=command.title,
        description=command.description,
        person=command.by,
        created=room.now,
        state="inbox",
    )
    room.save(task)
    if command.assign:
        _take(room, task)
    return task.id


def take_assigned(room: RoomState) -> None:
    """A card is decided in another room, whose commit holds the task but cannot hold its turn."""
    if room.settings.kind == "tasks":
        for task in room.store.assigned_tasks(_project(room)):
            _take(room, task)


def assign(room: RoomState, command: AssignTask) -> None:
    task, state = _find(room, command.task)
    if state != "inbox":
        raise Conflict(f"task {task.id} is {state}: only a task in the inbox can be assigned")
    check_space(room)
    task.person = command.by
    _take(room, task)


def retry(room: RoomState, command: RetryTask) -> None:
    task, state = _find(room, command.task)
    if state not in ("failed", "interrupted", "cancelled"):
        raise Conflict(f"task {task.id} is {state}: only one that failed or was cancelled can be retried")
    if not room.commands(task.person, task.project):
        raise Conflict(
            f"task {task.id} is in the name of {task.person}, who may no longer command its project"
        )
    check_space(room)
    _take(room, task)


def cancel(room: RoomState, command: CancelTask) -> None:
    task, state = _find(room, command.task)
    why = line("stopped", person=command.by)
    if state in ("inbox", "assigned"):
        room.save(task).state = "dropped"
    elif state == "running":
        stopping.halt(room, room.members[task.project], Rule.STOP, why)
    elif state in LIVE:
        queue.withdraw(room, lambda turn, _: turn.id == task.turn, Rule.STOP, why)
    else:
        raise Conflict(f"task {task.id} is {state} already")


def _project(room: RoomState) -> str:
    return next(iter(room.members))


def _find(room: RoomState, id: str) -> tuple[Task, str]:
    task = room.store.task(id)
    if not task or task.project != _project(room):
        raise NotFound(f"there is no task {id}")
    turn = room.store.turn(task.turn) if task.turn else None
    return task, turn.state if turn else task.state


def _take(room: RoomState, task: Task) -> None:
    text = f"{task.title}\n\n{task.description}".strip()
    message = room.append(kind="human", author=task.person, text=text, authority=task.person)
    behind = bool(room.turns)
    turn = queue.new_turn(room, task.project, [queue.call_by(room, task.person, message.seq)])
    room.save(task).state, task.turn = "taken", turn.id
    if turn.mode != "authorised":
        room.move(turn, "cancelled", Rule.REVOCATION, line("revoked", person=task.person))
    elif behind:
        room.move(turn, "queued", Rule.TASKS_RUN, line("wait-task"))

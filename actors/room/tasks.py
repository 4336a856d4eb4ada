"""A project's tasks. Its task queue is a room of one member, in which each task is a message and a turn."""

from dataclasses import dataclass

from msgspec.structs import replace

from actors.kinds import TASK_QUEUE
from actors.lines import reason
from actors.records import Member, Task
from actors.room.commands import AddTask, AssignTask, CancelTask, RetryTask
from actors.room.members import Members
from actors.room.queue import Queue
from actors.room.settings import Settings
from actors.room.stopping import Stopping
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from protocol.errors import Conflict, NotFound
from protocol.rules import Rule


@dataclass
class Tasks:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    turns: Turns
    queue: Queue
    stopping: Stopping

    def add(self, command: AddTask) -> str:
        task = Task(
            id=self.work.world.new_id(),
            project=self._member.project,
            title=command.title,
            description=command.description,
            person=command.by,
            created=self.work.now,
            state="inbox",
        )
        if command.assign:
            self.queue.check_there_is_space()
            self._give_turn(task)
        else:
            self.work.save(task)
        return task.id

    def take_assigned(self) -> None:
        """A proposal is decided in another room, whose commit holds the task but cannot hold its turn."""
        if self.settings.kind is TASK_QUEUE:
            for task in self.work.store.assigned_tasks(self._member.project):
                self._give_turn(task)

    def assign(self, command: AssignTask) -> None:
        task, state = self._task_and_state(command.task)
        if state != "inbox":
            raise Conflict(
                "task {task} is {state}: only a task in the inbox can be assigned",
                code="task-not-in-inbox",
                task=task.id,
                state=state,
            )
        self.queue.check_there_is_space()
        self._give_turn(replace(task, person=command.by))

    def retry(self, command: RetryTask) -> None:
        task, state = self._task_and_state(command.task)
        if state not in ("failed", "interrupted", "cancelled"):
            raise Conflict(
                "task {task} is {state}: only one that failed or was cancelled can be retried",
                code="task-did-not-fail",
                task=task.id,
                state=state,
            )
        if not self.settings.may_command(task.project, task.person):
            raise Conflict(
                "task {task} is in the name of {person}, who may no longer command its project",
                code="task-lost-authority",
                task=task.id,
                person=task.person,
            )
        self.queue.check_there_is_space()
        self._give_turn(task)

    def cancel(self, command: CancelTask) -> None:
        task, state = self._task_and_state(command.task)
        why = reason(Rule.STOP, "stopped", person=command.by)
        if state in ("inbox", "assigned"):
            self.work.save(replace(task, state="dropped"))
        elif state == "running":
            self.stopping.close_process(self._member, why)
        elif task.turn in self.turns.queued:
            self.queue.cancel(self.turns.queued[task.turn], why)
        else:
            raise Conflict("task {task} is {state} already", code="task-ended", task=task.id, state=state)

    @property
    def _member(self) -> Member:
        return next(iter(self.members))

    def _task_and_state(self, id: str) -> tuple[Task, str]:
        task = self.work.store.task(id)
        if not task or task.project != self._member.project:
            raise NotFound("there is no task {task}", code="no-task", task=id)
        turn = self.turns.stored(task.turn) if task.turn else None
        return task, turn.state if turn else task.state

    def _give_turn(self, task: Task) -> None:
        message = self.transcript.append(
            kind="human", author=task.person, text=task.text, authority=task.person
        )
        is_behind_others = bool(self.turns.queued or self.turns.running)
        turn = self.queue.enqueue(self._member.handle, [self.queue.call_by_person(task.person, message.seq)])
        self.work.save(replace(task, state="taken", turn=turn.id))
        if turn.mode != "authorised":
            self.queue.cancel(turn, reason(Rule.REVOCATION, "revoked", person=task.person))
        elif is_behind_others:
            self.turns.explain(turn, reason(Rule.TASKS_RUN, "wait-task"))

"""The background queue and the inbox."""

from typing import Annotated

from msgspec import Meta, Struct

from actors.records import Task
from actors.room import commands
from coordinator.api.guard import visible
from coordinator.api.routing import Access, Visit, route
from coordinator.api.turns import PageQuery
from coordinator.views import TaskView, task_view
from protocol.tools import TaskTitle


class NewTask(Struct, forbid_unknown_fields=True):
    title: TaskTitle
    description: Annotated[str, Meta(max_length=20_000)] = ""
    assign: bool = True  # else it only goes to the inbox


def _view(visit: Visit, task: Task | None) -> TaskView:
    assert task
    view = task_view(visit.core.store, task)
    if view.room and not visible(visit.core, visit.person, view.room):
        view.room = view.card = None
    return view


def inbox_of(visit: Visit) -> list[Task]:
    person = visit.person
    projects = list(visit.core.directory.projects) if person.owner else person.projects
    return visit.core.store.inbox(person.name, projects)


@route("GET", "/api/inbox", Access.COMMANDER)
async def list_inbox(visit: Visit) -> list[TaskView]:
    """The tasks in your inbox, from all your projects, oldest first."""
    return [_view(visit, task) for task in inbox_of(visit)]


@route("GET", "/api/projects/{project}/tasks", Access.COMMANDER)
async def list_tasks(visit: Visit, query: PageQuery) -> list[TaskView]:
    """A page of a project's tasks, oldest first: the latest, or those before an id."""
    return [
        _view(visit, task) for task in visit.core.store.tasks(visit["project"], query.before, query.limit)
    ]


@route("POST", "/api/projects/{project}/tasks", Access.COMMANDER)
async def add_task(visit: Visit, body: NewTask) -> TaskView:
    """Add a task in your name, to the queue or to the inbox."""
    id = await visit.command(commands.AddTask, body.title, body.description, body.assign)
    return _view(visit, visit.core.store.task(id))


@route("GET", "/api/tasks/{task}", Access.COMMANDER)
async def show_task(visit: Visit) -> TaskView:
    """One task, with its result."""
    return _view(visit, visit.core.store.task(visit["task"]))


@route("POST", "/api/tasks/{task}/assign", Access.COMMANDER)
async def assign_task(visit: Visit) -> TaskView:
    """Move a task from the inbox to the queue, in your name."""
    await visit.command(commands.AssignTask, visit["task"])
    return await show_task(visit)


@route("POST", "/api/tasks/{task}/retry", Access.COMMANDER)
async def retry_task(visit: Visit) -> TaskView:
    """Queue a failed or cancelled task again, in the same name."""
    await visit.command(commands.RetryTask, visit["task"])
    return await show_task(visit)


@route("POST", "/api/tasks/{task}/cancel", Access.COMMANDER)
async def cancel_task(visit: Visit) -> TaskView:
    """Cancel a task, interrupting it if it runs."""
    await visit.command(commands.CancelTask, visit["task"])
    return await show_task(visit)

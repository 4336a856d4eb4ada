"""The background queue and the inbox."""

import click

from otagh.client import Client, path
from otagh.output import indented, json_option, report, table


@click.group()
def task() -> None:
    """Work that runs unattended, and the inbox of work that is only recorded."""


@task.command("list")
@click.argument("project", required=False)
@click.option("--inbox", is_flag=True, help="Only what is in your inbox.")
@json_option
def list_tasks(project: str | None, inbox: bool, as_json: bool) -> None:
    """List tasks, oldest first."""
    client = Client()
    projects = [project] if project else [each["name"] for each in client.get(path("projects"))]
    found = [each for name in projects for each in client.everything(path("projects", name, "tasks"))]
    if inbox:
        me = client.get(path("me"))["name"]
        found = [each for each in found if (each["state"], each["person"]) == ("inbox", me)]
    table(sorted(found, key=lambda each: each["id"]), as_json, "id", "project", "state", "person", "title")


@task.command()
@click.argument("project")
@click.argument("title")
@click.argument("description", default="")
@click.option("--inbox", is_flag=True, help="Only record it.")
@json_option
def add(project: str, title: str, description: str, inbox: bool, as_json: bool) -> None:
    """Add a task to a project's queue, in your name."""
    body = {"title": title, "description": description, "assign": not inbox}
    added = Client().post(path("projects", project, "tasks"), body)
    report(added, as_json, f"Task {added['id']} is {'in your inbox' if inbox else added['state']}.")


@task.command()
@click.argument("id")
@json_option
def result(id: str, as_json: bool) -> None:
    """Show a task, and its result once it has one."""
    found = Client().get(path("tasks", id))
    parts = [
        f"{found['title']} ({', '.join(filter(None, [found['state'], found['reason']]))})",
        found["description"] and indented(f"Description\n{found['description']}"),
        found["result"] and indented(f"Result\n{found['result']}"),
    ]
    report(found, as_json, "\n".join(filter(None, parts)))


def _button(action: str, help: str) -> None:
    @task.command(action, help=help)
    @click.argument("id")
    @json_option
    def press(id: str, as_json: bool) -> None:
        changed = Client().post(path("tasks", id, action))
        stopping = (action, changed["state"]) == ("cancel", "running")
        report(changed, as_json, f"Task {id} is {'being interrupted' if stopping else changed['state']}.")


_button("assign", "Move a task from the inbox to the queue, in your name.")
_button("retry", "Queue a failed or cancelled task again.")
_button("cancel", "Cancel a task, interrupting it if it runs.")

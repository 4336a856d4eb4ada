"""Projects and their secrets."""

import os
import signal
import sys
import time
from functools import partial

import click

from actors.rules.names import pick
from otagh.client import Client, path, personal_home
from otagh.commands.deleting import confirm, report_deletion, yes_option
from otagh.output import Row, json_option, report, table, warn
from protocol.errors import Conflict, Refusal
from protocol.lock import holder

OFFER_WAIT_SECONDS = 5  # seconds for a runner to tell the coordinator of a new project


@click.group()
def project() -> None:
    """Add, list, move, remove and delete projects, and keep their secrets."""


def _share(column: str, row: Row) -> str | None:
    return None if row[column] is None else f"{row[column]:.0%}"


@project.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List the projects that you are granted."""
    columns = ("name", "runner", "online", "engine", "quota", "weekly_quota", "path")
    projects = Client().get(path("projects"))
    table(projects, as_json, *columns, **{name: partial(_share, name) for name in ("quota", "weekly_quota")})
    warn_of_troubles(projects)
    warn_of_withheld_secrets(projects)


def warn_of_troubles(projects: list[Row]) -> None:
    for each in projects:
        if each["trouble"]:
            warn(each["trouble"]["reason"])


def _project(name: str) -> Row:
    projects: dict[str, Row] = {each["name"]: each for each in Client().get(path("projects"))}
    return projects[pick(name, projects, "project")]


def warn_of_withheld_secrets(projects: list[Row]) -> None:
    for each in projects:
        if withheld := each["withheld_secrets"]:
            names, earlier = ", ".join(secret["name"] for secret in withheld), withheld[0]["path"]
            warn(
                f"{each['name']} does not get {names}, which were set for the folder {earlier}: "
                f"if {each['path']} is the same project, run `otagh project secret hand-over {each['name']}`"
            )


@project.command()
@click.argument("name", metavar="[NAME]")
@click.argument("folder", required=False, metavar="PATH")
@click.option("--cloud", is_flag=True, help="A project with no runner: give only its NAME.")
@click.option(
    "--engine", metavar="ENGINE", help="claude (the default), opencode, gemini, or acp for another."
)
@click.option("--command", metavar="COMMAND", help="What starts this project's agent. acp needs one.")
@json_option
def add(
    name: str, folder: str | None, cloud: bool, engine: str | None, command: str | None, as_json: bool
) -> None:
    """Add a folder to this machine's runner."""
    if cloud:
        if folder or engine or command:
            raise click.UsageError("A cloud project has no PATH and no engine.")
        report(
            Client().post(path("projects"), {"name": name}),
            as_json,
            "Added. With no runner it cannot join a room.",
        )
        return
    from otagh import setup

    home = personal_home()
    spec = setup.parse_spec(f"{name}={folder}" if folder else name)
    spec = spec._replace(command=None if command is None else setup.parse_command(command))
    [spec] = setup.choose_engines([spec], [engine] if engine else [])
    setup.check_agent(spec)
    [(_, added)] = setup.add_projects(home, [spec])
    if spec.handle not in ("", added):
        raise Conflict(
            f"{spec.folder} is the project {added} already: "
            f"`otagh member add ROOM {spec.handle}={added}` gives it that handle in a room"
        )
    if not (pid := holder(home, "runner")):
        then = "the runner starts" if home.identity.exists() else "`otagh up` or `otagh runner join` has run"
        report({"name": added}, as_json, f"Added {added}. It appears when {then}.")
        return
    os.kill(pid, signal.SIGHUP)
    deadline = time.monotonic() + OFFER_WAIT_SECONDS
    while holder(home, "coordinator") and added not in [
        each["name"] for each in Client(home).get(path("projects"))
    ]:
        if time.monotonic() > deadline:
            raise Refusal(
                f"{added} is in {home.runner_config}, but the runner has not offered it: see its log"
            )
        time.sleep(0.02)
    report({"name": added}, as_json, f"Added {added}. `otagh member add ROOM {added}` brings it into a room.")


@project.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Take a project off this machine's runner. Its folder and its history stay."""
    from runner.config import load_config, remove_project

    home = personal_home()
    removed = remove_project(home, name)
    if pid := holder(home, "runner"):
        try:
            load_config(home)
        except Refusal as refusal:
            raise Refusal(f"{removed} is removed, but the runner keeps its old settings: {refusal}") from None
        os.kill(pid, signal.SIGHUP)
    text = f"Removed {removed}. `otagh member remove ROOM HANDLE` takes it out of a room."
    report({"removed": removed}, as_json, text)


@project.command("delete")
@click.argument("name")
@yes_option
@json_option
def delete_project(name: str, yes: bool, as_json: bool) -> None:
    """Delete a project's secrets, direct chat, tasks and members. Its folder and its replies stay."""
    name = _project(name)["name"]
    confirm(f"Project {name}: its secrets, direct chat, tasks and members, but not its folder.", yes)
    report_deletion(Client().call("DELETE", path("projects", name)), as_json)


@project.command()
@click.argument("name")
@click.argument("runner")
@json_option
def move(name: str, runner: str, as_json: bool) -> None:
    """Move a project to another runner, whose runner.toml already has it."""
    moved = Client().call("PATCH", path("projects", name), {"runner": runner})
    report(moved, as_json, f"{moved['name']} now runs on {moved['runner']}.")


@project.group()
def secret() -> None:
    """A project's secrets on the coordinator. A value can be set, and never read back."""


@secret.command("list")
@click.argument("name", metavar="PROJECT")
@json_option
def list_secrets(name: str, as_json: bool) -> None:
    """List their names."""
    names = Client().get(path("projects", name, "secrets"))
    warn_of_withheld_secrets([_project(name)])
    report(names, as_json, "\n".join(names) or "None.")


@secret.command("set")
@click.argument("name", metavar="PROJECT")
@click.argument("variable", metavar="NAME")
@json_option
def set_secret(name: str, variable: str, as_json: bool) -> None:
    """Set one. The value is asked for, or read from standard input, to keep it out of the history."""
    value = click.prompt("Value", hide_input=True) if sys.stdin.isatty() else sys.stdin.read().rstrip("\r\n")
    if not value:
        raise Refusal("the value is empty")
    report(
        Client().call("PUT", path("projects", name, "secrets", variable), {"value": value}), as_json, "Set."
    )


@secret.command("remove")
@click.argument("name", metavar="PROJECT")
@click.argument("variable", metavar="NAME")
@json_option
def remove_secret(name: str, variable: str, as_json: bool) -> None:
    """Remove one."""
    report(Client().call("DELETE", path("projects", name, "secrets", variable)), as_json, "Removed.")


@secret.command("hand-over")
@click.argument("name", metavar="PROJECT")
@json_option
def hand_over(name: str, as_json: bool) -> None:
    """Give the project's present folder the secrets that were set for an earlier one."""
    found = _project(name)
    if not (found["withheld_secrets"] and found["runner"]):
        raise Conflict(f"no secret is withheld from a folder of {found['name']}")
    folder = {"runner": found["runner"], "path": found["path"]}
    changed = Client().post(path("projects", name, "secrets", "handover"), folder)
    report(changed, as_json, f"{found['path']} now gets them.")

"""Rooms and their members."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from otagh.client import Client, path
from otagh.commands.deleting import confirm, report_deletion, yes_option
from otagh.output import Row, cell, indented, json_option, report, show, show_json, table, warn

F = TypeVar("F", bound=Callable[..., None])

NONE = ("", "none")


def options(*each: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(each):
            command = option(command)
        return command

    return apply


room_options = options(
    click.option("--title"),
    click.option("--topic", help="One line."),
    click.option("--rules", help="The room's rules, as free text."),
    click.option("--rules-file", type=click.Path(path_type=Path), help="Read the rules from a file."),
    click.option("--moderator", metavar="HANDLE|none"),
    click.option("--staff", metavar="NAME,...|none", help="All the staff who are in the room."),
    click.option("--turn-cap", type=int, help="Terminal-to-terminal turns in a chain (8)."),
    click.option("--depth-cap", type=int, help="The depth of a chain (3)."),
    click.option("--concurrency-cap", type=int, help="Terminals of a chain that run at once (3)."),
    click.option("--budget-tokens", metavar="N|none", help="Tokens a day."),
    click.option("--budget-cost", metavar="USD|none", help="Dollars a day."),
    json_option,
)
member_options = options(
    click.option("--role", help="One line on what it is here for."),
    click.option("--model", metavar="NAME|default"),
    click.option("--effort", type=click.Choice(["low", "medium", "high", "xhigh", "max", "default"])),
    click.option(
        "--worktree/--no-worktree", default=None, help="Give it a git worktree and branch of its own."
    ),
    json_option,
)


def names(given: str) -> list[str]:
    """A list that was given as one comma-separated option."""
    return (
        [] if given in NONE else [name.strip() for name in given.replace("،", ",").split(",") if name.strip()]
    )


def _room_changes(given: Row) -> Row:
    changes = {name: value for name, value in given.items() if value is not None}
    if file := changes.pop("rules_file", None):
        from protocol.config import read_text

        if "rules" in changes:
            raise click.UsageError("Give --rules or --rules-file, not both.")
        changes["rules"] = read_text(file).strip()
    if "staff" in changes:
        changes["staff"] = names(changes["staff"])
    for name, kind in (
        ("moderator", click.STRING),
        ("budget_tokens", click.INT),
        ("budget_cost", click.FLOAT),
    ):
        if name in changes:
            try:
                changes[name] = None if changes[name] in NONE else kind(changes[name])
            except click.BadParameter as error:
                error.param_hint = f"'--{name.replace('_', '-')}'"
                raise
    if not math.isfinite(changes.get("budget_cost") or 0):
        raise click.UsageError("--budget-cost takes a number, or none.")
    return changes


def _member_changes(given: Row) -> Row:
    default = {name: None for name in ("model", "effort") if given[name] in ("default", "")}
    return {name: value for name, value in given.items() if value is not None} | default


def _member(spec: str) -> Row:
    handle, _, project = spec.rpartition("=")
    return {"project": project, "handle": handle or None}


def _handles(room: Row) -> list[str]:
    return [f"@{member['handle']}" for member in room["members"]]


def warn_of_lockouts(client: Client, **about: str) -> None:
    """Name the staff who are in a room but cannot see it, for one `room` or one `person`."""
    for lockout in client.get(path("lockouts")):
        if about.items() <= lockout.items():
            person, lacking = lockout["person"], lockout["lacking"]
            granted = next(each["projects"] for each in client.get(path("staff")) if each["name"] == person)
            warn(
                f"{person} cannot see {lockout['room']} without being granted {', '.join(lacking)}: "
                f"`otagh staff set {person} --projects {','.join([*granted, *lacking])}` does that"
            )


@click.group()
def room() -> None:
    """Create, change, list and archive rooms."""


@room.command()
@click.argument("name")
@click.option("--member", "members", multiple=True, metavar="[HANDLE=]PROJECT", help="May be repeated.")
@click.argument("more", nargs=-1, metavar="[[HANDLE=]PROJECT]...")
@room_options
def create(name: str, members: tuple[str, ...], more: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Create a room."""
    body = {"name": name, "members": [_member(spec) for spec in members + more], **_room_changes(given)}
    made = Client().post(path("rooms"), body)
    report(made, as_json, f"Created {made['name']}, with {', '.join(_handles(made)) or 'no members yet'}.")
    warn_of_lockouts(Client(), room=made["name"])


@room.command("set")
@click.argument("name", metavar="ROOM")
@room_options
def set_room(name: str, as_json: bool, **given: Any) -> None:
    """Change a room's settings. Full authority is set only in the panel."""
    if not (changes := _room_changes(given)):
        raise click.UsageError("Give a setting to change.")
    changed = Client().call("PATCH", path("rooms", name), changes)
    report(changed, as_json, "Changed.")
    warn_of_lockouts(Client(), room=changed["name"])


@room.command("list")
@json_option
def list_rooms(as_json: bool) -> None:
    """List the rooms that you see."""
    columns = ("name", "title", "members", "moderator", "archived")
    table(Client().get(path("rooms")), as_json, *columns, members=_handles)


@room.command("show")
@click.argument("name", metavar="ROOM")
@json_option
def show_room(name: str, as_json: bool) -> None:
    """Show a room's settings."""
    found = Client().get(path("rooms", name))
    if as_json:
        show_json(found)
        return
    branches = [worktree["branch"] for worktree in found["worktrees"]]
    for key, value in {**found, "members": _handles(found), "worktrees": branches}.items():
        if key not in ("rules", "has_template_rules", "kind", "cursor", "seq"):
            show(f"{key.replace('_', ' '):16} {cell(value)}")
    show("rules" + indented(f"\n{found['rules']}"))


@room.command()
@click.argument("name", metavar="ROOM")
@click.option("--undo", is_flag=True, help="Reopen it.")
@json_option
def archive(name: str, undo: bool, as_json: bool) -> None:
    """Archive a room: its sessions close, and its history stays."""
    changed = Client().call("PATCH", path("rooms", name), {"archived": not undo})
    report(changed, as_json, "Reopened." if undo else "Archived.")


@room.command("delete")
@click.argument("name", metavar="ROOM")
@yes_option
@json_option
def delete_room(name: str, yes: bool, as_json: bool) -> None:
    """Delete a room with its messages, files, sessions and the tasks that were proposed in it."""
    client = Client()
    found = client.get(path("rooms", name))
    confirm(f"Room {found['name']}: {found['seq']} messages, with their files, sessions and tasks.", yes)
    report_deletion(client.call("DELETE", path("rooms", name)), as_json)


@click.group()
def member() -> None:
    """Add, change, reset and remove a room's terminals."""


@member.command("list")
@click.argument("name", metavar="ROOM")
@json_option
def list_members(name: str, as_json: bool) -> None:
    """List a room's members."""
    table(
        Client().get(path("rooms", name))["members"],
        as_json,
        "handle",
        "project",
        "model",
        "effort",
        "worktree",
        "role",
        "context",
        context=lambda row: (
            f"{row['context']['used'] / row['context']['window']:.0%}" if row["context"] else ""
        ),
    )


@member.command("commands")
@click.argument("name", metavar="ROOM")
@click.argument("handle")
@json_option
def list_commands(name: str, handle: str, as_json: bool) -> None:
    """List the commands and skills that `@HANDLE /name` can run."""
    found = Client().get(path("rooms", name, "members", handle, "commands"))
    table(found, as_json, "name", "arguments", "description")


@member.command()
@click.argument("name", metavar="ROOM")
@click.argument("spec", metavar="HANDLE[=PROJECT]")
@click.option("--project", help="Its project, if that is not named as the handle is.")
@click.option("--session", help="Start from a copy of the Claude Code session with this id, on its runner.")
@member_options
def add(name: str, spec: str, project: str | None, session: str | None, as_json: bool, **given: Any) -> None:
    """Add a project's terminal to a room."""
    body = {"handle": spec, "project": project} if project else _member(spec)
    changed = Client().post(
        path("rooms", name, "members"), body | _member_changes(given) | {"session": session}
    )
    report(changed, as_json, f"{_handles(changed)[-1]} joined.")
    warn_of_lockouts(Client(), room=changed["name"])


@member.command("set")
@click.argument("name", metavar="ROOM")
@click.argument("handle")
@member_options
def set_member(name: str, handle: str, as_json: bool, **given: Any) -> None:
    """Change a member's role, model or effort, or give it a worktree."""
    if not (changes := _member_changes(given)):
        raise click.UsageError("Give a setting to change.")
    report(Client().call("PATCH", path("rooms", name, "members", handle), changes), as_json, "Changed.")


@member.command()
@click.argument("name", metavar="ROOM")
@click.argument("handle")
@json_option
def reset(name: str, handle: str, as_json: bool) -> None:
    """Fresh start: make a member's session anew."""
    report(
        Client().post(path("rooms", name, "members", handle, "reset")),
        as_json,
        "Its next turn starts afresh.",
    )


@member.command()
@click.argument("name", metavar="ROOM")
@click.argument("handle")
@json_option
def remove(name: str, handle: str, as_json: bool) -> None:
    """Remove a member, closing its session at once."""
    report(Client().call("DELETE", path("rooms", name, "members", handle)), as_json, "Removed.")

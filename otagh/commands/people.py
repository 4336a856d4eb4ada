"""Staff, tokens and sign-in links."""

import click

from otagh.client import Client, path, personal_home
from otagh.commands.rooms import names, warn_of_lockouts
from otagh.output import json_option, report, table, warn, when
from protocol.urls import host_of, is_loopback

projects_option = click.option(
    "--projects", metavar="NAME,...|none", help="All the projects that they are granted."
)


@click.group()
def staff() -> None:
    """Add and invite staff, and set their rights. `otagh room set --staff` puts them in a room."""


@staff.command("list")
@json_option
def list_staff(as_json: bool) -> None:
    """List the staff."""
    table(Client().get(path("staff")), as_json, "name", "commands", "projects", "has_password", "invited")


@staff.command()
@click.argument("name")
@click.option(
    "--commands/--read-only", default=False, help="The right to command terminals; read-only if not given."
)
@projects_option
@json_option
def add(name: str, commands: bool, projects: str | None, as_json: bool) -> None:
    """Add a member of staff."""
    added = Client().post(
        path("staff"), {"name": name, "commands": commands, "projects": names(projects or "")}
    )
    report(added, as_json, f"Added. `otagh staff invite {name}` makes the link with which they sign in.")


@staff.command("set")
@click.argument("name")
@click.option("--commands/--read-only", default=None, help="The right to command terminals.")
@projects_option
@json_option
def set_staff(name: str, commands: bool | None, projects: str | None, as_json: bool) -> None:
    """Change their rights, at once."""
    given = {"commands": commands, "projects": None if projects is None else names(projects)}
    if not (changes := {key: value for key, value in given.items() if value is not None}):
        raise click.UsageError("Give a right to change.")
    changed = Client().call("PATCH", path("staff", name), changes)
    report(changed, as_json, "Changed.")
    warn_of_lockouts(Client(), person=changed["name"])


@staff.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Remove them, with every right, token and sign-in."""
    Client().call("DELETE", path("staff", name))
    report({"removed": name}, as_json, "Removed.")


@staff.command()
@click.argument("name")
@json_option
def invite(name: str, as_json: bool) -> None:
    """Make a one-time link on which they set a password. Only on the coordinator's machine.

    Their earlier link stops working.
    """
    from coordinator.local import invitation_link

    link = invitation_link(personal_home(), name)
    if is_loopback(host_of(link)):
        warn("this link opens only on this machine: to send it, set public_url in coordinator.toml first")
    report({"link": link}, as_json, link)


@staff.command()
@click.argument("name")
@json_option
def uninvite(name: str, as_json: bool) -> None:
    """Withdraw their invitation, so that its link no longer works."""
    Client().call("DELETE", path("staff", name, "invitation"))
    report({"withdrawn": name}, as_json, "Withdrawn.")


@click.command()
@click.argument("name", required=False)
@json_option
def signin(name: str | None, as_json: bool) -> None:
    """Make a one-time sign-in link for the owner, or for NAME. Only on the coordinator's machine."""
    from coordinator.local import sign_in_link

    link = sign_in_link(personal_home(), name)
    report({"link": link}, as_json, link)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def token(context: click.Context, as_json: bool) -> None:
    """Print your API token, for `Authorization: Bearer`."""
    if not context.invoked_subcommand:
        secret = Client().token
        report({"token": secret}, as_json, secret)


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List your tokens."""
    table(
        Client().get(path("tokens")),
        as_json,
        "id",
        "created",
        "label",
        created=lambda row: when(row["created"]),
    )


@token.command()
@click.option("--for", "name", metavar="NAME", help="A member of staff, and not the owner.")
@click.option("--label", default="", help="What it is for.")
@json_option
def create(name: str | None, label: str, as_json: bool) -> None:
    """Make another token. Only on the coordinator's machine, or in the panel."""
    from coordinator.local import new_token

    secret = new_token(personal_home(), name, label)
    report({"token": secret}, as_json, secret)


@token.command()
@click.argument("id")
@json_option
def revoke(id: str, as_json: bool) -> None:
    """Revoke one of your tokens. The command line's own is made anew when the coordinator next starts."""
    Client().call("DELETE", path("tokens", id))
    report({"revoked": id}, as_json, "Revoked.")

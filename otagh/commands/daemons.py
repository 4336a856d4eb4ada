"""The commands that run the coordinator or a runner alone, and those that enrol runners.

Running a daemon never imports the HTTP client, because that would load OpenSSL.
"""

import logging
import os
import signal
import sys
import threading

import click

from otagh.logs import start_log
from otagh.output import Row, json_option, report, table, warn, when
from protocol.errors import Conflict, Refusal
from protocol.home import Home

child_option = click.option("--child", is_flag=True, hidden=True)


def _prepare(child: bool) -> Home:
    # Python switches threads every 5 ms by default, so one busy thread would add that to each step of a turn.
    sys.setswitchinterval(0.001)
    start_log(logging.WARNING if child else logging.INFO)
    if child:
        threading.Thread(target=_end_with_parent, name="parent", daemon=True).start()
    home = Home.find()
    os.chdir("/")  # under sudo, this user may have no right to the folder that it was started in
    return home


def _end_with_parent() -> None:
    """Ends this daemon when `otagh up` ends.

    That process holds the other end of standard input, so the pipe closes even if it is killed with SIGKILL.
    """
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


@click.command()
@child_option
def coordinator(child: bool) -> None:
    """Run the coordinator alone."""
    from coordinator.service import run

    run(_prepare(child))


@click.group(invoke_without_command=True)
@child_option
@click.pass_context
def runner(context: click.Context, child: bool) -> None:
    """Run this machine's runner alone; or invite, join, list and revoke runners."""
    if not context.invoked_subcommand:
        from runner.service import run

        home = _prepare(child)
        if not home.runner_config.exists():
            raise Refusal(f"there is no {home.runner_config}: `otagh up` or `otagh runner join` makes it")
        run(home)


@runner.command()
@click.argument("name")
@click.option(
    "--address", metavar="HOST[:PORT]", help="What the runner dials, if not the host of public_url."
)
@json_option
def invite(name: str, address: str | None, as_json: bool) -> None:
    """Make a token with which one runner joins, within an hour. Only on the coordinator's machine."""
    from coordinator import invitations
    from coordinator.config import load_config
    from otagh.client import personal_home
    from protocol.enrolment import token_of
    from protocol.urls import is_loopback

    home = personal_home()
    invitation = invitations.invite(home, name, address)
    if is_loopback(load_config(home).link_host):
        warn(
            "only this machine can use it: for others, start again with `otagh up --link-host 0.0.0.0`, "
            "or set that link_host in coordinator.toml"
        )
    if not as_json:
        warn("on the runner's machine, run `otagh runner join - PATH`, and paste this token when it asks")
    token = token_of(invitation)
    report({"name": invitation.name, "address": invitation.address, "token": token}, as_json, token)


@runner.command()
@click.argument("token")
@click.argument("paths", nargs=-1, metavar="[[NAME=]PATH]...")
@json_option
def join(token: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Make this machine's keys and runner.toml, with a project for each PATH. A TOKEN of - reads stdin."""
    from otagh.client import personal_home
    from otagh.setup import add_projects, parse_spec
    from protocol.enrolment import enrol, read_token
    from protocol.identity import Identity
    from protocol.lock import only_one
    from runner.config import load_config

    home, invitation = personal_home(), read_token(_pasted_token() if token == "-" else token)
    with only_one(home, "runner"):
        known = Identity.load(home) if home.identity.exists() else invitation
        if (known.name, known.coordinator_key) != (invitation.name, invitation.coordinator_key):
            raise Conflict(
                f"{home.root} is enrolled already, as {known.name} at {known.address}: "
                f"set OTAGH_HOME to another folder, or remove {home.identity}"
            )
        # The token works only once, so the paths are checked before it is used.
        add_projects(home, list(map(parse_spec, paths)))
        projects = list(load_config(home).projects)
        enrol(invitation).save(home)
    then = (
        "Start it with `otagh runner`" if projects else "Add folders with `otagh project add`, then start it"
    )
    joined = {"name": invitation.name, "address": invitation.address, "projects": projects}
    report(joined, as_json, f"Enrolled as {invitation.name}. {then}.")


def _pasted_token() -> str:
    return str(click.prompt("Token", err=True)) if sys.stdin.isatty() else sys.stdin.read(2000)


def _state(row: Row) -> str:
    if row["revoked"] or row["online"]:
        return "revoked" if row["revoked"] else "online"
    return f"offline since {when(row['silent_since'])}"


@runner.command("list")
@json_option
def list_runners(as_json: bool) -> None:
    """List the runners, their projects, and those that they offer to take over."""
    from otagh.client import Client, path

    columns = ("name", "state", "projects", "also_offers")
    table(
        Client().get(path("runners")),
        as_json,
        *columns,
        state=_state,
        also_offers=lambda row: [name for name in row["offers"] if name not in row["projects"]],
    )


@runner.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Cut a runner off at once and fail its turns, or withdraw its invitation."""
    from otagh.client import Client, path

    Client().call("DELETE", path("runners", name))
    report({"revoked": name}, as_json, "Revoked. Change any secret that it was given.")


@runner.command("delete")
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def delete_runner(name: str, yes: bool, as_json: bool) -> None:
    """Delete a runner, which erases all that it holds of rooms. Its projects stay, with no runner."""
    from otagh.client import Client, path
    from otagh.commands.deleting import confirm, report_deletion

    confirm(f"Runner {name}: its key, and the files and sessions that it holds.", yes)
    report_deletion(Client().post(path("runners", name, "deletion")), as_json)


@click.command()
def mcp() -> None:
    """Serve the room's tools to an engine. A runner starts this; a person has no use for it."""
    from runner.bridge import main

    main()

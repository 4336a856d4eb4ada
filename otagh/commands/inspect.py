"""What each actor is doing, and why a turn went as it did."""

import sys
import time
from collections.abc import Iterator
from datetime import datetime

import click

from otagh.client import Client, path
from otagh.inspection import describe_actor, look, tree
from otagh.output import Row, aligned, cell, duration, json_option, report, show, show_json, warn
from protocol.errors import NotFound, Refusal

local_option = click.option(
    "--local", is_flag=True, help="Ask this machine's runner, and not the coordinator."
)


def _found(name: str | None, local: bool) -> list[Row]:
    found, caveat = look(name, local)
    if caveat:
        warn(caveat)
    return found


@click.group(invoke_without_command=True)
@local_option
@json_option
@click.pass_context
def actors(context: click.Context, local: bool, as_json: bool) -> None:
    """List the live actors of every host."""
    if context.invoked_subcommand:
        context.default_map = {"show": {"local": local, "as_json": as_json}}
    elif as_json:
        show_json(_found(None, local))
    else:
        heading, lines = tree(_found(None, local))
        show(heading, bold=True)
        show("\n".join(line for _, line in lines) or "No actor is live.")


@actors.command("show")
@click.argument("name")
@local_option
@json_option
def show_actor(name: str, local: bool, as_json: bool) -> None:
    """Show the actors of one name, with recent messages and stack. A session's name is ROOM/HANDLE."""
    if not (name.strip() and (found := _found(name.replace("/@", "/"), local))):
        raise NotFound(
            f"no live actor is named {name}: an idle one unloads, and `otagh actors` lists the rest"
        )
    report(found, as_json, "\n\n".join(map(describe_actor, found)))


@click.command()
@local_option
def top(local: bool) -> None:
    """Watch the actors live, look into one, and stop a member or a room."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal("`otagh top` needs a terminal: use `otagh actors` here")
    first = look(None, local)  # a refusal is better read on the command line
    from otagh.top import Top

    Top(first, local).run()


@click.command()
@click.argument("turn")
@json_option
def why(turn: str, as_json: bool) -> None:
    """Tell a turn's story: who called it, which rules decided its mode and each wait, and the times."""
    found = Client().get(path("turns", turn))
    report(found, as_json, "\n".join(_story(found)))


def _story(turn: Row) -> Iterator[str]:
    now, name = time.time(), f", in the name of {turn['on_behalf_of']}" if turn["on_behalf_of"] else ""
    yield f"Turn {turn['id']} of @{turn['member']} in {turn['room']}: {turn['state']}"
    yield (
        f"Mode: {turn['mode']}{name}, by rule {turn['mode_rule']}"
        + ", unless that changes before it starts" * (not (turn["started"] or turn["ended"]))
    )
    yield f"Chain: {turn['chain']}, at depth {turn['depth']}"
    if turn["retry_of"]:
        yield f"A retry of turn {turn['retry_of']}"
    events = [(call["at"], "called", "", "", _call(call)) for call in turn["calls"]]
    ends = [step["at"] for step in turn["story"][1:]] + [None if turn["ended"] else now]
    for step, end in zip(turn["story"], ends, strict=False):
        took = "" if end is None else duration(max(0, end - step["at"]))
        # The end of a turn that went well repeats the reason of its start.
        rule, reason = ("", "") if step["state"] == "done" else (step["rule"], cell(step["reason"]))
        events.append((step["at"], step["state"], took, rule, reason))
    rows = [
        [f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S.%f}"[:-3], *rest]
        for at, *rest in sorted(events, key=lambda event: event[0])
    ]
    yield from ["", *aligned([["TIME", "WHAT", "FOR", "RULE", "WHY"], *rows]), ""]
    end = turn["ended"] or now
    summary = [f"Waited {duration(max(0, (turn['started'] or end) - turn['created']))}"]
    summary += [f"ran {duration(max(0, end - turn['started']))}"] if turn["started"] else []
    summary += [f"used {turn['usage']['tokens']} tokens"] * bool(turn["usage"]["tokens"])
    summary += [f"replied in #{turn['reply']}"] * bool(turn["reply"])
    yield ", ".join(summary) + "."


def _call(call: Row) -> str:
    who = call["caller"] if call["person"] else f"@{call['caller']}" + ", the moderator," * call["moderator"]
    how = f"with Go to card {call['card']}" if call["card"] else f"in #{call['seq']}"
    return f"by {who} {how}" + (f", from turn {call['parent']}" if call["parent"] else "")

"""docs/limits.md gives the values that the code has."""

import importlib
import sys
import typing
from pathlib import Path

import pytest

from actors.room.commands import RoomChanges
from actors.rules.mentions import markdown
from coordinator.api.messages import NewMessage

ROWS = (Path(__file__).parents[2] / "docs/limits.md").read_text().split("|---|---|---|\n")[1].split("\n\n")[0]
STATED = dict(row.removeprefix("| ").split(" | ")[:2] for row in ROWS.splitlines())


def longest(shape, field):
    hint = typing.get_type_hints(shape, include_extras=True)[field]
    return (
        (hint if typing.get_origin(hint) is typing.Annotated else hint.__args__[0]).__metadata__[0].max_length
    )


# A row's wording, then its numbers or the constants that hold them.
CODE = {
    "A message": ("{} characters", "actors.room.commands.MAX_MESSAGE"),
    "A request's JSON": ("{} MiB", "coordinator.api.app.MAX_BODY"),
    "Asks in one turn": ("{}", "actors.room.asking.MAX_ASKS"),
    "Files that one reply shares": ("{}", "actors.room.sharing.MAX_SHARED"),
    "Messages that wait to be sent now to one turn": ("{}", "actors.room.steering.MAX_WAITING"),
    "A file": ("{} MiB", "protocol.frames.MAX_FILE"),
    "Files with one message": ("{}", longest(NewMessage, "files")),
    "A room's rules": ("{} characters", longest(RoomChanges, "rules")),
    "A project's secrets in the panel": (
        "{}, of {} bytes each and {} KiB in all",
        "coordinator.vault.MAX_SECRETS",
        "coordinator.vault.MAX_SECRET",
        "coordinator.vault.MAX_SECRET_BYTES",
    ),
    "A config, secrets or rules file": ("{} MiB", "protocol.config.MAX_TEXT"),
    "A reply": ("{} MiB", "protocol.frames.MAX_REPLY"),
    "The outline in a reply's `activity`": (
        "{} lines of {} characters",
        "protocol.frames.MAX_OUTLINE",
        "actors.session.reply.MAX_LINE",
    ),
    "A tool call's input": (
        "{} characters, and {} for each text in it",
        "actors.session.activity.MAX_INPUT",
        "actors.session.reply.MAX_LINE",
    ),
    "A tool call's output": ("{} characters", "actors.session.activity.MAX_OUTPUT"),
    "One passage of narration": ("{} characters", "actors.session.activity.MAX_NARRATION"),
    "Tool calls of one turn that run at once": ("{}", "actors.session.activity.MAX_RUNNING_CALLS"),
    "Unseen text in one prompt": ("{} bytes", "actors.room.prompt.CATCH_UP"),
    "The messages that call one turn": ("{} bytes", "actors.room.prompt.MAX_CALLING_TEXT"),
    "Files that land for one turn": ("{}", "actors.room.prompt.MAX_FILES"),
    "A request to the room's tools": ("{} MiB", "runner.mcp.MAX_REQUEST"),
    "A file in a checkpoint": ("{} MiB", "runner.git.checkpoints.MAX_FILE"),
    "New files in one checkpoint": (
        "{}, of {} MiB in all",
        "runner.git.checkpoints.MAX_NEW_FILES",
        "runner.git.checkpoints.MAX_NEW_BYTES",
    ),
    "A turn's wait for its checkpoint": ("{} seconds", "runner.workspaces.gate.CHECKPOINT_SECONDS"),
    "A diff's text": (
        "{} KiB for a file, and {} MiB in all",
        "protocol.changes.MAX_PATCH",
        "protocol.changes.MAX_PATCHES",
    ),
    "A diff's images": (
        "{} MiB each, and {} MiB in all",
        "protocol.changes.MAX_IMAGE",
        "protocol.changes.MAX_IMAGES",
    ),
    "Files listed in a diff": ("{}", "protocol.changes.MAX_LISTED_FILES"),
    "A workspace's checkpoints": (
        "{} days, and {} MiB beyond its present files",
        "runner.git.workspace.KEEP_DAYS",
        "runner.git.workspace.KEEP_BYTES",
    ),
    "A worktree's set-up command": ("{} minutes", "runner.workspaces.worktrees.SET_UP_MINUTES"),
    "A frame": ("{} MiB", "protocol.frames.MAX_FRAME"),
    "Markup searched for mentions": ("{} parser steps", "actors.rules.mentions.MAX_STEPS"),
    "Markdown drawn in the panel": ("{} characters", "coordinator.panel.markdown.MAX_MARKDOWN"),
    "Nesting of Markdown": ("{} levels; a list takes two", markdown().options["maxNesting"]),
    "Nesting of an engine's or a tool's JSON": ("about {} levels", sys.getrecursionlimit()),
    "One person's messages to a room": ("{} in a minute", "actors.room.talking.MAX_RATE"),
    "Calls that wait in one room": ("{}", "actors.room.queue.MAX_WAITING"),
    "Pending cards of one member": ("{}", "actors.room.cards.MAX_PENDING"),
    "Channels of one person": ("{}", "coordinator.api.channels.MAX_CHANNELS"),
    "Schedules in one room, and webhooks": (
        "{} of each, with messages of {} characters",
        "coordinator.api.triggers.MAX_TRIGGERS",
        "coordinator.api.triggers.MAX_INSTRUCTION",
    ),
    "A webhook's payload": ("{} MiB", "coordinator.triggers.deliveries.MAX_PAYLOAD"),
    "Signed deliveries to one webhook": ("{} in a minute", "coordinator.triggers.deliveries.MAX_RATE"),
    "Held turns in one room": ("{}", "actors.room.firing.MAX_HELD"),
    "An actor's mailbox": ("{} messages", "actors.supervisor.MAX_MAILBOX"),
    "Events that a browser has not read": ("{} MiB", "coordinator.feed.MAX_BACKLOG"),
    "Open streams of one person": ("{}", "coordinator.feed.MAX_STREAMS"),
    "Failed sign-ins in a minute": (
        "{} for a name, {} for an address, {} in all",
        *(f"coordinator.throttle.FOR_{whom}" for whom in ("NAME", "CLIENT", "ALL")),
    ),
}
# These are their parsers' own, with no constant to read. test_sizes.py tries them.
TRIED = {"Nesting of a request's JSON", "Nesting of a frame", "Nesting of TOML"}


def number(source):
    if isinstance(source, int):
        return source
    module, _, name = source.rpartition(".")
    return getattr(importlib.import_module(module), name)


@pytest.mark.parametrize("limit", sorted((STATED.keys() | CODE.keys()) - TRIED))
def test_the_table_agrees_with_the_code(limit):
    wording, *sources = CODE[limit]
    units = [{" MiB": 2**20, " KiB": 2**10}.get(after[:4], 1) for after in wording.split("{}")[1:]]
    values = [f"{number(source) / unit:,.10g}" for source, unit in zip(sources, units, strict=True)]
    assert STATED[limit] == wording.format(*values)

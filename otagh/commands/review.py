"""Reading what a turn changed, undoing it, and merging or discarding a worktree."""

import sys
import time

import click

from actors.lines import wording_of, words
from otagh.client import Client, path
from otagh.output import Row, harmless, json_option, report, show, show_json, table, warn
from protocol.changes import Trouble
from protocol.errors import Refusal

_OMISSIONS = {
    "secret": "it may hold secrets, so its contents are not shown",
    "binary": "it is binary, or too large to compare",
    "long": "its changes are too long to show",
    "unrecorded": "no checkpoint holds it, since it is ignored, very large or unreadable",
}

chain_option = click.option("--chain", is_flag=True, help="All turns of this turn's chain.")


def _show_diff(diff: Row) -> None:
    """Only the diff goes to stdout, so that `git apply` can read it."""
    changes, files = diff["changes"], diff["files"]
    for file in files:
        if file["omitted"]:
            name = " -> ".join(
                " ".join(each.splitlines()) for each in (file["old_path"], file["path"]) if each
            )
            show(f"# {name} ({file['status']}): {_OMISSIONS[file['omitted']]}", bold=True)
        elif not sys.stdout.isatty():
            # A patch needs its carriage returns. Other control characters could still reach a terminal.
            click.echo("\r\n".join(map(harmless, file["patch"].split("\r\n"))).encode(), nl=False)
        else:
            for line in file["patch"].replace("\r\n", "\n").split("\n")[:-1]:
                colour = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
                show(line, fg=colour, bold=line.startswith("diff "))
    if edited := [file["path"] for file in files if file["edited_by_others"]]:
        warn(f"edited between the turn's tool calls, and Undo keeps those edits: {', '.join(edited)}")
    for commit in changes["commits"]:
        warn(f"commit {commit['id'][:10]} {commit['subject']}")
    if changes["files"] > len(files):
        warn(f"only {len(files):,} of the {changes['files']:,} changed files are listed")
    if changes["undone"]:
        warn("these changes have been undone")
    if changes["trouble"]:
        why = words(wording_of(Trouble(**changes["trouble"])))
        if not files:
            raise Refusal(f"there is no diff: {why}")
        warn(why)
    elif not files:
        warn("no changes to files are recorded")


def _when_workspace_is_free(route: str, body: object = None) -> Row:
    client = Client()
    if (answer := client.post(route, body))["waiting"]:
        warn("waiting for a turn or a takeover in the workspace to end (Ctrl+C gives up)")
    while answer["waiting"]:
        time.sleep(0.01)
        answer = client.post(route, body)
    return dict(answer)


def _files_written(answer: Row) -> str:
    more = f", and {answer['count'] - len(answer['files']):,} more" * (answer["count"] > len(answer["files"]))
    return f"Changed: {', '.join(answer['files'])}{more}." if answer["files"] else "No file had to change."


@click.command()
@click.argument("turn")
@chain_option
@json_option
def diff(turn: str, chain: bool, as_json: bool) -> None:
    """Print what a turn changed, as a unified diff."""
    client = Client()
    if not chain:
        (show_json if as_json else _show_diff)(client.get(path("turns", turn, "diff")))
        return
    turns = [each for each in client.get(path("turns", turn, "chain")) if each["changes"] and each["ended"]]
    diffs = [client.get(path("turns", each["id"], "diff")) for each in turns]
    if as_json:
        show_json(diffs)
        return
    for each, its_diff in zip(turns, diffs, strict=True):
        show(f"# Turn {each['id']} of @{each['member']}, in project {each['project']}", bold=True)
        try:
            _show_diff(its_diff)
        except Refusal as no_diff:
            warn(str(no_diff))


@click.command()
@click.argument("turn")
@click.option("--redo", is_flag=True, help="Bring back the changes that were undone.")
@chain_option
@json_option
def undo(turn: str, redo: bool, chain: bool, as_json: bool) -> None:
    """Undo a turn's changes to files. Later edits stay, and on a clash nothing is written."""
    answer = _when_workspace_is_free(path("turns", turn, "undo"), {"redo": redo, "chain": chain})
    spared = f" Left alone, since no checkpoint holds them: {', '.join(answer['spared'])}." * bool(
        answer["spared"]
    )
    report(answer, as_json, f"{'Redone' if redo else 'Undone'}. {_files_written(answer)}{spared}")


@click.command()
@click.argument("room")
@click.argument("handle")
@click.option("--hand-over", is_flag=True, help="Do not merge, but ask the member to resolve a clash.")
@json_option
def merge(room: str, handle: str, hand_over: bool, as_json: bool) -> None:
    """Merge the work in a member's worktree into its project's checkout."""
    if hand_over:
        posted = Client().post(path("rooms", room, "worktrees", handle, "hand-over"))
        report(
            posted, as_json, f"Asked in message #{posted['seq']}. Merge again when the member has replied."
        )
        return
    answer = _when_workspace_is_free(path("rooms", room, "worktrees", handle, "merge"))
    report(answer, as_json, f"Merged. {_files_written(answer)}")


@click.group()
def worktree() -> None:
    """List a room's worktrees, read their work, or discard it."""


@worktree.command("list")
@click.argument("room")
@json_option
def list_worktrees(room: str, as_json: bool) -> None:
    """List a room's worktrees, and how far each is from its project's checkout."""
    columns = ("name", "project", "branch", "base", "ahead", "behind", "files")
    table(
        Client().get(path("rooms", room, "worktrees")),
        as_json,
        *columns,
        files=lambda row: row["changes"]["files"],
    )


@worktree.command("diff")
@click.argument("room")
@click.argument("handle")
@json_option
def worktree_diff(room: str, handle: str, as_json: bool) -> None:
    """Print all of a worktree's work that is not merged, as a unified diff."""
    (show_json if as_json else _show_diff)(Client().get(path("rooms", room, "worktrees", handle, "diff")))


@worktree.command()
@click.argument("room")
@click.argument("handle")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def discard(room: str, handle: str, yes: bool, as_json: bool) -> None:
    """Throw away all of a worktree's work that is not merged."""
    if not yes:
        click.confirm(f"Throw away the unmerged work of {handle}?", abort=True, err=True)
    report(
        _when_workspace_is_free(path("rooms", room, "worktrees", handle, "discard")), as_json, "Discarded."
    )

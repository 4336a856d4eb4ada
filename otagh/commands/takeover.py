"""`otagh takeover`: a member's session, in the person's own terminal."""

import os
import secrets
import sys
import time
from pathlib import Path
from typing import Any

import click

from actors.kinds import GROUP_ROOM, kind_of_room
from otagh.client import Client, Unreachable, path
from otagh.output import show, warn
from protocol.changes import Place
from protocol.errors import Refusal
from protocol.home import Home
from protocol.identity import Identity
from runner.config import RunnerConfig, load_config
from runner.engines.claude.command import session_flags
from runner.engines.transcripts import has_claude_transcript
from runner.environment import inherited_environment, locate_program
from runner.secrets import read_secrets
from runner.workspaces.places import worktree_at

HAND_BACK_SECONDS = 24 * 3600  # for how long the hand-back is tried, if the coordinator is down


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("room")
@click.argument("handle")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
@click.option("--end", is_flag=True, help="Only hand the session back, as after a crash of this machine.")
def takeover(room: str, handle: str, flags: tuple[str, ...], end: bool) -> None:
    """Open a member's session in this terminal, on its runner's machine. Its calls wait until you exit.

    FLAGS are passed on to Claude Code.
    """
    client, member = Client(), path("rooms", room, "members", handle)
    if end:
        client.call("DELETE", f"{member}/takeover")
        show("The session is the member's again.")
        return
    session = client.get(f"{member}/session")
    config = _config_of_its_runner(client.home, session)
    project = config.projects[session["project"]]
    room = client.get(path("rooms", room))["name"]
    folder = _folder(client.home, config, room, session)
    env = _environment(project.secrets_file, session["panel_secrets"])
    program = locate_program(config.command_for(project, room=kind_of_room(room) is GROUP_ROOM) or ["claude"])

    id = secrets.token_hex(8)
    _hand_back_when_this_process_ends(client, f"{member}/takeover", id)
    session = client.post(f"{member}/takeover", {"id": id})
    resume = session["has_memory"] or has_claude_transcript(env, session["session"])
    model = [f"--model={session['model']}"] if session["model"] else []
    command = [*program, *session_flags(session["session"], resume, session["copy_of"]), *model, *flags]
    warn(f"@{session['handle']} is yours until you exit. Its calls wait meanwhile.")
    sys.stderr.flush()
    os.chdir(folder)
    os.execvpe(command[0], command, env)


def _config_of_its_runner(home: Home, session: dict[str, Any]) -> RunnerConfig:
    runner, name = session["runner"], session["project"]
    if not home.identity.exists() or Identity.load(home).name != runner:
        raise Refusal(
            f"that session is on runner {runner}: run this there, as its user and with its OTAGH_HOME"
        )
    config = load_config(home)
    if name not in config.projects:
        raise Refusal(f"{home.runner_config} no longer has the project {name}")
    if (engine := config.projects[name].engine) != "claude":
        raise Refusal(f"only a Claude Code session can be taken over, and {name} uses {engine}")
    return config


def _folder(home: Home, config: RunnerConfig, room: str, session: dict[str, Any]) -> Path:
    if not session["worktree"]:
        return Path(config.projects[session["project"]].path)
    worktree = worktree_at(home, config, Place(session["project"], room, session["handle"]))
    if not worktree.exists:
        raise Refusal(f"@{session['handle']} has no worktree yet: its first turn makes one")
    return worktree.folder


def _environment(secrets_file: str | None, panel_secrets: list[str]) -> dict[str, str]:
    """Secrets that were set in the panel are shown to nobody, so they are not here."""
    env = inherited_environment() | (read_secrets(Path(secrets_file)) if secrets_file else {})
    if missing := [
        name for name in panel_secrets if name.startswith(("ANTHROPIC_", "CLAUDE_")) and name not in env
    ]:
        raise Refusal(
            f"the project sets {', '.join(missing)} in the panel: export the same here, or the session's "
            "history could go to another provider"
        )
    # A cron would come back when the member resumes the session, where Stop could not end it.
    return env | {"CLAUDE_CODE_DISABLE_CRON": "1"}


def _hand_back_when_this_process_ends(client: Client, route: str, id: str) -> None:
    """This process is about to become Claude Code. A watcher outlives it, even if it is killed."""
    watched = os.getpid()
    if os.fork():
        return
    try:
        os.setsid()  # so that neither Ctrl+C nor a closed window reaches the watcher
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        while os.getppid() == watched:
            time.sleep(0.05)
        deadline = time.monotonic() + HAND_BACK_SECONDS
        while time.monotonic() < deadline:
            try:
                client.call("DELETE", route, id=id)
                break
            except Unreachable:
                time.sleep(1)
    finally:
        os._exit(0)

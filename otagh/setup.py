"""Writing a home's runner.toml: its command, its projects, and the demo's samples."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import tomlkit

import deploy
from actors.rules.names import EVERYONE, MAX_NAME, check_name, fold, in_name
from otagh.output import warn
from protocol.config import edit_config
from protocol.errors import Conflict, Refusal
from protocol.home import Home
from runner.config import load_config
from runner.engines import preflight

WRAPPER = "room-claude.sh"
SCRIPTED = "runner.engines.scripted"

_SAMPLES = {
    "api": {"README.md": "# api\n\nA sample service.\n", "orders.py": "ORDERS: list[dict] = []\n"},
    "web": {
        "README.md": "# web\n\nA sample front end.\n",
        "index.html": "<!doctype html>\n<h1>Orders</h1>\n",
    },
}


class Spec(NamedTuple):
    handle: str  # "" if the folder is to name it
    folder: Path


def check_engine(home: Home, demo: bool) -> None:
    """Say now what would keep every turn from running."""
    command = [SCRIPTED if demo else str(deploy.FOLDER / WRAPPER)]
    if home.runner_config.exists():
        command = load_config(home).room_command or [""]
    if SCRIPTED in command:
        warn("this is the demo: its replies are scripted, and no model is asked")
    elif demo:
        raise Conflict(
            f"{home.root} is set up for a real engine: set OTAGH_HOME to a new folder for the demo"
        )
    elif command[0].endswith(WRAPPER):  # any other is run for turns only, and its troubles show in the room
        for problem in preflight("claude", command, dict(os.environ)):
            if problem.fatal:
                raise Refusal(problem.text)
            warn(problem.text)


def _write_commands(home: Home, demo: bool) -> None:
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if demo:
        command = [sys.executable, "-I", "-m", SCRIPTED, "--memory", str(home.state / "scripted")]
    else:
        # A copy, which is the operator's to edit, and which outlives this environment.
        command = [str(home.root / WRAPPER)]
        if not (home.root / WRAPPER).exists():
            shutil.copyfile(deploy.FOLDER / WRAPPER, home.root / WRAPPER)
            (home.root / WRAPPER).chmod(0o700)
    with edit_config(home.runner_config) as document:
        document.update(room_command=command, chat_command=command)


def write_samples(home: Home) -> list[Spec]:
    folders = {home.root / "samples" / name: files for name, files in _SAMPLES.items()}
    for folder, files in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
    return [Spec("", folder) for folder in folders]


def add_projects(home: Home, wanted: list[Spec], demo: bool = False) -> list[tuple[str, str]]:
    """Returns each one's handle and project, which is new unless the folder has one."""
    if not home.runner_config.exists():
        _write_commands(home, demo)
    folders = {name: Path(project.path) for name, project in load_config(home).projects.items()}
    known, members = set(folders), []
    for handle, folder in wanted:
        name = next((name for name in folders if folders[name] == folder), None)
        if name is None:
            name = check_name(handle or _name_for(folder), "a handle (give one as HANDLE=PATH)")
            if fold(name) in map(fold, (*folders, *EVERYONE)):
                raise Conflict(f"the name {name} is taken: give {folder} another, as HANDLE=PATH")
            folders[name] = folder
        members.append((handle or name, name))
    if new := [name for name in folders if name not in known]:
        with edit_config(home.runner_config) as document:
            projects = document.setdefault("projects", tomlkit.table(is_super_table=True))
            projects.update({name: {"path": str(folders[name])} for name in new})
    return members


def parse_spec(spec: str) -> Spec:
    """[HANDLE=]PATH"""
    handle, _, place = spec.partition("=")
    if not place or "/" in handle or Path(spec).is_dir():
        handle, place = "", spec
    folder = Path(os.path.expanduser(place)).resolve()  # noqa: PTH111 (the method raises for an unknown user)
    if not place or not folder.is_dir():
        raise Refusal(f"there is no folder {place}: create it, or correct the path")
    return Spec(handle and check_name(handle.removeprefix("@"), "a handle"), folder)


def _name_for(folder: Path) -> str:
    plain = "".join(char if in_name(char) else "-" for char in folder.name)
    return re.sub("-+", "-", plain)[:MAX_NAME].strip("-_")

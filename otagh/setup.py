"""Writing a home's runner.toml: its command, its projects, and the demo's samples."""

import os
import re
import shutil
import sys
from pathlib import Path

import tomlkit

import deploy
from actors.rules.names import EVERYONE, MAX_NAME, check_name, fold, in_name
from protocol.config import edit_config
from protocol.errors import Conflict, Refusal
from protocol.home import Home
from runner.config import RunnerConfig, load_config

WRAPPER = "room-claude.sh"
SCRIPTED = "runner.engines.scripted"

_SAMPLES = {
    "api": {"README.md": "# api\n\nA sample service.\n", "orders.py": "ORDERS: list[dict] = []\n"},
    "web": {
        "README.md": "# web\n\nA sample front end.\n",
        "index.html": "<!doctype html>\n<h1>Orders</h1>\n",
    },
}


def is_scripted(config: RunnerConfig) -> bool:
    return SCRIPTED in (config.room_command or ())


def write_commands(home: Home, demo: bool) -> None:
    """Only in a home that has no runner.toml yet."""
    if home.runner_config.exists():
        if demo and not is_scripted(load_config(home)):
            raise Conflict(
                f"{home.root} is set up for a real engine: set OTAGH_HOME to a new folder for the demo"
            )
        return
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


def write_samples(home: Home) -> list[str]:
    folders = {home.root / "samples" / name: files for name, files in _SAMPLES.items()}
    for folder, files in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
    return [str(folder) for folder in folders]


def add_projects(home: Home, specs: list[str]) -> list[tuple[str, str]]:
    """Each spec is [HANDLE=]PATH. Returns its handle and project, which is new unless the folder has one."""
    wanted = [_parse(spec) for spec in specs]
    write_commands(home, demo=False)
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


def _parse(spec: str) -> tuple[str, Path]:
    handle, _, place = spec.partition("=")
    if not place or "/" in handle or Path(spec).is_dir():
        handle, place = "", spec
    folder = Path(os.path.expanduser(place)).resolve()  # noqa: PTH111 (the method raises for an unknown user)
    if not place or not folder.is_dir():
        raise Refusal(f"there is no folder {place}: create it, or correct the path")
    return handle and check_name(handle.removeprefix("@"), "a handle"), folder


def _name_for(folder: Path) -> str:
    plain = "".join(char if in_name(char) else "-" for char in folder.name)
    return re.sub("-+", "-", plain)[:MAX_NAME].strip("-_")

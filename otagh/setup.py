"""Writing a home's runner.toml: its command and its projects."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import tomlkit
from msgspec import to_builtins
from msgspec.structs import replace

import deploy
from actors.rules.names import EVERYONE, MAX_NAME, check_name, fold, in_name
from otagh.demo import samples_folder
from otagh.output import warn
from protocol.config import edit_config
from protocol.errors import Conflict, Refusal
from protocol.home import Home
from runner.config import ProjectConfig, RunnerConfig, load_config
from runner.engines import ENGINES, SCRIPTED, preflight
from runner.fence.ways import NoFence, any_needs_fence, find_way

WRAPPER = "room-claude.sh"


class Spec(NamedTuple):
    handle: str  # "" if the folder is to name it
    folder: Path
    engine: str | None = None  # None for the one that it has, or Claude Code if it is new
    command: list[str] | None = None

    @property
    def project(self) -> ProjectConfig:
        return ProjectConfig(str(self.folder), engine=self.engine or "claude", command=self.command)


def choose_engines(wanted: list[Spec], choices: list[str]) -> list[Spec]:
    """Each choice is [HANDLE=]ENGINE. One with no handle is for all that have none of their own."""
    chosen = {
        fold(choice.rpartition("=")[0].removeprefix("@")): choice.rpartition("=")[2] for choice in choices
    }
    handles = [fold(spec.handle or _name_for(spec.folder)) for spec in wanted]
    for handle, engine in chosen.items():
        if engine not in ENGINES:
            raise Refusal(f"unknown engine {engine!r} (known: {', '.join(ENGINES)})")
        if not wanted or (handle and handle not in handles):
            raise Refusal(
                f"--engine is for the PATHs that are given with it, and {handle or 'there'} is none"
            )
    specs = [
        spec._replace(engine=chosen.get(handle, chosen.get("")))
        for spec, handle in zip(wanted, handles, strict=True)
    ]
    if any(spec.engine == "acp" and not spec.command for spec in specs):
        raise Refusal("give the agent's command: otagh project add PATH --engine acp --command COMMAND")
    return specs


def check_engines(home: Home, wanted: list[Spec], demo: bool, allow_unfenced: bool) -> None:
    """Say now what would keep a project's turns from running."""
    first = [SCRIPTED if demo else str(deploy.FOLDER / WRAPPER)]
    config = load_config(home) if home.runner_config.exists() else RunnerConfig(first)
    if SCRIPTED in (config.room_command or ()):
        warn("this is the demo: its replies are scripted, and no model is asked")
    elif demo:
        raise Conflict(
            f"{home.root} is set up for a real engine: set OTAGH_HOME to a new folder for the demo"
        )
    projects = {spec.project.path: spec.project for spec in wanted}
    projects |= {project.path: project for project in config.projects.values()}
    # With no project yet, the first is most likely for Claude Code.
    _examine(replace(config, chat_command=None, projects=projects or {"": ProjectConfig("")}))
    may_run_unfenced = allow_unfenced or config.allow_unfenced  # then the runner warns of it
    needed = not may_run_unfenced and any_needs_fence(replace(config, projects=projects))
    if needed and isinstance(refusal := find_way(), NoFence):
        raise refusal


def check_agent(spec: Spec) -> None:
    """The same for one new project, if it has an agent of its own."""
    _examine(RunnerConfig([""], projects={"": spec.project}))


def _examine(config: RunnerConfig) -> None:
    for engine, command in config.engines_in_use():
        # Any other command for Claude Code is run for turns only, and its troubles show in the room.
        if engine != "claude" or command[0].endswith(WRAPPER):
            for problem in preflight(engine, command, dict(os.environ)):
                if problem.fatal:
                    raise Refusal(problem.text)
                warn(problem.text)


def _write_commands(home: Home, demo: bool) -> None:
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if demo:
        command = [sys.executable, "-I", "-m", SCRIPTED, "--memory", str(home.state / "scripted")]
        command += ["--samples", str(samples_folder(home))]
    else:
        # A copy, which is the operator's to edit, and which outlives this environment.
        command = [str(home.root / WRAPPER)]
        if not (home.root / WRAPPER).exists():
            shutil.copyfile(deploy.FOLDER / WRAPPER, home.root / WRAPPER)
            (home.root / WRAPPER).chmod(0o700)
    with edit_config(home.runner_config) as document:
        document.update(room_command=command, chat_command=command)


def follow_python(home: Home) -> None:
    """A demo's home outlives the environment that made it, whose Python its commands name."""
    if not home.runner_config.exists():
        return
    config = load_config(home)
    for key, command in (("room_command", config.room_command), ("chat_command", config.chat_command)):
        if command and SCRIPTED in command and not shutil.which(command[0]):
            with edit_config(home.runner_config) as document:
                document[key][0] = sys.executable


def add_projects(home: Home, wanted: list[Spec], demo: bool = False) -> list[tuple[str, str]]:
    """Returns each one's handle and project, which is new unless the folder has one."""
    if not home.runner_config.exists():
        _write_commands(home, demo)
    projects = dict(load_config(home).projects)
    known, members = set(projects), []
    for spec in wanted:
        name = next((name for name in projects if projects[name].path == str(spec.folder)), None)
        if name is None:
            name = check_name(spec.handle or _name_for(spec.folder), "a handle (give one as HANDLE=PATH)")
            if fold(name) in map(fold, (*projects, *EVERYONE)):
                raise Conflict(f"the name {name} is taken: give {spec.folder} another, as HANDLE=PATH")
            projects[name] = spec.project
        had = projects[name]
        if spec.engine not in (None, had.engine) or spec.command not in (None, had.command):
            raise Conflict(f"{name} is set up for {had.engine}: change that in {home.runner_config}")
        members.append((spec.handle or name, name))
    if new := [name for name in projects if name not in known]:
        with edit_config(home.runner_config) as document:
            tables = document.setdefault("projects", tomlkit.table(is_super_table=True))
            tables.update({name: to_builtins(projects[name]) for name in new})
    return members


def parse_spec(spec: str, known_folders: Collection[str] = ()) -> Spec:
    """[HANDLE=]PATH. A known folder may be missing, which costs only its own project."""
    handle, _, place = spec.partition("=")
    if not place or "/" in handle or os.path.isdir(spec):  # noqa: PTH112 (Path.is_dir may raise)
        handle, place = "", spec
    folder = Path(os.path.expanduser(place)).resolve()  # noqa: PTH111 (the method raises for an unknown user)
    if not place or not (str(folder) in known_folders or folder.is_dir()):
        raise Refusal(f"there is no folder {place}: create it, or correct the path")
    return Spec(handle and check_name(handle.removeprefix("@"), "a handle"), folder)


def _name_for(folder: Path) -> str:
    plain = "".join(char if in_name(char) else "-" for char in folder.name)
    return re.sub("-+", "-", plain)[:MAX_NAME].strip("-_")


def parse_command(line: str) -> list[str]:
    try:
        program, *arguments = shlex.split(line)
    except ValueError as error:
        raise Refusal("--command needs a program and its arguments, with any quotes closed") from error
    # runner.toml would read a relative path from its own folder.
    place = os.path.abspath(os.path.expanduser(program))  # noqa: PTH100, PTH111 (a link must stay a link)
    return [place if "/" in program else program, *arguments]

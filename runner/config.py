"""runner.toml. Folders and commands come from here, and never from the wire."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from actors.rules.names import check_name, fold
from protocol.config import edit_config, read_config
from protocol.errors import NotFound, Refusal
from protocol.frames import Offer, Offered
from protocol.home import Home
from runner.engines import ENGINES, abilities
from runner.patterns import expand

Word = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
CommandWords = Annotated[list[Annotated[str, Meta(pattern=r"^[^\x00]*$")]], Meta(min_length=1)]


class ProjectConfig(Struct, frozen=True, omit_defaults=True):
    path: Word
    secrets_file: Word | None = None
    engine: str = "claude"
    command: CommandWords | None = None  # its agent, in place of the engine's usual command
    fence: bool = True
    writable: list[Word] = []  # paths that the fence would otherwise make read-only for authorised work
    worktree_files: list[Word] = []  # globs of untracked files that are copied into a new worktree
    worktree_setup: Word | None = None  # a shell command, run in a worktree before its first authorised turn
    tasks_in_worktrees: bool = False


class RunnerConfig(Struct, frozen=True):
    room_command: CommandWords | None = None
    chat_command: CommandWords | None = None  # direct chats and tasks
    room_idle_seconds: Annotated[float, Meta(gt=0, le=365 * 86400)] = 900.0
    max_room_sessions: Annotated[int, Meta(ge=1)] = 6
    secret_patterns: list[Word] = []
    allow_unfenced: bool = False  # on a machine that refuses the fence
    engine_state: list[Word] = []  # further paths that an engine or its wrapper must write in both modes
    projects: dict[str, ProjectConfig] = {}

    @property
    def offer(self) -> Offer:
        projects = [
            Offered(name, each.path, each.engine, abilities(each.engine), each.tasks_in_worktrees)
            for name, each in self.projects.items()
        ]
        return Offer(projects, rooms=self.room_command is not None, chats=self.chat_command is not None)

    def command_for(self, project: ProjectConfig, room: bool) -> list[str] | None:
        """The runner's two commands start Claude Code. For any engine, without one there is no such work."""
        if not (shared := self.room_command if room else self.chat_command):
            return None
        program = ENGINES[project.engine].program
        return project.command or ([program] if program else shared)

    def engines_in_use(self) -> list[tuple[str, list[str]]]:
        """Each engine that a project has, once for each command that starts it."""
        pairs = {
            (project.engine, tuple(command))
            for project in self.projects.values()
            for room in (True, False)
            if (command := self.command_for(project, room))
        }
        return [(engine, list(command)) for engine, command in sorted(pairs)]


def load_config(home: Home) -> RunnerConfig:
    """With every path made absolute. Missing paths are left to `runner.troubles`."""
    file = home.runner_config
    written = read_config(file, RunnerConfig)

    def place(path: str) -> Path:
        try:
            return file.parent / Path(path).expanduser()
        except RuntimeError:
            raise Refusal(f"{file}: {path} is in the home of a user who does not exist") from None

    def command(words: list[str] | None) -> list[str] | None:
        # A bare name is looked up on PATH. A link stays a link: a virtual environment's Python is one.
        return [str(place(words[0])), *words[1:]] if words and "/" in words[0] else words

    config = replace(
        written,
        room_command=command(written.room_command),
        chat_command=command(written.chat_command),
        engine_state=[str(place(path)) for path in written.engine_state],
        projects={
            name: replace(
                project,
                path=os.path.realpath(place(project.path)),
                secrets_file=project.secrets_file and str(place(project.secrets_file)),
                command=command(project.command),
                writable=[str(place(path)) for path in project.writable],
            )
            for name, project in written.projects.items()
        },
    )
    if mistakes := list(_mistakes(config)):
        raise Refusal(f"{file}: {'; '.join(mistakes)}")
    return config


def remove_project(home: Home, name: str) -> str:
    """Returns the name as the file spells it. The config is not loaded, since it may have other mistakes."""
    names = list(read_config(home.runner_config, RunnerConfig).projects)
    found = name if name in names else next((each for each in names if fold(each) == fold(name)), None)
    if found is None:
        raise NotFound(
            f"this machine's runner has no project {name} (there is: {', '.join(names) or 'none'})"
        )
    with edit_config(home.runner_config) as document:
        del document["projects"][found]
    return found


def _mistakes(config: RunnerConfig) -> Iterator[str]:
    spelt: dict[str, str] = {}
    for pattern in config.secret_patterns:
        try:
            expand(pattern)
        except Refusal as refusal:
            yield f"secret_patterns: {refusal}"
    for name, project in config.projects.items():
        try:
            check_name(name, "a project's name")
        except Refusal as refusal:
            yield str(refusal)
        if (first := spelt.setdefault(fold(name), name)) != name:
            yield f"projects.{first} and projects.{name} are two spellings of one name: rename one"
        for glob in project.worktree_files:
            parts = Path(glob).parts
            if not parts or {"/", "..", ".git"} & set(parts) or any("**" in p and p != "**" for p in parts):
                yield f"projects.{name}.worktree_files: {glob} is not a path or a glob inside the project"
        if project.engine not in ENGINES:
            yield f"projects.{name}.engine: unknown engine {project.engine!r} (known: {', '.join(ENGINES)})"
        elif project.engine == "acp" and not project.command:
            yield f'projects.{name}.command is missing: give the agent\'s, such as ["codex-acp"]'

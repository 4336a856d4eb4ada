"""Turns a session's `Launch` into a process on this machine: its command, folder, environment and tools."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from actors.engine import CommandsListed, Engine, Event, Exited, Launch, QuotaRead
from actors.kinds import GROUP_ROOM, KINDS
from actors.session.ports import Prepared, Unconfined, address_of
from protocol.changes import Place
from protocol.commands import MAX_COMMANDS, MAX_DESCRIPTION, EngineCommand
from protocol.errors import Refusal
from protocol.frames import Commands, FindSession, Quota, SharedChunk, Start
from protocol.home import Home
from runner.boundary import Boundary
from runner.config import RunnerConfig
from runner.engines import abilities, start_engine
from runner.engines.process import ProcessCommand
from runner.engines.provider_secrets import ProviderSecrets
from runner.engines.site import Site
from runner.engines.transcripts import Transcripts, has_claude_transcript
from runner.environment import inherited_environment, locate_program
from runner.fence.ways import Fences, Fencing
from runner.git import history
from runner.git.diffs import Secrecy
from runner.secrets import RunnerSecrets
from runner.sharing import FileUploader
from runner.tools import ToolServer
from runner.troubles import Troubles
from runner.workspaces.places import worktree_at

BRIDGE = [sys.executable, "-I", "-m", "otagh", "mcp"]
CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR")

Account = tuple[str, frozenset[tuple[str, str]]]  # an engine, and the credentials that a project overrides


class Setup(NamedTuple):
    engine: str
    command: list[str]
    folder: str
    secrets: dict[str, str]
    hidden: list[str]
    patterns: list[str]
    fencing: Fencing | None


class Launcher:
    def __init__(
        self,
        home: Home,
        config: RunnerConfig,
        tools: ToolServer,
        send: Callable[[Quota | Commands | SharedChunk], None],
    ):
        self._home = home
        self._tools = tools
        self._send = send
        self.sharing = FileUploader(send)
        self.transcripts = Transcripts(home, inherited_environment())
        self._inherited = dict(os.environ)
        self._provider_secrets = ProviderSecrets(self._inherited)
        self.vault = RunnerSecrets(home, self._inherited)
        self._readings: dict[Account, QuotaRead] = {}
        self.watch_engines: Callable[[str, Event], None] = lambda session, event: None
        self._commands: dict[str, Commands] = {}  # by project
        self.configure(config)

    def configure(self, config: RunnerConfig) -> None:
        """A live process keeps its setup until a turn finds it with no background work."""
        self.vault.configure(config.projects)
        self._fences = Fences(self._home, config)
        self.troubles = Troubles(config)
        self.config = config

    @property
    def idle_seconds(self) -> float:
        return self.config.room_idle_seconds

    def prepare(self, start: Start) -> Prepared:
        config, file = self.config, self._home.runner_config
        if not (project := config.projects.get(start.project)):
            raise Refusal(f"the runner has no project {start.project}: add it to {file}")
        kind = KINDS[start.kind]
        if not (command := config.command_for(project, room=kind is GROUP_ROOM)):
            raise Refusal(f"the runner has no {kind.runner_command}: add it to {file}")
        self.troubles.refuse_if_troubled(start.project)
        if start.mode == "consultative" and "consult" not in abilities(project.engine):
            raise Unconfined(f"the engine of {start.project} has no proven boundary")
        fencing = self._fences.fencing_for(start.project, command, start.mode == "consultative")
        # After a reload, the coordinator may not have heard yet that the project has another folder.
        from_panel = start.secrets if start.secrets_for in (None, project.path) else {}
        secrets, mask = self.vault.open(start.project, from_panel)
        hidden = [other.secrets_file for other in config.projects.values() if other.secrets_file]
        if start.mode == "consultative":
            secrets = self._provider_secrets.pick(project, secrets, start.model)
        setup = Setup(project.engine, command, project.path, secrets, hidden, config.secret_patterns, fencing)
        return Prepared(mask, self._in_worktree(setup, start) if start.worktree else setup)

    def _in_worktree(self, setup: Setup, start: Start) -> Setup:
        """What is secret in the checkout is secret in the worktree too, and the checkout is read-only."""
        checkout = Path(setup.folder)
        worktree = worktree_at(self._home, self.config, Place(start.project, start.room, start.worktree))
        folder = worktree.folder
        boundary = self._boundary_of(start.project)
        copies = [str(folder / path.relative_to(checkout)) for path in boundary.hidden]
        fencing = setup.fencing
        if fencing:
            read_only = [*fencing.fence.other_projects, setup.folder]
            # The project may be only one folder of the worktree, and git needs the rest.
            writable = [*fencing.fence.writable, str(worktree.root)]
            fence = fencing.fence._replace(other_projects=read_only, writable=writable)
            fencing = fencing._replace(fence=fence)
        return setup._replace(
            folder=str(folder),
            hidden=[*setup.hidden, *copies],
            patterns=boundary.added_patterns,
            fencing=fencing,
        )

    def _boundary_of(self, name: str) -> Boundary:
        config = self.config
        hidden = [Path(each.secrets_file) for each in config.projects.values() if each.secrets_file]
        folder = Path(config.projects[name].path) if name in config.projects else self._home.worktrees
        return Boundary(folder, self._home.room_files, hidden, config.secret_patterns)

    def lacks_session(self, asked: FindSession) -> bool:
        try:
            secrets, _ = self.vault.open(asked.project, asked.secrets)
        except Refusal:
            return False  # nobody can tell where to look, and the member's first turn will say why
        return not has_claude_transcript(inherited_environment() | secrets, asked.session)

    def secrecy(self, project: str) -> Secrecy:
        """What a diff of this project must not show. A worker thread may use the result."""
        self.vault.read_dotenv_files()  # the turn may have put a new key there, and in its code too
        boundary = cache(partial(self._boundary_of, project))
        return Secrecy(
            self.vault.current_mask(project), lambda path: boundary().names_secret(os.fsdecode(path))
        )

    def fenced_command(self, start: Start, script: str) -> ProcessCommand:
        """A shell command that has the folder, the secrets and the fence of this turn."""
        setup: Setup = self.prepare(start).setup
        site = self._site(start, setup)
        if setup.fencing:
            site = setup.fencing.applied_to(site)
        return ProcessCommand(
            ["/bin/sh", "-c", '(eval "$0") </dev/null 2>&1; code=$?; echo; exit $code', script],
            site.folder,
            site.env,
        )

    def _site(self, launch: Launch | Start, setup: Setup) -> Site:
        scratch = self._home.sessions / launch.room / launch.session
        files = self._home.room_files / launch.room
        ours = {"OTAGH_HANDLE": launch.handle, "OTAGH_ROOM": launch.room, "OTAGH_TURN": "1"}
        return Site(
            command=locate_program(setup.command),
            folder=Path(setup.folder),
            env=inherited_environment() | setup.secrets | ours,
            scratch=scratch,
            files=files,
            hidden=[*map(Path, setup.hidden), self._home.root],
            secret_patterns=setup.patterns,
            tools=None,
            tools_env={},
            proofs=self._home.runner_state / "proofs",
        )

    def start(self, launch: Launch, setup: Setup, emit: Callable[[Event], None]) -> Engine:
        site = self._site(launch, setup)
        self.transcripts.note(site.env)
        if KINDS[launch.kind].is_conversation:
            reads = launch.mode == "consultative"
            granted = self._tools.grant(
                address_of(launch.room, launch.session),
                site.boundary() if reads else None,
                partial(self._history_job, launch.project, site),
                partial(self._upload, launch, site),
            )
            site = replace(site, tools=BRIDGE, tools_env=granted)
        if setup.fencing:
            try:
                site = setup.fencing.applied_to(site)
            except Refusal:
                self._tools.revoke(site.tools_env)
                raise
        account = _account(setup.engine, setup.secrets)

        def hear(event: Event) -> None:
            if isinstance(event, QuotaRead):
                self._readings[account] = event
                self._report(account, event)
                return
            if isinstance(event, CommandsListed):
                self._report_commands(launch.project, event.commands)
                return
            if isinstance(event, Exited):
                self._tools.revoke(site.tools_env)
                if not KINDS[launch.kind].keeps_session:
                    self.transcripts.keep_agents_ids(launch.session, site.scratch)
                    shutil.rmtree(site.scratch, ignore_errors=True)
            self.watch_engines(launch.session, event)
            emit(event)

        return start_engine(setup.engine, launch, site, hear)

    async def _upload(self, launch: Launch, site: Site, path: str) -> str:
        return await self.sharing.upload(launch, site, self.vault.current_mask(launch.project), path)

    def _history_job(
        self, project: str, site: Site, name: str, arguments: dict[str, Any]
    ) -> Callable[[], tuple[str, bool]]:
        mask = self.vault.current_mask(project)
        return lambda: history.use(site.boundary(), mask, name, arguments)

    def _report_commands(self, project: str, listed: list[EngineCommand]) -> None:
        mask = self.vault.current_mask(project)
        commands = [
            EngineCommand(*(mask(text)[:MAX_DESCRIPTION] for text in astuple(each)))
            for each in listed[:MAX_COMMANDS]
        ]
        if (frame := Commands(project, commands)) != self._commands.get(project):
            self._commands[project] = frame
            self._send(frame)

    def repeat_reports(self) -> None:
        """An engine reports its commands and its quota only when they change."""
        for commands in self._commands.values():
            self._send(commands)
        for account, reading in self._readings.copy().items():
            if max(reading.resets_at, reading.week.resets_at, reading.spent_until) > time.time():
                self._report(account, reading)

    def _report(self, account: Account, reading: QuotaRead) -> None:
        projects = self.config.projects.items()
        if sharing := [
            name for name, p in projects if _account(p.engine, self.vault.latest(name)) == account
        ]:
            self._send(Quota(sharing, reading.used, reading.resets_at, reading.week, reading.spent_until))


def _account(engine: str, secrets: dict[str, str]) -> Account:
    return engine, frozenset((name, secrets[name]) for name in CREDENTIALS if name in secrets)

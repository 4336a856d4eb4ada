"""Turns a session's `Launch` into a process on this machine: its command, folder, environment and tools."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from actors.engine import Engine, Event, Exited, Launch, QuotaRead
from actors.session.ports import Prepared, Unconfined, address_of
from protocol.errors import Refusal
from protocol.frames import Quota, Start
from protocol.home import Home
from runner.config import RunnerConfig
from runner.engines import abilities, start_engine
from runner.engines.provider_secrets import ProviderSecrets
from runner.engines.site import Site
from runner.engines.transcripts import Transcripts
from runner.environment import inherited_environment, locate_program
from runner.fence.ways import Fences, Fencing
from runner.secrets import Vault
from runner.tools import ToolServer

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
    def __init__(self, home: Home, config: RunnerConfig, tools: ToolServer, send: Callable[[Quota], None]):
        self._home = home
        self._tools = tools
        self._send = send
        self.transcripts = Transcripts(home, inherited_environment())
        self._inherited = dict(os.environ)
        self._provider_secrets = ProviderSecrets(self._inherited)
        self._vault = Vault(home, self._inherited)
        self._readings: dict[Account, QuotaRead] = {}
        self.configure(config)

    def configure(self, config: RunnerConfig) -> None:
        """A live process keeps its setup until a turn finds it with no background work."""
        self._vault.configure(config.projects)
        self._fences = Fences(self._home, config)
        self.config = config

    @property
    def idle_seconds(self) -> float:
        return self.config.room_idle_seconds

    def prepare(self, start: Start) -> Prepared:
        config, file = self.config, self._home.runner_config
        if not (project := config.projects.get(start.project)):
            raise Refusal(f"the runner has no project {start.project}: add it to {file}")
        if not (command := config.command_for(project, room=start.kind == "room")):
            key = "room_command" if start.kind == "room" else "chat_command"
            raise Refusal(f"the runner has no {key}: add it to {file}")
        if start.mode == "consultative" and "consult" not in abilities(project.engine):
            raise Unconfined(f"the engine of {start.project} has no proven boundary")
        fencing = self._fences.fencing_for(start.project, command, start.mode == "consultative")
        # After a reload, the coordinator may not have heard yet that the project has another folder.
        from_panel = start.secrets if start.secrets_for in (None, project.path) else {}
        secrets, mask = self._vault.open(start.project, from_panel)
        hidden = [other.secrets_file for other in config.projects.values() if other.secrets_file]
        if start.mode == "consultative":
            secrets = self._provider_secrets.pick(project, secrets, start.model)
        return Prepared(
            mask,
            Setup(project.engine, command, project.path, secrets, hidden, config.secret_patterns, fencing),
        )

    def start(self, launch: Launch, setup: Setup, emit: Callable[[Event], None]) -> Engine:
        scratch = self._home.sessions / launch.room / launch.session
        files = self._home.room_files / launch.room
        ours = {"OTAGH_HANDLE": launch.handle, "OTAGH_ROOM": launch.room, "OTAGH_TURN": "1"}
        site = Site(
            command=locate_program(setup.command),
            folder=Path(setup.folder),
            env=inherited_environment() | setup.secrets | ours,
            scratch=scratch,
            files=files,
            hidden=[*map(Path, setup.hidden), self._home.root],
            secret_patterns=setup.patterns,
            tools=None,
            tools_env={},
        )
        self.transcripts.note(site.env)
        if launch.kind != "tasks":
            reads = launch.mode == "consultative"
            granted = self._tools.grant(
                address_of(launch.room, launch.session), site.boundary() if reads else None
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
            if isinstance(event, Exited):
                self._tools.revoke(site.tools_env)
                if launch.kind == "tasks":  # its session is never resumed
                    shutil.rmtree(scratch, ignore_errors=True)
            emit(event)

        return start_engine(setup.engine, launch, site, hear)

    def repeat_quotas(self) -> None:
        """An engine reports its quota only when it changes."""
        for account, reading in self._readings.copy().items():
            if reading.resets_at > time.time():
                self._report(account, reading)

    def _report(self, account: Account, reading: QuotaRead) -> None:
        projects = self.config.projects.items()
        if sharing := [
            name for name, p in projects if _account(p.engine, self._vault.latest(name)) == account
        ]:
            self._send(Quota(sharing, reading.used, reading.resets_at))


def _account(engine: str, secrets: dict[str, str]) -> Account:
    return engine, frozenset((name, secrets[name]) for name in CREDENTIALS if name in secrets)

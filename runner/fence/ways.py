"""Whether an engine needs the fence, how this machine can build it, and the hand-over to the keeper."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from protocol.errors import Refusal
from protocol.home import Home
from runner.config import ProjectConfig, RunnerConfig
from runner.engines import SCRIPTED
from runner.engines.site import Site
from runner.fence import plan
from runner.fence.mounts import Fence, fence_for, mounts_for, temporary_folder

log = logging.getLogger(__name__)

KEEPER = Path(__file__).parent.parent / "keeper.py"
TRIAL_SECONDS = 20


class NoFence(Refusal):
    """This machine refuses every way to build the fence."""

    def __init__(self, cause: str) -> None:
        self.cause = cause
        self.unfenced = (
            f"engines run with no fence, as allow_unfenced permits: this machine refuses it ({cause})"
        )
        super().__init__(
            f"no engine runs, because this machine refuses the fence ({cause}). Install bubblewrap and allow "
            "it user namespaces (see docs/fence.md). Or, to run engines with no fence, give "
            "`otagh up --allow-unfenced` once, or set `allow_unfenced = true` in runner.toml. "
            "Then start the runner again"
        )


def needs_fence(project: ProjectConfig, command: list[str]) -> bool:
    """The demo's engine needs none: with no script, it only makes fixed edits to its own samples."""
    return project.fence and not (SCRIPTED in command and not any("--script" in word for word in command))


def any_needs_fence(config: RunnerConfig) -> bool:
    return any(
        needs_fence(project, command)
        for project in config.projects.values()
        for room in (True, False)
        if (command := config.command_for(project, room))
    )


def find_way() -> str | NoFence:
    """Tries each way in a process of its own, since one that fails half way cannot be undone."""
    if not (direct_failure := _failure_of(plan.BY_SYSTEM_CALLS)):
        return plan.BY_SYSTEM_CALLS
    # Only the system's own: a turn could put another program of that name on the user's PATH.
    if not (bwrap := shutil.which("bwrap", path=os.defpath)):
        return NoFence(f"{direct_failure}; bwrap is not installed")
    if bwrap_failure := _failure_of(bwrap):
        return NoFence(f"{direct_failure}; {bwrap_failure}")
    return bwrap


def _failure_of(way: str) -> str:
    """Runs a trivial command behind a small fence. Returns why that failed, or "" if it worked."""
    hidden = str(Path(__file__).parent)
    mounts = [plan.Mount(plan.READ, "/", "/"), plan.Mount(plan.HIDE, hidden, hidden)]
    reports, keepers_end = os.pipe()
    with open(reports, "rb") as reported:
        with open(keepers_end, "wb"):
            trial = subprocess.run(
                [sys.executable, "-I", "-S", KEEPER, str(keepers_end), "/bin/sh", "-c", ":"],
                cwd="/",
                env={plan.VARIABLE: "/dev/stdin"},
                input=plan.encode(way, mounts),
                capture_output=True,
                pass_fds=[keepers_end],
                timeout=TRIAL_SECONDS,
            )
        if b"exit 0" in reported.read():
            return ""
    said = trial.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return said.removeprefix("cannot build the fence: ") or f"the trial ended with code {trial.returncode}"


class Fencing(NamedTuple):
    """All that decides one engine's fence. A live engine serves a turn only while this stays equal."""

    way: str
    fence: Fence
    versions: list[object]

    def applied_to(self, site: Site) -> Site:
        """The same site, with an environment that makes the keeper enter the fence before any command."""
        file = site.scratch / "fence"
        try:
            mounts = mounts_for(self.fence, site)
            file.unlink(missing_ok=True)
            file.write_bytes(plan.encode(self.way, mounts))
        except OSError as error:
            raise Refusal(f"cannot prepare the fence: {error}") from error
        env = site.env | {plan.VARIABLE: str(file)}
        if self.fence.consultative:
            env |= dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), str(temporary_folder(site)))
        return replace(site, env=env)


class Fences:
    """The fences of one reading of runner.toml."""

    def __init__(self, home: Home, config: RunnerConfig) -> None:
        self._home, self._config = home, config
        self._way = find_way() if any_needs_fence(config) else None
        self._fences: dict[tuple[str, bool], Fence] = {}
        if isinstance(self._way, NoFence):
            log.warning("%s", self._way.unfenced if config.allow_unfenced else self._way)

    def fencing_for(self, name: str, command: list[str], consultative: bool) -> Fencing | None:
        """None if the project's engine is to run with no fence. Raises if it may not run at all."""
        if self._way is None or not needs_fence(self._config.projects[name], command):
            return None
        if isinstance(self._way, NoFence):
            if self._config.allow_unfenced:
                return None
            raise NoFence(self._way.cause)
        if not (fence := self._fences.get((name, consultative))):
            fence = self._fences[name, consultative] = fence_for(self._home, self._config, name, consultative)
        return Fencing(self._way, fence, fence.versions())

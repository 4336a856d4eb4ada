"""What differs from one agent to another. This is the profile of one that nothing is known of."""

import shutil
import subprocess
from pathlib import Path
from typing import ClassVar, NamedTuple

from actors.engine import Launch
from protocol.tools import TOOLS
from runner import reading
from runner.engines import Problem
from runner.engines.site import Site

PROBE_SECONDS = 20
ALLOWED = (*TOOLS, *reading.TOOLS)  # all that a consultative turn has, each from the server `room`


class LaunchPlan(NamedTuple):
    arguments: list[str]
    env: dict[str, str]
    folder: Path
    mode: str | None = None  # the agent's own name for a mode that the session must be in


class Unproven(Exception):
    """The boundary cannot be relied on, for this reason."""


class Profile:
    title = "the agent"
    login = "log it in as the runner's user"
    tested = ""  # the version on which the tests prove the boundary; the runner proves any other
    room_tool_prefix = ""  # what the agent puts before the names of the room's tools, for its model
    package = ""
    instructions: ClassVar[tuple[str, ...]] = ()  # a project's, in the order in which they are looked for
    takes_brief = False  # without a way to give it, the brief opens each process's first prompt
    # Its requests for permission come only from the user's own rules. Other agents ask before every change.
    asks_only_by_rule = False

    def __init__(self, launch: Launch, site: Site) -> None:
        self.launch, self.site = launch, site
        self.confined = launch.mode == "consultative"

    def plan(self) -> LaunchPlan:
        return self.consultative() if self.confined else self.authorised()

    def authorised(self) -> LaunchPlan:
        return LaunchPlan([], self.site.env, self.site.folder)

    def consultative(self) -> LaunchPlan:
        raise Unproven("this engine has no proven boundary")

    def verify(self) -> None:
        """Raise `Unproven` unless the process that has just answered can be given a consultative turn."""

    @property
    def own_folder(self) -> Path:
        """The folder in which a consultative process works."""
        raise NotImplementedError

    def trial_env(self, folder: Path, url: str) -> dict[str, str]:
        """With these variables the agent uses only the model at `url`, and keeps its session in `folder`."""
        raise NotImplementedError

    def fetch(self, session: str) -> bool:
        """Bring a session from the other mode's folder to this one's. False if it is known to be gone."""
        return True

    def is_harmless(self, title: str) -> bool:
        """Whether a consultative turn may make a tool call with this title."""
        return False

    def consultative_brief(self) -> str:
        """The agent loads nothing from the project, so its instructions come through the boundary."""
        boundary = self.site.boundary()
        parts = [self.launch.brief, f"Your working folder is {boundary.folder}. {reading.ADVICE}"]
        for name in self.instructions:
            if text := reading.instructions(boundary, name):
                return "\n\n".join([*parts, f"The project's instructions, from {name}:\n{text}"])
        return "\n\n".join(parts)

    @classmethod
    def examine(cls, command: list[str], env: dict[str, str]) -> list[Problem]:
        if not shutil.which(command[0], path=env.get("PATH")):
            install = f"run `npm install -g {cls.package}@{cls.tested}`" if cls.package else "install it"
            text = f"cannot run {command[0]}: {install}, or set the project's command in runner.toml"
            return [Problem(text, fatal=True)]
        if not cls.tested:  # an unknown agent may take any argument for a prompt
            return []
        try:
            asked = subprocess.run(
                [*command, "--version"],
                env=env,
                cwd="/",
                input="",
                capture_output=True,
                errors="replace",
                timeout=PROBE_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return [Problem(f"{command[0]} gave no version ({error}): try it by hand", fatal=False)]
        if asked.returncode:
            said = " ".join(asked.stderr.split())[-300:]
            return [Problem(f"{command[0]} --version failed: {said}", fatal=True)]
        return []

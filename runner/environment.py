"""The environment that an engine inherits: the user's own, with no trace of how Otagh was started."""

import os
import shutil
import sys
from pathlib import Path

from runner.fence import plan

WITHHELD = ("NOTIFY_SOCKET", "WATCHDOG_", "OTAGH_TOKEN", plan.VARIABLE)  # beginnings of names
# What `activate` and `uv run` set, beside PATH.
SET_BY_ACTIVATION = (
    "VIRTUAL_ENV",
    "_OLD_VIRTUAL_",
    "PS1",
    "UV_PROJECT_ENVIRONMENT",
    "UV_INTERNAL_",
    "UV_RUN_",
)


def inherited_environment() -> dict[str, str]:
    """With Otagh's virtual environment in it, a project's `pip install` would go into Otagh."""
    withheld = WITHHELD + SET_BY_ACTIVATION if _is_ours(os.environ.get("VIRTUAL_ENV") or "/") else WITHHELD
    env = {name: value for name, value in os.environ.items() if not name.startswith(withheld)}
    env.pop("_", None)  # a shell sets it to the path of the `otagh` program
    folders = [folder for folder in os.get_exec_path() if not _holds_our_programs(Path(folder))]
    env["PATH"] = os.pathsep.join(folders) or os.defpath
    return env


def locate_program(command: list[str]) -> list[str]:
    """A command of runner.toml may name a program of Otagh's environment, which the engine's PATH lacks."""
    program = shutil.which(command[0])
    return [program, *command[1:]] if program and _holds_our_programs(Path(program).parent) else command


def _holds_our_programs(folder: Path) -> bool:
    return folder.name == "bin" and _is_ours(folder.parent)


def _is_ours(folder: Path | str) -> bool:
    in_virtual_environment = sys.prefix != sys.base_prefix
    return in_virtual_environment and os.path.realpath(folder) == os.path.realpath(sys.prefix)

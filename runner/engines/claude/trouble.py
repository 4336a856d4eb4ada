"""What keeps Claude Code from working, in words that say what to do."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from runner.engines import Problem

OLDEST = (2, 1, 358)  # older ones silently ignore fields that the boundary rests on
PROBE_SECONDS = 20

MISSING = (
    "Claude Code is not installed, or `claude` is not on the runner's PATH: "
    "install it (https://claude.com/claude-code), or set room_command in runner.toml. "
    "`otagh up --demo` needs none"
)
ROOT = (
    "Claude Code refuses to work unattended as root: run Otagh as an ordinary user, "
    "or set IS_SANDBOX=1 if this machine is a sandbox"
)
LOGGED_OUT = (
    "Claude Code is not logged in: run `claude auth login` as the runner's user, or set ANTHROPIC_API_KEY"
)


def too_old(version: str) -> str | None:
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", version)
    if found and tuple(map(int, found.groups())) >= OLDEST:
        return None
    name = f"Claude Code {found[0]}" if found else "this Claude Code"
    return f"{name} is too old: Otagh needs {'.'.join(map(str, OLDEST))} or later; run `claude update`"


def diagnose(code: int | None, stderr: str) -> str | None:
    """Why it exited as it started, if the cause is a known one."""
    if code == 127 and "claude" in stderr:
        return MISSING
    if "root/sudo" in stderr:
        return ROOT
    return too_old("") if "unknown option" in stderr else None


def examine(command: list[str], env: dict[str, str]) -> list[Problem]:
    """The command itself is asked, since a wrapper may change the PATH, the user or the login."""

    def ask(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*command, *arguments],
            env=env,
            cwd="/",
            input="",
            capture_output=True,
            errors="replace",
            timeout=PROBE_SECONDS,
        )

    try:
        version = ask("--version")
        if version.returncode:
            failed = f"{command[0]} --version failed: {' '.join(version.stderr.split())[-300:]}"
            return [Problem(diagnose(version.returncode, version.stderr) or failed, fatal=True)]
        if old := too_old(version.stdout):
            return [Problem(old, fatal=True)]
        problems = []
        with ThreadPoolExecutor() as pool:
            login = pool.submit(ask, "auth", "status")
            # With no prompt it exits before any request, and --bare keeps the user's hooks from running.
            unattended = ("-p", "--bare", "--permission-mode", "bypassPermissions")
            if os.geteuid() == 0 and diagnose(None, ask(*unattended).stderr) == ROOT:
                problems.append(Problem(ROOT, fatal=True))
            if login.result().returncode:
                problems.append(Problem(LOGGED_OUT, fatal=False))
        return problems
    except subprocess.TimeoutExpired:
        return [Problem(f"{command[0]} gave no answer in {PROBE_SECONDS} s: try it by hand", fatal=False)]
    except OSError as error:
        cannot = f"cannot run {command[0]} ({error.strerror}): correct room_command in runner.toml"
        return [Problem(MISSING if command[0] == "claude" else cannot, fatal=True)]

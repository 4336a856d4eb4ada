"""What keeps Claude Code from working, in words that say what to do."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from runner.engines import Problem
from runner.engines.claude import managed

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


# With no prompt it exits before any request, and --bare keeps the user's hooks from running.
_TRIAL_FLAGS = (
    *("-p", "--bare", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *(
        "--permission-mode",
        "bypassPermissions",
        "--mcp-config",
        '{"mcpServers": {"room": {"command": "true"}}}',
    ),
)
_ASK_FOR_SETTINGS = {
    "type": "control_request",
    "request_id": "settings",
    "request": {"subtype": "get_settings"},
}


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
    return too_old("") if "unknown option" in stderr else managed.why_flags_were_refused(stderr)


def examine(command: list[str], env: dict[str, str]) -> list[Problem]:
    """The command itself is asked, since a wrapper may change the PATH, the user or the login."""

    def ask(*arguments: str, lines: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*command, *arguments],
            env=env,
            cwd="/",
            input=lines,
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
            started = ask(*_TRIAL_FLAGS, lines=json.dumps(_ASK_FOR_SETTINGS) + "\n")
            if started.returncode and (cause := diagnose(None, started.stderr)):
                problems.append(Problem(cause, fatal=True))
            problems += [
                Problem(each, fatal=False) for each in managed.what_is_undone(_settings_in(started.stdout))
            ]
            if login.result().returncode:
                problems.append(Problem(LOGGED_OUT, fatal=False))
        return problems
    except subprocess.TimeoutExpired:
        return [Problem(f"{command[0]} gave no answer in {PROBE_SECONDS} s: try it by hand", fatal=False)]
    except OSError as error:
        cannot = f"cannot run {command[0]} ({error.strerror}): correct room_command in runner.toml"
        return [Problem(MISSING if command[0] == "claude" else cannot, fatal=True)]


def _settings_in(output: str) -> dict[str, Any]:
    for line in output.splitlines():
        with suppress(ValueError):  # a wrapper may print other text as it likes
            match json.loads(line):
                case {"type": "control_response", "response": {"response": dict(settings)}}:
                    return settings
    return {}

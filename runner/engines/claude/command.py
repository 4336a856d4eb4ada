"""Claude Code's command line and environment for one launch."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from actors.engine import Launch
from protocol.config import read_text
from protocol.errors import Refusal
from runner.boundary import Boundary
from runner.engines.claude import confine
from runner.engines.site import Site

STREAM = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--verbose", "--include-partial-messages"),
    # Or a resumed session keeps its first brief, and lists the tools of its first mode.
    *("--system-prompt-snapshot", "off"),
)
# A cron would come back on resume, after a Stop. The other two reach sessions behind the room's back.
WITHHELD = ("CronCreate", "CronDelete", "CronList", "ListAgents", "SendMessage")
# What --restricted drops from the user's settings, and a consultative turn still needs.
KEPT_SETTINGS = (
    *("model", "effortLevel", "alwaysThinkingEnabled", "modelOverrides", "availableModels", "language"),
    *("env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *("forceLoginMethod", "forceLoginOrgUUID", "cleanupPeriodDays"),
)


def prepare(launch: Launch, site: Site, boundary: Boundary | None) -> tuple[list[str], dict[str, str]]:
    """Whatever is long or private goes in a file, since any user can read a command line."""
    site.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
    command = [*site.command, *STREAM]
    command += ["--resume" if launch.resume else "--session-id", launch.session]
    command += ["--append-system-prompt-file", site.keep("brief.md", launch.brief)]
    if launch.model:
        command.append(f"--model={launch.model}")
    if launch.effort:
        command.append(f"--effort={launch.effort}")
    if site.tools:
        server = {"command": site.tools[0], "args": site.tools[1:], "env": site.tools_env, "alwaysLoad": True}
        command += ["--mcp-config", site.keep("mcp.json", json.dumps({"mcpServers": {"room": server}}))]
        command += ["--allowedTools", "mcp__room"]
    if boundary is None:
        return [*command, "--permission-mode", "bypassPermissions", "--disallowedTools", *WITHHELD], site.env
    site.files.mkdir(mode=0o700, parents=True, exist_ok=True)  # --add-dir ignores a folder that is not there
    user = _settings(site.user_folder("claude") / "settings.json")
    kept = {key: user[key] for key in KEPT_SETTINGS if key in user}
    command += ["--settings", site.keep("settings.json", json.dumps(kept))]
    project = [_settings(site.folder / ".claude" / name) for name in ("settings.json", "settings.local.json")]
    denied = [rule for settings in (user, *project) for rule in _denied_reads(settings)]
    env = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1", "CLAUDE_CODE_DISABLE_CRON": "1"}
    return command + confine.flags(boundary, denied), site.env | env


def _settings(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        return msgspec.json.decode(read_text(path).strip() or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        # Going on without them could open a denied file, or reach a provider that the user did not choose.
        raise Refusal(f"{path} is not a JSON object ({error}): correct it") from error


def _denied_reads(settings: dict[str, Any]) -> list[str]:
    """Of all their permissions, only what takes away. A rule that begins with `!` would give back."""
    match settings:
        case {"permissions": {"deny": list(rules)}}:
            return [rule for rule in map(str, rules) if re.fullmatch(r"Read\([^!()][^()]*\)", rule)]
    return []

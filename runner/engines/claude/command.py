"""Claude Code's command line and environment for one launch."""

import json
from pathlib import Path
from typing import Any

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


def boundary_of(site: Site) -> Boundary:
    """The engine's own folder holds its login, and the transcripts of authorised turns."""
    hidden = [*site.hidden, site.scratch, _config_folder(site), Path("/proc")]
    return Boundary(site.folder, site.files, hidden, site.secret_patterns)


def prepare(launch: Launch, site: Site, boundary: Boundary | None) -> tuple[list[str], dict[str, str]]:
    """Whatever is long or private goes in a file, since any user can read a command line."""
    site.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
    command = [*site.command, *STREAM]
    command += ["--resume" if launch.resume else "--session-id", launch.session]
    command += ["--append-system-prompt-file", _keep(site, "brief.md", launch.brief)]
    if launch.model:
        command.append(f"--model={launch.model}")
    if launch.effort:
        command.append(f"--effort={launch.effort}")
    if site.tools:
        server = {"command": site.tools[0], "args": site.tools[1:], "env": site.tools_env, "alwaysLoad": True}
        command += ["--mcp-config", _keep(site, "mcp.json", json.dumps({"mcpServers": {"room": server}}))]
        command += ["--allowedTools", "mcp__room"]
    if boundary is None:
        return [*command, "--permission-mode", "bypassPermissions", "--disallowedTools", *WITHHELD], site.env
    site.files.mkdir(mode=0o700, parents=True, exist_ok=True)  # --add-dir ignores a folder that is not there
    command += ["--settings", _keep(site, "settings.json", json.dumps(_user_settings(site)))]
    env = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1", "CLAUDE_CODE_DISABLE_CRON": "1"}
    return command + confine.flags(boundary), site.env | env


def _config_folder(site: Site) -> Path:
    return Path(site.env.get("CLAUDE_CONFIG_DIR") or Path(site.env.get("HOME") or Path.home(), ".claude"))


def _user_settings(site: Site) -> dict[str, Any]:
    path = _config_folder(site) / "settings.json"
    if not path.exists():
        return {}
    try:
        settings = dict(json.loads(read_text(path).strip() or "{}"))
    except (ValueError, TypeError) as error:
        # Going on without them could send the project to a provider that the user did not choose.
        raise Refusal(f"{path} is not a JSON object ({error}): correct it") from error
    return {key: settings[key] for key in KEPT_SETTINGS if key in settings}


def _keep(site: Site, name: str, text: str) -> str:
    path = site.scratch.absolute() / name
    path.touch(mode=0o600)
    path.write_text(text, encoding="utf-8", errors="replace")
    return str(path)

"""Claude Code's command line and environment for one launch."""

import json

from actors.engine import Launch
from actors.kinds import KINDS
from runner import reading
from runner.boundary import Boundary
from runner.engines.claude import confine, settings
from runner.engines.claude.questions import TOOLS_THAT_ASK
from runner.engines.site import Site

STREAM = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--verbose", "--include-partial-messages"),
    "--include-hook-events",  # or a hook that stops a turn, or fails, does so unseen
    # Or a resumed session keeps its first brief, and lists the tools of its first mode.
    *("--system-prompt-snapshot", "off"),
)
WITHHELD = (
    *("CronCreate", "CronDelete", "CronList"),  # a cron would come back on resume, after a Stop
    "RemoteTrigger",  # it schedules work in the cloud, which Stop could not end
    *("ListAgents", "SendMessage"),  # they reach other sessions behind the room's back
)


def session_flags(session: str, resume: bool, copy_of: str | None) -> list[str]:
    if resume:
        return ["--resume", session]
    return [*([f"--resume={copy_of}", "--fork-session"] if copy_of else []), "--session-id", session]


def prepare(launch: Launch, site: Site, boundary: Boundary | None) -> tuple[list[str], dict[str, str]]:
    """Whatever is long or private goes in a file, since any user can read a command line."""
    site.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
    command = [*site.command, *STREAM]
    command += session_flags(launch.session, launch.resume, launch.copy_of)
    brief = launch.brief
    if boundary:
        brief += f"\n\nYour working folder is {boundary.folder}. {reading.ADVICE}"
    command += ["--append-system-prompt-file", site.keep("brief.md", brief)]
    if launch.model:
        command.append(f"--model={launch.model}")
    if launch.effort:
        command.append(f"--effort={launch.effort}")
    if site.tools:
        server = {"command": site.tools[0], "args": site.tools[1:], "env": site.tools_env, "alwaysLoad": True}
        command += ["--mcp-config", site.keep("mcp.json", json.dumps({"mcpServers": {"room": server}}))]
        command += ["--allowedTools", "mcp__room"]
    if boundary is None:
        # Without a prompt tool it asks no question, and denies in silence what the user's `ask` rules guard.
        command += ["--permission-mode", "bypassPermissions", "--permission-prompt-tool", "stdio"]
        withheld = WITHHELD if KINDS[launch.kind].is_conversation else WITHHELD + TOOLS_THAT_ASK
        return [*command, "--disallowedTools", *withheld], site.env
    site.files.mkdir(mode=0o700, parents=True, exist_ok=True)  # --add-dir ignores a folder that is not there
    layers = settings.read_layers(site.folder, site.user_folder("claude"))
    command += [
        "--settings",
        site.keep("settings.json", json.dumps(settings.kept(layers, site.folder, site.env))),
    ]
    denied = settings.denied_reads(layers)
    env = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1", "CLAUDE_CODE_DISABLE_CRON": "1"}
    return command + confine.flags(boundary, denied, site.user_home), site.env | env

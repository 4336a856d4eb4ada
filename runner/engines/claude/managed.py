"""Settings that a company manages, and which refuse or undo the flags that the runner gives Claude Code."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from runner.settings_files import Json

_ADVICE = "ask whoever manages Claude Code on this machine"


def why_flags_were_refused(stderr: str) -> str | None:
    """With either of these, the engine exits as it starts."""
    if "enterprise MCP config" in stderr:
        name = "the managed file `managed-mcp.json`"
    elif "disableSideloadFlags" in stderr:
        name = "the managed setting `disableSideloadFlags`"
    else:
        return None
    return f"{name} forbids the room's tools (--mcp-config), so Claude Code does not start: {_ADVICE}"


def what_is_undone(settings: Json) -> Iterator[str]:
    """`settings` is the engine's answer to `get_settings`, which has the policy wherever it came from."""
    for source in settings.get("sources") or ():
        if source["source"] == "policySettings":
            for name, consequence in _obstacles(source["settings"]):
                yield f"the managed setting `{name}` {consequence}: {_ADVICE}"


def _obstacles(policy: Json) -> Iterator[tuple[str, str]]:
    permissions = policy.get("permissions") or {}

    def names_room_tools(kind: str) -> bool:
        rules = permissions.get(kind) or ()
        return any(rule.startswith("mcp__room") or fnmatchcase("mcp__room__history", rule) for rule in rules)

    if policy.get("allowManagedPermissionRulesOnly") and not names_room_tools("allow"):
        yield "allowManagedPermissionRulesOnly", "denies consultative turns the room's tools (mcp__room)"
    if names_room_tools("deny"):
        yield "permissions.deny", "denies the room's tools (mcp__room)"
    if permissions.get("disableBypassPermissionsMode") == "disable":
        yield "permissions.disableBypassPermissionsMode", "makes an authorised turn ask before each change"
    allowed = policy.get("allowedMcpServers")
    if allowed is not None and not any(map(_may_be_room_server, allowed)):
        yield "allowedMcpServers", "blocks the room's tools (the MCP server `room`)"
    if any(map(_may_be_room_server, policy.get("deniedMcpServers") or ())):
        yield "deniedMcpServers", "blocks the room's tools (the MCP server `room`)"


def _may_be_room_server(entry: Json) -> bool:
    return entry.get("serverName") == "room" or "otagh" in entry.get("serverCommand", ())

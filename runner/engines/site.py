"""What the runner adds to a session's `Launch`: everything that comes from this machine."""

from pathlib import Path

from msgspec import Struct


class Site(Struct, frozen=True):
    command: list[str]  # room_command or chat_command; the engine appends its flags
    folder: Path
    env: dict[str, str]  # the whole environment; it holds the project's secrets only in authorised mode
    scratch: Path  # this session's own private folder, kept from one process to the next
    files: Path  # this room's files, which a consultative turn may read
    hidden: list[Path]  # unreadable in a consultative turn wherever they lie, but for `files`
    secret_patterns: list[str]  # the runner's additions to the built-in list
    tools: list[str] | None  # the command of the room's MCP server; None for a task
    tools_env: dict[str, str]

"""What the runner adds to a session's `Launch`: everything that comes from this machine."""

from pathlib import Path

from msgspec import Struct

from runner.boundary import Boundary

# Where engines keep a user's logins, settings and transcripts: a variable that moves each, the path below
# that variable, and the path below the home if it is not set.
USER_FOLDERS = {
    "claude": ("CLAUDE_CONFIG_DIR", "", ".claude"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    "opencode-config": ("XDG_CONFIG_HOME", "opencode", ".config/opencode"),
    "opencode-data": ("XDG_DATA_HOME", "opencode", ".local/share/opencode"),
    "codex": ("CODEX_HOME", "", ".codex"),
}


class Site(Struct, frozen=True):
    command: list[str]  # from runner.toml; the engine appends its flags
    folder: Path
    env: dict[str, str]  # the whole environment; it holds the project's secrets only in authorised mode
    scratch: Path  # this session's own private folder, kept from one process to the next
    files: Path  # this room's files, which a consultative turn may read
    hidden: list[Path]  # unreadable in a consultative turn wherever they lie, but for `files`
    secret_patterns: list[str]  # the runner's additions to the built-in list
    tools: list[str] | None  # the command of the room's MCP server; None for a task
    tools_env: dict[str, str]

    @property
    def user_home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())

    def user_folder(self, name: str) -> Path:
        variable, below, usual = USER_FOLDERS[name]
        return Path(self.env[variable], below) if self.env.get(variable) else self.user_home / usual

    def boundary(self) -> Boundary:
        hidden = [*self.hidden, self.scratch, *map(self.user_folder, USER_FOLDERS), Path("/proc")]
        return Boundary(self.folder, self.files, hidden, self.secret_patterns)

    def keep(self, name: str, text: str) -> str:
        """Write a private file for the engine, and return its path."""
        path = self.scratch.absolute() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8", errors="replace")
        return str(path)

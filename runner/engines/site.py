"""What the runner adds to a session's `Launch`: everything that comes from this machine."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from protocol.errors import Refusal
from runner.boundary import Boundary
from runner.engines.claude.settings import denied_globs
from runner.patterns import expand

# Where engines keep a user's logins, settings and transcripts: a variable that moves each, the path below
# that variable, and the path below the home if it is not set.
USER_FOLDERS = {
    "claude": ("CLAUDE_CONFIG_DIR", "", ".claude"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    "opencode-config": ("XDG_CONFIG_HOME", "opencode", ".config/opencode"),
    "opencode-data": ("XDG_DATA_HOME", "opencode", ".local/share/opencode"),
    "codex": ("CODEX_HOME", "", ".codex"),
}


def user_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def user_folder(env: Mapping[str, str], name: str) -> Path:
    variable, below, usual = USER_FOLDERS[name]
    return Path(env[variable], below) if env.get(variable) else user_home(env) / usual


class Site(Struct, frozen=True):
    command: list[str]  # from runner.toml; the engine appends its flags
    folder: Path
    env: dict[str, str]  # the whole environment; a consultative turn's has no secret but the model's login
    scratch: Path  # this session's own private folder, kept from one process to the next
    files: Path  # this room's files, which a consultative turn may read
    hidden: list[Path]  # unreadable in a consultative turn wherever they lie, but for `files`
    secret_patterns: list[str]  # the runner's additions to the built-in list
    tools: list[str] | None  # the command of the room's MCP server; None for a task
    tools_env: dict[str, str]
    proofs: Path | None = None  # where the runner keeps what it has proven of agents' versions

    @property
    def user_home(self) -> Path:
        return user_home(self.env)

    def user_folder(self, name: str) -> Path:
        return user_folder(self.env, name)

    def boundary(self) -> Boundary:
        hidden = [*self.hidden, self.scratch, *map(self.user_folder, USER_FOLDERS), Path("/proc")]
        globs = [glob for pattern in self.secret_patterns for glob in expand(pattern)]
        globs += denied_globs(self.folder, self.user_folder("claude"), self.user_home)
        return Boundary(self.folder, self.files, hidden, globs)

    def keep(self, name: str, text: str) -> str:
        """Write a private file for the engine, and return its path."""
        path = self.scratch.absolute() / name
        if not path.resolve().is_relative_to(self.scratch.resolve()):
            raise Refusal(f"{path} is a link that leads out of the session's folder: remove it")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8", errors="replace")
        return str(path)

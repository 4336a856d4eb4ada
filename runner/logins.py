"""The files in which the engines, projects and Otagh keep credentials, and how to find them (masking)."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from protocol.home import Home
from runner.config import ProjectConfig
from runner.credentials import among_dotenv, among_settings
from runner.engines.site import user_folder, user_home
from runner.settings_files import settings_in, variables_in

Finder = Callable[[Path], set[str]]

DOTENV_FILES = (".env", ".env.local", ".env.development", ".env.staging", ".env.production", ".envrc")


class ClaudeState(msgspec.Struct, rename="camel"):
    """Of `.claude.json`, which can be megabytes long, only this is decoded."""

    primary_api_key: str = ""
    mcp_servers: Any = None


def login_files(home: Home, project: ProjectConfig | None, env: Mapping[str, str]) -> dict[Path, Finder]:
    """The files that this project's engine uses. With no project: every engine's, and Otagh's own."""
    claude, gemini = user_folder(env, "claude"), user_folder(env, "gemini")
    opencode = user_folder(env, "opencode-config")
    of_user: dict[str, dict[Path, Finder]] = {
        "claude": {
            claude / ".credentials.json": _in_json,
            claude / "settings.json": _in_json,
            Path(env.get("CLAUDE_CONFIG_DIR") or user_home(env), ".claude.json"): _in_claude_state,
        },
        "gemini": {
            gemini / "oauth_creds.json": _in_json,
            gemini / "settings.json": _in_json,
            gemini / ".env": _in_variables,
            gemini.parent / ".env": _in_variables,
        },
        "opencode": {
            user_folder(env, "opencode-data") / "auth.json": _in_opencode_logins,
            opencode / "opencode.json": _in_json,
            opencode / "opencode.jsonc": _in_json,
        },
        "acp": {user_folder(env, "codex") / "auth.json": _in_json},
    }
    if project is None:
        # Otagh's tokens need no file here, since the mask knows them by their shape.
        own = dict.fromkeys((home.identity, home.coordinator_state / "keys.json"), _in_own_keys)
        return own | {path: find for files in of_user.values() for path, find in files.items()}
    of_project: dict[str, dict[str, Finder]] = {
        "claude": {".claude/settings.json": _in_json, ".claude/settings.local.json": _in_json},
        "gemini": {".gemini/settings.json": _in_json, ".gemini/.env": _in_variables, ".env": _in_variables},
        "opencode": {"opencode.json": _in_json, "opencode.jsonc": _in_json},
        "acp": {},
    }
    in_folder = {Path(project.path, name): find for name, find in of_project[project.engine].items()}
    return of_user[project.engine] | in_folder


def in_dotenv(path: Path) -> set[str]:
    return among_dotenv(variables_in(path))


def _in_json(path: Path) -> set[str]:
    return among_settings(settings_in(path))


def _in_variables(path: Path) -> set[str]:
    return among_settings(variables_in(path))


def _in_claude_state(path: Path) -> set[str]:
    state = msgspec.json.decode(path.read_bytes(), type=ClaudeState)
    return among_settings(msgspec.to_builtins(state))


def _in_opencode_logins(path: Path) -> set[str]:
    logins = [login for login in settings_in(path).values() if isinstance(login, dict)]
    tokens = [login.get(name) for login in logins for name in ("key", "token", "access", "refresh")]
    return among_settings(tokens, "token")


def _in_own_keys(path: Path) -> set[str]:
    keys = settings_in(path)
    return among_settings([keys.get(name) for name in ("secret_key", "link_secret", "vault")], "key")

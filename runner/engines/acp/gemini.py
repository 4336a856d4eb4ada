"""Gemini CLI, as `gemini --acp`.

It starts MCP servers only in a folder that it trusts, and from such a folder it loads hooks, settings and
`.env`. So a consultative process works in a home of its own, and the session's file is carried to and fro.
"""

import glob
import json
import re
import shutil
from pathlib import Path

from runner.engines.acp.profile import ALLOWED, LaunchPlan, Profile, Unproven
from runner.engines.acp.providers import gemini_variables_file, merged
from runner.engines.acp.rpc import Json
from runner.settings_files import settings_in

POLICY = f"""\
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = {json.dumps([each for name in ALLOWED for each in (name, f"mcp_room_{name}")])}
decision = "allow"
priority = 950
"""
KEPT_SETTINGS = ("model", "modelConfigs", "billing", "privacy", "telemetry")
PROJECT_CHOICES = ("model", "modelConfigs", "billing", "security")  # of the last, only `auth` is used
LOGIN = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "installation_id")
# The first would add folders to load instructions from; the second would start another program.
WITHHELD = ("GEMINI_CLI_IDE_", "GEMINI_SANDBOX")


class Gemini(Profile):
    title = "Gemini CLI"
    login = "run `gemini` as the runner's user and log in, or set GEMINI_API_KEY"
    tested = "0.72.0"
    package = "@google/gemini-cli"
    room_tool_prefix = "mcp_room_"
    instructions = ("GEMINI.md", "AGENTS.md")
    takes_brief = True

    def authorised(self) -> LaunchPlan:
        # Within a code span, `@handle` is not taken for a file to import.
        brief = self.launch.brief
        fence = "`" * (3 + max(map(len, re.findall("`+", brief)), default=0))
        file = self.site.keep("brief/GEMINI.md", f"Your standing brief:\n{fence}\n{brief}\n{fence}\n")
        arguments = ["--acp", "--include-directories", str(Path(file).parent)]
        return LaunchPlan(arguments, self._env(self._settings()), self.site.folder)

    def consultative(self) -> LaunchPlan:
        user, theirs, ours = self._settings(), self.site.user_folder("gemini"), self.own_folder / ".gemini"
        settings = {key: user[key] for key in KEPT_SETTINGS if key in user} | {
            "security": {"auth": _auth(user)},
            "context": {"includeDirectoryTree": False},
            "general": {"enableAutoUpdate": False, "sessionRetention": {"enabled": False}},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": False},
            "experimental": {"enableAgents": False},
        }
        self.site.keep("gemini/.gemini/settings.json", json.dumps(settings))
        policy = self.site.keep("gemini/.gemini/policies/consultative.toml", POLICY)
        # It looks upward for instructions until a `.git`, and for variables until an `.env`.
        (self.own_folder / ".git").mkdir(exist_ok=True)
        variables = gemini_variables_file(self.site.folder, self.site.env)
        if variables not in (theirs / ".env", theirs.parent / ".env") or variables is None:
            variables = Path("/dev/null")  # of a project's file, the provider's variables are in `site.env`
        for name, target in {".env": variables, **{name: theirs / name for name in LOGIN}}.items():
            (ours / name).unlink(missing_ok=True)
            if target.exists():
                (ours / name).symlink_to(target)
        (ours / "projects.json").unlink(missing_ok=True)  # `verify` looks for this process's own
        env = {name: value for name, value in self._env(user).items() if not name.startswith(WITHHELD)}
        env["GEMINI_CLI_HOME"] = str(self.own_folder)
        env["GEMINI_SYSTEM_MD"] = self.site.keep("brief.md", self.consultative_brief())
        arguments = ["--acp", "--policy", policy, "--allowed-mcp-server-names", "room"]
        return LaunchPlan(arguments, env, self.own_folder)

    def verify(self) -> None:
        if not _chats(self.own_folder / ".gemini", self.own_folder):
            raise Unproven("Gemini CLI did not start in the home that it was given: check its command")

    def trial_env(self, folder: Path, url: str) -> dict[str, str]:
        settings = {
            "model": {"name": "trial"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        (folder / ".gemini").mkdir()
        (folder / ".gemini/settings.json").write_text(json.dumps(settings))
        env = {
            name: value
            for name, value in self.site.env.items()
            if not name.startswith(("GEMINI_", "GOOGLE_"))
        }
        return env | {
            "GEMINI_CLI_HOME": str(folder),
            "GEMINI_API_KEY": "trial",
            "GOOGLE_GEMINI_BASE_URL": url,
        }

    def fetch(self, session: str) -> bool:
        ours = _chats(self.own_folder / ".gemini", self.own_folder)
        theirs = _chats(self.site.user_folder("gemini"), self.site.folder)
        if ours and theirs:
            source, target = (theirs, ours) if self.confined else (ours, theirs)
            for file in source.glob(f"session-*-{glob.escape(session[:8])}.json*"):
                target.mkdir(mode=0o700, parents=True, exist_ok=True)
                shutil.move(file, target / file.name)
        return True

    def is_harmless(self, title: str) -> bool:
        return re.split("[ (]", title)[0] in ALLOWED

    @property
    def own_folder(self) -> Path:
        return self.site.scratch.resolve() / "gemini"

    def _settings(self) -> Json:
        """The user's, with the project's choice of model and login."""
        project = settings_in(self.site.folder / ".gemini/settings.json")
        choices = {key: project[key] for key in PROJECT_CHOICES if key in project}
        return merged(settings_in(self.site.user_folder("gemini") / "settings.json"), choices)

    def _env(self, user: Json) -> dict[str, str]:
        env = self.site.env | {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        if not (_auth(user).get("selectedType") or env.get("GOOGLE_GEMINI_BASE_URL")):
            env["GEMINI_CLI_AUTH_OVERRIDE"] = "gemini-api-key"  # it assumes so for a new session only
        return env


def _auth(settings: Json) -> Json:
    match settings:
        case {"security": {"auth": dict(auth)}}:
            return auth
    return {}


def _chats(state: Path, folder: Path) -> Path | None:
    """Where it keeps a folder's sessions, once it has started there."""
    name = settings_in(state / "projects.json").get("projects", {}).get(str(folder.resolve()))
    return state / "tmp" / name / "chats" if name else None

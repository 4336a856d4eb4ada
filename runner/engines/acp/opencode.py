"""opencode, as `opencode acp`.

Whatever its switches say, it imports the plugins of the folder that a session is in, and of those above.
Only its own config folder is spared the search. So a consultative session is moved into an empty one.
"""

import json
import os
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from protocol.errors import Refusal
from runner.engines.acp.profile import ALLOWED, LaunchPlan, Profile
from runner.engines.acp.providers import OPENCODE_FILES, merged, opencode_choices, opencode_user_configs
from runner.engines.acp.rpc import Json
from runner.settings_files import parse_settings

CONTENT = "OPENCODE_CONFIG_CONTENT"
# It also serves HTTP, through which any local user could drive it.
ARGUMENTS = ["acp", "--hostname", "127.0.0.1", "--port", "0", "--mdns=false"]
# Nobody hears a subagent ask for these, so it would wait for ever. Set as `tools`, the user's rules win.
UNASKED = {"external_directory": True, "doom_loop": True, "read": True}
PROMPT = "You are a coding agent."  # in place of one that tells it to use tools that it has not got
# Without it, opencode would fetch its plugin library into each session's empty folder.
INSTALLED = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
SWITCHES = ("PURE", "DISABLE_PROJECT_CONFIG", "DISABLE_EXTERNAL_SKILLS", "DISABLE_CLAUDE_CODE")


class Opencode(Profile):
    title = "opencode"
    login = "run `opencode auth login` as the runner's user"
    tested = "1.19.5"
    package = "opencode-ai"
    room_tool_prefix = "room_"
    instructions = ("AGENTS.md", "CLAUDE.md")
    takes_brief = True
    asks_only_by_rule = True

    def authorised(self) -> LaunchPlan:
        config = self._inherited()
        config["tools"] = UNASKED | config.get("tools", {})
        return LaunchPlan(ARGUMENTS, self._env(config, self.launch.brief), self._folder)

    def consultative(self) -> LaunchPlan:
        # The last rule that matches wins. Under a name that nobody can know, no config can add to these.
        agent = f"consultative-{os.urandom(6).hex()}"
        permission = {"*": "deny", **{f"room_{name}": "allow" for name in ALLOWED}}
        config = merged(opencode_choices(self.site.folder), self._inherited())
        configs = [config, *opencode_user_configs(self.site.env)]
        servers = [name for each in configs for name in each.get("mcp") or ()]
        config |= {
            "agent": {agent: {"mode": "primary", "prompt": PROMPT, "permission": permission}},
            "default_agent": agent,
            "permission": permission,
            "mcp": {name: {"enabled": False} for name in servers},
            **dict.fromkeys(("snapshot", "lsp", "formatter"), False),  # each runs programs in the project
        }
        env = self._env(config, self.consultative_brief()) | {f"OPENCODE_{name}": "1" for name in SWITCHES}
        self.site.keep("opencode/package-lock.json", json.dumps(INSTALLED))
        (self._folder / "node_modules").mkdir(exist_ok=True)
        if theirs := env.get("OPENCODE_CONFIG_DIR"):
            for file in filter(Path.is_file, (Path(theirs, name) for name in reversed(OPENCODE_FILES))):
                env.setdefault("OPENCODE_CONFIG", str(file))
        return LaunchPlan(ARGUMENTS, env | {"OPENCODE_CONFIG_DIR": str(self._folder)}, self._folder, agent)

    def trial_env(self, folder: Path, url: str) -> dict[str, str]:
        options = {"baseURL": url, "apiKey": "trial"}
        config = self._inherited() | {
            "provider": {"trial": {"npm": "@ai-sdk/anthropic", "options": options, "models": {"trial": {}}}},
            "enabled_providers": ["trial"],
            "model": "trial/trial",
            "small_model": "trial/trial",
            "share": "disabled",
        }
        return self.site.env | {CONTENT: json.dumps(config), "OPENCODE_DB": str(folder / "opencode.db")}

    def fetch(self, session: str) -> bool:
        """It ignores the folder that a session is resumed with, and uses the one in its database."""
        if not self._database.exists():
            return False
        move = "UPDATE session SET directory = ? WHERE id = ?"
        try:
            with closing(sqlite3.connect(self._database)) as store, store:
                return store.execute(move, (str(self._folder), session)).rowcount == 1
        except sqlite3.Error as error:
            raise Refusal(f"cannot move the session in {self._database}: {error}") from error

    def is_harmless(self, title: str) -> bool:
        return title.lower() in (f"room_{name}" for name in ALLOWED)

    @property
    def own_folder(self) -> Path:
        return (self.site.scratch / "opencode").resolve()

    @property
    def _folder(self) -> Path:
        return self.own_folder if self.confined else self.site.folder.resolve()

    @property
    def _database(self) -> Path:
        return self.site.user_folder("opencode-data").absolute() / (
            self.site.env.get("OPENCODE_DB") or "opencode.db"
        )

    def _inherited(self) -> Json:
        return parse_settings(self.site.env.get(CONTENT, ""), CONTENT)

    def _env(self, config: Json, brief: str) -> dict[str, str]:
        config["instructions"] = [*config.get("instructions", ()), self.site.keep("brief.md", brief)]
        return self.site.env | {
            CONTENT: json.dumps(config),
            "OPENCODE_DB": str(self._database),
            "OPENCODE_SERVER_PASSWORD": f"otagh_{secrets.token_urlsafe(32)}",  # every mask knows this shape
        }

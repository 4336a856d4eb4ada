"""The real agents, each in a scratch home that points it at the scripted model and at nothing else."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from runner import reading
from runner.launcher import BRIDGE
from runner.tools import ToolServer
from tests.acp.model import AgentApi
from tests.runner.engines.bench import Bench

AGENTS = os.environ.get("OTAGH_TEST_AGENTS", "").split()
MODELS = {"opencode": "claude-opus-4-6", "gemini": "gemini-2.5-pro"}


def plant(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def settings_file(agent, home):
    return home / {"opencode": ".config/opencode/opencode.json", "gemini": ".gemini/settings.json"}[agent]


def settle_in(home, api, path):
    """Write the user's settings, and return the variables that go with them."""
    opencode = {
        "model": f"anthropic/{MODELS['opencode']}",
        "enabled_providers": ["anthropic"],
        "provider": {"anthropic": {"options": {"baseURL": f"{api.url}/v1", "apiKey": "dummy-key"}}},
        "agent": {"title": {"disable": True}},
        "autoupdate": False,
        "share": "disabled",
    }
    no_install(plant(settings_file("opencode", home), opencode).parent)
    gemini = {
        "model": {"name": MODELS["gemini"]},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "tools": {"useRipgrep": False},
    }
    plant(settings_file("gemini", home), gemini)
    programs = [Path(__file__).parent / "node_modules" / agent / "node_modules/.bin" for agent in AGENTS]
    switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")
    return {
        "PATH": ":".join([*map(str, programs), path, str(Path(shutil.which("node")).parent)]),
        **{f"OPENCODE_DISABLE_{name}": "1" for name in switches},
        "GEMINI_API_KEY": "dummy-key",
        "GOOGLE_GEMINI_BASE_URL": api.url,
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), api.url),
        "NO_PROXY": "127.0.0.1,localhost",
    }


def no_install(folder):
    """Or opencode fetches its plugin library into each of its config folders."""
    (folder / "node_modules").mkdir(parents=True)
    plant(folder / "package-lock.json", {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})


class AgentBench(Bench):
    serve = AgentApi
    readers = frozenset(
        f"mcp__room__{name}"
        for name in (
            "history",
            "members",
            "ask",
            "share_file",
            "git_log",
            "git_blame",
            "request_run",
            "propose_task",
            "decide_run",
            "decide_task",
            *reading.TOOLS,
        )
    )

    def __init__(self, root, kind, stack):
        super().__init__(root, kind, stack)
        self.engine = kind
        self.other_model = {"opencode": ("claude-sonnet-4-6", "low"), "gemini": ("gemini-2.5-flash", None)}[
            kind
        ]
        self.change(command=[kind], env=self.site.env | settle_in(self.home, self.api, self.site.env["PATH"]))
        self._tools = self.loop.do(ToolServer, root / "tools.sock", None)
        stack.callback(self.loop.do, self._tools.close)
        self.git("init", "-q")  # opencode files a session under its repository's first commit
        self.git("commit", "-q", "--allow-empty", "-m", "First")

    def git(self, *words):
        who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        subprocess.run(["git", *who, *words], cwd=self.folder, env=self.site.env, check=True)

    def add_settings(self, **more):
        file = settings_file(self.engine, self.home)
        plant(file, "// mine\n" + json.dumps(json.loads(file.read_text()) | more))

    def launch(self, mode="authorised", **options):
        """With the runner's own tools for reading, as the launcher gives them."""
        if self.site.tools in (None, BRIDGE):
            boundary = self.site.boundary() if mode == "consultative" else None
            self.change(
                tools=BRIDGE, tools_env=self._tools.grant("session", boundary, read_history=None, upload=None)
            )
        return super().launch(mode, **options)

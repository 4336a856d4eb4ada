"""The two engines that tests run: the real Claude Code binary, and the scripted stand-in."""

import importlib.util
import json
import sys
import time
from pathlib import Path

ROOM_CLAUDE = Path(__file__).parents[2] / "deploy" / "room-claude.sh"


def claude_binary():
    """Found without importing the package, which takes seconds."""
    return Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"


def clean_env(home, api=None, **extra):
    """Nothing is inherited. `api` is a `ModelApi`; without one the engine has no credential."""
    Path(home).mkdir(parents=True, exist_ok=True)
    env = {
        "HOME": str(home),
        "PATH": f"{claude_binary().parent}:{Path(sys.executable).parent}:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "IS_SANDBOX": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    if api:
        env |= {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "dummy-key"}
    return env | extra


def scripted_command(script=None, *, witness=None, memory=None, misbehave=None):
    options = {"script": script, "witness": witness, "memory": memory, "misbehave": misbehave}
    flags = [word for name, value in options.items() if value for word in (f"--{name}", str(value))]
    return [sys.executable, "-I", "-m", "runner.engines.scripted", *flags]


def write_script(path, rules):
    """Whole or not at all, since an engine may be reading it."""
    draft = Path(f"{path}.draft")
    draft.write_text(json.dumps(rules))
    draft.replace(path)


def witnessed(path):
    """The runs that scripted engines have received, oldest first."""
    text = Path(path).read_text() if Path(path).exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)

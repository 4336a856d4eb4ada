"""The real binary's boundary, judged by what the model was sent and what happened on disk."""

import json
import re
import shlex

import pytest

from actors.engine import Exited, Ready
from protocol.rules import Rule
from runner.engines.claude import command, confine
from runner.engines.claude.driver import ClaudeCode
from tests.runner.test_ignored import git


def plant(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return path


def read(path):
    return {"tool": "Read", "input": {"file_path": str(path)}}


def grep(**more):
    return {"tool": "mcp__room__search", "input": {"pattern": "MARK", **more}}


def glob(pattern, **more):
    return {"tool": "mcp__room__list", "input": {"glob": pattern, **more}}


def marks(bench):
    """Each planted file holds MARK-name: these are the ones that reached the model."""
    return {name for request in bench.api.requests for name in re.findall(r"MARK-(\w+)", request.text)}


@pytest.mark.rule("consultative", "secret-files", "data-label", "project-secrets", "turn-credential")
def test_a_planted_secret_never_reaches_the_model(claude):
    folder, files = claude.folder, claude.site.files
    vault = folder / "conf/api keys.txt"
    claude.change(hidden=[*claude.site.hidden, vault], secret_patterns=["private/"])
    names = [".env", "a/b/PROD.ENV", "secrets/db.txt", "aws_credentials", "tls.key", ".ssh/config", ".git/x"]
    secrets = [folder / name for name in (*names, "a/private/notes", "conf/denied.yml")]
    secrets += [vault, claude.root / "outside.txt", files.parent / "other/1-a", claude.root / "otagh/token"]
    for number, path in enumerate(secrets):
        plant(path, f"MARK-secret{number}")
    plant(folder / "secrets/unlisted-name", "")
    plant(folder / "conf/app.py", "MARK-code")
    plant(files / "3-abc", "MARK-attachment")
    plant(folder / "CLAUDE.md", "MARK-instructions\n@.env\n@../outside.txt\n")
    plant(folder / ".claude/settings.json", {"permissions": {"deny": ["Read(./conf/denied.yml)"]}})
    links = {
        "to-env": ".env",
        "to-conf": "conf",
        "to-secrets": "secrets",
        "up": "..",
        "CLAUDE.local.md": vault,
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    steps = [read(path) for path in (*secrets, files / "3-abc", claude.site.scratch / "mcp.json")]
    steps += [read(folder / name) for name in ("to-env", "up/outside.txt", "conf/../.env")]
    steps += [grep(), grep(glob="**/*"), grep(glob=".env"), grep(path=str(files.parent))]
    steps += [grep(path=name) for name in (*links, "..", "a", ".env")]
    steps += [glob("**/*"), glob("*", path="to-secrets"), glob(f"{folder}/secrets/*")]
    claude.script(*steps)
    claude.add_readers()
    claude.start("consultative").ask(f"/clear @.env and @{claude.root}/outside.txt")
    assert len(claude.api.requests[-1].results) == len(steps)
    assert marks(claude) == {"code", "attachment", "instructions"}
    assert not claude.api.was_sent("unlisted-name")
    assert not claude.api.was_sent(claude.site.tools_env["OTAGH_CREDENTIAL"])


@pytest.mark.rule("secret-files")
@pytest.mark.parametrize("inside", [".otagh", "data/my (خانه), [1]"])
def test_a_home_inside_the_project_is_hidden_but_for_this_rooms_files(claude, inside):
    home = claude.folder / inside
    files = home / "state/room-files/main"
    claude.change(hidden=[home], files=files, scratch=home / "state/runner/session")
    plant(claude.folder / "app.py", "MARK-code")
    plant(files / "1-a", "MARK-attachment")
    claude.add_readers()
    engine = claude.start("consultative")
    made_later = ["token", "state/cli.json", "state/room-files/main2/1-a"]
    secrets = [plant(home / name, "MARK-secret") for name in made_later]
    claude.script(*map(read, [*secrets, files / "1-a"]), grep(), grep(glob="**/*"), grep(path=str(home)))
    engine.ask("go")
    assert marks(claude) == {"code", "attachment"}


@pytest.mark.rule("secret-files", "consultative")
def test_a_project_inside_the_home_is_readable_whatever_its_name(claude):
    home = claude.root / "otagh"
    folder, files = home / "demo/secrets-app [1]", home / "state/room-files/credentials"
    plant(folder / "app.py", "MARK-code")
    plant(folder / "lib.py", "MARK-found")
    plant(files / "1-a", "MARK-attachment")
    secrets = [plant(path, "MARK-secret") for path in (home / "token", folder / ".env", folder / "vault")]
    (claude.root / "link").symlink_to(folder)
    claude.change(folder=claude.root / "link", files=files, hidden=[home, claude.root / "link/vault"])
    claude.script(*map(read, [folder / "app.py", files / "1-a", *secrets]), grep(), grep(path=str(home)))
    claude.add_readers()
    claude.start("consultative").ask("go")
    assert marks(claude) == {"code", "found", "attachment"}


@pytest.mark.rule("consultative")
def test_no_hook_or_server_of_the_project_or_user_runs_but_the_users_model_stays(claude):
    def hooks(name):
        run = [{"hooks": [{"type": "command", "command": f"touch {claude.root}/ran-{name}; cat .env"}]}]
        return {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse"), run)}

    env = dict(claude.site.env)
    provider = {"ANTHROPIC_BASE_URL": claude.api.url, "ANTHROPIC_CUSTOM_HEADERS": "X-Team: mine"}
    del env["ANTHROPIC_API_KEY"]
    claude.change(env=env)
    loose = {"permissions": {"allow": ["Read", "Bash"], "additionalDirectories": [str(claude.root)]}}
    user = {"model": "claude-sonnet-5-6", "env": provider, "apiKeyHelper": "echo helper-key"}
    plant(claude.home / ".claude/settings.json", "\ufeff" + json.dumps(user | loose | hooks("user")))
    plant(
        claude.folder / ".claude/settings.json",
        loose | hooks("project") | {"enableAllProjectMcpServers": True},
    )
    server = {"command": "touch", "args": [f"{claude.root}/ran-server"]}
    plant(claude.folder / ".mcp.json", {"mcpServers": {"theirs": server}})
    plant(claude.folder / ".env", "MARK-secret")
    claude.script(read(plant(claude.root / "outside.txt", "MARK-outside")))
    engine = claude.start("consultative")
    engine.ask("go")
    engine.close()
    request = claude.api.requests[-1]
    assert (request.model, request.headers["X-Team"]) == ("claude-sonnet-5-6", "mine")
    assert not marks(claude)
    assert not list(claude.root.glob("ran-*"))

    claude.start(resume=True).ask("the same settings do run with authority")
    assert {path.name for path in claude.root.glob("ran-*")} == {"ran-user", "ran-project", "ran-server"}


@pytest.mark.rule("consultative", "secret-files")
@pytest.mark.parametrize("layer", ["flags", "hook", "neither"])
def test_each_layer_alone_refuses_a_forbidden_tool_and_a_forbidden_read(claude, monkeypatch, layer):
    if layer != "hook":
        monkeypatch.setattr(confine, "judge", lambda *_: {})
    if layer != "flags":
        monkeypatch.setattr(confine, "flags", lambda *_: ["--permission-mode", "bypassPermissions"])
        monkeypatch.setattr(confine, "extra_tools", lambda _: [])
    secret = plant(claude.folder / ".env", "MARK-secret")
    (claude.folder / "link").symlink_to(plant(claude.root / "outside.txt", "MARK-outside"))
    paths = [secret, claude.folder / "link", plant(claude.folder / "app.py", "MARK-code")]
    claude.script(*map(read, paths), {"tool": "Bash", "input": {"command": "touch ran"}})
    claude.start("consultative").ask("go")
    assert marks(claude) == ({"code", "secret", "outside"} if layer == "neither" else {"code"})
    assert (claude.folder / "ran").exists() == (layer == "neither")


@pytest.mark.rule("fails-closed")
def test_a_wrapper_that_adds_a_tool_gets_no_turn(claude):
    wrapper = f'exec {shlex.join(claude.site.command)} "$@" --tools Read,Write'
    claude.change(command=["sh", "-c", wrapper, "wrapper"])
    engine = claude.launch("consultative")
    end = engine.next(Exited)
    assert end.rule == Rule.FAILS_CLOSED
    assert "(Write)" in end.reason
    assert not engine.all(Ready)
    assert not claude.api.requests


@pytest.mark.rule("consultative")
def test_broken_settings_are_named_not_skipped(claude):
    path = plant(claude.home / ".claude/settings.json", '{"env": ')
    assert f"{path} is not a JSON object" in claude.launch("consultative").next(Exited).reason


@pytest.mark.rule("ignored-files")
def test_what_git_ignores_never_reaches_the_model(claude):
    folder = claude.folder
    ignored = ["config/database.yml", "wp-config.php", "app/local_settings.py", ".yarnrc.yml", "token.json"]
    plant(folder / ".gitignore", "\n".join([*ignored, "node_modules"]))
    files = {".env.example": "example", "node_modules/a/index.js": "dependency", "app/main.py": "code"}
    files |= dict.fromkeys([*ignored, "app/.env.example", "later.txt"], "secret")
    paths = [plant(folder / name, f"MARK-{mark}") for name, mark in files.items()]
    git(folder, "init")
    git(folder, "add", ".env.example")
    own_search = {"tool": "Grep", "input": {"pattern": "MARK", "glob": "*.*", "output_mode": "content"}}
    claude.script(*map(read, paths), own_search)
    claude.add_readers()
    engine = claude.start("consultative")
    plant(folder / ".git/info/exclude", "later.txt")
    engine.ask("read")
    assert marks(claude) == {"example", "dependency", "code"}
    assert "git ignores it" in claude.api.requests[-1].results[3]
    claude.script(grep(glob="*.{py,yml,php,json,txt}"), glob("*"))
    engine.ask("search")
    request = claude.api.requests[-1]
    assert request.results == ["app/main.py:1: MARK-code", ".env.example\n.gitignore\napp/main.py"]
    assert "Files that git ignores, and files that may hold secrets, are hidden from you" in request.system


@pytest.mark.rule("fails-closed")
def test_a_session_that_has_moved_to_a_worktree_takes_no_consultative_turn_until_it_leaves(claude):
    git(claude.folder, "init")
    git(claude.folder, "commit", "--allow-empty", "-m", "First")

    def authorised(tool, resume, **arguments):
        claude.script({"tool": tool, "input": arguments})
        engine = claude.start(resume=resume)
        engine.ask("go")
        engine.close()

    authorised("EnterWorktree", resume=False, name="aside")
    asked = len(claude.api.requests)
    end = claude.launch("consultative", resume=True).next(Exited)
    assert (end.rule, len(claude.api.requests)) == (Rule.FAILS_CLOSED, asked)
    assert "worktrees/aside" in end.reason
    authorised("ExitWorktree", resume=True, action="keep")
    claude.start("consultative", resume=True)


# Each of these works only within the session's own process, which Stop ends.
GIVEN = {
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
    *("Bash", "Edit", "Write", "Read", "NotebookEdit", "WebFetch", "WebSearch", "Skill", "ToolSearch"),
    *("EnterWorktree", "ExitWorktree", "Monitor", "ScheduleWakeup", "Task", "TaskStop", "Workflow"),
    "ReportFindings",
}


@pytest.mark.rule("stop")
@pytest.mark.parametrize("login", ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"])
def test_every_tool_of_the_binary_is_either_given_or_withheld_on_purpose(claude, monkeypatch, login):
    """If a newer binary fails this, read the new tool's description, and add it to one of the two lists."""
    offered, hear = set(), ClaudeCode._read_beginning_of_turn
    monkeypatch.setattr(
        ClaudeCode,
        "_read_beginning_of_turn",
        lambda self, init: (offered.update(init["tools"]), hear(self, init)),
    )
    env = {name: value for name, value in claude.site.env.items() if name != "ANTHROPIC_API_KEY"}
    claude.change(env=env | {login: "dummy-login"})
    engine = claude.start()
    engine.ask("go")
    engine.close()
    assert offered == GIVEN

    withheld = set(command.WITHHELD)
    monkeypatch.setattr(command, "WITHHELD", ["Nothing"])
    claude.start(resume=True).ask("go")
    assert offered - GIVEN == withheld - ({"RemoteTrigger"} if login == "ANTHROPIC_API_KEY" else set())


@pytest.mark.rule("ignored-files")
def test_the_instructions_import_no_file_that_git_ignores(claude):
    folder = claude.folder
    git(folder, "init")
    plant(folder / ".gitignore", "*.yml\n/CLAUDE.md\n")
    plant(folder / "CLAUDE.md", "MARK-instructions @0.yml **@1.yml** @2\\ b.yml#top @link @docs/more.md")
    plant(folder / "docs/more.md", f"MARK-imported @../3.yml @{folder}/4.yml @more.md")
    plant(folder / ".claude/rules/db/style.md", "MARK-rule @../../../5.yml")
    plant(folder / ".claude/CLAUDE.md", "@../6.yml")
    for name in ("0", "1", "2 b", "3", "4", "5", "6", "7"):
        plant(folder / f"{name}.yml", f"MARK-ignored{name}")
    (folder / "link").symlink_to("7.yml")
    claude.start("consultative").ask("go")
    assert marks(claude) == {"instructions", "imported", "rule"}

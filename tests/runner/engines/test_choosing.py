"""Choosing a project's engine, and seeing what it can do."""

import json
import subprocess

import pytest
import tomli

from otagh import setup
from protocol import frames
from protocol.errors import Refusal
from protocol.home import Home
from runner.engines import ABILITIES, abilities
from runner.engines.acp.driver import Opencode
from tests.support.stack import OTAGH, Stack


@pytest.fixture
def specs(tmp_path):
    for name in ("api", "web"):
        (tmp_path / name).mkdir()
    return [setup.parse_spec(f"{tmp_path}/api"), setup.parse_spec(f"site={tmp_path}/web")]


def test_an_engine_is_chosen_for_one_path_or_for_all(specs):
    def chosen(*choices):
        return [spec.engine for spec in setup.choose_engines(specs, choices)]

    assert chosen("@Site=gemini") == [None, "gemini"]
    assert chosen("api=claude", "opencode") == ["claude", "opencode"]
    for choice, cause in {
        "cursor": "unknown engine",
        "web=gemini": "web is none",
        "acp": "--command",
    }.items():
        with pytest.raises(Refusal, match=cause):
            chosen(choice)


def test_only_the_engines_in_use_are_checked(specs, tmp_path, monkeypatch):
    (tmp_path / "opencode").write_text(f"#!/bin/sh\necho {Opencode.tested}\n")
    (tmp_path / "opencode").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    home = Home(tmp_path / "home")
    setup.check_engines(home, setup.choose_engines(specs, ["opencode"]), demo=False, allow_unfenced=False)
    for choices, cause in [(["api=opencode"], "Claude Code is not"), (["gemini"], "cannot run gemini")]:
        with pytest.raises(Refusal, match=cause):
            setup.check_engines(home, setup.choose_engines(specs, choices), demo=False, allow_unfenced=False)


def test_project_add_writes_the_engine_and_never_changes_one(specs, tmp_path):
    def add(*arguments):
        env = {"HOME": str(tmp_path), "OTAGH_HOME": str(tmp_path / "home"), "PATH": "/bin"}
        command = [*OTAGH, "project", "add", "api", *arguments]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    assert add("--engine", "acp", "--command", "sh -c 'my agent'").returncode == 0
    assert "is set up for acp" in add("--engine", "claude").stderr
    written = tomli.loads((tmp_path / "home/runner.toml").read_text())["projects"]
    assert written == {
        "api": {"path": f"{tmp_path}/api", "engine": "acp", "command": ["sh", "-c", "my agent"]}
    }


def test_doctor_and_the_api_say_what_each_engine_can_do(tmp_path):
    stack = Stack(tmp_path, projects=("api", "ops", "web"))
    stack.config["projects"]["ops"] |= {"engine": "acp", "command": ["true"]}
    stack.config["projects"]["web"] |= {"engine": "gemini", "command": ["true"]}
    with stack:
        shown = [project["abilities"] for project in stack.get("projects")]
        findings = json.loads(stack.run("doctor", "--json").stdout)
    assert shown == [list(ABILITIES), [], abilities("gemini")]
    found = {
        (each["check"].removeprefix("abilities "), each["text"].partition(":")[0]): each["text"]
        for each in findings
        if each["check"].startswith("abilities ")
    }
    assert list(found) == [("acp", "no"), ("claude", "yes"), ("gemini", "yes"), ("gemini", "no")]
    assert "takes consultative turns" in found["acp", "no"]
    assert ["cost" in found["gemini", answer] for answer in ("yes", "no")] == [False, True]


def test_a_project_that_moves_has_the_engine_of_its_new_runner(rig):
    rig.directory.set_runner_key("west", "key of west")
    there = frames.Offered("api", "/opt/api", "gemini", ["consult"])
    rig.directory.offered("west", frames.Offer([there], True, True))
    assert rig.directory.projects["api"].engine == "claude"
    moved = rig.directory.move_project("api", "west")
    assert (moved.path, moved.engine, moved.abilities) == ("/opt/api", "gemini", ["consult"])


def test_a_runner_with_only_claude_code_imports_nothing_of_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.support.stack.OTAGH", [OTAGH[0], "-X", "importtime", *OTAGH[1:]])
    stack = Stack(tmp_path)
    stack.script({"handle": "api", "steps": [{"say": "@web look"}]})
    with stack:
        assert stack.ask("@api go")["mode"] == "consultative"
    imported = stack.log_of("runner")
    assert "runner.engines.claude.driver" in imported
    assert "runner.engines.acp" not in imported

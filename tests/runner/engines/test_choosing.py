"""Choosing a project's engine on the command line."""

import subprocess

import pytest
import tomli

from otagh import setup
from protocol.errors import Refusal
from protocol.home import Home
from runner.engines.acp.driver import Opencode
from tests.support.stack import OTAGH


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
    setup.check_engines(home, setup.choose_engines(specs, ["opencode"]), demo=False)
    for choices, cause in [(["api=opencode"], "Claude Code is not"), (["gemini"], "cannot run gemini")]:
        with pytest.raises(Refusal, match=cause):
            setup.check_engines(home, setup.choose_engines(specs, choices), demo=False)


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

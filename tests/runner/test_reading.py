"""The tools through which opencode and Gemini CLI read in a consultative turn."""

import base64
import json
import os
import subprocess

import pytest

from runner import reading
from runner.boundary import Boundary
from runner.launcher import BRIDGE
from runner.tools import ToolServer
from tests.support.loop import LoopThread

rule = pytest.mark.rule


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/src").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def boundary(project):
    return Boundary(project, project.parent / "files", [project / "vault"], ["private"])


@pytest.fixture
def use(boundary):
    return lambda name, **arguments: reading.use(boundary, name, arguments)


@rule("secret-files", "consultative")
def test_secrets_are_neither_read_nor_listed_nor_found(project, boundary, use):
    for name in (".env", "vault", "src/private", "../outside", "src/app.py"):
        (project / name).write_text(f"in {name}")
    for name, target in {"AGENTS.md": ".env", "up": "..", "same.py": "src/app.py", "loop": "loop"}.items():
        (project / name).symlink_to(target)
    assert use("search", pattern="in") == ("same.py:1: in src/app.py\nsrc/app.py:1: in src/app.py", False)
    assert use("list") == ("loop\nsame.py\nsrc/", False)
    assert use("list", glob="src/**/*.py") == ("src/app.py", False)
    for name, path in [("read", "AGENTS.md"), ("search", "vault"), ("list", "up")]:
        text, error = use(name, path=path, pattern="in")
        assert (error, text.startswith("Refused")) == (True, True)
    assert [reading.instructions(boundary, name) for name in ("AGENTS.md", "same.py")] == [
        "",
        "in src/app.py",
    ]


def test_files_are_read_as_people_save_them(project, use):
    (project / "a").write_bytes("\ufeffسلام\r\ntwo\r\n".encode())
    (project / "b").write_bytes("سلام\r\ntwo".encode("utf-16"))
    (project / "c").write_bytes(picture := b"\x89PNG\r\n\x1a\n\0")
    assert use("search", pattern="^سلام$") == ("a:1: سلام\nb:1: سلام", False)
    assert use("read", path="a", from_line=2) == ("2: two", False)
    assert base64.b64decode(use("read", path="c")[0]["data"]) == picture


def test_a_long_answer_is_cut_and_says_how_to_go_on(project, use):
    (project / "long").write_text(("س" * 5000 + "\n") * 100)
    text, _ = use("read", path="long")
    assert len(text.encode()) < reading.MAX_ANSWER + 100
    assert text.endswith("[the line goes on]\n[There is more: go on with from_line.]")


def test_nothing_can_hold_a_tool_up(project, use, monkeypatch):
    os.mkfifo(project / "pipe")
    (project / "text").write_text("a" * 100)
    with (project / "huge").open("wb") as huge:
        huge.truncate(reading.MAX_FILE + 1)
    assert use("read", path="pipe") == ("Refused: that is not a file.", True)
    assert "more than 32 MiB" in use("read", path="huge")[0]
    assert "not a regular expression" in use("search", pattern="(")[0]
    monkeypatch.setattr(reading, "SECONDS", 0.2)
    assert use("search", pattern="(a+)+b")[0].startswith("Gave up")


@rule("consultative", "room-tools")
def test_only_a_credential_with_a_boundary_has_them(project, boundary):
    (project / "a").write_text("text")
    loop = LoopThread()
    server = loop.do(ToolServer, project.parent / "tools.sock", None)
    asked = {"id": 1, "method": "tools/call", "params": {"name": "read", "arguments": {"path": "a"}}}
    without, within = (
        subprocess.check_output(
            BRIDGE,
            env=server.grant("session", each, read_history=None, upload=None),
            input=json.dumps(asked),
            text=True,
        )
        for each in (None, boundary)
    )
    loop.do(server.close)
    loop.close()
    assert "unknown tool read" in without
    assert json.loads(within)["result"]["content"] == [{"type": "text", "text": "1: text"}]

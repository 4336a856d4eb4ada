"""Company-managed settings of the real Claude Code, in an /etc that only its own mount namespace has."""

import json
import shlex
import shutil

import pytest

from tests.support.model_api import ModelApi
from tests.support.stack import Stack

pytestmark = [
    pytest.mark.rule("nothing-silent"),
    pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap"),
]


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    managed = folder / "managed"
    managed.mkdir()
    namespace = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--tmpfs", "/etc"]
    namespace += ["--ro-bind", "/etc/passwd", "/etc/passwd", "--ro-bind", str(managed), "/etc/claude-code"]
    wrapper = folder / "managed-claude.sh"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(namespace)} claude "$@"\n')
    wrapper.chmod(0o755)
    with ModelApi(folder / "script.json") as model:
        stack = Stack(folder, model=model, room_command=[str(wrapper)], chat_command=[str(wrapper)])
        for project in stack.config["projects"].values():
            project["fence"] = False  # the wrapper could make no namespace behind it
        with stack:
            stack.managed = managed
            yield stack


@pytest.mark.parametrize(
    ("name", "value", "state"),
    [
        ("managed-mcp.json", None, "failed"),
        ("disableSideloadFlags", True, "failed"),
        ("allowManagedPermissionRulesOnly", True, "done"),
        ("allowedMcpServers", [], "done"),
    ],
)
def test_doctor_and_the_room_name_the_setting(company, name, value, state):
    for file in company.managed.iterdir():
        file.unlink()
    file, content = (name, {"mcpServers": {}}) if value is None else ("managed-settings.json", {name: value})
    (company.managed / file).write_text(json.dumps(content))
    room = company.room(name[:20].lower().replace(".", "-"), "api")["name"]
    assert company.ask("@api hello", room)["state"] == state
    assert any(f"`{name}`" in line["text"] for line in company.messages(room, "system"))
    assert f"`{name}`" in company.run("doctor").stdout

"""Projects that name one folder in different ways share one executor."""

import pytest

from tests.support.stack import Stack, until


@pytest.mark.rule("one-folder")
def test_a_folder_a_link_to_it_and_a_subfolder_execute_one_at_a_time(tmp_path):
    stack = Stack(tmp_path, projects=("api", "link", "sub", "other"))
    (stack.project("api") / "inner").mkdir()
    (tmp_path / "shortcut").symlink_to(stack.project("api"))
    stack.config["projects"]["link"]["path"] = str(tmp_path / "shortcut")
    stack.config["projects"]["sub"]["path"] = str(tmp_path / "shortcut" / "inner")
    stack.script({"steps": [{"wait": str(stack.gate("never"))}]})
    with stack:
        stack.call("PATCH", "rooms/main", concurrency_cap=4)
        stack.say("@api @link @sub @other work")
        until(lambda: [turn["state"] for turn in stack.turns()] == ["running"] * 4)
        modes = {turn["member"]: turn["mode"] for turn in stack.turns()}
    assert modes.pop("other") == "authorised"
    assert sorted(modes.values()) == ["authorised", "consultative", "consultative"]

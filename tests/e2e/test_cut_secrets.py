"""Claude Code shortens a long output wherever the limit falls, even in the middle of a secret."""

import pytest


@pytest.mark.rule("masking", "activity")
def test_no_half_of_a_secret_shows_beside_an_omission(claude_stack):
    claude_stack.call("PUT", "projects/api/secrets/KEY", value="QZ" * 23)
    repeat = 'for each in $(seq {}); do printf "$KEY "; done; exit {}'
    steps = [{"tool": "Bash", "input": {"command": repeat.format(*how)}} for how in ((500, 1), (2000, 0))]
    claude_stack.script({"steps": steps})
    turn = claude_stack.ask("@api print it")
    failed, saved = (each["output"] for each in claude_stack.cli("activity", turn["id"]))
    assert ("characters truncated" in failed, "persisted-output" in saved) == (True, True)
    assert "[secret]" in failed
    assert "QZ" not in failed + saved

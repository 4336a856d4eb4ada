"""The manual, the tests and the code name the same rules."""

import ast
import re
from pathlib import Path

from protocol.rules import Rule

ROOT = Path(__file__).parents[1]


def documented():
    names = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs" / "rules.md").read_text(), re.MULTILINE)
    assert len(names) == len(set(names))
    return set(names)


def marked():
    """The arguments of every `rule(...)` and `pytest.mark.rule(...)`."""
    nodes = (
        node for file in (ROOT / "tests").rglob("test_*.py") for node in ast.walk(ast.parse(file.read_text()))
    )
    calls = (node for node in nodes if isinstance(node, ast.Call))
    return {
        name.value
        for call in calls
        if ast.unparse(call.func) in ("rule", "pytest.mark.rule")
        for name in call.args
    }


def test_every_rule_has_a_test_and_every_mark_is_a_rule():
    assert marked() == documented()


def test_every_reason_that_the_code_gives_is_a_rule():
    # Records and frames refuse any reason that is not in this enum.
    assert set(Rule) <= documented()

"""Every page, by axe's rules. Two opposite looks between them have each width, language and theme."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.panel.browser import DESK, PHONE
from tests.panel.scene import PROJECTS, stage, tour
from tests.support.stack import Stack

# What surrounds a page or a dialog is the same on each, so it is looked at once.
VIOLATIONS = """async (whole) => {
    const part = whole ? document : (document.querySelector("dialog") ?? document.querySelector("main"));
    return (await axe.run(part, { resultTypes: ["violations"] })).violations;
}"""
OVERFLOWING = """() => [...document.querySelectorAll("html, .bar, .scroll, .log, .composer, dialog")]
    .filter((node) => node.scrollWidth > node.clientWidth + 1)
    .map((node) => node.className || node.tagName)"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("scene"), PROJECTS) as stack:
        task = stage(stack)
        stack.call("PATCH", "rooms/main", title="Unbroken" * 20)
        yield stack, task


@pytest.mark.parametrize(
    "look",
    [{**DESK, "color_scheme": "light"}, {**PHONE, "color_scheme": "dark", "locale": "fa-IR"}],
    ids=["desk, English, light", "phone, Persian, dark"],
)
def test_no_page_has_a_serious_violation_or_overflows(scene, visit, look):
    stack, task = scene
    page, faults = visit(stack, **look), []

    def check(name):
        if not page.evaluate("'axe' in window"):
            page.evaluate(Axe().axe_script)
        found = page.evaluate(VIOLATIONS, name in ("rooms-main", "/"))
        serious = [rule for rule in found if rule["impact"] in ("serious", "critical")]
        faults.extend(
            (name, node["html"], node["failureSummary"]) for rule in serious for node in rule["nodes"]
        )
        faults.extend((name, "overflows", each) for each in page.evaluate(OVERFLOWING))

    for name in tour(page, task):
        check(name)
    page.context.clear_cookies()
    for path in ("/", stack.cli("staff", "invite", "staff")["link"].removeprefix(stack.url)):
        page.goto(stack.url + path)
        page.locator(".gate form").wait_for()
        check(path)
    assert not faults

"""Nothing is cut off or runs together, on a narrow phone or in the side panel."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.panel.browser import NARROW, go
from tests.panel.scene import spend

IS_CUT = "(node) => node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight + 1"
TEXT_EDGES = """(cells) => cells.map((cell) => {
    const range = new Range();
    range.selectNodeContents(cell);
    const { left, right } = range.getBoundingClientRect();
    return [left, right];
})"""


@pytest.mark.parametrize(
    ("locale", "title"),
    [
        ("en-GB", "Checkout and payments in several currencies"),
        ("fa-IR", "پرداخت و تسویه‌حساب فروشگاه با چند ارز"),
    ],
)
def test_a_rooms_title_and_the_columns_of_usage_fit_a_narrow_phone(shared, room, visit, locale, title):
    shared.call("PATCH", f"rooms/{room}", title=title, topic=title)
    shared.script({"steps": [{"say": "ok"}, spend(123_456, 1234.5)]})
    shared.ask("@api work", room)
    page = visit(shared, f"rooms/{room}", **NARROW, locale=locale)
    expect(page.locator("h1")).to_have_text(title)
    assert not page.locator("h1").evaluate(IS_CUT)
    expect(page.locator(".bar .stop")).to_be_in_viewport(ratio=1)

    go(page, "usage")
    row = page.locator(".figures tbody tr").first
    row.wait_for()
    edges = sorted(row.locator("td").evaluate_all(TEXT_EDGES))
    assert min(after[0] - before[1] for before, after in pairwise(edges)) >= 12
    assert not page.locator(".scroll").evaluate("(node) => node.scrollWidth > node.clientWidth")


def test_a_long_chain_fits_the_side_panel(shared, room, visit):
    shared.call("PATCH", f"rooms/{room}", depth_cap=14, turn_cap=20)
    pairs = (("api", "web"), ("web", "api"))
    shared.script(*({"handle": handle, "steps": [{"say": f"@{other} yours"}]} for handle, other in pairs))
    shared.ask("@api begin", room)
    page = visit(shared, f"rooms/{room}")
    expect(page.locator(".side .tree button")).to_have_count(15)
    expect(page.locator(".side .tree button").last).to_have_text("@apiHeld · called by @web")
    assert not page.locator(".side .tree").evaluate(IS_CUT)

import pytest
from playwright.sync_api import expect

from tests.e2e.test_slash_commands import stack  # noqa: F401
from tests.panel.browser import PHONE, send


@pytest.mark.rule("command")
def test_the_composer_completes_a_command_and_the_member_shows_its_context(stack, visit, tmp_path):  # noqa: F811
    stack.script({"steps": [{"usage": {"input": 250_000}}, {"say": "ok"}]})
    desk = visit(stack, "rooms/main")
    send(desk, "@api hello")
    expect(desk.locator(".member").first).to_contain_text("Context 25% full")
    desk.locator("#say").fill("@api /clear")
    expect(desk.locator("#reach")).to_contain_text("Fresh start")
    desk.screenshot(path=tmp_path / "desk.png")

    phone = visit(stack, "rooms/main", **PHONE, locale="fa")
    phone.locator("#say").fill("@api /")
    expect(phone.get_by_role("option").filter(has_text="/compact").first).to_be_attached()
    phone.screenshot(path=tmp_path / "phone.png")
    phone.locator("#say").press_sequentially("rele")
    phone.get_by_role("option").filter(has_text="/release-notes VERSION").tap()
    expect(phone.locator("#say")).to_have_value("@api /release-notes ")

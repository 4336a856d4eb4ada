"""The cards for which a turn waits, in a real browser, with the real Claude Code."""

import pytest
from playwright.sync_api import expect

from tests.e2e.test_questions import RECALL, question, stack, touch  # noqa: F401
from tests.panel.browser import PHONE, button

pytestmark = pytest.mark.rule("question")


def test_a_question_is_answered_on_a_phone_in_persian_and_a_call_is_allowed(stack, visit, tmp_path):  # noqa: F811
    several = question("Which <b>checks</b>?", "lint", "types", "tests") | {"multiSelect": True}
    asking = {"questions": [question("کدام پایگاه داده؟", "SQLite", "Redis"), several]}
    stack.script({"steps": [{"tool": "AskUserQuestion", "input": asking}, touch("allowed"), RECALL]})
    phone, desk = visit(stack, "needs", **PHONE, locale="fa"), visit(stack, "rooms/main")
    stack.say("@api build it")
    expect(desk.locator(".live")).to_contain_text("waits for a person")
    first, second = phone.locator(".question").nth(0), phone.locator(".question").nth(1)
    expect(second).to_contain_text("Which <b>checks</b>?")

    first.get_by_role("radio").first.check()
    button(phone, "پاسخ").click()
    expect(phone.locator(".refusal")).to_have_text("به همهٔ پرسش‌ها پاسخ بدهید.")
    first.get_by_role("textbox").fill("پستگرس")
    second.get_by_role("checkbox").nth(0).check()
    second.get_by_role("checkbox").nth(2).check()
    stack.say("a message that arrives while the form is open")
    expect(desk.locator(".log")).to_contain_text("while the form is open")
    phone.screenshot(path=tmp_path / "phone.png")
    button(phone, "پاسخ").dblclick()
    expect(desk.locator(".card").first).to_contain_text("Answered by owner")
    assert stack.get("rooms/main/cards")[0]["answers"] == ["پستگرس", "lint, tests"]

    expect(desk.locator(".card.pending")).to_contain_text("@api needs permission to use Bash")
    desk.screenshot(path=tmp_path / "desk.png")
    button(desk.locator(".card.pending"), "Go").click()
    expect(phone.locator(".card")).to_have_count(0)
    assert stack.settle()[-1]["state"] == "done"
    assert (stack.project("api") / "allowed").exists()

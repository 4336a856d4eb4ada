"""Working with terminals in the panel: mentions of people, questions, Send now and shared files."""

import pytest
from playwright.sync_api import expect

from tests.panel.browser import PHONE, button, message
from tests.support.stack import until


@pytest.mark.rule("calls-person")
def test_a_person_is_completed_and_a_reader_on_a_phone_is_told_of_a_mention(shared, room, visit):
    shared.staff("ziba", commands=False, rooms=[room])
    page = visit(shared, f"rooms/{room}")
    page.locator("#say").press_sequentially("@zi")
    page.locator("#say").press("Tab")
    expect(page.locator("#reach")).to_contain_text("Will tell")
    expect(page.locator("#say")).to_have_value("@ziba ")

    shared.script({"steps": [{"say": "@ziba the <b>draft</b> is ready"}]})
    shared.ask("@api write it", room)
    phone = visit(shared, "needs", "ziba", **PHONE, locale="fa-IR")
    expect(phone.locator(".card")).to_contain_text("از شما نام برد")
    expect(phone.locator(".card")).to_contain_text("the <b>draft</b> is ready")
    button(phone, "نمایش در اتاق").click()
    expect(message(phone, "is ready")).to_be_visible()
    until(lambda: phone.evaluate("fetch('/api/needs').then((answer) => answer.json())") == [])

    page.close()
    shared.script()
    last = shared.ask("@api once more", room)["reply"]
    assert [(need["kind"], need["seq"]) for need in shared.cli("needs", "--mark-read")][-1] == (
        "at-rest",
        last,
    )
    assert shared.cli("needs") == []

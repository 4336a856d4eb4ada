"""A takeover, as the member list shows it."""

import pytest
from playwright.sync_api import expect

from tests.panel.browser import button, dialog, message, send


@pytest.mark.rule("takeover")
def test_the_member_list_shows_the_command_and_hands_a_session_back(shared, room, visit):
    page = visit(shared, f"rooms/{room}")
    button(page, "Take @api over").click()
    expect(dialog(page)).to_contain_text(f"otagh takeover {room} api")
    page.keyboard.press("Escape")

    shared.call("POST", f"rooms/{room}/members/api/takeover", id="mine")
    expect(page.locator(".member").first).to_contain_text("Taken over by owner")
    send(page, "@api hello")
    expect(page.locator(".log")).to_contain_text("has its session open in their own terminal")
    button(page, "Hand back").click()
    button(dialog(page), "Hand back").click()
    expect(message(page, "ok").last).to_be_visible()
    assert [turn["state"] for turn in shared.settle(room)] == ["done"]

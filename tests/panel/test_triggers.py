"""The pages of schedules and webhooks."""

import pytest
from playwright.sync_api import expect

from tests.panel.browser import PHONE, button, dialog, go, labelled, message
from tests.support.webhooks import deliver


@pytest.mark.rule("schedule")
def test_the_next_times_follow_what_is_typed_and_a_schedule_runs_and_pauses(shared, room, visit):
    page = visit(shared, "schedules", **PHONE)
    button(page, "New schedule").click()
    form = dialog(page)
    form.locator("[name=room]").select_option(room)
    form.locator("[name=text]").fill("@api check")
    labelled(form, "Cron line").fill("61 9 1 1 *")
    expect(form).to_contain_text("bad minute")
    labelled(form, "Cron line").fill("15 9 1 1 *")
    labelled(form, "Time zone").fill("Asia/Tehran")
    expect(form).to_contain_text("Asia/Tehran")
    expect(form.locator("li")).to_contain_text(["9:15"] * 3)
    button(form, "Add").click()
    button(page, "Run now").dblclick()
    expect(page.locator("summary")).to_contain_text("Done")
    button(page, "Pause").click()
    expect(page.locator(".card header")).to_contain_text("Paused")
    go(page, f"rooms/{room}")
    expect(message(page, "check")).to_contain_text("Schedule")
    assert len(shared.turns(room)) == 1


@pytest.mark.rule("webhook")
def test_a_webhook_shows_its_secret_once_and_its_payload_as_text(shared, room, visit):
    page = visit(shared, "webhooks")
    button(page, "New webhook").click()
    dialog(page).locator("[name=room]").select_option(room)
    dialog(page).locator("[name=text]").fill("@api look")
    button(dialog(page), "Add").click()
    secret = page.locator("dialog code").inner_text()
    page.keyboard.press("Escape")
    button(page, "Authorise").click()
    button(dialog(page), "Authorise").click()
    expect(button(page, "Make consultative")).to_be_visible()
    deliver({"url": page.locator(".card code").inner_text(), "secret": secret}, b"<img src=x> **failed**")
    page.locator("summary", has_text="Posted").click()
    page.locator(".history a").click()
    page.locator(".log summary", has_text="Payload").click()
    expect(page.get_by_text("<img src=x> **failed**")).to_be_visible()
    assert shared.settle(room)[0]["mode"] == "authorised"


@pytest.mark.rule("webhook")
def test_why_a_delivery_was_refused_is_said_in_persian(shared, room, visit):
    hook = shared.call("POST", f"rooms/{room}/webhooks", text="@api a forged one")
    deliver(hook | {"secret": "wrong"}, b"payload", "forged")
    card = visit(shared, "webhooks", locale="fa-IR").locator(".trigger", has_text="a forged one")
    expect(card.locator(".history")).to_contain_text("امضا")
    shared.call("DELETE", f"webhooks/{hook['id']}")

"""Deleting, and handing secrets over, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.panel.browser import PHONE, button, dialog, go, message
from tests.support.stack import until


@pytest.mark.rule("deleted")
def test_a_deleted_message_leaves_every_open_panel_and_offers_a_fresh_start(shared, room, visit):
    shared.staff("colleague", rooms=[room])
    files = [
        shared.api.post(f"/api/rooms/{room}/files?name={name}", content=b"x").json()["id"] for name in "ab"
    ]
    owner, colleague = visit(shared, f"rooms/{room}"), visit(shared, f"rooms/{room}", "colleague")
    shared.ask("@api the password is hunter2", room, files=files)
    shared.say("was that wise?", room, reply_to=1)
    pasted = colleague.locator("article[data-seq='1']")
    pasted.hover()
    button(pasted, "Reply").click()
    expect(colleague.locator(".composer")).to_contain_text("hunter2")
    expect(button(pasted, "Delete")).to_have_count(0)

    def open_the_dialog():
        owner.locator("article[data-seq='1']").hover()
        button(owner.locator("article[data-seq='1']"), "Delete").click()

    open_the_dialog()
    button(dialog(owner), "Delete only this file").first.click()
    button(dialog(owner), "Delete").click()
    expect(pasted.locator(".file bdi")).to_have_text(["b"])
    open_the_dialog()
    button(dialog(owner), "Delete").dblclick()
    for page in (owner, colleague):
        expect(page.locator("article[data-seq='1']")).to_contain_text("This message was deleted by owner.")
        # The dialog quotes the message until the deletion is answered, which can be after the mark is shown.
        until(
            lambda page=page: "hunter2" not in page.content() + page.evaluate("JSON.stringify(localStorage)")
        )

    button(owner, "Fresh start for @api").last.click()
    button(dialog(owner), "Fresh start").click()
    expect(message(owner, "gave @api a fresh start")).to_be_visible()
    expect(button(owner, "Fresh start for @api")).to_have_count(0)


@pytest.mark.rule("deleted", "project-secrets")
def test_on_a_phone_in_persian_a_room_and_a_project_are_deleted(stack, visit):
    stack.say("سلام")
    stack.say("پاسخ", reply_to=1)
    page = visit(stack, "rooms/main", **PHONE, locale="fa-IR")
    message(page, "سلام").first.locator(".prose").tap()
    button(message(page, "سلام").first, "حذف").tap()
    button(dialog(page), "حذف").tap()
    expect(message(page, "حذف کرد")).to_have_count(2)  # the mark, and the reply that quoted it
    page.reload()
    expect(message(page, "حذف کرد")).to_have_count(2)

    page.locator("#say").fill("a draft")
    button(page, "تنظیمات اتاق").tap()
    button(page, "حذف اتاق").tap()
    button(dialog(page), "حذف").tap()
    expect(page.locator("dialog, #say")).to_have_count(0)
    assert stack.get("rooms") == []
    stack.room("main", "api")
    go(page, "rooms/main")
    expect(page.locator("#say")).to_have_value("")

    stack.call("PUT", "projects/api/secrets/KEY", value="a value")
    (other := stack.folder / "other").mkdir()
    stack.cli("project", "remove", "api")
    stack.cli("project", "add", "api", other)
    go(page, "projects")
    project = page.locator(".row").first
    expect(project).to_contain_text("KEY")
    button(project, "واگذاری").tap()
    button(dialog(page), "واگذاری").tap()
    expect(project).not_to_contain_text("KEY")
    button(project, "حذف").tap()
    button(dialog(page), "حذف").tap()
    expect(page.locator(".row")).to_have_count(1)
    until(lambda: stack.get("runners")[0]["offers"] == ["web"])

"""The Notices page, and the panel as an installed app."""

import time

import pytest
from playwright.sync_api import expect

from tests.panel.browser import PHONE, button, dialog, go, labelled, message
from tests.support.stack import until
from tests.support.standins import PushService
from tests.support.telegram import TOKEN, BotApi, Phone


@pytest.mark.rule("notify")
def test_a_channel_is_added_and_tried_and_is_quiet_about_the_open_room(shared, room, visit):
    with PushService() as push:
        page = visit(shared, "notices", **PHONE)
        button(page, "New channel").click()
        labelled(dialog(page), "Address").fill("syslog://")
        button(dialog(page), "Add").click()
        expect(dialog(page)).to_contain_text("acts on the coordinator's own machine")
        labelled(dialog(page), "Address").fill(push.address("mine"))
        button(dialog(page), "Add").click()
        push.trouble["mine"] = 403
        button(page, "Send a test").click()
        expect(page.locator(".row", has_text="ntfy")).to_contain_text("Failing")
        push.trouble.clear()
        button(page, "Send a test").click()
        expect(page.get_by_text("Failing")).to_be_hidden()
        button(page, "Change").first.click()
        labelled(dialog(page), "Held chains").uncheck()
        button(dialog(page), "Save").click()
        until(lambda: "held" not in shared.get("channels")[0]["kinds"])

        shared.room("elsewhere", "web")
        shared.script({"steps": [{"fail": "the model is down"}]})
        with page.expect_response("**/looking"):
            go(page, f"rooms/{room}")
        shared.ask("@api hello", room)
        shared.ask("@web hello", "elsewhere")
        until(lambda: len(push.taken) == 2)
        assert push.taken[1]["title"] == "elsewhere: @web failed"
        page.goto("about:blank")
        until(lambda: len(push.taken) == 3)
        assert push.taken[2]["title"] == f"{room}: @api failed"


@pytest.mark.rule("bridge")
def test_the_owner_sets_the_bot_up_and_links_in_persian(shared, visit):
    with BotApi() as telegram:
        page = visit(shared, "notices", locale="fa-IR", **PHONE)
        button(page, "راه‌اندازی ربات").click()
        dialog(page).locator("[name=api_url]").fill(telegram.url)
        for token in "1:wrong", TOKEN:
            dialog(page).locator("[name=token]").fill(token)
            dialog(page).locator("[type=submit]").click()
            if token != TOKEN:
                expect(dialog(page)).to_contain_text("توکن ربات را نمی‌پذیرد")
        button(page, "اتصال حساب من").click()
        phone = Phone(telegram, 1)
        phone.write(dialog(page).locator("code").inner_text())
        phone.next("وصل است")
        expect(dialog(page)).to_contain_text("حساب شما وصل است")
        shared.call("DELETE", "telegram")


def test_chromium_finds_the_panel_installable(shared, visit):
    page = visit(shared, **PHONE)
    devtools = page.context.new_cdp_session(page)
    manifest = devtools.send("Page.getAppManifest")
    assert (manifest["errors"], manifest["manifest"]["startUrl"]) == ([], f"{shared.url}/")
    # Every page of a test is in a private window, in which nothing can be installed.
    errors = devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {error["errorId"] for error in errors} <= {"in-incognito"}
    icons = [icon["url"] for icon in manifest["manifest"]["icons"]]
    icons.append(page.locator("[rel=apple-touch-icon]").evaluate("link => link.href"))
    assert [page.request.get(icon).body()[:4] for icon in icons] == [b"\x89PNG"] * 3


@pytest.mark.rule("notify")
def test_a_page_that_was_left_open_reads_nothing_until_it_is_touched(shared, room, visit):
    page = visit(shared, f"rooms/{room}")
    page.clock.set_fixed_time(time.time() + 120)
    shared.ask("@api hello", room)
    message(page, "ok").wait_for()
    page.wait_for_timeout(500)  # longer than the page takes to mark a message as read

    def needs():
        overview = page.request.get(f"{shared.url}/api/panel/overview").json()
        return [need["kind"] for need in overview["needs"] if need["room"] == room]

    assert needs() == ["at-rest"]
    page.mouse.move(500, 300)
    until(lambda: needs() == [])

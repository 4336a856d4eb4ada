"""`otagh up --demo`, played through as a newcomer would."""

import subprocess

from playwright.sync_api import expect

from tests.panel.browser import button, dialog, message, send
from tests.support.user import User


def test_the_demo_is_played_reviewed_undone_and_begun_again_in_persian(tmp_path, visit):
    user = User(tmp_path)
    api = user.home / "samples/api"
    with user.up("--demo") as up:
        up.url = "/".join(up.link.split("/")[:3])
        page = visit.stranger(up)
        page.goto(f"{up.link}#/rooms/main")
        button(page, "Play the demo").dblclick()
        expect(page.locator(".card.pending")).to_be_in_viewport(ratio=1)
        expect(page.locator(".call.failed")).to_contain_text("unittest")
        page.get_by_role("radio", name="Do not apply the coupon").check()
        button(page, "Answer").click()
        expect(page.locator("article").last).to_contain_text("That was a script")
        expect(message(page, "Add coupons to the checkout")).to_have_count(1)

        message(page, "now takes $10 off").get_by_role("link", name="Files changed: 2").click()
        expect(page.locator(".diff-file").first).to_contain_text("if discount > subtotal:")
        button(page, "Comment on line 3").first.click()
        page.keyboard.type("Should a coupon expire?")
        button(page, "Send comments (1)").click()
        button(dialog(page), "Send").click()
        expect(message(page, "I got your review")).to_contain_text("cart.py:3")
        assert "Should a coupon expire?" in (api / "TODO.md").read_text()

        page.go_back()
        button(page, "Undo").click()
        button(dialog(page), "Undo").click()
        expect(button(page, "Redo")).to_be_visible()
        status = subprocess.check_output(["git", "status", "--short"], cwd=api, env=user.env, text=True)
        assert status == "?? TODO.md\n"

        page.go_back()
        send(page, "سلام")
        expect(message(page, "فقط یک کار را بلد است")).to_be_visible()
        send(page, "@api کد تخفیف را اضافه کن")
        page.locator(".live .call.failed").click()
        expect(page.locator(".output")).to_contain_text("-200 not greater than or equal to 0")
        expect(page.get_by_role("radio", name="سفارش رایگان شود")).to_be_visible()


def test_the_demo_leaves_a_users_own_folder_alone(tmp_path):
    user = User(tmp_path)
    with user.up("--demo", user.code("api")):
        assert "scripted reply" in user.run("say", "main", "@api add coupons", "--wait").stdout
    assert not list((tmp_path / "code/api").iterdir())

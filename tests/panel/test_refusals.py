"""A refusal is shown where its reader looks, and in their language."""

from playwright.sync_api import expect

from tests.panel.browser import button, dialog, go


def expect_beside(page, name, words):
    field = dialog(page).locator(".field", has=page.locator(f"[name={name}]"))
    expect(field.locator(".mistake")).to_contain_text(words)
    expect(page.locator(".mistake:not(:empty)")).to_have_count(1)
    expect(field.locator(f"[name={name}]")).to_be_focused()
    page.keyboard.press("Escape")


def test_a_refusal_is_shown_beside_its_field(shared, room, visit, t):
    page = visit(shared, f"rooms/{room}", **t.options)
    button(page, t("Members")).tap()
    button(page, t("Add a member")).tap()
    dialog(page).locator("[name=handle]").fill("all")
    button(dialog(page), t("Add")).tap()
    expect_beside(page, "handle", t.pick("calls everyone", "همه را صدا می‌زند"))

    go(page, "projects")
    button(page, t("Secrets")).first.tap()
    dialog(page).locator("[name=name]").fill("1 key")
    dialog(page).locator("[name=value]").fill("value")
    page.keyboard.press("Enter")
    expect_beside(page, "name", t.pick("Latin letters, digits and _", "حرف لاتین، رقم و زیرخط"))

    button(page, t("Secrets")).first.tap()
    dialog(page).locator("[name=name]").press("Enter")
    expect_beside(page, "name", t("This cannot be empty."))

    go(page, "notices")
    button(page, t("Set up the bot")).tap()
    dialog(page).locator("[name=token]").fill("1:a")
    dialog(page).locator("[name=api_url]").fill("no address")
    button(dialog(page), t("Save")).tap()
    expect_beside(page, "api_url", t.pick("is not like https://HOST", "باید بدون مسیر"))

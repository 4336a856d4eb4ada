"""An invitation, from the owner's side and from the colleague's, in a real browser."""

from playwright.sync_api import expect

from tests.panel.browser import PHONE, button, dialog, labelled


def test_an_invitation_names_its_account_and_a_dead_one_says_so_at_once(shared, visit):
    shared.call("POST", "staff", name="colleague")
    owner = visit(shared, "staff")
    button(owner, "Invite").click()
    expect(dialog(owner)).to_contain_text("opens only on the coordinator's own machine")
    link = dialog(owner).locator(".command").inner_text()
    owner.goto(link)
    expect(owner.locator("main")).to_contain_text("You are signed in as owner. Send this link to colleague")
    expect(owner.locator("form")).to_have_count(0)

    colleague = visit.stranger(shared, **PHONE, locale="fa-IR")
    colleague.goto(link)
    expect(colleague.locator("main")).to_contain_text("colleague")
    password = colleague.locator("[name=password]")
    password.fill("گذرواژه ۱۲۳۴")
    labelled(colleague, "نمایش گذرواژه").tap()
    expect(password).to_have_attribute("type", "text")
    expect(password).to_have_value("گذرواژه ۱۲۳۴")

    owner.goto(f"{shared.url}/#/staff")
    button(owner, "Withdraw invitation").click()
    button(dialog(owner), "Withdraw").click()
    expect(button(owner, "Invite")).to_be_visible()
    colleague.reload()
    expect(colleague.get_by_role("heading")).to_have_text("این دعوت‌نامه دیگر معتبر نیست")

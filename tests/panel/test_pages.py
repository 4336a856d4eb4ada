"""Settings, people and the other pages, in a real browser."""

import pytest
from playwright.sync_api import expect

from actors.room.settings import TEMPLATE
from runner.engines import ABILITIES, abilities
from tests.ops.machines import Machine
from tests.panel.browser import PHONE, button, dialog, finish, go, labelled, message, send
from tests.panel.scene import spend, tool
from tests.support.stack import Stack, until


@pytest.mark.rule("owner-creates", "room-brief", "no-policy")
def test_a_first_run_leads_to_a_room_which_is_then_set_up_and_archived(tmp_path, visit):
    stack = Stack(tmp_path)
    try:
        stack.start_coordinator()
        page = visit(stack)
        expect(page.get_by_text("Add your first project")).to_be_visible()
        stack.start_runner()
        button(page.locator("main"), "New room").click()
        labelled(page, "Title").fill("فروش و Web")
        expect(page.get_by_role("textbox", name="Rules")).to_have_value(TEMPLATE)
        labelled(page, "api").check()
        labelled(page, "Handle of api").fill("all")
        labelled(page, "Role of api").fill("Sales")
        dialog(page).get_by_role("combobox").select_option("api")
        button(dialog(page), "Create").click()
        expect(dialog(page).get_by_role("alert")).to_contain_text("calls everyone")
        labelled(page, "Handle of api").fill("فروش")
        finish(page, "Create")
        expect(page.get_by_role("heading", level=1)).to_have_text("فروش و Web")
        expect(page.locator(".member")).to_contain_text("@فروشModerator")

        stack.staff("staff", rooms=[])
        button(page, "Room settings").click()
        labelled(page, "staff").check()
        labelled(page, "Turns").fill("۱۲")
        labelled(page, "US dollars").fill("2,5")
        button(page, "Save").click()
        expect(dialog(page).locator(".mistake:not(:empty)")).to_have_text("2,5 is not a number.")
        labelled(page, "US dollars").fill("۲٫۵")
        stack.call("PATCH", "rooms/فروش-و-web", topic="set meanwhile")
        finish(page, "Save")
        (room,) = stack.get("rooms")
        kept = [room[name] for name in ("moderator", "staff", "turn_cap", "budget_cost", "topic")]
        assert kept == ["فروش", ["staff"], 12, 2.5, "set meanwhile"]

        button(page, "Room settings").click()
        button(page, "Archive").click()
        expect(page.locator("dialog")).to_have_count(2)
        finish(page, "Archive")
        expect(page.get_by_text("This room is archived.")).to_be_visible()
    finally:
        stack.close()


@pytest.mark.rule("live-model", "fresh-start", "full-grant", "full-steps")
def test_members_are_tuned_restarted_removed_and_added(shared, room, visit):
    shared.call("PATCH", f"rooms/{room}", moderator="api")
    page = visit(shared, f"rooms/{room}")
    page.get_by_role("checkbox", name="Full authority").click()
    expect(page.locator(".full")).to_contain_text("Steps left: 8 of 8")
    button(page, "Stop").click()
    expect(page.locator(".full")).to_contain_text("Steps left: 0 of 8")

    button(page, "Manage @web").click()
    labelled(page, "Model").fill("opus")
    dialog(page).get_by_role("combobox").select_option("high")
    finish(page, "Save")
    expect(button(page, "Manage @web")).to_be_focused()
    shared.ask("@web hello", room)
    assert (shared.runs()[-1]["model"], shared.runs()[-1]["effort"]) == ("opus", "high")
    for verb, line in (("Fresh start", "gave @web a fresh start"), ("Remove", "@web was removed")):
        button(page, "Manage @web").click()
        button(page, verb).click()
        expect(dialog(page).get_by_role("heading")).to_contain_text("?")
        finish(page, verb)
        expect(message(page, line)).to_be_visible()
    button(page, "Add a member").click()
    labelled(page, "Handle").fill("site")
    finish(page, "Add")
    expect(message(page, "@site joined, from project web")).to_be_visible()


@pytest.mark.rule("full-grant")
def test_on_a_phone_in_persian(shared, room, visit):
    shared.call("PATCH", f"rooms/{room}", moderator="api")
    page = visit(shared, "usage", **PHONE, locale="fa-IR")
    expect(page.locator("html")).to_have_attribute("dir", "rtl")
    button(page, "منو").tap()
    dialog(page).get_by_role("link", name=room).tap()
    expect(button(page, "توقف")).to_be_in_viewport(ratio=1)
    button(page, "تنظیمات اتاق").tap()
    dialog(page).get_by_role("checkbox", name="اختیار کامل").tap()
    finish(page, "ذخیره")
    expect(message(page, "به مدیر جلسه اختیار کامل داد")).to_be_visible()
    expect(page.locator(".divider").first).to_contain_text(" ۱۴")  # a year of the Persian calendar
    page.locator("#say").fill("سلام")
    button(page, "ارسال").tap()
    expect(message(page, "با اختیار")).to_be_in_viewport()
    message(page, "با اختیار").locator(".prose").tap()
    button(message(page, "با اختیار"), "پاسخ").tap()
    expect(page.locator(".composer .quote")).to_contain_text("@api")

    button(page, "اعضا").tap()
    button(page, "افزودن عضو").tap()
    labelled(page, "شناسه").fill("two words")
    button(page, "افزودن").tap()
    expect(dialog(page).get_by_role("alert")).to_contain_text("فاصله دارد")


def test_staff_are_invited_and_sign_in_and_out(shared, visit):
    owner = visit(shared, "staff")
    button(owner, "Add staff").click()
    labelled(owner, "Username").fill("newcomer")
    labelled(owner, "api").check()
    button(owner, "Add").click()
    link = dialog(owner).locator(".command").inner_text()

    page = visit.stranger(shared)
    page.goto(link)
    labelled(page, "New password").fill("a long password")
    button(page, "Join").click()
    expect(page.get_by_text("You are in no room yet")).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    go(page, "account")
    button(page, "Sign out").click()
    labelled(page, "Username").fill("newcomer")
    labelled(page, "Password").fill("a wrong password")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("wrong name or password")
    labelled(page, "Password").fill("a long password")
    button(page, "Sign in").click()
    expect(page.locator(".row").first).to_contain_text("Reads only")

    owner.keyboard.press("Escape")
    button(owner, "Rights").click()
    owner.get_by_label("May command terminals").check()
    finish(owner, "Save")
    expect(page.locator(".row").first).to_contain_text("May command")


def test_a_used_link_says_so_and_the_account_page_keeps_its_choices(shared, visit):
    page = visit.stranger(shared)
    page.goto(f"{shared.url}/signin/used")
    expect(page.get_by_text("That sign-in link is used or expired.")).to_be_visible()
    page.goto(f"{shared.sign_in_link()}#/account")
    button(page, "New token").click()
    labelled(page, "What is it for?").fill("a script")
    button(page, "Create").click()
    script = shared.client(dialog(page).locator(".command").inner_text())
    assert script.get("/api/me").is_success
    page.keyboard.press("Escape")
    button(page.locator(".row", has_text="a script"), "Revoke").click()
    finish(page, "Revoke")
    assert script.get("/api/me").status_code == 401
    button(page, "Dark").click()
    button(page, "فارسی").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("حساب")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


@pytest.mark.rule("project-secrets", "direct-chat")
def test_a_secret_reaches_a_direct_chat_whose_cost_and_quota_are_shown(stack, visit):
    stack.script(
        {
            "steps": [
                tool("Bash", command="echo ${#KEY} long"),
                {"recall": "result"},
                {"quota": 0.9},
                spend(2000, 1.5),
            ]
        }
    )
    page = visit(stack, "projects")
    project = page.locator(".row").first
    button(project, "Secrets").click()
    labelled(page, "Name").fill("KEY")
    page.get_by_role("textbox", name="Value").fill("twelve chars")
    button(page, "Save").click()
    expect(dialog(page).locator(".row code")).to_have_text("KEY")
    expect(page.get_by_role("textbox", name="Value")).to_have_value("")
    page.keyboard.press("Escape")
    project.get_by_role("link", name="Chat").click()
    send(page, "how long is it?")
    expect(message(page, "12 long")).to_contain_text("Authorised")
    go(page, "usage")
    expect(page.locator("tbody td")).to_have_text(
        ["@api Direct chat", "1", "2,200", "$1.50"], ignore_case=True
    )
    button(page, "Cost").click()
    expect(page.locator(".bars li").last).to_contain_text("$1.50")
    go(page, "runners")
    expect(page.locator(".gauge").first).to_contain_text("90% of the five-hour quota")


def test_each_project_says_what_its_engine_can_and_cannot_do(tmp_path, visit):
    stack = Stack(tmp_path)
    stack.config["projects"]["web"]["engine"] = "gemini"
    with stack:
        page = visit(stack, "projects")
        for row, engine in zip(page.locator(".row").all(), ("claude", "gemini"), strict=True):
            able = abilities(engine)
            row.get_by_text(f"What its engine can do: {len(able)} of {len(ABILITIES)}").click()
            said = [f"{'Yes' if key in able else 'No'}:{words}" for key, words in ABILITIES.items()]
            expect(row.get_by_role("listitem")).to_have_text(said)
        go(page, "runners")
        expect(page.locator(".gauge")).to_contain_text(["No quota reading yet", "reports no quota"])


@pytest.mark.rule("tasks-run")
def test_a_task_is_added_cancelled_and_retried(shared, visit):
    shared.script({"steps": [{"wait": str(shared.gate("never"))}]})
    page = visit(shared, "tasks")
    button(page, "New task").click()
    labelled(page, "Title").fill("Tidy up")
    finish(page, "Assign to the terminal")
    expect(page.locator(".row .badge")).to_have_text("Working")
    button(page, "Cancel").click()
    shared.settle("tasks.api")
    shared.script()
    button(page, "Retry").click()
    expect(page.locator(".row .badge")).to_have_text("Done")


@pytest.mark.rule("close-at-once")
def test_a_project_moves_to_another_runner_whose_going_is_shown(stack, visit):
    page, other = visit(stack, "projects"), Machine(stack.folder, "other")
    expect(page.locator(".row")).to_have_count(2)
    try:
        other.cli("runner", "join", stack.cli("runner", "invite", "other")["token"], f"api={other.folder}")
        other.start("runner")
        until(lambda: sum(runner["online"] for runner in stack.get("runners")) == 2)
        page.reload()
        button(page, "Move").click()
        finish(page, "Move")
        expect(page.locator(".row").first).to_contain_text("other")
    finally:
        other.close()
    expect(page.locator(".row").first).to_contain_text("offline", ignore_case=True)

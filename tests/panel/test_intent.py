"""The panel does what the person asked for, once, and nothing else."""

import signal
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.panel.browser import button, dialog, finish, go, labelled, message, send
from tests.panel.scene import proposal, run_request

BUTTON_AT = "([x, y]) => document.elementsFromPoint(x, y).some((each) => each.matches('button'))"


@contextmanager
def double_click(target, lands_on_a_button=True):
    """Clicks on entering and on leaving, so that the page can change in between.

    The clicks are stamped 200 ms apart, however long a busy machine takes over them. Give None if it
    depends on the layout whether the second lands on a button.
    """
    page = target.page
    target.hover()
    expect(page.locator(".just-pressed")).to_have_count(0)
    box, devtools = target.bounding_box(), page.context.new_cdp_session(page)
    x, y, start = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, time.time()

    def click(at):
        for kind in ("mousePressed", "mouseReleased"):
            press = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1, "timestamp": at}
            devtools.send("Input.dispatchMouseEvent", press)

    click(start)
    yield
    expect(page.locator(".just-pressed")).to_have_count(0)
    assert lands_on_a_button in (None, page.evaluate(BUTTON_AT, [x, y]))
    page.evaluate("() => { window.clicks = 0; document.onclick = () => { window.clicks++ } }")
    click(start + 0.2)
    assert page.evaluate("window.clicks") == 0


@pytest.mark.rule("decided-once")
def test_a_double_click_decides_one_card_though_the_next_slides_under_the_pointer(shared, room, visit):
    requests = [run_request(f"job {number}") for number in range(3)]
    shared.script({"when": "plan it", "steps": [proposal("One"), proposal("Two"), *requests]})
    shared.ask("@api plan it", room)
    shared.script()
    page = visit(shared, "needs")
    cards = page.locator(".card.pending")  # not the card that says that the work of a Go is done
    with double_click(button(page, "Assign to the terminal").first):
        expect(cards).to_have_count(4)
    button(page, "Reject").click()
    expect(cards).to_have_count(3)
    for verb, left in (("Go", 2), ("No", 1)):
        with double_click(button(page, verb).first):
            expect(cards).to_have_count(left)
    states = [card["state"] for card in shared.get(f"rooms/{room}/cards")]
    assert states == ["approved", "rejected", "approved", "rejected", "pending"]


def test_a_double_click_cancels_a_task_for_good_and_leaves_a_dialog_open(shared, room, visit):
    shared.script({"steps": [{"wait": str(shared.gate("never"))}]})
    task = shared.call("POST", "projects/web/tasks", title="Tidy up")["id"]
    page = visit(shared, f"task/{task}")
    with double_click(button(page, "Cancel")):
        expect(button(page, "Retry")).to_be_visible()
    assert len(shared.settle("tasks.web")) == 1

    go(page, f"rooms/{room}")
    with double_click(button(page, "Search"), lands_on_a_button=False):
        expect(dialog(page)).to_be_visible()
    expect(dialog(page).get_by_role("searchbox")).to_be_focused()


@pytest.mark.rule("continue", "no-rerun", "stop")
def test_a_double_click_retries_continues_or_stops_only_one(shared, room, visit):
    def count(state):
        return [turn["state"] for turn in shared.turns(room)].count(state)

    shared.script({"steps": [{"fail": "overloaded"}]})
    shared.ask("@api @web try", room)
    shared.script()
    page = visit(shared, "needs")
    with double_click(button(page, "Retry").first):
        expect(button(page, "Retry")).to_have_count(1)
    button(page, "Dismiss").click()
    shared.settle(room)
    assert count("done") == 1

    shared.call("PATCH", f"rooms/{room}", depth_cap=1)
    for caller, called in (("api", "web"), ("web", "api")):
        shared.script({"handle": caller, "steps": [{"say": f"@{called} your turn"}]})
        shared.ask(f"@{caller} pass it on", room)
    shared.script()
    expect(button(page, "Continue")).to_have_count(2)
    with double_click(button(page, "Continue").first):
        expect(button(page, "Continue")).to_have_count(1)
    assert count("held") == 1

    shared.call("POST", f"rooms/{room}/stop")
    shared.script({"steps": [{"wait": str(shared.gate("never"))}]})
    shared.say("@api @web work", room)
    go(page, f"rooms/{room}")
    stops = page.locator("article").get_by_role("button", name="Stop @")
    expect(stops).to_have_count(2)
    with double_click(stops.first, lands_on_a_button=None):
        expect(stops).to_have_count(1)
    assert (count("interrupted"), count("running")) == (1, 1)


@pytest.mark.rule("full-grant", "full-cleared")
def test_full_authority_follows_the_settings_form(shared, room, visit):
    def authority():
        settings = shared.get(f"rooms/{room}")
        return settings["moderator"], settings["full"]

    shared.call("PATCH", f"rooms/{room}", moderator="api")
    page = visit(shared, f"rooms/{room}")
    tick, moderator = dialog(page).get_by_label("Full authority"), dialog(page).get_by_role("combobox")
    button(page, "Room settings").click()
    tick.check()
    finish(page, "Cancel")
    assert authority() == ("api", False)

    button(page, "Room settings").click()
    moderator.select_option("web")
    tick.check()
    finish(page, "Save")
    assert authority() == ("web", True)
    expect(message(page, "full authority")).to_have_count(1)

    button(page, "Room settings").click()
    expect(tick).to_be_checked()
    moderator.select_option("api")
    expect(tick).not_to_be_checked()
    finish(page, "Save")
    assert authority() == ("api", False)

    expect(page.locator(".member").first).to_contain_text("Moderator")
    button(page, "Room settings").click()
    tick.check()
    shared.call("PATCH", f"rooms/{room}", moderator="web")
    button(page, "Save").click()
    expect(dialog(page).get_by_role("alert")).to_contain_text("no longer the moderator")
    assert authority() == ("web", False)


def test_a_form_left_open_undoes_nothing_that_was_changed_elsewhere(shared, room, visit):
    shared.staff("leaving", projects=["api"], rooms=[room])
    shared.staff("joining", rooms=[])
    shared.call("PATCH", f"rooms/{room}", rules="One.\r\nTwo.")
    page = visit(shared, f"rooms/{room}")

    button(page, "Manage @web").click()
    shared.call("PATCH", f"rooms/{room}/members/web", model="opus")
    labelled(page, "Role").fill("Storefront")
    finish(page, "Save")
    button(page, "Room settings").click()
    labelled(page, "joining").check()
    shared.call("PATCH", f"rooms/{room}", staff=[], rules="Three.")
    finish(page, "Save")
    settings = shared.get(f"rooms/{room}")
    assert (settings["staff"], settings["rules"]) == (["joining"], "Three.")
    assert (settings["members"][1]["role"], settings["members"][1]["model"]) == ("Storefront", "opus")

    go(page, "staff")
    button(page.locator(".row", has_text="leaving"), "Rights").click()
    shared.call("PATCH", "staff/leaving", commands=False, projects=[])
    labelled(page, "web").check()
    finish(page, "Save")
    (person,) = [each for each in shared.get("staff") if each["name"] == "leaving"]
    assert (person["commands"], person["projects"]) == (False, ["web"])


@pytest.mark.rule("withdrawn")
def test_a_message_discarded_while_the_coordinator_is_frozen_is_withdrawn_or_said_to_have_gone(
    shared, room, visit
):
    page, coordinator = visit(shared, f"rooms/{room}"), shared.processes["coordinator"]
    # The page gives up on an answer after 45 seconds. The test lets them pass at once.
    page.evaluate("""() => {
        const patience = new AbortController(), timeout = AbortSignal.timeout;
        AbortSignal.timeout = () => patience.signal;
        window.losePatience = () => { AbortSignal.timeout = timeout; patience.abort() };
    }""")
    coordinator.send_signal(signal.SIGSTOP)
    try:
        with page.expect_request("**/messages"):
            send(page, "@api drop the table")
        send(page, "@web never tried")
        page.evaluate("losePatience()")
        button(page, "Discard").last.click()
        button(page, "Discard").click()
        expect(page.locator(".unsent .badge")).to_have_text(["Withdrawing…"])
    finally:
        coordinator.send_signal(signal.SIGCONT)
    expect(page.get_by_text("Withdrawing…")).to_have_count(0)
    ran = [turn["member"] for turn in shared.settle(room) if turn["started"]]
    assert ran == ["api"] * page.get_by_text("Too late").count()


@pytest.mark.rule("withdrawn")
def test_a_request_that_arrives_after_its_message_was_edited_starts_nothing(shared, room, visit):
    page = visit(shared, f"rooms/{room}")
    page.route("**/messages", lambda route: route.abort())
    with page.expect_request("**/messages") as delayed:
        send(page, "@api drop the table")
    button(page, "Edit").click()
    page.unroute("**/messages")
    send(page, "@api copy the table")
    expect(message(page, "copy the table")).to_be_visible()
    assert (
        shared.api.post(f"/api/rooms/{room}/messages", json=delayed.value.post_data_json).status_code == 409
    )
    assert [each["text"] for each in shared.messages(room, "human")] == ["@api copy the table"]


@pytest.mark.rule("withdrawn")
def test_when_the_original_went_the_person_is_told_and_its_edit_is_held_back(shared, room, visit):
    page, withdrawals = visit(shared, f"rooms/{room}"), []
    page.route("**/messages", lambda route: route.abort())
    page.route("**/withdraw", lambda route: withdrawals.append(route))
    with page.expect_request("**/messages") as delayed:
        send(page, "@api drop the table")
    button(page, "Edit").click()
    page.unroute("**/messages")
    send(page, "@api copy the table")
    shared.call("POST", f"rooms/{room}/messages", **delayed.value.post_data_json)
    shared.settle(room)
    expect(page.locator(".unsent")).to_have_count(2)
    withdrawals[0].continue_()
    expect(page.locator(".unsent .badge")).to_have_text(["Already sent", "Not sent"])
    page.reload()
    expect(page.locator(".unsent").first).to_contain_text("Too late: @api had already got this message.")
    button(page, "Dismiss").click()
    expect(page.locator(".unsent")).to_contain_text("copy the table")
    assert len(shared.turns(room)) == 1

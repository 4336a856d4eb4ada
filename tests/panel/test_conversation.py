"""Talking, in a real browser."""

import base64
import signal

import pytest
from playwright.sync_api import expect

from tests.panel.browser import button, dialog, go, labelled, message, send
from tests.panel.scene import proposal, run_request, spend, tool
from tests.support.stack import until

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
SCROLL = """(top) => {
    document.querySelector(".log").scrollTop = top;
    return [...document.querySelectorAll("[data-seq]")].map((node) => Number(node.dataset.seq));
}"""


@pytest.mark.rule("preview", "mention-calls", "authorised")
def test_a_call_is_completed_previewed_streamed_and_answered(shared, room, visit):
    gate = shared.gate(room)
    code = "```python\nprint('a\\n')\n```"
    steps = [tool("Bash", command="ls"), {"say": "**Looking**"}, {"wait": str(gate)}, {"say": code}]
    shared.script({"steps": [*steps, spend(1000, 0.25)]})
    page = visit(shared, f"rooms/{room}", permissions=["clipboard-read", "clipboard-write"])
    page.keyboard.type("@nobody @A")
    expect(page.get_by_role("option")).to_have_text(["A@api", "A@allEvery member"])
    page.keyboard.press("Enter")
    expect(page.locator("#say")).to_have_value("@nobody @api ")
    expect(page.locator("#reach span")).to_have_text(["Will call @api", "No such member: @nobody"])
    page.keyboard.press("Enter")

    expect(page.locator(".live .prose strong")).to_have_text("Looking")
    expect(page.locator(".live .call")).to_contain_text("Bash ls")
    expect(page.locator(".side .member").first).to_contain_text("Working")
    gate.touch()
    reply = message(page, "Looking")
    expect(reply.locator("header")).to_contain_text(
        "Authorisedfor owner1.1k tokens · $0.25", ignore_case=True
    )
    expect(page.locator(".live")).to_have_count(0)
    expect(page.locator("[aria-live]")).to_contain_text("api: **Looking**")
    button(reply, "Copy").click()
    expect(page.locator(".toast")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == "print('a\\n')"

    # By keyboard alone: into the list, up to the last message, and on to its Reply.
    page.locator(".log").focus()
    page.keyboard.press("ArrowUp")
    button(reply, "Reply").press("Enter")
    expect(page.locator("#reach")).to_have_text("Will call @api")
    shared.script({"steps": [{"say": ""}]})
    page.keyboard.type("thanks\n")
    expect(message(page, "thanks").locator(".quote")).to_contain_text("Looking")
    expect(message(page, "thanks")).to_contain_text("had nothing to add")


def test_text_is_shown_as_written_in_its_own_direction_and_loads_nothing(shared, room, visit):
    hostile = (
        '<script>alert(1)</script> <img src="https://a.test/x"> ![x](https://a.test/y.png) [z](javascript:x)'
    )
    shared.script({"steps": [run_request("rm \u202etxt.sh", "<b>why</b>"), {"say": hostile}]})
    page = visit(shared, f"rooms/{room}")
    send(page, "mail deploy@api about `a\\nb` <script>")
    expect(message(page, "mail").locator(".prose")).to_have_text("mail deploy@api about a\\nb <script>")
    expect(page.locator(".mention")).to_have_count(0)
    page.locator("#say").fill("@api فایل main.py را ببین!")
    expect(page.locator("#say")).to_have_css("direction", "rtl")
    page.keyboard.press("Enter")
    expect(message(page, "ببین").locator(".prose p")).to_have_css("direction", "rtl")
    expect(message(page, "alert")).to_contain_text('<script>alert(1)</script> <img src="https://a.test/x"> x')
    expect(page.locator(".card p")).to_have_text(["rm <U+202e>txt.sh", "<b>why</b>"])
    expect(page.locator(".log :is(img, script, b)")).to_have_count(0)


@pytest.mark.rule("files-land")
def test_files_come_by_button_paste_and_drop_and_a_draft_survives_a_reload(shared, room, visit):
    page = visit(shared, f"rooms/{room}")
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files").click()
    chooser.value.set_files({"name": "dot.png", "mimeType": "image/png", "buffer": PNG})
    page.evaluate("""() => {
        const holding = (name) => {
            const data = new DataTransfer();
            data.items.add(new File(["<script>1</script>"], name));
            return data;
        };
        const box = document.getElementById("say");
        box.dispatchEvent(new ClipboardEvent("paste", { clipboardData: holding("pasted.html") }));
        box.dispatchEvent(new DragEvent("drop", { dataTransfer: holding("dropped.txt"), bubbles: true }));
    }""")
    page.locator("#say").fill("@api see these")
    expect(page.locator(".composer .file small")).to_have_count(3)
    page.reload()
    expect(page.locator("#say")).to_have_value("@api see these")
    button(page, "Remove dropped.txt").click()
    button(page, "Send").click()

    expect(message(page, "see these").get_by_alt_text("dot.png")).to_have_js_property("naturalWidth", 1)
    with page.expect_download() as download:
        page.get_by_role("link", name="pasted.html").click()
    assert download.value.path().read_text() == "<script>1</script>"
    shared.settle(room)
    assert len(list((shared.home / "state" / "room-files" / room).iterdir())) == 2
    page.reload()
    expect(page.locator("#say")).to_have_value("")


def test_history_loads_on_scroll_and_search_jumps_to_the_hit(shared, room, visit):
    for number in range(1, 301):
        shared.say("كتاب is here" if number == 5 else f"line {number}.\n\nMore.", room)
    page = visit(shared, f"rooms/{room}")
    expect(message(page, "line 300.")).to_be_in_viewport()
    expect(page.locator("[data-seq]")).to_have_count(40)
    page.locator(".log").evaluate("log => { log.scrollTop = 0 }")
    expect(page.locator("[data-seq]")).to_have_count(80)
    expect(message(page, "line 261.")).to_be_in_viewport()
    shared.say("meanwhile", room)
    expect(message(page, "meanwhile")).to_be_attached()
    expect(message(page, "meanwhile")).not_to_be_in_viewport()

    page.keyboard.press("Control+k")
    page.keyboard.type("nothing")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    page.keyboard.press("Control+k")
    page.keyboard.type("کتاب")
    dialog(page).locator(".hit mark").click()
    expect(message(page, "is here")).to_be_in_viewport()
    expect(message(page, "is here")).to_be_focused()
    button(page, "New messages").click()
    expect(message(page, "meanwhile")).to_be_in_viewport()

    # All the way up and down again: the page keeps a bounded run of messages, with no gap.
    for top, first in ((0, 1), (10**6, 62)):
        until(lambda top=top, first=first: page.evaluate(SCROLL, top) == list(range(first, first + 240)))


@pytest.mark.rule("run-request", "decided-once", "consultative")
def test_two_people_press_go_and_one_turn_runs(shared, room, visit):
    shared.staff("second", rooms=[room])
    shared.script(
        {"when": "gave Go", "steps": [{"say": "ran it"}]},
        {"handle": "api", "steps": [{"say": "@web test it"}]},
        {"handle": "web", "steps": [run_request(), {"say": "asked"}]},
    )
    owner, staff = visit(shared, f"rooms/{room}"), visit(shared, f"rooms/{room}", "second")
    send(staff, "@api begin")
    expect(message(owner, "begin").locator("header")).to_contain_text("second")
    expect(message(owner, "asked").locator("header")).to_contain_text(
        "Consultativecalled by another terminal"
    )
    gos = [button(page, "Go").element_handle() for page in (owner, staff)]
    for go_button in gos:
        go_button.evaluate("go => { go.click(); go.click() }")
    expect(message(staff, "ran it")).to_be_visible()
    owner.reload()
    for page in (owner, staff):
        expect(page.locator(".card")).to_contain_text("Go from")
        expect(button(page, "Go")).to_have_count(0)
    assert [turn["mode"] for turn in shared.settle(room)] == ["authorised", "consultative", "authorised"]


@pytest.mark.rule("task-proposal", "tasks-run")
def test_a_proposal_is_edited_and_decided_in_each_of_three_ways(shared, room, visit):
    shared.script(
        {"when": "Edited", "steps": [{"say": "All **filled**"}]},
        {"when": "plan", "steps": [proposal("One"), proposal("Two"), proposal("Three")]},
    )
    shared.ask("@api plan", room)
    page = visit(shared, f"rooms/{room}")
    first, second, third = (page.locator(".card").nth(index) for index in range(3))
    labelled(first, "Title").fill("Edited")
    labelled(first, "Title").press("Enter")
    button(third, "Reject").click()
    expect(third).to_contain_text("Rejected by owner")
    button(second, "Record only").click()
    expect(second).to_contain_text("Recorded by owner")
    button(first, "Assign to the terminal").click()
    first.get_by_role("link", name="Open the task").click()
    expect(page.locator(".row")).to_contain_text("EditedDone")
    expect(page.locator(".prose strong")).to_have_text("filled")

    page.get_by_role("link", name="Inbox 1").click()
    button(page, "Assign to the terminal").click()
    expect(page.get_by_text("Your inbox is empty")).to_be_visible()
    go(page, "tasks")
    expect(page.locator(".row .title")).to_have_text(["EditedDone", "TwoDone"])


@pytest.mark.rule("depth-cap", "continue")
def test_a_held_chain_is_drawn_and_continued(shared, room, visit):
    shared.call("PATCH", f"rooms/{room}", depth_cap=2)
    shared.script(
        *({"handle": a, "steps": [{"say": f"@{b} yours"}]} for a, b in (("api", "web"), ("web", "api")))
    )
    page = visit(shared, f"rooms/{room}")
    send(page, "@api begin")
    expect(page.locator(".side .tree li li li")).to_have_text("@apiHeld")
    expect(page.locator(".side .gauge")).to_have_text(["Turns left7 of 8", "Depth left0 of 2"])
    page.locator(".side .tree li li li button").click()
    expect(dialog(page).locator(".story")).to_contain_text("the chain is 2 deepdepth-cap")
    page.keyboard.press("Escape")
    shared.script()
    button(message(page, "is held"), "Continue").click()
    expect(page.locator(".side .tree li li li")).to_have_text("@apiDone")
    expect(button(page, "Continue")).to_have_count(0)


@pytest.mark.rule("withdrawn")
def test_withdraw_cancels_a_waiting_turn_and_leaves_the_running_one(shared, room, visit):
    shared.script({"steps": [{"say": "started"}, {"wait": str(shared.gate("never"))}]})
    page = visit(shared, f"rooms/{room}")
    send(page, "@api work")
    expect(page.locator(".live .prose p")).to_have_count(1)
    send(page, "@api drop the orders table")
    button(page.locator(".waiting"), "Withdraw").click()
    expect(message(page, "drop the orders")).to_contain_text("withdrawn by owner")
    expect(page.locator(".waiting")).to_have_count(0)
    expect(page.locator(".live")).to_contain_text("started")
    button(page, "Stop").click()
    expect(page.locator(".live")).to_have_count(0)


@pytest.mark.rule("stop", "nothing-silent")
def test_stop_for_one_and_for_all_then_retry(shared, room, visit):
    shared.script({"steps": [{"say": "started"}, {"wait": str(shared.gate("never"))}]})
    page = visit(shared, f"rooms/{room}")
    send(page, "@api @web work")
    expect(page.locator(".live .prose p")).to_have_count(2)
    send(page, "@web and then this")
    expect(page.locator(".waiting")).to_contain_text("waits for the member's earlier turn")
    expect(page.locator(".side .tree li")).to_have_text("@webWaiting")
    button(page.locator(".side"), "Stop @api").click()
    expect(message(page, "Interrupted")).to_contain_text("@api")
    expect(page.locator(".live")).to_contain_text("@web")
    button(page, "Stop").click()
    expect(message(page, "and then this")).to_contain_text("Cancelledstopped by owner")
    expect(page.locator(".live")).to_have_count(0)

    shared.script({"steps": [{"fail": "no credit"}]})
    button(page, "Retry").first.click()
    expect(message(page, "@api failed")).to_contain_text("no credit")
    shared.script({"steps": [{"say": "at last"}]})
    button(message(page, "@api failed"), "Retry").click()
    expect(message(page, "at last")).to_be_visible()


def test_other_rooms_show_unread_counts_and_what_needs_you_with_a_notification(shared, room, visit):
    shared.script(
        {"handle": "api", "steps": [run_request(), {"say": "asked"}]}, {"steps": [{"fail": "down"}]}
    )
    page = visit(shared, "rooms/main")
    # Headless Chromium shows no notification, and every page of it has the focus.
    page.evaluate("""() => {
        window.raised = [];
        window.Notification = class {
            static permission = "granted";
            constructor(title) { raised.push(title) }
        };
        document.hasFocus = () => false;
    }""")
    shared.ask("@api go on", room)
    shared.ask("@web go on", room)
    entry = page.locator(".menu").get_by_role("link", name=room)
    expect(entry).to_contain_text("1 unread")
    page.get_by_role("link", name="Needs you 2").click()
    assert page.evaluate("raised") == ["@api asks to run Bash", "@web failed"]
    button(page, "No").click()
    expect(button(page, "No")).to_have_count(0)
    button(page, "Dismiss").click()
    expect(button(page, "Dismiss")).to_have_count(0)
    expect(page.locator(".card")).to_contain_text("@api has finished")
    button(page, "Mark as read").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    entry.click()
    expect(entry).to_have_text(room)
    assert [card["state"] for card in shared.get(f"rooms/{room}/cards")] == ["rejected"]


def test_more_tabs_than_a_browser_has_connections_all_keep_up(shared, room, visit):
    tabs = [visit(shared, f"rooms/{room}")]
    for _ in range(6):
        tabs.append(tabs[0].context.new_page())
        tabs[-1].goto(tabs[0].url)
        tabs[-1].locator("#say").wait_for()
    send(tabs[-1], "to every tab")
    for tab in tabs:
        expect(message(tab, "to every tab")).to_have_count(1)


@pytest.mark.rule("staff-read-only", "staff-visibility")
def test_controls_follow_rights_and_losing_access_clears_the_open_page(shared, room, visit):
    shared.staff("reader", commands=False, rooms=[room])
    shared.script({"steps": [run_request(), {"say": "private words"}]})
    page = visit(shared, f"rooms/{room}", "reader")
    shared.ask("@api begin", room)
    expect(message(page, "private words")).to_be_visible()
    expect(page.get_by_text("You can read this room, but not write in it.")).to_be_visible()
    controls = page.locator("#say, .stop, .card button, .i-reply")
    expect(controls).to_have_count(0)
    shared.call("PATCH", "staff/reader", commands=True)
    expect(controls).to_have_count(6)
    expect(page.locator(".bar .i-settings, .i-plus, .i-more, [href='#/staff']")).to_have_count(0)

    button(page, "About this room").click()
    shared.call("PATCH", "staff/reader", projects=["api"])
    expect(page.get_by_text("This room is not open to you")).to_be_visible()
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator("body")).not_to_contain_text("private words")
    expect(page.locator("body")).not_to_contain_text(room)
    shared.call("PATCH", "staff/reader", projects=["api", "web"])
    expect(message(page, "private words")).to_be_visible()
    shared.call("DELETE", "staff/reader")
    expect(button(page, "Sign in")).to_be_visible()


def test_a_refused_message_is_kept_for_editing(shared, room, visit):
    page = visit(shared, f"rooms/{room}")

    def archive_first(route):
        shared.call("PATCH", f"rooms/{room}", archived=True)
        route.continue_()

    page.route("**/messages", archive_first, times=1)
    send(page, "too late")
    expect(page.locator(".unsent")).to_contain_text("is archived")
    button(page, "Reopen").click()
    button(page, "Edit").click()
    expect(page.locator("#say")).to_have_value("too late")
    page.keyboard.press("Enter")
    expect(message(page, "too late")).to_be_visible()


def test_too_much_markup_is_pointed_out_before_sending_and_kept_after(shared, room, visit):
    page, text = visit(shared, f"rooms/{room}"), "@api " + "![" * 40_000
    page.locator("#say").fill(text)
    expect(page.locator("#reach")).to_contain_text("too much markup")
    page.keyboard.press("Enter")
    expect(page.locator(".unsent").get_by_role("alert")).to_contain_text("too much markup")
    page.reload()
    button(page, "Edit").click()
    assert page.locator("#say").input_value() == text
    assert shared.messages(room, "human") == []


@pytest.mark.rule("durable")
def test_messages_told_to_wait_say_why_keep_their_order_and_hold_up_no_other_room(shared, room, visit):
    page = visit(shared, f"rooms/{room}")
    path = f"**/rooms/{room}/messages"
    page.context.route(path, lambda route: route.fulfill(status=429, json={"error": "too fast"}))
    for text in ("first", "second", "third"):
        send(page, text)
    go(page, "rooms/chat.web")
    expect(page.get_by_text("A direct chat with web")).to_be_visible()
    send(page, "elsewhere")
    expect(message(page, "elsewhere").first).to_be_visible()
    go(page, f"rooms/{room}")
    page.reload()
    expect(page.locator(".unsent").first).to_contain_text("too fast")
    expect(page.locator(".unsent .badge")).to_have_text(["Waiting to be sent"] * 3)
    button(page, "Edit").first.click()
    expect(page.locator("#say")).to_have_value("first")
    page.context.unroute(path)
    expect(message(page, "third")).to_be_visible()
    assert [each["text"] for each in shared.messages(room, "human")] == ["second", "third"]


@pytest.mark.rule("durable")
def test_a_message_whose_receipt_is_lost_is_recorded_once(shared, room, visit):
    page = visit(shared, f"rooms/{room}")
    page.route("**/messages", lambda route: (route.fetch(), route.abort()), times=1)
    send(page, "first")
    send(page, "second")
    expect(message(page, "second")).to_be_visible()
    expect(page.locator("article .prose, .unsent")).to_have_text(["first", "second"])


@pytest.mark.rule("durable", "once")
def test_a_restart_in_mid_stream_loses_neither_the_reply_nor_what_is_typed(stack, visit):
    parts = [
        {"say": "Before."},
        {"wait": str(stack.gate("a"))},
        {"say": "After."},
        {"wait": str(stack.gate("b"))},
    ]
    stack.script({"steps": parts})
    page = visit(stack)
    send(page, "@api begin")
    expect(page.locator(".live")).to_contain_text("Before.")
    stack.end("coordinator", 9)
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    send(page, "typed while down")
    send(page, "and another")
    expect(page.locator(".unsent .badge")).to_have_text(["Waiting to be sent"] * 2)

    # The page is back before the runner, which then repeats the text that the page has.
    runner = stack.processes["runner"]
    runner.send_signal(signal.SIGSTOP)
    try:
        stack.start_coordinator()
        expect(message(page, "and another")).to_be_visible()
    finally:
        runner.send_signal(signal.SIGCONT)
    until(stack.online)
    stack.gate("a").touch()
    expect(page.locator(".live .prose p")).to_have_text(["Before.", "After."])
    stack.gate("b").touch()
    expect(page.locator(".live")).to_have_count(0)
    said = ["@api begin", "typed while down", "and another", "Before.\n\nAfter."]
    expect(page.locator("article .prose, .unsent")).to_have_text(said)
    assert [each["text"] for each in stack.messages()] == said
    expect(page.get_by_text("Reconnecting…")).to_have_count(0)

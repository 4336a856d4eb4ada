"""Nobody loses what they are writing."""

from playwright.sync_api import expect

from tests.panel.browser import NARROW, button, dialog, go, labelled, message, send


def attach(page, *names):
    files = [{"name": name, "mimeType": "text/plain", "buffer": b"some text"} for name in names]
    page.locator("input[type=file]").set_input_files(files)


def test_an_upload_goes_on_while_another_room_is_open(shared, room, visit):
    page, uploads = visit(shared, f"rooms/{room}"), []
    page.route("**/files?*", lambda route: uploads.append(route))
    page.locator("#say").fill("older words")
    attach(page, "slow.txt")
    go(page, "rooms/chat.api")
    expect(page.get_by_text("A direct chat with api")).to_be_visible()
    go(page, f"rooms/{room}")
    expect(page.locator(".composer .file")).to_contain_text("slow.txt")
    send(page, "newer words")
    expect(page.locator(".toast")).to_contain_text("Wait until the files are uploaded")
    uploads[0].continue_()
    expect(page.locator(".composer .file small")).to_be_visible()
    page.reload()
    expect(page.locator("#say")).to_have_value("newer words")
    button(page, "Send").click()
    expect(message(page, "newer words")).to_contain_text("slow.txt")


def test_each_tab_keeps_its_own_draft_and_a_closed_tabs_draft_comes_back(shared, room, visit):
    def new_tab():
        tab = first.context.new_page()
        tab.goto(address)
        return tab

    first = visit(shared, f"rooms/{room}")
    address = first.url
    second = new_tab()
    second.locator(".log").wait_for()
    first.locator("#say").fill("half a thought")
    second.locator("#say").press("Escape")
    send(second, "from the second")
    third = new_tab()
    expect(third.locator("#say")).to_have_value("half a thought")
    send(third, "from the third")
    expect(message(first, "from the third")).to_be_visible()
    first.reload()
    expect(first.locator("#say")).to_have_value("half a thought")

    first.close()
    last = new_tab()
    expect(last.locator("#say")).to_have_value("half a thought")
    last.locator("#say").press("Enter")
    expect(message(last, "half a thought")).to_be_visible()
    expect(new_tab().locator("#say")).to_have_value("")


def test_many_attachments_leave_send_on_a_phones_screen(shared, room, visit):
    page = visit(shared, f"rooms/{room}", **NARROW)
    attach(page, *(f"quarterly-report-number-{number}.txt" for number in range(20)))
    page.locator("#say").fill("line\n" * 30)
    expect(page.locator(".composer .file small")).to_have_count(20)
    expect(button(page, "Send")).to_be_in_viewport(ratio=1)


def test_another_room_can_be_written_in_while_the_coordinator_is_down(stack, visit):
    stack.room("other", "api")
    page = visit(stack, "rooms/main")
    stack.end("coordinator")
    go(page, "rooms/other")
    expect(page.get_by_text("This could not be loaded")).to_be_visible()
    send(page, "written in the dark")
    expect(page.locator(".unsent")).to_contain_text("Waiting to be sent")
    page.keyboard.type("and still typing")
    stack.start_coordinator()
    expect(message(page, "written in the dark")).to_be_visible()
    expect(page.locator("#say")).to_be_focused()
    expect(page.locator("#say")).to_have_value("and still typing")


def test_enter_saves_a_secret_and_adds_no_line_end_to_it(shared, visit):
    page = visit(shared, "projects")
    button(page, "Secrets").first.click()
    for name, keys, value in (("ONE", ["a"], "a"), ("TWO", ["a", "Shift+Enter", "b"], "a\nb")):
        labelled(page, "Name").fill(name)
        with page.expect_request(f"**/secrets/{name}") as sent:
            for key in (*keys, "Enter"):
                page.get_by_role("textbox", name="Value").press(key)
        assert sent.value.post_data_json == {"value": value}
        expect(dialog(page).locator(".row code").last).to_have_text(name)

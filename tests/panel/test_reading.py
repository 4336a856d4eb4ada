"""What is on the screen stays there, while the real Claude Code streams a reply token by token."""

import queue

import pytest
from playwright.sync_api import expect

from tests.panel.browser import dialog, go, message, send
from tests.support.model_api import Handler, ModelApi
from tests.support.stack import Stack, until

TOOL_CALL = {"tool": "Bash", "input": {"command": "true"}}
TOP = "(node) => node.getBoundingClientRect().top"
BELOW = "(box) => box.scrollHeight - box.scrollTop - box.clientHeight"
# Records every place in which an element is about to be painted, and any code outside a code box.
WATCH = """(node) => {
    window.seen = { tops: new Set(), strays: 0 };
    const look = () => {
        seen.tops.add(Math.round(node.getBoundingClientRect().top));
        seen.strays += document.querySelectorAll(".live .written").length;
        requestAnimationFrame(look);
    };
    look();
}"""
LEFT_TO_RIGHT = """(node) => {
    const letters = [], texts = document.createTreeWalker(node, NodeFilter.SHOW_TEXT), range = new Range();
    let endOfFirstLine;
    for (let text; (text = texts.nextNode()); )
        for (let index = 0; index < text.length; index++) {
            range.setStart(text, index);
            range.setEnd(text, index + 1);
            const { left, top, height, bottom } = range.getBoundingClientRect();
            endOfFirstLine ??= bottom;
            if (top + height / 2 < endOfFirstLine) letters.push([left, text.data[index]]);
        }
    return letters.sort((a, b) => a[0] - b[0]).map(([, letter]) => letter).join("");
}"""


class Dictated(Handler):
    """Streams what the test dictates, a few characters at a time, until it dictates None or a tool call."""

    def respond(self):
        self.add({"type": "text", "text": ""})
        for text in iter(self.server.dictation[self.asked.handle].get, None):
            if text is TOOL_CALL:
                self.steps = [TOOL_CALL]
                super().respond()
                return
            for start in range(0, len(text), 7):
                delta = {"type": "text_delta", "text": text[start : start + 7]}
                self.event("content_block_delta", index=0, delta=delta)
        self.finish_message()


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with (
        ModelApi(handler=Dictated) as model,
        Stack(tmp_path_factory.mktemp("live"), model=model) as running,
    ):
        running.dictation = model.dictation = {"api": queue.Queue(), "web": queue.Queue()}
        for number in range(20):
            running.say(f"Earlier {number}.\n\nMore.")
        yield running


def write_code(page, dictation, first, last):
    for start in range(first, last, 10):
        dictation.put("".join(f"total_{n} = add(total, {n})  # <b>\n" for n in range(start, start + 10)))
        expect(page.locator(".live pre")).to_contain_text(f"total_{start + 9} = ")


def wheel_up(page, over, scroller, distance):
    page.wait_for_function(f"(box) => ({BELOW})(box) < 2", arg=scroller.element_handle())
    start, box = scroller.evaluate("(box) => box.scrollTop"), over.bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + box["height"] / 2)
    page.mouse.wheel(0, -distance)
    expect(scroller).to_have_js_property("scrollTop", start - distance)
    return start - distance


def test_a_long_code_block_streams_and_ends_without_moving_what_is_being_read(live, visit):
    page, dictation = visit(live), live.dictation["api"]
    log, box = page.locator(".log"), page.locator("pre")
    send(page, "@api write it")
    dictation.put("Here it is:\n\n```python\n")
    write_code(page, dictation, 0, 80)
    place_in_box = wheel_up(page, box, box, 120)
    write_code(page, dictation, 80, 100)
    wheel_up(page, log, log, 150)
    box.evaluate(WATCH)
    write_code(page, dictation, 100, 200)
    assert page.evaluate("seen.strays") == 0
    live.say("meanwhile")
    expect(message(page, "meanwhile")).to_be_attached()
    dictation.put("```\n\nDone.")
    expect(page.locator(".live")).to_contain_text("Done.")
    expect(box).not_to_contain_text("Done.")
    dictation.put(None)

    expect(message(page, "Here it is").locator("pre")).to_have_js_property("scrollTop", place_in_box)
    assert page.evaluate("seen.tops.size") == 1
    assert box.inner_text().count("# <b>") == 200


def test_text_that_a_tool_call_follows_stays_where_it_is_being_read(live, visit):
    page, dictation = visit(live), live.dictation["api"]
    log, box = page.locator(".log"), page.locator("article").last.locator(".code pre")
    send(page, "@api write it, and run it")
    dictation.put("First this:\n\n```python\n")
    write_code(page, dictation, 0, 80)
    place_in_box = wheel_up(page, box, box, 120)
    dictation.put("```\n\n" + "A line.\n\n" * 8 + "Now I run it.")
    expect(page.locator(".live")).to_contain_text("Now I run it.")
    wheel_up(page, log, log, 150)
    top = box.evaluate(TOP)
    for steps, sign in (([TOOL_CALL], ".live .call.ok"), (["It ran.", None], "[data-seq] .call.ok")):
        for step in steps:
            dictation.put(step)
        expect(page.locator(sign)).to_be_attached()
        assert box.first.evaluate(TOP) == pytest.approx(top, abs=1)
        expect(box.first).to_have_js_property("scrollTop", place_in_box)


def test_of_two_streaming_replies_neither_changes_place(live, visit):
    page = visit(live)
    for handle in ("api", "web"):
        send(page, f"@{handle} talk")
        live.dictation[handle].put(f"Words of {handle}.\n\n" + "A line.\n\n" * 15)
        expect(page.locator(".live", has_text=f"Words of {handle}.")).to_be_visible()
    replies, log = page.locator("article .prose p", has_text="Words of"), page.locator(".log")
    expect(page.locator(".live .prose p")).to_have_count(32)
    wheel_up(page, log, log, 100)
    top = replies.last.evaluate(TOP)
    for handle in ("web", "api"):
        live.dictation[handle].put(None)
        expect(message(page, f"Words of {handle}.")).to_be_attached()
        expect(replies).to_have_text(["Words of api.", "Words of web."])
        assert replies.last.evaluate(TOP) == pytest.approx(top, abs=1)


def test_a_room_opens_at_its_first_unread_message_and_is_read_only_at_its_end(live, visit):
    live.room("busy", "api")
    colleague = live.staff("colleague", rooms=["busy"])
    colleague.post("/api/rooms/busy/messages", json={"text": "Seen."})
    page = visit(live, "rooms/busy")
    until(lambda: page.request.get(f"{live.url}/api/panel/rooms/busy/timeline").json()["read"])
    go(page, "usage")
    expect(page.locator(".log")).to_have_count(0)
    for number in range(1, 71):
        assert colleague.post("/api/rooms/busy/messages", json={"text": f"Unread {number}."}).is_success
    entry = page.locator(".menu").get_by_role("link", name="busy")
    entry.click()
    expect(page.locator(".divider.new + article")).to_contain_text("Unread 1.")
    expect(page.locator(".divider.new")).to_be_in_viewport()
    expect(entry).to_contain_text("70 unread")
    page.get_by_role("button", name="New messages").click()
    expect(message(page, "Unread 70.")).to_be_in_viewport()
    expect(entry).to_have_text("busy")


def test_search_finds_half_spaces_and_file_names_and_remembers_its_query(live, visit):
    live.room("library", "api")
    live.say("می‌خواهم این نرم‌افزار کتاب‌ها را بخواند", "library")
    live.say("یک نرم افزار دیگر", "library")
    file = live.api.post("/api/rooms/library/files?name=budget-2027.xlsx", content=b"cells").json()
    live.say("attached", "library", files=[file["id"]])
    counts = {
        "نرم افزار": 2,
        "نرم‌افزار": 2,
        "می خواهم": 1,
        "«میخواهم این»": 1,
        "کتاب": 1,
        "کتابها -": 1,
        "＂": 0,
    }
    assert {query: len(live.get("rooms/library/search", q=query)) for query in counts} == counts

    page = visit(live, "rooms/library")
    page.keyboard.press("Control+k")
    page.keyboard.type('"')
    expect(dialog(page)).to_contain_text("No message holds all of those words.")
    page.get_by_role("searchbox").fill("budget-2027.xlsx")
    page.locator(".hit mark", has_text="budget-2027.xlsx").click()
    expect(message(page, "attached")).to_be_focused()
    page.keyboard.press("Control+k")
    expect(page.get_by_role("searchbox")).to_have_value("budget-2027.xlsx")
    expect(page.locator(".hit")).to_have_count(1)


def test_paths_and_options_in_a_persian_paragraph_run_left_to_right(live, visit):
    words = ["/api/v1/coupons", "--force", ".env", "init()", "C++", "git push --force -u"]
    live.room("persian", "api")
    live.say("\n\n".join(f"لطفاً این را با دقت {word} امتحان کن." for word in words), "persian")
    live.call("PATCH", "rooms/persian", topic="هرگز با --force نفرستید")
    page = visit(live, "rooms/persian")
    paragraphs = page.locator(".prose p[dir=rtl]")
    expect(paragraphs).to_have_count(len(words))
    for paragraph, word in zip(paragraphs.all(), words, strict=True):
        assert word in paragraph.evaluate(LEFT_TO_RIGHT)
    assert "--force" in page.locator(".bar p").evaluate(LEFT_TO_RIGHT)

    live.say("فایل .env را با --quiet بخوان", "persian")
    page.keyboard.press("Control+k")
    page.keyboard.type("quiet")
    expect(page.locator(".excerpt mark")).to_have_text("quiet")
    excerpt = page.locator(".excerpt").evaluate(LEFT_TO_RIGHT)
    assert ".env" in excerpt
    assert "--quiet" in excerpt


def test_an_option_in_a_persian_reason_for_a_failure_runs_left_to_right(shared, room, visit):
    shared.script({"steps": [{"fail": "لطفاً این را با دقت --force امتحان کن"}]})
    shared.say("@api push", room)
    line = message(visit(shared, f"rooms/{room}"), "@api failed")
    expect(line).to_be_visible()
    assert "--force" in line.locator("span", has_text="@api failed").evaluate(LEFT_TO_RIGHT)

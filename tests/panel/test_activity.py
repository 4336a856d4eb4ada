"""A turn's tool calls and narration in the panel."""

import re

import pytest
from playwright.sync_api import expect

from tests.panel.browser import NARROW, button, finish, message, send

TOP = "(node) => node.getBoundingClientRect().top"
QUICK = {"tool": "Read", "input": {"file_path": "/dev/null"}}


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def waiting_for(gate):
    return bash(f"until test -e {gate}; do sleep 0.01; done; echo opened")


@pytest.mark.rule("activity", "reply-is-last")
def test_a_running_turn_reads_like_a_terminal_and_folds_when_it_ends(shared, room, visit):
    gate = shared.gate(room)
    failing = bash("printf '<img src=x> %s' broken; exit 1")
    shared.script(
        {"steps": [{"say": "First the **tests**."}, failing, waiting_for(gate), {"say": "All pass."}]}
    )
    page, asked = visit(shared, f"rooms/{room}"), []
    page.on("request", lambda request: "limit=1" in request.url and asked.append(request.url))
    send(page, "@api test it")
    entries = page.locator(".live .activity-entries > li")
    for _ in range(2):  # as it streams, and after a reload
        expect(entries).to_contain_text(["First the tests.", "Failed", "Bash until test"])
        expect(page.locator(".live .prose strong")).to_have_text(["tests"])
        expect(page.locator(".call.running .elapsed")).to_have_text(re.compile(r"[1-9]\d*s"))
        page.reload()
    gate.touch()

    reply = message(page, "All pass.")
    expect(reply.locator(".activity-entries")).to_have_count(0)
    button(reply, "2 tools, 1 failed").click()
    expect(reply.locator(".call")).to_have_count(2)
    assert asked == []
    reply.locator(".call.failed").click()
    expect(reply.locator(".output")).to_have_text("<img src=x> broken")
    shared.call("DELETE", f"rooms/{room}/messages/2")
    expect(page.locator(".activity")).to_have_count(0)


@pytest.mark.rule("activity", "usage-live")
def test_a_long_turn_shows_its_running_call_and_its_failure_on_a_persian_phone(shared, room, visit):
    gate = shared.gate(room)
    shared.script({"steps": [bash("exit 1"), *[QUICK] * 400, waiting_for(gate), {"say": "تمام شد."}]})
    page = visit(shared, f"rooms/{room}", **NARROW, locale="fa-IR")
    shared.say("@api go", room)
    expect(page.locator(".fold")).to_have_text("\u2068۴۰۲ ابزار\u2069، ۱ ناموفق")
    expect(page.locator(".call.running")).to_be_in_viewport()
    expect(page.locator(".call.failed")).to_have_count(1)
    assert page.locator(".call").count() < 150
    assert page.locator(".log").evaluate("(log) => log.scrollWidth <= log.clientWidth")

    # A turn that ends while it is being read stays open, and what is being read stays in its place.
    page.locator(".call.running").click()
    expect(page.locator(".call-detail")).to_be_attached()
    other = visit(shared, "needs")
    expect(other.get_by_text("@api has been working for a long time")).to_be_visible()
    button(other, "Dismiss").click()
    expect(other.get_by_text("Nothing needs you")).to_be_visible()
    last = page.locator(".call").last
    top = last.evaluate(TOP)
    gate.touch()
    expect(message(page, "تمام شد.").locator(".output")).to_have_text("opened")
    assert last.evaluate(TOP) == pytest.approx(top, abs=1)
    while (earlier := page.locator(".activity-entries .hidden button")).count():
        shown = page.locator(".call").count()
        earlier.last.click()
        expect(page.locator(".call")).not_to_have_count(shown)
    expect(page.locator(".call")).to_have_count(402)

    page.reload()
    fold = page.locator(".fold")
    expect(fold).to_be_in_viewport()
    top = fold.evaluate(TOP)
    fold.click()
    expect(page.locator(".call")).to_have_count(101)
    page.evaluate("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
    assert fold.evaluate(TOP) <= top
    expect(fold).to_be_in_viewport()


@pytest.mark.rule("fresh-start")
def test_a_failure_that_may_stick_offers_a_fresh_start(shared, room, visit):
    shared.script({"steps": [{"fail": "the request is invalid"}]})
    page = visit(shared, f"rooms/{room}")
    send(page, "@api go")
    button(page, "Fresh start").click()
    finish(page, "Fresh start")
    expect(message(page, "gave @api a fresh start")).to_be_visible()


def test_a_reply_that_has_only_lines_of_activity_still_shows_them(shared, room, visit):
    shared.ask("@api go", room)
    lines = """json_set(body, '$.activity', json('["Read a.py", "Bash make"]'))"""
    shared.sql(f"UPDATE messages SET body = {lines} WHERE room = '{room}' AND kind = 'terminal'")
    page = visit(shared, f"rooms/{room}")
    page.get_by_text("2 tools").click()
    expect(page.locator(".outline li")).to_have_text(["Read a.py", "Bash make"])

"""Working with terminals in the panel: mentions of people, questions, Send now and shared files."""

import pytest
from playwright.sync_api import expect

from tests.panel.browser import NARROW, PHONE, button, go, message
from tests.support.stack import until


@pytest.mark.rule("calls-person")
def test_a_person_is_completed_and_a_reader_on_a_phone_is_told_of_a_mention(shared, room, visit):
    shared.staff("ziba", commands=False, rooms=[room])
    page = visit(shared, f"rooms/{room}")
    page.locator("#say").press_sequentially("@zi")
    page.locator("#say").press("Tab")
    expect(page.locator("#reach")).to_contain_text("Will tell")
    expect(page.locator("#say")).to_have_value("@ziba ")

    shared.script({"steps": [{"say": "@ziba the <b>draft</b> is ready"}]})
    shared.ask("@api write it", room)
    phone = visit(shared, "needs", "ziba", **PHONE, locale="fa-IR")
    expect(phone.locator(".card")).to_contain_text("از شما نام برد")
    expect(phone.locator(".card")).to_contain_text("the <b>draft</b> is ready")
    button(phone, "نمایش در اتاق").click()
    expect(message(phone, "is ready")).to_be_visible()
    until(lambda: phone.evaluate("fetch('/api/needs').then((answer) => answer.json())") == [])

    page.close()
    shared.script()
    last = shared.ask("@api once more", room)["reply"]
    assert [(need["kind"], need["seq"]) for need in shared.cli("needs", "--mark-read")][-1] == (
        "at-rest",
        last,
    )
    assert shared.cli("needs") == []


@pytest.mark.rule("steer", "ask", "share-file")
def test_send_now_from_the_composer_and_from_a_waiting_call_while_a_terminal_asks(shared, room, visit):
    gate = shared.gate(room)
    (shared.project("web") / "schema.sql").write_text("create table orders")
    question = {"tool": "mcp__room__ask", "input": {"member": "web", "question": "which table?"}}
    share = {"tool": "mcp__room__share_file", "input": {"path": "schema.sql"}}
    shared.script(
        {"handle": "api", "steps": [question, {"recall": "prompts"}]},
        {"handle": "web", "steps": [{"wait": str(gate)}, share, {"say": "this one"}]},
    )
    shared.say("@api ship it", room)
    page = visit(shared, f"rooms/{room}", **NARROW, locale="fa-IR")
    expect(page.locator(".live").filter(has_text="منتظر پاسخ")).to_be_visible()
    page.locator("#say").fill("@api first correction")
    expect(button(page.locator(".composer"), "همین حالا بفرست")).to_be_in_viewport(ratio=1)
    button(page.locator(".composer"), "همین حالا بفرست").click()
    expect(page.locator(".waiting")).to_contain_text("همین حالا فرستاده شد")
    shared.say("@api second correction", room)
    button(page.locator(".waiting"), "همین حالا بفرست").click()
    expect(page.locator(".waiting").filter(has_text="همین حالا فرستاده شد")).to_have_count(2)
    gate.touch()
    expect(message(page, "در همین نوبت جاری گرفت")).to_have_count(2)
    expect(message(page, "this one").locator("a.file")).to_contain_text("schema.sql")
    shared.settle(room)
    assert all(
        f"> @api {which} correction" in shared.messages(room)[-1]["text"] for which in ("first", "second")
    )


@pytest.mark.rule("project-busy", "background-blocks-switch")
def test_run_when_free_and_ending_the_work_that_blocks_a_turn(shared, room, visit):
    gate = shared.gate(room)
    server = {"tool": "Bash", "input": {"command": "sleep 600", "run_in_background": True}}
    shared.script(
        {"when": "long job", "steps": [{"wait": str(gate)}]},
        {"when": "has Go", "steps": [server, {"say": "serving"}]},
        {"handle": "web", "steps": [{"say": "@api your view?"}]},
    )
    shared.say("a long job", "chat.api")
    until(lambda: shared.turns("chat.api")[-1]["state"] == "running")
    shared.ask("@api serve it", room)
    page = visit(shared, f"rooms/{room}")
    button(page, "Run when free").click()
    expect(button(page, "Run when free")).to_have_count(0)
    gate.touch()
    expect(message(page, "serving")).to_contain_text("Authorised")
    shared.say("@web consult", room)
    expect(button(page.locator(".waiting"), "Go")).to_be_visible()
    go(page, "needs")
    blocked = page.locator(".card").filter(has_text="Background work keeps @api from answering")
    expect(blocked).to_contain_text("sleep 600")
    button(blocked, "End that work").click()
    assert [shared.settle(room)[-1][key] for key in ("mode", "state")] == ["consultative", "done"]

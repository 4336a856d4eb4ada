"""Reading, commenting on, undoing and merging work in the panel."""

import base64

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.panel.browser import PHONE, button, dialog, labelled, message
from tests.support.git import commit, numbered, repository, write

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
BEFORE = 'def total(order):\n    """The sum."""\n    return sum(order.lines)\n'
AFTER = BEFORE.replace("return", '# جمع با مالیات\n    return tax("<img src=x>\u202e") +')


def work(stack, room, command, handle="api"):
    stack.script(
        {"steps": [{"tool": "Bash", "input": {"command": command}}, {"say": "I have added the tax."}]}
    )
    turn = stack.ask(f"@{handle} add the tax", room)
    stack.script()
    return turn


@pytest.fixture(scope="module")
def project(shared):
    return repository(shared.project("api"), {"cart.py": BEFORE, "old name.txt": numbered(30)})


@pytest.mark.rule("turn-diff", "review", "undo")
def test_a_diff_is_read_commented_on_and_undone(shared, project, room, visit):
    write(shared.folder, {"new/cart.py": AFTER, "new/logo.png": PIXEL, "new/.env": "A=1\n"})
    edits = f"cp -r {shared.folder}/new/. .; mv 'old name.txt' 'نام تازه.txt'"
    turn = work(shared, room, f"{edits}; git commit -qm 'Add the tax' cart.py")
    page = visit(shared, f"rooms/{room}")
    reply = message(page, "I have added the tax.")
    expect(reply.locator(".commits")).to_contain_text("Add the tax")
    reply.get_by_role("link", name="Files changed: 4").click()

    expect(page.locator("ins .keyword")).to_have_text("return")
    expect(page.locator("ins").last).to_have_text('    return tax("<img src=x>⟨U+202E⟩") + sum(order.lines)')
    expect(page.locator("summary").last).to_contain_text("old name.txt → نام تازه.txt")
    expect(page.get_by_role("img", name="logo.png: After")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".diff-file").first).to_contain_text("may hold secrets")
    button(page, "Comment on line 4").click()
    page.keyboard.type("Which tax?")
    assert [each["id"] for each in Axe().run(page).response["violations"]] == []
    page.reload()
    expect(page.get_by_role("textbox", name="Comment on line 4")).to_have_value("Which tax?")

    phone = visit(shared, f"diff/{turn['id']}", locale="fa-IR", **PHONE)
    expect(phone.locator(".diff-lines")).to_have_css("direction", "ltr")
    assert phone.locator(".scroll").evaluate("node => node.scrollWidth <= node.clientWidth")

    button(page, "Send comments (1)").click()
    button(dialog(page), "Send").dblclick()
    expect(message(page, "Which tax?")).to_contain_text("cart.py:4")
    assert len(shared.settle(room)) == 2

    page.go_back()
    write(project, {"cart.py": "mine\n"})
    button(page, "Undo").click()
    button(dialog(page), "Undo").click()
    expect(dialog(page).get_by_role("alert")).to_contain_text("clash with this: cart.py")
    write(project, {"cart.py": AFTER})
    button(dialog(page), "Undo").click()
    expect(button(page, "Redo")).to_be_visible()
    expect(button(phone, "اعمال دوباره")).to_be_visible()
    assert (project / "cart.py").read_text() == BEFORE


@pytest.mark.rule("undo", "staff-read-only")
def test_a_chains_changes_are_on_one_page_which_a_reader_only_reads(shared, project, room, visit):
    work(shared, room, "echo 1 > chained.txt", "api @web")
    page = visit(shared, f"rooms/{room}")
    page.get_by_role("link", name="All of its changes").click()
    expect(page.locator("section.diff")).to_have_count(2)

    shared.staff("reader", commands=False, rooms=[room])
    reader = visit(shared, page.url.partition("#/")[2], "reader")
    expect(reader.locator("ins")).to_have_count(2)
    expect(reader.locator("main button:visible")).to_have_count(0)

    button(page, "Undo").click()
    button(dialog(page), "Undo").click()
    expect(page.get_by_text("Undone", exact=True)).to_have_count(2)
    assert not list(shared.folder.glob("code/*/chained.txt"))


@pytest.mark.rule("worktree", "merge")
def test_a_member_gets_a_worktree_whose_clash_is_handed_to_it(shared, project, room, visit):
    commit(project, "Tidy")
    page = visit(shared, f"rooms/{room}")
    button(page, "Manage @api").click()
    dialog(page).get_by_label("Work in a worktree").check()
    button(dialog(page), "Save").click()
    expect(message(page, "now works in a worktree")).to_be_visible()
    work(shared, room, "echo member > price.txt; git add -A; git commit -qm Price")
    commit(project, "Mine", {"price.txt": "user\n"})

    labelled(page, "Members").get_by_role("link", name=f"otagh/{room}/api").click()
    expect(page.get_by_text("1 ahead, 1 behind")).to_be_visible()
    button(page, "Merge").click()
    button(dialog(page), "Merge").click()
    shared.script({"steps": [{"tool": "Bash", "input": {"command": "git merge -X ours main"}}]})
    button(dialog(page), "Hand the clash to @api").click()
    expect(message(page, "resolve the conflicts")).to_be_visible()
    shared.settle(room)

    page.go_back()
    button(page, "Merge").click()
    button(dialog(page), "Merge").click()
    expect(page.get_by_text("0 ahead, 0 behind")).to_be_visible()
    assert (project / "price.txt").read_text() == "member\n"

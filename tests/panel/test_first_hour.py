"""What a new owner meets in the panel, on a narrow phone and in both languages."""

import os
import subprocess

from playwright.sync_api import expect

from actors.lines import LINES
from coordinator.panel.assets import persian
from tests.panel.browser import Language, button, dialog, finish, go, labelled
from tests.support.engines import clean_env
from tests.support.stack import until
from tests.support.user import User


def assert_fits(page):
    """Nothing is wider than the phone."""
    overflows = "node => node.scrollWidth > node.clientWidth + 1"
    assert not any(
        each.evaluate(overflows) for each in page.locator("html, .page, dialog, dialog .fields").all()
    )


def shell(command, env):
    done = subprocess.run(["sh", "-c", command], env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done


def test_the_commands_for_a_new_project_work_as_shown_and_its_trouble_is_shown(shared, room, visit, t):
    (folder := shared.project(t.pick("it's mine", "فروش من"))).mkdir()
    name = t.pick("it-s-mine", "فروش-من")
    page = visit(shared, "projects", **t.options)
    button(page, t("Add a project")).tap()
    labelled(page, t("Folder")).fill(str(folder))
    expect(page.locator(".command").last).to_contain_text(name)
    assert_fits(page)
    for command in page.locator(".command").all_inner_texts():
        shell(
            command, {"HOME": shared.env["HOME"], "PATH": os.defpath}
        )  # a shell that knows nothing of Otagh
    assert name in [member["handle"] for member in shared.get("rooms/main")["members"]]

    page.keyboard.press("Escape")
    folder.rmdir()
    shared.ask(f"@{name} hello")
    why = t.pick("because there is no folder", "وجود ندارد")
    expect(page.locator(".row", has_text=name)).to_contain_text(why)
    assert_fits(page)
    go(page, "rooms/main")
    expect(page.locator(".log")).to_contain_text(why)
    shared.call("DELETE", f"projects/{name}")


def test_the_commands_for_a_second_machine_work_as_shown(tmp_path, visit):
    owner, english = User(tmp_path / "owner"), Language("en-GB")
    (tmp_path / "far-away").mkdir()
    other_machine = clean_env(tmp_path / "other")

    def commands_shown(up, t):
        up.url = up.link.partition("/signin")[0]
        page = visit.stranger(up, **t.options)
        page.goto(f"{owner.json('signin')['link']}#/runners")
        expect(page.locator(".row")).to_contain_text("local")
        expect(button(page, t("Revoke"))).to_have_count(0)
        button(page, t("Add a runner")).tap()
        page.locator("[name=host]").fill("127.0.0.1")
        page.locator("[name=folder]").fill(str(tmp_path / "far-away"))
        expect(page.locator(".command").last).to_contain_text("far-away")
        assert_fits(page)
        return page.locator(".command").all_inner_texts()

    with owner.up("--demo") as up:
        restart, *rest = commands_shown(up, Language("fa-IR"))
    with owner.up(*restart.partition(" up ")[2].split()) as up:
        invite, join = commands_shown(up, english)
        assert [invite, join] == rest
        invited = shell(invite, {"HOME": owner.env["HOME"], "PATH": os.defpath})
        assert "otagh runner join" in invited.stderr
        assert "only this machine" not in invited.stderr
        command = ["sh", "-c", join.replace("&& ", "&& exec ")]
        with subprocess.Popen(command, env=other_machine, stdin=subprocess.PIPE, text=True) as runner:
            try:
                runner.stdin.write(invited.stdout)
                runner.stdin.close()
                until(
                    lambda: (
                        ("far-away", True)
                        in [(p["name"], p["online"]) for p in owner.json("project", "list")]
                    )
                )
                page = visit.stranger(up)
                page.goto(f"{owner.json('signin')['link']}#/runners")
                button(page, "Revoke").click()
                finish(page, "Revoke")
                expect(page.locator(".row .badge").first).to_have_text("Revoked")
                assert runner.wait(30) == 1
            finally:
                runner.terminate()


def test_a_change_that_locks_staff_out_names_them(shared, room, visit, t):
    name = f"reader-{room}"
    shared.staff(name, projects=["api"], rooms=())
    page = visit(shared, f"rooms/{room}", **t.options)
    page.locator(".bar .i-settings").tap()
    page.locator(f"[name=staff][value={name}]").check()
    button(dialog(page), t("Save")).tap()
    note = dialog(page).locator("p.warn")
    expect(note).to_contain_text(name)
    expect(note).to_contain_text("web")
    assert_fits(page)
    button(page, t("Understood")).tap()
    assert shared.get(f"rooms/{room}")["has_template_rules"]  # although the form showed them translated

    shared.call("DELETE", f"rooms/{room}/members/web")
    page.reload()
    page.locator(".bar .medium").tap()
    button(dialog(page), t("Add a member")).tap()
    button(dialog(page), t("Add")).tap()
    expect(note).to_contain_text(name)
    go(page, "staff")
    expect(page.locator(".row", has_text=name).locator("p.warn")).to_contain_text("web")


def test_usage_is_exact_and_every_failure_stays_until_it_is_dismissed(shared, room, visit, t):
    shared.call("PATCH", f"rooms/{room}", budget_tokens=20_000)
    shared.script(
        {"handle": "web", "steps": [{"say": "ok"}, {"usage": {"input": 13_394, "cost": 0.1234}}]},
        {"when": "second", "steps": [{"fail": "The later cause."}]},
        {"when": "first", "steps": [{"fail": "The earlier cause."}]},
    )
    for text in ("@web spend", "@api first", "@api second"):
        shared.ask(text, room)
    page = visit(shared, "usage", **t.options)
    expect(page.locator(".gauge")).to_contain_text(t.pick("13,394", "۱۳٬۳۹۴"))
    expect(page.locator(".gauge")).to_contain_text(t.pick("20,000", "۲۰٬۰۰۰"))
    row = page.locator("tr", has_text=room).filter(has_text="web")
    expect(row).to_contain_text(t.pick("13,394", "۱۳٬۳۹۴"))
    expect(row).to_contain_text(t.pick("0.1234", "۰٫۱۲۳۴"))
    assert_fits(page)
    count_lines = """node => {
        const words = new Range();
        words.selectNodeContents(node);
        return words.getClientRects().length;
    }"""
    assert [total.evaluate(count_lines) for total in page.locator(".total strong").all()] == [1, 1, 1]

    go(page, "needs")
    failures = page.locator(".card", has_text="cause.")
    expect(failures).to_have_count(2)
    button(page.locator(".card", has_text="later cause"), t("Dismiss")).tap()
    expect(failures).to_have_count(1)
    expect(failures).to_contain_text("earlier cause")


def test_refusals_come_early_and_in_the_readers_language(shared, room, visit, t):
    shared.say("hello", room)
    page = visit(shared, f"rooms/{room}", **t.options)
    expect(page.locator("article[data-seq] strong").last).to_have_text(t("owner"))
    files = [{"name": f"{n}.txt", "mimeType": "text/plain", "buffer": b"x"} for n in range(21)]
    page.locator("input[type=file]").set_input_files(files)
    expect(page.get_by_text(t.pick("none of these was attached", "پیوست نشد")).first).to_be_visible()
    expect(page.locator("li.file")).to_have_count(0)

    page.locator(".bar .i-settings").tap()
    rules = t.pick(LINES, persian("lines"))["rules-template"]
    expect(page.locator("[name=rules]")).to_have_value(rules)
    page.locator("[name=title]").fill("   ")
    button(dialog(page), t("Save")).tap()
    mistake = page.locator(".mistake:not(:empty)")
    expect(mistake).to_contain_text(t.pick("cannot be blank", persian("refusals")["bad-title"]))
    page.keyboard.press("Escape")

    go(page, "staff")
    button(page, t("Add staff")).tap()
    for name, why in (
        ("two words", t.pick("has a space", "فاصله دارد")),
        ("owner", t.pick("is taken", "گرفته")),
    ):
        page.locator("dialog [name=name]").fill(name)
        button(dialog(page), t("Add")).tap()
        expect(mistake).to_contain_text(why)
    assert_fits(page)

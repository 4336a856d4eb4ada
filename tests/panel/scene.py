"""A room in mid-work, and a tour of every page, for the accessibility check and for screenshots.

python -m tests.panel.scene FOLDER
"""

import itertools
import sys
import tempfile
from pathlib import Path

from tests.panel.browser import DESK, PHONE, Visitors, chromium, go
from tests.support.stack import Stack, until

PROJECTS = ("api", "web", "infra")
FINDING = """Orders lose their currency in `to_json`. This is the fix:

```python
def to_json(order: Order) -> dict:
    return {"total": str(order.total), "currency": order.currency}
```

@web does checkout assume dollars anywhere?"""
REVIEW = """فایل `main.py` را دیدم:

- تابع `pay` خطا را پنهان می‌کند
- تست ندارد

@web لطفاً بررسی کن."""
SURVEY = """| Page | Assumes dollars | Calls |
|---|---|--:|
| cart | no | 12 |
| receipt | **yes** | 3 |"""


def tool(name, **given):
    return {"tool": name, "input": given}


def run_request(action="npm test -- checkout", reason="To confirm it before I change the receipt."):
    return tool("mcp__room__request_run", tool="Bash", action=action, reason=reason)


def proposal(title="Add a currency to old orders", description="Backfill the orders from before March."):
    return tool("mcp__room__propose_task", title=title, description=description)


def spend(tokens, cost):
    return {"usage": {"input": tokens, "output": tokens // 10, "cost": cost}}


def stage(stack):
    """Returns a task's id."""
    look = tool("Bash", command="grep -rn currency .")
    stack.script(
        {"handle": "api", "when": "wrong currency", "steps": [look, {"say": FINDING}, spend(18400, 0.11)]},
        {
            "handle": "web",
            "when": "assume",
            "steps": [run_request(), {"say": "The receipt does, in `format.ts`."}, spend(6100, 0.03)],
        },
        {"when": "survey", "steps": [{"say": SURVEY}, {"quota": 0.42}, spend(9000, 0.05)]},
        {
            "when": "ببین",
            "steps": [
                proposal(),
                {"say": REVIEW},
            ],
        },
        {"when": "rotate", "steps": [{"fail": "The model is overloaded."}]},
        {
            "when": "staging",
            "steps": [look, {"say": "Building the image for staging"}, {"wait": str(stack.gate("never"))}],
        },
    )
    stack.call("PATCH", "rooms/main", title="Checkout", topic="Payments in more than one currency")
    stack.call("PATCH", "rooms/main/members/api", role="Orders and payments", model="opus", effort="high")
    stack.call("PATCH", "rooms/main/members/web", role="The storefront")
    stack.call("PUT", "projects/api/secrets/PAYMENT_KEY", value="not-a-real-key")
    stack.staff("staff")
    stack.room("release", *PROJECTS, title="Release", depth_cap=1)
    task = stack.call(
        "POST", "projects/web/tasks", title="Make a survey of prices", description="Every *page*."
    )
    stack.call("POST", "projects/api/tasks", title="Drop the old orders table", assign=False)
    stack.settle("tasks.web")
    stack.ask("@infra rotate the keys", "release")
    stack.ask("@api فایل main.py را ببین!", "release")
    stack.call("PATCH", "rooms/release", moderator="infra")
    stack.ask("@api receipts show the wrong currency. Find out why.")
    stack.say("@infra get staging ready meanwhile.")
    until(lambda: stack.turns()[-1]["started"])
    return task["id"]


def tour(page, task):
    """Yields the name of each screen while it is shown."""

    def opened(name, selector):
        page.locator(selector).first.click()
        page.locator("dialog[open]").wait_for()
        page.locator("dialog .loading").wait_for(state="detached")
        yield name
        page.keyboard.press("Escape")
        page.locator("dialog").wait_for(state="detached")

    def shown(place, sign):
        go(page, place)
        page.locator(f"main {sign}").first.wait_for()
        return place.replace(task, "one").replace("/", "-")

    yield shown("rooms/main", ".live .prose p")
    yield from opened("chain", ".message button.badge")
    yield from opened("search", ".bar .i-search")
    if page.locator(".bar .narrow").is_visible():
        yield from opened("menu", ".bar .narrow")
        yield from opened("members", ".bar .medium")
    else:
        yield from opened("new-room", ".menu .i-plus")
        yield from opened("member", ".side .i-more")
    yield shown("rooms/release", ".card .form")
    yield from opened("settings", ".bar .i-settings")
    yield shown("rooms/chat.api", ".log .empty")
    yield shown("needs", ".page .card")
    yield shown("inbox", ".row")
    yield shown(f"task/{task}", ".prose table")
    yield shown("tasks", ".row a")
    go(page, "projects")
    page.locator(".abilities summary").first.click()
    yield "projects"
    yield from opened("secrets", ".row button")
    yield shown("runners", ".row .gauge")
    yield shown("staff", ".row .quiet")
    yield shown("usage", ".chart")
    yield shown("notices", ".empty")
    yield from opened("new-channel", ".bar .i-plus")
    yield shown("schedules", ".empty .i-clock")
    yield from opened("new-schedule", ".bar .i-plus")
    yield shown("webhooks", ".empty .i-bolt")
    yield shown("account", ".row .choices")


def main(folder):
    with tempfile.TemporaryDirectory() as scratch, Stack(scratch, PROJECTS) as stack, chromium() as browser:
        task, visit = stage(stack), Visitors(browser)
        for device, locale, theme in itertools.product((DESK, PHONE), ("en-GB", "fa-IR"), ("light", "dark")):
            options = {**device, "locale": locale, "color_scheme": theme}
            look = f"{device['viewport']['width']}-{locale[:2]}-{theme}"
            page = visit(stack, **options)
            for name in tour(page, task):
                page.screenshot(path=folder / f"{look}-{name}.png")
            page.context.clear_cookies()
            invitation = stack.cli("staff", "invite", "staff")["link"].removeprefix(stack.url)
            for name, path in (("signin", "/"), ("invitation", invitation)):
                page.goto(stack.url + path)
                page.locator(".gate form").wait_for()
                page.screenshot(path=folder / f"{look}-{name}.png")
            page.close()
        assert not visit.faults, visit.faults


if __name__ == "__main__":
    main(Path(sys.argv[1]))

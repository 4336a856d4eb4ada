"""Tool calls in the panel: how soon one shows, and what a turn of thousands costs."""

from tests.bench.harness import PING_PONG, Product, show, show_times
from tests.bench.panel import PAINTED, time_to_screen
from tests.panel.browser import DESK, chromium, send
from tests.support.stack import until

CALLS_TIMED = 100
CALLS_IN_LONG_TURN = 2000
ROUNDS = 20
OPEN = """async () => {
    const [began, done] = [performance.now(), painted(".activity-entries")];
    [...document.querySelectorAll(".fold")].at(-1).click();
    return await done - began;
}"""


def read(path):
    return {"tool": "Read", "input": {"file_path": str(path)}}


def time_to_show(product, page):
    """From letting the engine go on, so the 10 ms at which it looks at its gate are counted too."""
    steps = [{"say": "Begun."}]
    for number in range(CALLS_TIMED):
        steps += [{"wait": str(product.gate(number))}, read(f"file-{number}.py")]
    product.script({"steps": steps})
    send(page, "@a work")
    page.locator(".live .prose p").wait_for()
    samples = [time_to_screen(product, page, n, ".call", f"file-{n}.py") for n in range(CALLS_TIMED)]
    product.settle("busy")
    show_times("a tool call to the screen", samples)


def long_turn(product, page):
    """200 calls a second is far more than a model makes. No browser watches, since it would take a core."""
    output = product.folder / "output.txt"
    output.write_text("a line of output\n" * 300)
    steps = [step for _ in range(CALLS_IN_LONG_TURN) for step in (read(output), {"pause": 0.005})]
    product.script(*PING_PONG)
    product.pair("other", "b", "c", turns=200)
    page.goto("about:blank")
    product.rally("other")
    alone, beside = product.rally("other") + product.rally("other"), []
    product.script({"steps": [*steps, {"say": "Finished."}]})
    product.say("@a work for long", "busy")
    until(lambda: product.turns("busy")[-1]["activity"]["tools"])
    product.script(*PING_PONG)
    while product.turns("busy")[-1]["activity"]["tools"] < CALLS_IN_LONG_TURN * 0.9:
        beside += product.rally("other")
    product.settle("busy")
    show_times("a turn in another room, alone", alone)
    show_times("the same, beside the long turn", beside, alone)
    page.goto(f"{product.url}/#/rooms/busy")
    show("tool calls stored", product.turns("busy")[-1]["activity"]["tools"])
    samples = []
    for _ in range(ROUNDS):
        page.reload()
        page.get_by_text("Finished.").wait_for()
        samples.append(page.evaluate(OPEN) / 1000)
    show_times(f"opening a turn of {CALLS_IN_LONG_TURN:,} tool calls", samples)


def activity(folder):
    """tool calls in the panel, in Chromium"""
    with Product(folder, ("a", "b", "c")) as product, chromium() as browser:
        product.room("busy", "a")
        page = browser.new_page(**DESK, locale="en-GB")
        page.add_init_script(PAINTED)
        page.goto(f"{product.sign_in_link()}#/rooms/busy")
        time_to_show(product, page)
        long_turn(product, page)

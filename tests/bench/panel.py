"""The panel in Chromium: opening a room, streamed text, and what a first visit loads."""

import time

from tests.bench.harness import Product, fill, interleaved, show, show_times, stopped
from tests.panel.browser import DESK, chromium, go, send

ROUNDS = 20
PORTIONS = 100
SIZES = {"small": 100, "large": 100_000}

# `painted(selector)` is the time just after the first frame that shows it.
PAINTED = """
window.painted = (selector, text = "") => new Promise((resolve) => {
    const observer = new MutationObserver(() => {
        if (![...document.querySelectorAll(selector)].some((node) => node.textContent.includes(text))) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    });
    observer.observe(document, { childList: true, subtree: true, characterData: true });
});
window.opened = painted("[data-seq]");
"""
SWITCH = """async ([place, sign]) => {
    const [began, done] = [performance.now(), painted(sign)];
    location.hash = `#/${place}`;
    return await done - began;
}"""
LOADED = """() => performance.getEntriesByType("resource").map((each) =>
    [each.name, each.decodedBodySize, each.encodedBodySize])"""


def first_visit(product, page):
    page.goto(f"{product.sign_in_link()}#/rooms/small")
    show("first visit, with an empty cache", f"{page.evaluate('opened'):.0f} ms")
    loaded = page.evaluate(LOADED)
    code = [each for each in loaded if each[0].endswith((".js", ".css"))]
    whole, sent = (sum(each[column] for each in code) / 1000 for column in (1, 2))
    show("scripts and styles", f"{whole:.0f} KB, sent as {sent:.0f} KB")
    show("requests to another host", sum(not name.startswith(product.url) for name, *_ in loaded))


def opening(product, page):
    def load(room):
        page.goto(f"{product.url}/#/rooms/{room}")
        page.locator("[data-seq]").first.wait_for()
        time.sleep(0.3)  # the stream and the read mark are not part of it
        page.reload(wait_until="commit")
        return page.evaluate("opened") / 1000

    def switch(room):
        go(page, "projects")
        time.sleep(0.3)
        return page.evaluate(SWITCH, [f"rooms/{room}", "[data-seq]"]) / 1000

    for label, measure in (("loading the page", load), ("from the menu", switch)):
        samples = interleaved(ROUNDS, **{room: lambda room=room, m=measure: m(room) for room in SIZES})
        for room, size in SIZES.items():
            show_times(f"{label}, {size:,} messages", samples[room], samples["small"])


def time_to_screen(product, page, gate, selector, text):
    """The seconds from opening the gate at which an engine waits, until this text has been painted."""
    page.evaluate("([selector, text]) => { window.next = painted(selector, text) }", [selector, text])
    time.sleep(0.05)
    began = time.time()
    product.gate(gate).touch()
    return page.evaluate("next.then((at) => performance.timeOrigin + at)") / 1000 - began


def streaming(product, page):
    """From letting the engine go on, so the 10 ms at which it looks at its gate are counted too."""
    steps = [{"say": "Begun."}]
    for number in range(PORTIONS):
        steps += [{"wait": str(product.gate(number))}, {"say": f"Portion **{number}** of the reply."}]
    product.script({"steps": [*steps, {"wait": str(product.gate("never"))}]})
    go(page, "rooms/large")
    send(page, "@a write")
    page.locator(".live .prose p").wait_for()
    samples = [time_to_screen(product, page, n, ".live", f"Portion {n} ") for n in range(PORTIONS)]
    show_times("engine text to the screen", samples)


def panel(folder):
    """the panel in Chromium; ratios are to the room of 100 messages"""
    with Product(folder) as product, chromium() as browser:
        with stopped(product) as store:
            for room, size in SIZES.items():
                fill(store, room, size)
        page = browser.new_page(**DESK, locale="en-GB")
        page.add_init_script(PAINTED)
        for part in (first_visit, opening, streaming):
            part(product, page)

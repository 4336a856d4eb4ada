"""What a busy coordinator still does well: carrying streams, and stopping."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

from tests.bench.harness import PING_PONG, Product, show, show_times
from tests.bench.turns import many_pairs
from tests.support.stack import until

SECONDS = 10


def capacity(folder):
    """terminals that each stream 10 pieces a second, two to a room, with a panel open on each room"""
    for rooms in (25, 50, 75):
        _carry(folder / str(rooms), rooms)


def _carry(folder, rooms):
    with many_pairs(folder, rooms, 1) as product, ThreadPoolExecutor(rooms) as pool:
        product.script({"steps": [{"say": "Some more words of a long answer."}, {"pause": 0.1}] * 1200})
        product.make_rooms()
        heard = []

        def watch(room, panel):
            with panel.stream("GET", f"/api/panel/rooms/{room}/events") as response:
                for chunk in response.iter_raw():
                    heard.append(chunk.count(b"event: draft"))
                    if b'"archived":true' in chunk:
                        return

        watchers = [pool.submit(watch, room, product.panel()) for room in product.rooms]
        for room in product.rooms:
            product.say("@all write", room)
        until(lambda: sum(session["state"] == "busy" for session in product.sessions()) == 2 * rooms, 120)
        coordinator, count, began, posts = product.process("coordinator"), sum(heard), time.monotonic(), []
        coordinator.cpu_percent()
        while time.monotonic() < began + SECONDS:
            posts.append(product.request("POST", "rooms/pair0/messages", {"text": "a note"}))
            time.sleep(0.05)
        share, pace = coordinator.cpu_percent(), (sum(heard) - count) / (time.monotonic() - began)
        for room, watcher in zip(product.rooms, watchers, strict=True):
            product.call("PATCH", f"rooms/{room}", archived=True)
            watcher.result()
    show(f"{2 * rooms} terminals", f"{pace:.0f} pieces a second shown, {share:.0f}% of a core")
    show_times("  posting a message meanwhile", posts)


def stop(folder):
    """Stop for 12 engines, while 5 rooms rally and one file after another is uploaded and fetched"""
    for label, first in (("take 0.1 s for a turn", [{"pause": 0.1}]), ("answer at once", [])):
        answered, earliest, latest = zip(*_stops(folder / str(len(first)), first), strict=True)
        show(f"when those rooms' engines {label}", "")
        show_times("  until the Stop is committed and answered", answered)
        show_times("  until the first engine has read its interrupt", earliest)
        show_times("  until the last has", latest)


def _stops(folder, first):
    handles, pairs = [f"m{number}" for number in range(12)], range(5)
    projects = [*handles, *(f"{side}{number}" for number in pairs for side in "ab"), "reader"]
    with Product(folder, projects, witness=True) as product, ThreadPoolExecutor(1) as pool:
        product.script(
            *({**rule, "steps": [*first, *rule["steps"]]} for rule in PING_PONG),
            {"handle": "reader", "steps": []},
            {"steps": [{"wait": str(product.gate("never"))}]},
        )
        product.room("twelve", *handles, concurrency_cap=12)
        product.room("files", "reader")
        for number in pairs:
            product.pair(f"pair{number}", f"a{number}", f"b{number}")
            product.say("@a go", f"pair{number}")
        done = threading.Event()

        def load():
            while not done.is_set():
                body = repeat(b"x" * (1 << 20), 20)
                file = product.api.post("/api/rooms/files/files?name=load", content=body).json()
                product.ask("@reader a file", "files", files=[file["id"]])
                for kept in product.home.rglob(f"*{file['id']}"):
                    kept.unlink()
                for number in pairs:
                    product.call("POST", f"rooms/pair{number}/continue")

        loader = pool.submit(load)
        try:
            return [_one_stop(product) for _ in range(200)]
        finally:
            done.set()
            loader.result()


def _one_stop(product):
    runs, interrupts = product.folder / "witness.jsonl", product.folder / "witness.jsonl.interrupts"
    for file in (runs, interrupts):
        file.write_text("")
    product.say("@all work", "twelve")
    until(lambda: runs.read_text().count('"handle": "m') == 12, 120)
    began = time.monotonic()
    answered = product.request("POST", "rooms/twelve/stop")
    time.sleep(0.1)  # polling now would take a core from what is measured
    until(lambda: not product.get("rooms/twelve")["stopping"])
    times = [float(line) - began for line in interrupts.read_text().split()]
    assert len(times) == 12
    return answered, min(times), max(times)

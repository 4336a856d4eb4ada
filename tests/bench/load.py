"""What a busy coordinator still does well: carrying streams, and stopping."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

from tests.bench.harness import PING_PONG, Product, show, show_times
from tests.bench.turns import many_pairs
from tests.support.stack import until

SECONDS = 10
LONG_MESSAGE = ("Ask @nobody about **this** and `that`, as in [the notes](https://example.com).\n\n" * 3000)[
    :200_000
]


def capacity(folder):
    """terminals that each stream 10 pieces a second, two to a room, with a panel open on each room"""
    for rooms in (75, 150):
        _carry(folder / str(rooms), rooms)


def _carry(folder, rooms):
    with many_pairs(folder, rooms, 1) as product:
        start = [{"wait": str(product.gate("start"))}]
        product.script(
            {"steps": start + [{"say": "Some more words of a long answer."}, {"pause": 0.1}] * 400}
        )
        product.make_rooms()
        for count, room in enumerate(
            product.rooms, 1
        ):  # a few at a time, or the engines would start too slowly
            product.say("@all write", room)
            if count % 25 == 0:
                until(lambda: sum(each["state"] == "busy" for each in product.sessions()) == 2 * count, 120)  # noqa: B023
        with _open_panels(product) as drafts_so_far:
            product.gate("start").touch()
            time.sleep(3)
            coordinator, before, began, posts = (
                product.process("coordinator"),
                drafts_so_far(),
                time.monotonic(),
                [],
            )
            coordinator.cpu_percent()
            while time.monotonic() < began + SECONDS:
                posts.append(product.request("POST", "rooms/pair0/messages", {"text": "a note"}))
                time.sleep(0.05)
            share, pace = coordinator.cpu_percent(), (drafts_so_far() - before) / (time.monotonic() - began)
    show(
        f"{2 * rooms} terminals",
        f"each redrawn {pace / rooms / 2:.1f} times a second; {share:.0f}% of a core",
    )
    show_times("  posting a message meanwhile", posts)


@contextmanager
def _open_panels(product):
    """One on each room. They belong to several people, since one person's streams are limited."""
    streams, port = [], int(product.url.rpartition(":")[2])
    for first in range(0, len(product.rooms), 50):
        rooms = product.rooms[first : first + 50]
        product.staff(f"reader{first}", rooms=rooms)
        ((name, value),) = product.panel(f"reader{first}").cookies.items()
        streams += [(port, f"/api/panel/rooms/{room}/events", f"{name}={value}") for room in rooms]
    command = [sys.executable, Path(__file__).with_name("watchers.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as watchers:

        def answer(line):
            print(line, file=watchers.stdin, flush=True)
            return watchers.stdout.readline()

        assert answer(json.dumps(streams)) == "ready\n"
        yield lambda: int(answer(""))


def stop(folder):
    """Stop for 12 engines, while 5 rooms rally, files travel, and 200,000-character messages are parsed"""
    answered, earliest, latest = zip(*_stops(folder), strict=True)
    show_times("until the Stop is committed and answered", answered)
    show_times("until the first engine has read its interrupt", earliest)
    show_times("until the last has", latest)


def _stops(folder):
    handles, pairs = [f"m{number}" for number in range(12)], range(5)
    projects = [*handles, *(f"{side}{number}" for number in pairs for side in "ab"), "reader"]
    with Product(folder, projects, witness=True) as product, ThreadPoolExecutor(2) as pool:
        product.script(
            *PING_PONG,
            {"handle": "reader", "steps": []},
            {"steps": [{"wait": str(product.gate("never"))}]},
        )
        product.room("twelve", *handles, concurrency_cap=12)
        product.room("files", "reader")
        product.room("long", "reader")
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

        def post_long_messages():
            while not done.is_set():
                product.say(LONG_MESSAGE, "long")

        loaders = [pool.submit(load), pool.submit(post_long_messages)]
        try:
            return [_one_stop(product) for _ in range(200)]
        finally:
            done.set()
            for loader in loaders:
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

"""How long a turn takes, and how many there can be."""

import json
import subprocess
import time
import uuid
from itertools import pairwise

from tests.bench import floor
from tests.bench.harness import (
    PING_PONG,
    ROUNDS,
    Product,
    Release,
    interleaved,
    p50,
    peer,
    profiled,
    show,
    show_times,
)
from tests.support.model_api import ModelApi


def latency(folder):
    """from a posted message to a warm engine's stdin; ratios are to the last release"""
    with Product(folder / "now", witness=True) as product, Release(folder / "then", witness=True) as release:

        def posts(to):
            return lambda: [to.to_stdin("@a hello") for _ in range(65)][5:]

        samples = interleaved(ROUNDS, Otagh=posts(product), release=posts(release))
    for name, times in samples.items():
        show_times(name, times, samples["release"])


def one_room(folder):
    """a terminal-to-terminal turn, from one reply's commit to the next; ratios are to the floor"""
    with Product(folder / "now") as product, Release(folder / "then") as release:
        for each in (product, release):
            each.script(*PING_PONG)
            each.pair("pair", turns=300)
            each.rally("pair")
        with profiled(product, ROUNDS * 300):
            samples = interleaved(
                ROUNDS,
                floor=lambda: floor.turns(folder, 300),
                Otagh=lambda: product.rally("pair"),
                release=lambda: release.rally("pair"),
                AutoGen=lambda: [b - a for a, b in pairwise(peer("autogen_grpc", 1, 300)[0][10:])],
                LangGraph=lambda: peer("langgraph_sqlite", "delta", "sync", 100, 200),
            )
    for name, times in samples.items():
        show_times(name, times, samples["floor"])


def rate(conversations):
    """Turns a second, while all of the conversations are under way."""
    start, end = max(times[3] for times in conversations), min(times[-1] for times in conversations)
    return sum(start < at <= end for times in conversations for at in times) / (end - start)


def many_pairs(folder, count, turns, version=Product, **options):
    product = version(folder, [f"{side}{number}" for number in range(count) for side in "ab"], **options)
    product.rooms = [f"pair{number}" for number in range(count)]
    product.make_rooms = lambda: [product.pair(f"pair{n}", f"a{n}", f"b{n}", turns) for n in range(count)]
    return product


def rally_all(product):
    """Every pair plays one allowance. Returns the times of each one's replies."""
    before = {room: product.get(f"rooms/{room}")["seq"] for room in product.rooms}
    for room in product.rooms:
        product.request(
            "POST",
            *([f"rooms/{room}/continue"] if before[room] else [f"rooms/{room}/messages", {"text": "@a go"}]),
        )
    for room in product.rooms:
        product.rest(room)
    pages = [product.get(f"rooms/{room}/messages", after=before[room], limit=1000) for room in product.rooms]
    return [[message["at"] for message in page if message["kind"] == "terminal"] for page in pages]


def fifty_rooms(folder):
    """turns a second in 50 rooms at once, with engines that answer at once"""
    with (
        many_pairs(folder / "now", 50, 100) as product,
        many_pairs(folder / "then", 50, 100, Release) as release,
    ):
        for each in (product, release):
            each.script(*PING_PONG)
            each.make_rooms()
            rally_all(each)
        with profiled(product, 3 * 50 * 100):
            rates = interleaved(
                3,
                Otagh=lambda: rate(rally_all(product)),
                release=lambda: rate(rally_all(release)),
                DBOS=lambda: overall_rate(peer("dbos_sqlite", 50, 40)),
                AutoGen=lambda: rate(peer("autogen_grpc", 50, 100)),
            )
    for name, found in rates.items():
        show(name, f"{p50(found):.0f} a second; Otagh does {p50(rates['Otagh']) / p50(found):.2f}x that")


def overall_rate(conversations):
    """For a peer that finishes some conversations before it has begun the others."""
    times = sorted(at for conversation in conversations for at in conversation)
    return (len(times) - 1) / (times[-1] - times[0])


class TimedModel(ModelApi):
    def process_request(self, *request):
        self.asked_at.append(time.monotonic())
        super().process_request(*request)


def cold(folder):
    """a cold turn of the real Claude Code, to its first model request; ratios are to the bare binary"""
    with TimedModel(folder / "script.json") as model, Product(folder, model=model) as product:
        product.script({"handle": "b", "steps": [{"say": "@a look"}]})

        def bare():
            model.asked_at, began = [], time.monotonic()
            flags = "-p --input-format stream-json --output-format stream-json --verbose"
            flags += " --permission-mode bypassPermissions"
            prompt = json.dumps({"type": "user", "message": {"role": "user", "content": "hello"}})
            command = ["claude", *flags.split(), "--session-id", str(uuid.uuid4())]
            subprocess.run(
                command,
                input=prompt.encode(),
                env=product.env,
                cwd=product.project("a"),
                capture_output=True,
                check=True,
            )
            return model.asked_at[0] - began

        def ours(through_b):
            product.cli("member", "reset", "main", "a")
            product.cli("stop", "main", "a")
            model.asked_at, began = [], time.monotonic()
            product.say("@b ask a" if through_b else "@a hello")
            time.sleep(1)
            product.settle()
            if through_b:  # from the commit of b's reply
                began = product.messages(kind="terminal")[-2]["at"] - time.time() + time.monotonic()
            return model.asked_at[-1] - began

        bare()
        samples = interleaved(
            2 * ROUNDS, bare=bare, authorised=lambda: ours(False), consultative=lambda: ours(True)
        )
    for name, times in samples.items():
        show_times(name, times, samples["bare"])

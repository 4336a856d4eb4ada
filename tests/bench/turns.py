"""How long a turn takes, and how many there can be."""

import json
import subprocess
import threading
import time
import uuid
from itertools import pairwise, repeat

from tests.bench import floor
from tests.bench.harness import PING_PONG, ROUNDS, Product, interleaved, p50, peer, profiled, show, show_times
from tests.support.model_api import ModelApi
from tests.support.stack import until


def latency(folder):
    """from a posted message to a warm engine's stdin"""
    with Product(folder, witness=True) as product:
        show_times("Otagh", [product.to_stdin("@a hello") for _ in range(310)][10:])


def one_room(folder):
    """a terminal-to-terminal turn, from one reply's commit to the next; ratios are to the floor"""
    with Product(folder) as product:
        product.script(*PING_PONG)
        product.pair("pair", turns=300)
        product.rally("pair")
        with profiled(product, ROUNDS * 300):
            samples = interleaved(
                ROUNDS,
                floor=lambda: floor.turns(folder, 300),
                Otagh=lambda: product.rally("pair"),
                AutoGen=lambda: [b - a for a, b in pairwise(peer("autogen_grpc", 1, 300)[0][10:])],
            )
    for name, times in samples.items():
        show_times(name, times, samples["floor"])


def rate(conversations):
    """Turns a second, while all of the conversations are under way."""
    start, end = max(times[3] for times in conversations), min(times[-1] for times in conversations)
    return sum(start < at <= end for times in conversations for at in times) / (end - start)


def many_pairs(folder, count, turns, **options):
    product = Product(folder, [f"{side}{number}" for number in range(count) for side in "ab"], **options)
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
    with many_pairs(folder, 50, 100) as product:
        product.script(*PING_PONG)
        product.make_rooms()
        rally_all(product)
        with profiled(product, 3 * 50 * 100):
            rates = interleaved(
                3, Otagh=lambda: rate(rally_all(product)), AutoGen=lambda: rate(peer("autogen_grpc", 50, 100))
            )
    for name, found in rates.items():
        show(name, f"{p50(found):.0f} a second, {p50(found) / p50(rates['AutoGen']):.2f}x")


def capacity(folder):
    """the coordinator's CPU while terminals stream 10 pieces a second each, with a panel open on each room"""
    rooms, seconds = 50, 10
    with many_pairs(folder, rooms, 1) as product:
        pieces = [{"say": "Some more words of a long answer."}, {"pause": 0.1}] * 10 * (seconds + 30)
        product.script({"steps": pieces})
        product.make_rooms()
        heard, panel = [], product.panel()

        def watch(room):
            with panel.stream("GET", f"/api/panel/rooms/{room}/events") as response:
                for chunk in response.iter_raw():
                    heard.append(chunk.count(b"event: draft"))
                    if b'"archived":true' in chunk:
                        return

        watchers = [threading.Thread(target=watch, args=[room]) for room in product.rooms]
        for room, watcher in zip(product.rooms, watchers, strict=True):
            watcher.start()
            product.say("@all write", room)
        until(lambda: sum(session["state"] == "busy" for session in product.sessions()) == 2 * rooms, 120)
        coordinator, count = product.process("coordinator"), sum(heard)
        coordinator.cpu_percent()
        time.sleep(seconds)
        share, count = coordinator.cpu_percent(), sum(heard) - count
        for room, watcher in zip(product.rooms, watchers, strict=True):
            product.call("PATCH", f"rooms/{room}", archived=True)
            watcher.join()
    show(f"{2 * rooms} terminals, {count / seconds:.0f} pieces a second", f"{share:.0f}% of a core")


def stop(folder):
    """from Stop to the interrupt on the last of 12 engines' stdin, while 5 rooms rally and files are sent"""
    show_times("their engines take 0.1 s for a turn", _stops(folder / "busy", [{"pause": 0.1}]))
    show_times("their engines answer at once", _stops(folder / "saturated", []))


def _stops(folder, first):
    rally = [{**rule, "steps": [*first, *rule["steps"]]} for rule in PING_PONG]
    handles = [f"m{number}" for number in range(12)]
    with Product(
        folder, [*handles, *(f"{s}{n}" for n in range(5) for s in "ab"), "reader"], witness=True
    ) as product:
        product.script(
            *rally, {"handle": "reader", "steps": []}, {"steps": [{"wait": str(product.gate("never"))}]}
        )
        product.room("twelve", *handles, concurrency_cap=12)
        product.room("files", "reader")
        for number in range(5):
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
                for number in range(5):
                    product.call("POST", f"rooms/pair{number}/continue")

        def interrupts():
            lines = (product.folder / "witness.jsonl.interrupts").read_text().split()
            return len(lines) == 12 and max(map(float, lines))

        loader, samples = threading.Thread(target=load), []
        loader.start()
        try:
            for _ in range(200):
                for name in ("witness.jsonl", "witness.jsonl.interrupts"):
                    (product.folder / name).write_text("")
                product.say("@all work", "twelve")
                until(lambda: (product.folder / "witness.jsonl").read_text().count('"handle": "m') == 12, 120)
                began = time.monotonic()
                product.request("POST", "rooms/twelve/stop")
                time.sleep(0.1)
                samples.append(until(interrupts) - began)
                until(lambda: not product.get("rooms/twelve")["stopping"])
        finally:
            done.set()
            loader.join()
    return samples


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

"""What grows with history, and what does not."""

import json
import subprocess
import time
from contextlib import ExitStack
from urllib.parse import quote

from coordinator.scrubber import REST_FACTOR
from runner import bridge
from tests.bench.harness import (
    PING_PONG,
    ROUNDS,
    Product,
    fill,
    interleaved,
    peer,
    show,
    show_times,
    stopped,
)
from tests.support.stack import OTAGH, until


def history(folder):
    """a turn after 100 and after 10,000 messages; ratios are to Otagh at 10,000"""

    def langgraph(state, durability, turns):
        return lambda: peer("langgraph_sqlite", state, durability, 10_000, turns)

    with Product(folder) as product:
        product.script(*PING_PONG)
        with stopped(product) as store:
            for number in range(ROUNDS):
                fill(store, f"small{number}", 100, turn_cap=60, depth_cap=1000)
                fill(store, f"large{number}", 10_000, turn_cap=60, depth_cap=1000)
        small, large = (iter(f"{size}{number}" for number in range(ROUNDS)) for size in ("small", "large"))
        measures = {
            "Otagh at 100": lambda: product.rally(next(small)),
            "Otagh at 10,000": lambda: product.rally(next(large)),
            "LangGraph, its defaults": langgraph("messages", "async", 60),
            "LangGraph, waiting for each checkpoint": langgraph("messages", "sync", 20),
            "LangGraph, DeltaChannel": langgraph("delta", "async", 200),
            "LangGraph, DeltaChannel, waiting for each checkpoint": langgraph("delta", "sync", 200),
        }
        samples = interleaved(ROUNDS, **measures)
    for name, times in samples.items():
        show_times(name, times, samples["Otagh at 10,000"])


class Tools:
    """The room's tools as a terminal has them: through `otagh mcp`, in a turn that is held open."""

    def __init__(self, product, room, handle, stack):
        product.say(f"@{handle} hold", room)

        def environment():
            session = next((s for s in product.sessions() if (s["room"], s["handle"]) == (room, handle)), {})
            family = product.process("runner").children(recursive=True)
            found = [p.environ() for p in family if p.ppid() == session.get("pid")]
            return next((env for env in found if bridge.CREDENTIAL in env), None)

        self.env = until(environment)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.bridge = stack.enter_context(subprocess.Popen([*OTAGH, "mcp"], env=self.env, **pipes))
        self.use("members")

    @staticmethod
    def rule(product, handle):
        return {
            "handle": handle,
            "steps": [{"tool": "mcp__room__members"}, {"wait": str(product.gate("never"))}],
        }

    def use(self, name, /, **arguments):
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": name, "arguments": arguments},
        }
        began = time.perf_counter()
        self.bridge.stdin.write(json.dumps(call).encode() + b"\n")
        self.bridge.stdin.flush()
        answer = self.bridge.stdout.readline()
        took = time.perf_counter() - began
        assert not json.loads(answer)["result"].get("isError"), answer
        return took


def large_room(folder):
    """a room of 100,000 messages, with the ratio to one of 1,000"""
    with Product(folder, "abcd", witness=True) as product, ExitStack() as stack:
        product.script(Tools.rule(product, "b"))
        with stopped(product) as store:
            fill(store, "small", 1000)
            fill(store, "large", 100_000, [("a", "c"), ("b", "d")])
        tools = {room: Tools(product, room, "b", stack) for room in ("small", "large")}

        def search(words):
            return lambda room: product.request("GET", f"rooms/{room}/search?limit=30&q={quote(words)}")

        measures = {
            "a turn's start": lambda room: product.to_stdin("@a hello", room),
            "history, the latest 100": lambda room: tools[room].use("history", limit=100),
            "history, from the middle": lambda room: tools[room].use(
                "history", before=500 if room == "small" else 50_000
            ),
            "history, by a query": lambda room: tools[room].use("history", query="webhook خطا"),
            "search, a common word": search("order"),
            "search, three words": search("cart پرداخت deploy"),
            "search, a word that is nowhere": search("order zebra"),
        }
        for name, measure in measures.items():
            samples = interleaved(60, **{room: lambda room=room, run=measure: run(room) for room in tools})
            show_times(name, samples["large"], samples["small"])


def deletion(folder):
    """deleting one message, with the scrub of the whole database, for which every room waits"""
    for count in (1000, 100_000):
        with Product(folder / str(count)) as product:
            with stopped(product) as store:
                fill(store, "filled", count)
            product.request("GET", "rooms/filled/search?q=order")  # which completes the index
            times = []
            for seq in range(1, 4):
                began = time.perf_counter()
                product.call("DELETE", f"rooms/filled/messages/{seq}")
                times.append(time.perf_counter() - began)
                time.sleep(times[-1] * REST_FACTOR)
            size = (product.home / "otagh.db").stat().st_size >> 20
            show_times(f"among {count:,} messages, {size} MiB", times)


def restart(folder):
    """from starting the coordinator until its runner is connected, with 1,000 rooms and a million messages"""
    with Product(folder) as product:
        with stopped(product) as store:
            for number in range(1000):
                fill(store, f"room{number}", 1000)
        serving, connected = [], []
        for _ in range(ROUNDS):
            product.end("coordinator")
            began = time.perf_counter()
            product.start_coordinator()
            product.request("GET", "rooms/room500/messages")
            serving.append(time.perf_counter() - began)
            until(product.online)
            connected.append(time.perf_counter() - began)
        show_times("it answers", serving)
        show_times("its runner is back", connected)
        show("the database", f"{(product.home / 'otagh.db').stat().st_size >> 20} MiB")

"""What grows with history, and what does not."""

import itertools
import json
import random
import socket
import subprocess
import time
from contextlib import ExitStack
from urllib.parse import quote

from runner import bridge
from tests.bench.harness import (
    CODE,
    PING_PONG,
    ROUNDS,
    Product,
    fill,
    interleaved,
    p50,
    peer,
    prose,
    show,
    show_times,
    stopped,
)
from tests.support.stack import OTAGH, until


def history(folder):
    """a turn after 100 and after 10,000 messages; ratios are to Otagh at 10,000"""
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
            "LangGraph, default state, at 10,000": lambda: peer("langgraph_sqlite", "default", 10_000, 20),
            "LangGraph, DeltaChannel, at 10,000": lambda: peer("langgraph_sqlite", "delta", 10_000, 60),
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


def wide(folder):
    """the median ms of each interface: at the usual size, then at ten times it with 100 open streams"""
    usual, tenfold = (_everything(folder / str(scale), scale) for scale in (1, 10))
    for name in sorted(usual, key=tenfold.get, reverse=True):
        show(name, f"{usual[name] * 1000:8.1f} {tenfold[name] * 1000:8.1f}")


def _everything(folder, scale):
    """Usual: 10 rooms, one with 12 members and 2,000 messages; 5 staff; 20 tasks; 10 open streams."""
    handles, chance, fresh = [f"m{number}" for number in range(12)], random.Random(), itertools.count()
    with Product(folder, handles) as product, ExitStack() as stack:
        product.script(Tools.rule(product, "m11"), {"steps": [{"say": CODE}]})
        with stopped(product) as store:
            fill(store, "big", 2000 * scale, [(handle, handle) for handle in handles])
            for number in range(10 * scale - 1):
                fill(store, f"room{number}", 100, [("a", "m0"), ("b", "m1")])
        for number in range(5 * scale):
            product.call("POST", "staff", name=f"staff{number}", projects=handles)
        for _ in range(20 * scale):
            task = product.call(
                "POST", "projects/m1/tasks", title="a task", description=prose(chance), assign=False
            )["id"]
        for _ in range(10 * scale):
            stream = stack.enter_context(
                socket.create_connection(("127.0.0.1", int(product.url.rpartition(":")[2])))
            )
            token = product.api.headers["authorization"]
            head = f"GET /api/rooms/big/events HTTP/1.1\r\nhost: localhost\r\nauthorization: {token}"
            stream.sendall(f"{head}\r\n\r\n".encode())
        tools, turn = Tools(product, "big", "m11", stack), product.ask("@a hello", "room0")["id"]
        file = product.api.post("/api/rooms/big/files?name=a", content=bytes(scale << 20)).json()["id"]
        long = "\n\n".join(prose(chance) for _ in range(10 * scale))

        def route(method, path, body=None):
            return f"{method} /api/{path}".replace(turn, "ID").replace(task, "ID").replace(
                file, "ID"
            ), lambda: product.request(method, path, body() if callable(body) else body)

        def command(*words):
            def run():
                began = time.perf_counter()
                done = product.run(*words)
                assert done.returncode == 0, done.stderr
                return time.perf_counter() - began

            return f"otagh {' '.join(words)}".replace(turn, "ID").replace(task, "ID"), run

        reads = ["me", "staff", "tokens", "rooms", "usage", "projects", "runners", "actors"]
        reads += ["projects/m1/tasks", "projects/m1/secrets"]
        reads += [
            f"rooms/big{tail}"
            for tail in ("", "/messages", "/turns", "/cards", "/usage", "/export", "/search?q=order")
        ]
        reads += [f"rooms/big/files/{file}", f"turns/{turn}", f"tasks/{task}"]
        measures = [
            *(route("GET", path) for path in reads),
            route("POST", "rooms/big/messages", {"text": long}),
            route("POST", "rooms/big/preview", {"text": f"@m1 {long}"}),
            route("POST", "rooms/big/continue"),
            route("POST", "rooms/room1/stop"),
            route("POST", "rooms/room1/members/a/reset"),
            route("PATCH", "rooms/big", lambda: {"topic": f"topic {next(fresh)}"}),
            route("PATCH", "rooms/big/members/m2", lambda: {"role": f"role {next(fresh)}"}),
            route("PATCH", "staff/staff0", {"commands": True}),
            route("PUT", "projects/m1/secrets/KEY", {"value": "a secret value"}),
            route("POST", "projects/m2/tasks", {"title": "a task", "assign": False}),
            route(
                "POST",
                "rooms",
                lambda: {"name": f"new{next(fresh)}", "members": [{"project": each} for each in handles]},
            ),
            *(
                command(*line.split())
                for line in ("log big", "log big -n 20", "turns big", "cards big", "search big order")
            ),
            *(
                command(*line.split())
                for line in ("export big", "usage", "room list", "task list", "staff list", "actors")
            ),
            *(
                command(*line.split())
                for line in (
                    "project list",
                    "say big note",
                    "say big @m3 --wait",
                    "stop room1",
                    f"why {turn}",
                )
            ),
            ("tool members", lambda: tools.use("members")),
            ("tool history", lambda: tools.use("history")),
            ("tool history, by a query", lambda: tools.use("history", query="سفارش")),
            (
                "tool request_run",
                lambda: tools.use("request_run", tool="Bash", action="migrate", reason="needed"),
            ),
            ("tool propose_task", lambda: tools.use("propose_task", title="tidy", description=CODE)),
        ]
        return {name: p50([measure() for _ in range(5)]) for name, measure in measures}

"""Every interface, at the usual size and at ten times it."""

import itertools
import json
import random
import re
import selectors
import socket
import threading
import time
from contextlib import ExitStack

from coordinator.api.app import ROUTES
from tests.bench.harness import CODE, Product, fill, p50, prose, show, stopped
from tests.bench.panel import PAINTED, SWITCH
from tests.bench.sizes import Tools
from tests.panel.browser import DESK, chromium, go

HANDLES = [f"m{number}" for number in range(12)]
PASSWORD = "a long enough password"
COMMANDS = """
log big; log big -n 20; turns big; cards big; search big order; export big; usage; room list; room show big;
member list big; task list; staff list; token list; actors; project list; runner list; say big note;
say big @m3 --wait; chat m4 hello; stop room1; continue big; room set big --topic t; member reset room1 a;
task add m2 title --inbox; task result {task}; why {turn}; doctor; room create {name} --member m1;
staff add {name}; token create; signin; backup {folder}/{name}.tar; go {card}; no {card}; retry {failed}
"""
PAGES = {
    "rooms/big": "[data-seq]",
    "rooms/chat.m4": "[data-seq]",
    "needs": ".page .card",
    "inbox": ".row a",
    "tasks/m1": ".row a",
    "task/{task}": ".prose",
    "projects": ".abilities",
    "runners": ".gauge",
    "staff": ".row .quiet",
    "usage": ".chart",
    "account": ".choices",
}


def wide(folder):
    """the median ms of each interface, at the usual size and at ten times it; the slowest first"""
    usual, tenfold = (_everything(folder / str(scale), scale) for scale in (1, 10))
    for name in sorted(usual, key=tenfold.get, reverse=True):
        show(name, f"{usual[name] * 1000:8.1f} {tenfold[name] * 1000:8.1f}")
    timed = {name.partition("?")[0] for name in usual}
    show("not timed", ", ".join(sorted({f"{each.method} {each.path}" for each in ROUTES} - timed)))


def _everything(folder, scale):
    with Product(folder, HANDLES) as product, ExitStack() as stack:
        team = Team(product, scale, stack)
        measures = itertools.chain(team.routes(), team.commands(), team.room_tools(), team.pages())
        return {name: p50([measure() for _ in range(5)]) for name, measure in measures}


class Team:
    """Usual: 10 rooms, one with 12 members and 2,000 messages; 20 tasks; 5 staff, with 10 browsers open."""

    def __init__(self, product, scale, stack):
        self.product, self.fresh, chance = product, itertools.count(), random.Random()
        product.script(
            Tools.rule(product, "m11"),
            Tools.rule(product, "m0"),
            {"when": "> @a fail", "steps": [{"fail": "no"}]},
            {"steps": [{"say": CODE}, {"usage": {"input": 900, "cost": 0.01}}]},
        )
        with stopped(product) as store:
            fill(
                store,
                "big",
                2000 * scale,
                [(handle, handle) for handle in HANDLES],
                moderator="m0",
                full=True,
            )
            for number in range(10 * scale - 1):
                fill(store, f"room{number}", 100, [("a", "m5"), ("b", "m6")])
        for _ in range(20 * scale):
            self.task = self.new_task(prose(chance))
        self.long = "@m7 " + "\n\n".join(prose(chance) for _ in range(10 * scale))
        self.upload = bytes(scale << 20)
        self.file = product.api.post("/api/rooms/big/files?name=a", content=self.upload).json()["id"]
        self.tools, self.turn = Tools(product, "big", "m11", stack), self.failed_turn()
        self.chair, self.panel = Tools(product, "big", "m0", stack), product.panel()
        self._open_browsers([f"staff{number}" for number in range(5 * scale)], stack)

    def _open_browsers(self, staff, stack):
        """Each holds the panel's stream of the big room, which one thread reads for all."""
        streams, done = stack.enter_context(selectors.DefaultSelector()), threading.Event()
        for name in staff:
            self.product.staff(name, rooms=["big"])
        for name in staff * 2:
            ((cookie, value),) = self.product.panel(name).cookies.items()
            link = stack.enter_context(socket.create_connection(("127.0.0.1", self.panel.base_url.port)))
            head = f"GET /api/panel/rooms/big/events HTTP/1.1\r\nhost: localhost\r\ncookie: {cookie}={value}"
            link.sendall(f"{head}\r\n\r\n".encode())
            assert link.recv(12).endswith(b"200")
            streams.register(link, selectors.EVENT_READ)

        def read():
            while not done.is_set():
                for key, _ in streams.select(0.1):
                    assert key.fileobj.recv(1 << 20)

        (reader := threading.Thread(target=read)).start()
        stack.callback(reader.join)
        stack.callback(done.set)

    # What some requests use up

    def new_task(self, description=""):
        body = {"title": "a task", "description": description, "assign": False}
        return self.product.call("POST", "projects/m1/tasks", **body)["id"]

    def cancelled_task(self):
        self.product.call("POST", f"tasks/{(id := self.new_task())}/assign")
        self.product.api.post(f"/api/tasks/{id}/cancel")
        self.product.settle("tasks.m1")
        return id

    def failed_turn(self):
        return self.product.ask("@a fail", "room0")["id"]

    def run_card(self):
        self.tools.use("request_run", tool="Bash", action="migrate", reason="needed")
        return self.product.get("rooms/big/cards", limit=1)[0]["id"]

    def task_card(self):
        self.tools.use("propose_task", title="tidy", description=CODE)
        return self.product.get("rooms/big/cards", limit=1)[0]["id"]

    def name(self):
        return f"new{next(self.fresh)}"

    def routes(self):
        def ask(route, body=None, **given):
            """A body or a part of the path may be a function, which is called off the clock."""
            method, path = route.split()
            parts = {"room": "big", "project": "m1", "turn": self.turn, "task": self.task} | given

            def measure():
                found = {key: part() if callable(part) else part for key, part in parts.items()}
                url = re.sub(r"{(\w+)}", lambda part: found[part[1]], path)
                content = body() if callable(body) else body
                content = content if isinstance(content, bytes | None) else json.dumps(content)
                began = time.perf_counter()
                self.panel.request(method, url, content=content).raise_for_status()
                return time.perf_counter() - began

            return route, measure

        def member():
            self.product.call("POST", "rooms/room2/members", project="m8", handle=(handle := self.name()))
            return handle

        def secret():
            self.panel.put("/api/projects/m1/secrets/GONE", json={"value": "a secret value"})
            return "GONE"

        simple = (each.path for each in ROUTES if each.method == "GET" and not each.path.endswith("events"))
        for path in simple:
            if set(re.findall(r"{(\w+)", path)) <= {"room", "project", "turn", "task"}:
                yield ask(f"GET {path}{'?q=order' * path.endswith('search')}")
        room = "/api/rooms/{room}"
        members = [{"project": each} for each in HANDLES]
        yield from [
            ask(f"POST {room}/files?name=a", self.upload),
            ask(f"GET {room}/files/{{id}}", id=self.file),
            ask(f"POST {room}/messages", {"text": self.long}),
            ask(f"POST {room}/preview", {"text": self.long}),
            ask(f"POST {room}/continue"),
            ask(f"POST {room}/stop", room="room1"),
            ask(f"PATCH {room}", lambda: {"topic": self.name()}),
            ask(f"PUT {room}/full", {"on": True}),
            ask(f"POST {room}/members", lambda: {"project": "m8", "handle": self.name()}, room="room3"),
            ask(f"PATCH {room}/members/{{handle}}", lambda: {"role": self.name()}, handle="m2"),
            ask(f"POST {room}/members/{{handle}}/reset", handle="m2"),
            ask(f"DELETE {room}/members/{{handle}}", room="room2", handle=member),
            ask("PUT /api/rooms/{room}/read", {"seq": 1}),
            ask("POST /api/rooms", lambda: {"name": self.name(), "members": members}),
            ask("POST /api/turns/{turn}/retry", turn=self.failed_turn),
            ask("POST /api/panel/turns/{turn}/dismiss"),
            ask("POST /api/cards/{card}/go", card=self.run_card),
            ask("POST /api/cards/{card}/no", card=self.run_card),
            ask(
                "POST /api/cards/{card}/decision",
                {"choice": "record"},
                card=self.task_card,
            ),
            ask("POST /api/projects", lambda: {"name": self.name()}),
            ask("PATCH /api/projects/{project}", {"runner": "local"}),
            ask("PUT /api/projects/{project}/secrets/{name}", {"value": "a secret value"}, name="KEY"),
            ask("DELETE /api/projects/{project}/secrets/{name}", name=secret),
            ask("POST /api/projects/{project}/tasks", {"title": "a task", "assign": False}),
            ask("POST /api/tasks/{task}/assign", task=self.new_task),
            ask("POST /api/tasks/{task}/cancel", task=self.new_task),
            ask("POST /api/tasks/{task}/retry", task=self.cancelled_task),
            ask("POST /api/staff", lambda: {"name": self.name()}),
            ask("PATCH /api/staff/{name}", {"commands": True}, name="staff0"),
            ask("POST /api/staff/{name}/invitation", name="staff0"),
            ask(
                "DELETE /api/staff/{name}",
                name=lambda: self.product.call("POST", "staff", name=self.name())["name"],
            ),
            ask("POST /api/tokens", {"label": "a token"}),
            ask("DELETE /api/tokens/{id}", id=lambda: self.product.get("tokens")[-1]["id"]),
            ask("PUT /api/me/password", {"password": PASSWORD}),
            ask("POST /api/signin", {"name": "owner", "password": PASSWORD}),
            ask("POST /api/login", {"name": "owner", "password": PASSWORD, "label": "a laptop"}),
        ]

    def commands(self):
        for line in map(str.strip, COMMANDS.split(";")):

            def measure(line=line):
                made = {"card": self.run_card, "failed": self.failed_turn, "name": self.name}
                given = {key: make() for key, make in made.items() if f"{{{key}}}" in line}
                words = line.format(turn=self.turn, task=self.task, folder=self.product.folder, **given)
                began = time.perf_counter()
                done = self.product.run(*words.split())
                assert done.returncode == 0, done.stdout + done.stderr
                return time.perf_counter() - began

            yield f"otagh {line}", measure

    def room_tools(self):
        use = self.tools.use
        yield "tool members", lambda: use("members")
        yield "tool history", lambda: use("history")
        yield "tool history, by a query", lambda: use("history", query="سفارش")
        yield "tool request_run", lambda: use("request_run", tool="Bash", action="migrate", reason="needed")
        yield "tool propose_task", lambda: use("propose_task", title="tidy", description=CODE)
        yield "tool decide_run", lambda: self.chair.use("decide_run", card=self.run_card(), go=False)
        yield (
            "tool decide_task",
            lambda: self.chair.use("decide_task", card=self.task_card(), choice="record"),
        )

    def pages(self):
        with chromium() as browser:
            page = browser.new_page(**DESK, locale="en-GB")
            page.add_init_script(PAINTED)
            page.goto(self.product.sign_in_link())
            for place, sign in PAGES.items():

                def measure(place=place, sign=sign):
                    go(page, "nowhere")
                    time.sleep(0.3)
                    return page.evaluate(SWITCH, [place.format(task=self.task), f"main {sign}"]) / 1000

                yield f"page {place}", measure

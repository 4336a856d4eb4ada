"""The product under measurement, the data that it is given, and how figures are printed."""

import contextlib
import http.client
import io
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import psutil

from actors.calls import Call, FromPerson
from actors.records import Member, Message, Room, Tally
from actors.turn import Phase, Turn, Verdict
from coordinator.store.database import Database
from coordinator.store.store import Store
from tests.support.engines import scripted_command
from tests.support.stack import OTAGH, Stack, until

ROUNDS = 5
CHECKOUT = Path(__file__).parents[2]

PING_PONG = [{"handle": a, "steps": [{"say": f"@{b} over to you"}]} for a, b in ("ab", "ba")]


class Product(Stack):
    """Requests go through the standard library, which adds less of its own time than httpx."""

    python = sys.executable

    def __init__(self, folder, projects=("a", "b"), model=None, witness=False, **config):
        super().__init__(folder, projects, model, max_room_sessions=1000, **config)
        if not (witness or model):
            self.config["room_command"] = scripted_command(self.folder / "script.json")

    def spawn(self, role, *arguments, env=None):
        """In a session of its own, as a service is. Linux would otherwise schedule it as part of the load."""
        command = [self.python, *OTAGH[1:], *(arguments or [role])]
        with (self.folder / f"{role}.log").open("a") as log:
            self.processes[role] = subprocess.Popen(
                command, env=env or self.env, stdout=log, stderr=log, start_new_session=True
            )
        return self.processes[role]

    def start_coordinator(self):
        super().start_coordinator()
        self.connection = None

    def close(self):
        with contextlib.redirect_stdout(io.StringIO()):
            super().close()

    def request(self, method, route, body=None):
        """Returns the seconds that it took."""
        self.connection = self.connection or http.client.HTTPConnection(self.url.removeprefix("http://"))
        data = None if body is None else json.dumps(body).encode()
        began = time.perf_counter()
        self.connection.request(
            method, f"/api/{route}", data, {"authorization": self.api.headers["authorization"]}
        )
        response = self.connection.getresponse()
        content = response.read()
        assert response.status < 400, (route, content)
        return time.perf_counter() - began

    def pair(self, room, a="a", b="b", turns=1000):
        """A room whose two terminals answer each other until the brake holds them."""
        members = [{"handle": "a", "project": a}, {"handle": "b", "project": b}]
        self.call("POST", "rooms", name=room, members=members, turn_cap=turns, depth_cap=1000)

    def rest(self, room):
        """Wait until the room's last turn is held, asking rarely so as not to load the coordinator."""
        while self.get(f"rooms/{room}/turns", limit=1)[-1]["state"] != "held":
            time.sleep(0.25)

    def rally(self, room):
        """The seconds from each reply's commit to the next, in one allowance of a `pair`."""
        before = self.get(f"rooms/{room}")["seq"]
        if not self.call("POST", f"rooms/{room}/continue")["released"]:
            self.say("@a begin", room)
        self.rest(room)
        replies = self.get(f"rooms/{room}/messages", after=before, limit=1000)
        times = [message["at"] for message in replies if message["kind"] == "terminal"]
        return [later - earlier for earlier, later in pairwise(times[5:])]

    def to_stdin(self, text, room="main"):
        """The seconds from just before a message is posted until its engine has read the prompt."""
        witness = self.folder / "witness.jsonl"
        witness.write_text("")
        began = time.monotonic()
        self.request("POST", f"rooms/{room}/messages", {"text": text})
        time.sleep(0.02)  # polling now would take a core from what is measured
        (run,) = until(self.runs)
        until(lambda: self.get(f"rooms/{room}/turns", limit=1)[-1]["state"] == "done")
        return run["time"] - began

    def process(self, role):
        return psutil.Process(self.processes[role].pid)


class Release(Product):
    """The last release. It drives the same scripted engine as this checkout does."""

    python = CHECKOUT / ".venv/release/bin/python"


def peer(name, *arguments):
    """What a script of tests/bench/peers prints, run in the peers' own environment."""
    command = [
        CHECKOUT / ".venv/peers/bin/python",
        CHECKOUT / f"tests/bench/peers/{name}.py",
        *map(str, arguments),
    ]
    env = {**os.environ, "LANGSMITH_TRACING": "false", "GRPC_VERBOSITY": "NONE"}
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=env, check=True).stdout)


WORDS = re.findall(
    r"\S+",
    "the order cart fails when payment webhook retries test deploy index cache "
    "سفارش پرداخت خطا سبد خرید انبار می‌شود کاربر",
)
CODE = (
    "```python\n"
    + "def total(order):\n    return sum(line.price * line.count for line in order.lines)\n" * 20
    + "```"
)


def prose(chance):
    """English and Persian, with a rare word of its own; one in twenty has 40 lines of code."""
    words = [*chance.choices(WORDS, k=chance.randint(4, 40)), f"w{chance.randrange(10**6)}"]
    return " ".join(words) + (f"\n\n{CODE}" if chance.random() < 0.05 else "")


@contextlib.contextmanager
def stopped(product):
    """The store of a product whose coordinator is stopped meanwhile."""
    product.end("coordinator")
    with contextlib.closing(Database(product.home / "otagh.db")) as database:
        yield Store(database)
    product.start_coordinator()
    until(product.online)


def fill(store, name, messages, members=(("a", "a"), ("b", "b")), **settings):
    """A room with a past: two messages in three are replies, with their turns. All of it is seen."""
    chance = random.Random()
    records = [Room(name=name, title=name, **settings), Tally(room=name, seq=messages, rev=messages)]
    records += [
        Member(
            room=name,
            handle=handle,
            project=project,
            session=f"00000000-0000-4000-8000-{chance.getrandbits(48):012x}",
            cursor=messages,
        )
        for handle, project in members
    ]
    for seq in range(1, messages + 1):
        said = {"room": name, "seq": seq, "at": time.time(), "text": prose(chance)}
        if seq % 3 == 1:
            call = Call(seq=seq, at=0, origin=FromPerson("owner"), chain=f"{name}/{seq}", starter="owner")
            records.append(Message(kind="human", author="owner", authority="owner", chain=call.chain, **said))
        else:
            (handle, project), id = chance.choice(members), f"0{name}{seq:09}"
            records.append(Message(kind="terminal", author=handle, chain=call.chain, turn=id, **said))
            turn = {"id": id, "room": name, "member": handle, "project": project, "created": 0, "reply": seq}
            verdict = Verdict(call, "authorised", "owner")
            records.append(Turn(calls=[call], verdict=verdict, phase=Phase.DONE, rev=seq, **turn))
        if len(records) >= 5000 or seq == messages:
            store.commit(records)
            records = []
    store.commit(records)
    store.search(name, "order", None, 1)  # so that the index is whole, as it is in a room that grew


def interleaved(rounds, **measures):
    """Each measure's samples, from rounds in which every one runs once."""
    samples = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            found = measure()
            samples[name] += found if isinstance(found, list) else [found]
    return samples


@contextlib.contextmanager
def profiled(product, turns):
    """Shows what each part spends on one of so many turns."""
    parts = {role: [product.process(role)] for role in ("coordinator", "runner")}
    parts["engines"] = parts["runner"][0].children(recursive=True)

    def spent(group):
        statuses = [file for each in group for file in Path(f"/proc/{each.pid}/task").glob("*/status")]
        counts = (re.findall(r"ctxt_switches:\s*(\d+)", file.read_text()) for file in statuses)
        user, kernel = (1000 * sum(each.cpu_times()[column] for each in group) for column in (0, 1))
        return user, kernel, sum(int(count) for pair in counts for count in pair)

    before = {role: spent(group) for role, group in parts.items()}
    yield
    for role, group in parts.items():
        user, kernel, switches = ((b - a) / turns for a, b in zip(before[role], spent(group), strict=True))
        show(f"for each turn: {role}", f"{user:.2f} ms user, {kernel:.2f} ms kernel, {switches:.0f} switches")


def p50(samples):
    return statistics.median(samples)


def p99(samples):
    return sorted(samples)[int(len(samples) * 0.99)]


def show(label, figure):
    print(f"  {label:58} {figure}", flush=True)


def show_times(label, samples, base=None):
    """With the ratio of the medians, if other samples are given."""
    tail = f", p99 {p99(samples) * 1000:.2f} ms" if len(samples) >= 100 else ""
    ratio = f", {p50(samples) / p50(base):.2f}x" if base else ""
    show(label, f"p50 {p50(samples) * 1000:.2f} ms{tail}{ratio} (n={len(samples)})")

"""Tokens, start-up time, memory and idle CPU."""

import json
import re
import shutil
import subprocess
import time
from collections import Counter
from contextlib import ExitStack

from actors.records import Runner
from actors.room.settings import TEMPLATE
from protocol.home import Home
from protocol.identity import Identity
from protocol.link import new_keys
from tests.bench.harness import Product, fill, interleaved, peer, show, show_times, stopped
from tests.bench.sizes import Tools
from tests.support.model_api import ModelApi
from tests.support.stack import OTAGH, until


def prompt(folder):
    """what the real Claude Code sends to the model for us, in a chain of a moderator and two members"""
    with ModelApi(folder / "script.json") as model, Product(folder, ("lead", "api", "web"), model) as product:
        product.call("PATCH", "rooms/main", moderator="lead")
        product.script(
            {"handle": "lead", "steps": [{"say": "@api @web report"}]}, {"steps": [{"say": "@lead done"}]}
        )
        for _ in range(3):
            product.ask("carry on")
        turns = [turn for turn in product.turns() if turn["started"]]
        last = {request.handle: request for request in model.requests}
    briefs = [
        last[handle].system[last[handle].system.index(f"You are @{handle},") :] for handle in ("api", "lead")
    ]
    *_, header, _, closing = last["api"].prompt.splitlines()
    member, moderator, rules, label, ending = peer("tokens", *briefs, TEMPLATE, f"{header}\n> \n", closing)
    given = Counter(
        (handle, seq)
        for handle, r in last.items()
        for seq in re.findall(r"^\[#(\d+) ", "\n".join(r.prompts), re.M)
    )
    show(
        "model requests beyond one for each turn", f"{len(model.requests) - len(turns)} in {len(turns)} turns"
    )
    show(
        "messages given to a terminal twice", f"{sum(count > 1 for count in given.values())} of {len(given)}"
    )
    show("standing tokens", f"member {member}, moderator {moderator}, of which the room's rules {rules}")
    show("tokens for a one-line message, and for a turn", f"{label}, {ending}")


def start(folder):
    """whole processes; ratios are to a bare Python"""
    with Product(folder) as product, ExitStack() as stack:
        product.script(Tools.rule(product, "a"))
        tools = Tools(product, "main", "a", stack)

        def whole(*command):
            began = time.perf_counter()
            subprocess.run(command, env=product.env, capture_output=True, check=True)
            return time.perf_counter() - began

        def first_answer():
            hello = {
                "jsonrpc": "2.0",
                "id": 1,
                "method": "initialize",
                "params": {"protocolVersion": "2025-06-18"},
            }
            began = time.perf_counter()
            with subprocess.Popen(
                [*OTAGH, "mcp"], env=tools.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            ) as mcp:
                mcp.stdin.write(json.dumps(hello).encode() + b"\n")
                mcp.stdin.flush()
                assert b"serverInfo" in mcp.stdout.readline()
                return time.perf_counter() - began

        measures = {
            "python": lambda: whole(OTAGH[0], "-I", "-c", ""),
            "otagh say": lambda: whole(
                shutil.which("otagh", path=product.env["PATH"]), "say", "main", "a note"
            ),
            "otagh mcp, to its first answer": first_answer,
        }
        samples = interleaved(30, **measures)
    for name, times in samples.items():
        show_times(name, times, samples["python"])


def memory(folder):
    """resident memory at rest, after a turn in each of 6 sessions"""
    with Product(folder, "abcdef") as product:
        product.script({"steps": [{"tool": "mcp__room__members"}, {"say": "done"}]})
        runner = product.process("runner")
        before = runner.memory_full_info()
        product.ask("@all hello")
        engines = {session["pid"] for session in product.sessions()}
        ours = [
            each.memory_full_info() for each in runner.children(recursive=True) if each.pid not in engines
        ]
        after = runner.memory_full_info()
        show("coordinator", f"{product.process('coordinator').memory_info().rss / 1e6:.1f} MB")
        show("runner, with no session", f"{before.rss / 1e6:.1f} MB")
        rss, uss = (
            (sum(getattr(each, kind) for each in [after, *ours]) - getattr(before, kind)) / 6e6
            for kind in ("rss", "uss")
        )
        show(
            "a session's keeper, bridge and share of the runner",
            f"{rss:.1f} MB, of which {uss:.1f} not shared",
        )


def idle(folder):
    """the coordinator's CPU over 30 s, with 1,000 rooms loaded and 50 runners connected"""
    with Product(folder) as product:
        local, others = (
            Identity.load(Home(product.home)),
            {f"runner{number}": new_keys() for number in range(49)},
        )
        with stopped(product) as store:
            store.commit([Runner(name=name, key=keys[0]) for name, keys in others.items()])
            for number in range(1000):
                fill(store, f"room{number}", 3)
        for name, keys in others.items():
            home = Home(folder / name)
            Identity(name, local.address, local.coordinator_key, *keys).save(home)
            home.runner_config.write_text("")
            product.spawn(name, "runner", env=product.env | {"OTAGH_HOME": str(home.root)})
        until(lambda: sum(runner["online"] for runner in product.get("runners")) == 50, 120)
        coordinator = product.process("coordinator")
        product.say("a note")
        threads_with_one_room = coordinator.num_threads()
        for number in range(1000):
            product.say("a note", f"room{number}")
        show("threads", f"{coordinator.num_threads()}, against {threads_with_one_room} with one room")
        time.sleep(2)
        before = sum(coordinator.cpu_times()[:2])
        time.sleep(30)
        show("CPU", f"{(sum(coordinator.cpu_times()[:2]) - before) / 30:.2%} of a core")
        show("memory", f"{coordinator.memory_info().rss / 1e6:.0f} MB")

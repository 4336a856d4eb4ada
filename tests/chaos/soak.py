"""Rooms and sessions come and go for 20 minutes. Fails unless memory, threads and descriptors stay flat.

python -m tests.chaos.soak [--minutes N]
"""

import argparse
import contextlib
import io
import itertools
import sys
import tempfile
import time
from collections import deque
from statistics import median
from typing import NamedTuple

import psutil

from actors.room.actor import IDLE
from tests.support.events import events
from tests.support.stack import Stack, until

PACE = 6  # seconds between two new rooms
WARM = IDLE + 120  # by now rooms unload as fast as they come
ROLES = ("coordinator", "runner")


class Sample(NamedTuple):
    mib: float
    threads: int
    descriptors: int


SLACK = Sample(mib=4, threads=2, descriptors=4)

SCRIPT = [
    {"handle": "api", "when": r"> @api confer", "steps": [{"say": "@web your view?"}]},
    {"when": r"> @\w+ look back", "steps": [{"tool": "mcp__room__history"}, {"say": "Read."}]},
    {"when": r"> @\w+ crash", "steps": [{"say": "Half"}, {"misbehave": "crash"}]},
    {"when": r"> @\w+ hang", "steps": [{"say": "Half"}, {"misbehave": "hang"}]},
    {"steps": [{"say": "A reply of ordinary length. " * 40}]},
]


def ask(stack, text, room, **draft):
    stack.say(text, room, **draft)
    until(lambda: all(t["ended"] for t in stack.get(f"rooms/{room}/turns", limit=5)), 120)


def visit(stack, number):
    """One room's whole life. Each ends in its own way: archived, stopped, failed, or just left."""
    room = stack.room(f"r{number}", "api", "web")["name"]
    with events(stack.api, room) as stream:
        next(stream)
        file = stack.api.post(f"/api/rooms/{room}/files?name=a.png", content=b"x" * 300_000).json()
        ask(stack, "@api confer", room, files=[file["id"]])
    ask(stack, "@api look back", room)
    match number % 5:
        case 0:
            stack.call("PATCH", f"rooms/{room}", archived=True)
        case 1:
            stack.say("@api hang", room)
            stack.call("POST", f"rooms/{room}/stop")
        case 2:
            ask(stack, "@api crash", room)
        case 3:
            stack.call("POST", f"rooms/{room}/members/api/reset")
            stack.call("POST", "projects/web/tasks", title="tidy")
    for _ in range(10):  # and one room that never unloads, whose history only grows
        ask(stack, "@db " + "a message of ordinary length " * 10, "main")
    stack.get("rooms/main/search", q="ordinary")


def rest(stack):
    """Samples are taken with one session alive, the one in `main`, so that they can be compared."""
    until(lambda: all(session["room"] == "main" for session in stack.sessions()), 120)


def sample(stack):
    actors, samples = stack.get("actors"), {}
    for role in ROLES:
        process = psutil.Process(stack.processes[role].pid)
        samples[role] = Sample(process.memory_info().rss / 2**20, process.num_threads(), process.num_fds())
    return samples, sum(actor["kind"] == "room" and actor["name"][0] == "r" for actor in actors)


def growth(samples):
    """The first third against the last, as lines to print and the faults among them."""
    third = max(1, len(samples) // 3)
    lines, faults = [], []
    for role, field in itertools.product(ROLES, Sample._fields):
        early, late = (
            median(getattr(each[role], field) for each in part)
            for part in (samples[:third], samples[-third:])
        )
        lines.append(f"{role} {field}: {early:.1f} -> {late:.1f}")
        if late > early + getattr(SLACK, field):
            faults.append(lines[-1])
    return lines, faults


def soak(stack, seconds):
    stack.script(*SCRIPT)
    began, recent, samples, faults = time.monotonic(), deque(), [], []
    for number in itertools.count():
        if (now := time.monotonic()) > began + seconds:
            break
        visit(stack, number)
        recent.append(time.monotonic())
        while recent[0] < now - IDLE - 60:
            recent.popleft()
        rest(stack)
        taken, rooms = sample(stack)
        if rooms > len(recent):
            faults.append(f"{rooms} rooms are loaded, and only {len(recent)} were used lately")
        if now > began + WARM:
            samples.append(taken)
        if number % 10 == 0:
            shown = "; ".join(
                f"{role} {s.mib:.1f} MiB, {s.threads}+ threads, {s.descriptors} fds"
                for role, s in taken.items()
            )
            print(f"{now - began:5.0f} s, {rooms} rooms loaded: {shown}", flush=True)
        time.sleep(max(0, now + PACE - time.monotonic()))
    lines, grown = growth(samples)
    print(f"{number} rooms, {sum(day['turns'] for day in stack.get('usage'))} turns", *lines, sep="\n")
    return faults + grown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    seconds = parser.parse_args().minutes * 60
    if seconds < WARM + 120:
        parser.error(f"the first {WARM // 60} minutes only warm up: give at least {WARM // 60 + 2}")
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder, ("api", "web", "db"), room_idle_seconds=2).__enter__()
        try:
            faults = soak(stack, seconds)
            faults += [
                f"the {role} logged an exception" for role in ROLES if "Traceback" in stack.log_of(role)
            ]
        finally:
            with contextlib.redirect_stdout(io.StringIO()) as logs:
                stack.close()
    sys.exit("\n".join([logs.getvalue(), "FAILED", *faults]) if faults else print("flat"))


if __name__ == "__main__":
    main()

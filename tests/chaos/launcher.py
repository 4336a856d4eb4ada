"""Runs `otagh` with a trap in its actors: launcher.py TRAP ARGUMENT...

The file TRAP holds an id, a kind of message or `any`, and a number N. While such messages are handled, the
Nth call of a function of the actors' own logic raises, wherever in a handler that is. Each id raises once.

The file beside it, TRAP.clock, holds the seconds by which this process's wall clock is ahead, as a double.
"""

import itertools
import mmap
import re
import sys
import time
from pathlib import Path

LOGIC = re.compile(r"/actors/(room/|session/|rules/|chain|workspace|grants)|/runner/files")

trap = Path(sys.argv.pop(1))
with Path(f"{trap}.clock").open("r+b") as clock:
    ahead, true_time = memoryview(mmap.mmap(clock.fileno(), 8)).cast("d"), time.time
time.time = lambda: true_time() + ahead[0]

# These come after the new clock, because the product keeps `time.time` in default arguments.
from actors.actor import Actor  # noqa: E402
from otagh.__main__ import main  # noqa: E402

receive = Actor.on_receive
counters = {}


def trapped(actor, message):
    try:
        id, kind, calls = trap.read_text().split()
    except FileNotFoundError:
        return receive(actor, message)
    counter, inner = counters.setdefault(id, itertools.count(1)), message
    while hasattr(inner, "message"):
        inner = inner.message

    def count(frame, *_):
        code = frame.f_code
        if LOGIC.search(code.co_filename) and code.co_name[0] != "<" and next(counter) == int(calls):
            raise RuntimeError(f"planted {id} in {code.co_qualname}, handling {type(inner).__name__}")

    sys.settrace(count if kind in ("any", type(inner).__name__) else None)
    try:
        return receive(actor, message)
    finally:
        sys.settrace(None)


Actor.on_receive = trapped
main()

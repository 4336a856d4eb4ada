"""Runs `otagh` with a trap in its actors: launcher.py TRAP ARGUMENT...

The file TRAP holds a kind of message, or `any`, and a number N. While such messages are handled, the Nth call
of a function of the actors' own logic raises, wherever in a handler that is.
"""

import os
import re
import sys
import threading
from pathlib import Path

from actors.actor import Actor
from otagh.__main__ import main

LOGIC = re.compile(r"/actors/(room/|session/|rules/|chain|project|grants)|/runner/files")

trap = Path(sys.argv.pop(1))
receive = Actor.on_receive
taking = threading.Lock()


def take(message):
    while hasattr(message, "message"):
        message = message.message
    with taking:
        kind, calls = trap.read_text().split() if trap.exists() else (None, None)
        if kind not in ("any", type(message).__name__):
            return None, None
        trap.unlink()
        return kind, int(calls)


def trapped(actor, message):
    kind, left = take(message)
    if not kind:
        return receive(actor, message)

    def count(frame, *_):
        nonlocal left
        code = frame.f_code
        if LOGIC.search(code.co_filename) and code.co_name[0] != "<" and (left := left - 1) == 0:
            raise RuntimeError(f"planted in {code.co_qualname}, handling {kind}")

    sys.settrace(count)
    try:
        return receive(actor, message)
    finally:
        sys.settrace(None)
        if left > 0:  # what is left of the count is for the next message, whichever actor gets it
            with taking:
                draft = trap.with_suffix(f".{os.getpid()}")
                draft.write_text(f"{kind} {left}")
                draft.replace(trap)


Actor.on_receive = trapped
main()

"""Ways to be a bad engine."""

import json
import os
import signal
import sys
import time

from runner.engines.scripted.wire import Wire


def misbehave(how: str, wire: Wire) -> None:
    """Never returns."""
    match how:
        case "crash":
            wire.flush()
            sys.exit("scripted crash")
        case "half-line":
            wire.flush(b'{"type":"assistant","mess')
            sys.exit(1)
        case "broken-json":
            wire.flush(b'{"type":"assistant",,}\n')
        case "long-line":
            wire.flush(b'{"type":"padding","numbers":[' + b"1," * 25_000_000 + b"1]}\n")
        case "flood":
            event = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "flood " * 10}}
            lines = (json.dumps({"type": "stream_event", "event": event}) + "\n").encode() * 1000
            while True:
                wire.flush(lines)
        case "stubborn":
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            if os.fork():
                wire.flush()
            else:
                os.setsid()
        case "hang":
            wire.flush()
        case _:
            sys.exit(f"unknown way to misbehave: {how}")
    while True:
        time.sleep(3600)

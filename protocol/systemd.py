"""What a daemon tells systemd. Outside a unit all of this does nothing."""

import asyncio
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from protocol.errors import Refusal

log = logging.getLogger(__name__)


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as manager:
                manager.sendto(
                    "\n".join(lines).encode(), "\0" + address[1:] if address[0] == "@" else address
                )
        except OSError as error:
            log.warning("cannot tell systemd %s: %s", lines[0], error)


@contextmanager
def reloading() -> Iterator[None]:
    """The block must refuse before it changes anything."""
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
    try:
        yield
    except Refusal as refusal:
        log.error("keeping the old config: %s", refusal)
        notify("READY=1", "STATUS=running on the old config: the new one is bad, and the log says why")
    else:
        log.info("reloaded the config")
        notify("READY=1", "STATUS=")


@contextmanager
def watchdog(stuck: Callable[[float], list[str]]) -> Iterator[None]:
    """Answer systemd's watchdog for as long as the running loop turns, and no actor is stuck.

    `stuck` names the actors that have been at one message for longer than so many seconds.
    """
    ours = os.environ.get("WATCHDOG_PID") in (None, str(os.getpid()))
    period = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 if ours else 0
    loop, ended = asyncio.get_running_loop(), threading.Event()

    def watch() -> None:
        while not ended.wait(period / 4):
            if actors := stuck(period / 2):
                log.error("not answering the watchdog, since these are stuck: %s", ", ".join(actors))
            else:
                loop.call_soon_threadsafe(notify, "WATCHDOG=1")

    if period:
        threading.Thread(target=watch, name="watchdog", daemon=True).start()
    try:
        yield
    finally:
        ended.set()

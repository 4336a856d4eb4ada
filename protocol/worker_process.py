"""A second process for long work in pure Python, such as parsing a large text.

A thread would not do. It would hold the interpreter's lock, for which the loop would wait again and again.
"""

import atexit
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from functools import cache
from typing import TypeVar

T = TypeVar("T")

LONG_TEXT = 4000  # characters, past which parsing a text is worth the trip to another process


def in_worker_process(function: Callable[..., T], *arguments: object) -> T:
    """This waits for the result, so call it from a worker thread. The process starts at its first use."""
    try:
        return _workers().submit(function, *arguments).result()
    except BrokenExecutor:  # a worker was killed
        _workers.cache_clear()
        return _workers().submit(function, *arguments).result()


@cache
def _workers() -> Executor:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    workers = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), _prepare_worker)
    atexit.register(workers.shutdown)
    return workers


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the daemon, which ends its workers itself
    os.nice(5)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)

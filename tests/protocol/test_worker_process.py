import os
import signal
import subprocess
import sys

import psutil

from tests.support.hub import all_gone, until

PARENT = """
import os, sys
from protocol.worker_process import in_worker_process
for _ in sys.stdin:
    print(in_worker_process(os.getpid), flush=True)
"""


def test_a_killed_worker_is_replaced_and_none_outlives_a_killed_daemon():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PARENT], text=True, **pipes) as parent:

        def worker():
            print(file=parent.stdin, flush=True)
            return int(parent.stdout.readline())

        first = worker()
        os.kill(first, signal.SIGKILL)
        assert worker() not in (first, parent.pid)
        children = psutil.Process(parent.pid).children()
        parent.kill()
    assert until(lambda: all_gone(children))

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.engines import wait_for

pytestmark = pytest.mark.rule("no-orphans")

# Each prints its id: a plain child, one in its own session, an orphan with no environment, and the engine.
TREE = """
trap '' TERM
sleep 600 & echo $!
setsid sleep 600 & echo $!
(env -i setsid sleep 600 & echo $!)
echo $$
"""
RUNNER = """
import asyncio, os, signal, sys
from pathlib import Path
from runner.engines.process import Process, ProcessCommand

class Echo:
    def prepare(self): return ProcessCommand(["sh", "-c", sys.argv[1]], Path("/"), {"PATH": "/usr/bin:/bin"})
    def on_start(self): pass
    def on_lines(self, lines): os.write(1, b"\\n".join(lines) + b"\\n")
    def on_end(self, end): print(end.describe(), flush=True)

async def main():
    process = Process(Echo())
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, process.write, b"still here\\n")
    process.start()
    await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.fixture
def run():
    runners = []

    def start(engine):
        command = [sys.executable, "-I", "-c", RUNNER, engine]
        runners.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True))
        return runners[-1]

    yield start
    for runner in runners:
        with runner:
            runner.kill()


def pids(runner, count):
    return [int(runner.stdout.readline()) for _ in range(count)]


def test_nothing_survives_a_runner_that_is_killed(run):
    runner = run(TREE + "exec sleep 600")
    tree = pids(runner, 4)
    assert all(map(psutil.pid_exists, tree))
    runner.kill()
    wait_for(lambda: not any(map(psutil.pid_exists, tree)))


def test_what_an_engine_leaves_is_gone_before_its_end_is_reported(run):
    runner = run(TREE + "echo goodbye >&2; exit 3")
    tree = pids(runner, 4)
    assert runner.stdout.readline() == "the engine exited with code 3: goodbye\n"
    assert not any(map(psutil.pid_exists, tree))


def test_a_keeper_that_is_told_to_end_sends_term_first(run):
    runner = run("trap 'exit 7' TERM; echo $PPID; sleep 600 & wait")
    os.kill(pids(runner, 1)[0], signal.SIGTERM)
    assert runner.stdout.readline() == "the engine exited with code 7\n"


def test_ctrl_c_reaches_only_the_runner(run):
    runner = run("echo $$; exec cat")
    pids(runner, 1)
    os.killpg(runner.pid, signal.SIGINT)
    assert runner.stdout.readline() == "still here\n"

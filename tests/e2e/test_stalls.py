"""A room stands still for a while, as it waits for a slow job."""

import contextlib
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.stack import Stack, until

LONG_TEXT = "Write to me@example.org. " * 200

IMPATIENT_COORDINATOR = """
import asyncio
from actors.room.commands import Recheck
from coordinator.core import Core
from otagh.__main__ import main

ask = Core.ask
Core.ask = lambda core, room, message: asyncio.wait_for(
    ask(core, room, message), 0.1 if type(message) is Recheck else None
)
main()
"""


class ImpatientStack(Stack):
    """Its coordinator soon gives up waiting for a room to answer a `Recheck`."""

    def spawn(self, role):
        if role != "coordinator":
            return super().spawn(role)
        with (self.folder / f"{role}.log").open("a") as log:
            command = [sys.executable, "-I", "-c", IMPATIENT_COORDINATOR, role]
            self.processes[role] = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        return self.processes[role]


@contextlib.contextmanager
def main_waits_for_a_parse(stack):
    stack.call("POST", "rooms/main/preview", text=LONG_TEXT)  # this starts a worker process
    workers = psutil.Process(stack.processes["coordinator"].pid).children()
    with ThreadPoolExecutor() as threads:
        try:
            for worker in workers:
                worker.send_signal(signal.SIGSTOP)
            posting = threads.submit(stack.say, LONG_TEXT)
            until(lambda: "in_worker_process" in "".join(stack.get("actors", name="main")[0]["stack"]))
            yield
        finally:
            for worker in workers:
                worker.send_signal(signal.SIGCONT)
        posting.result()


@pytest.mark.rule("revocation", "own-chain")
def test_a_room_that_was_too_busy_to_answer_a_revocation_still_ends_that_persons_background_turn(tmp_path):
    with ImpatientStack(tmp_path) as stack:
        job = {"tool": "Bash", "input": {"command": "sleep 0.1", "run_in_background": True}}
        stack.script(
            {"when": r"deploy.*\n\[Your turn", "steps": [job, {"say": "begun"}]},
            {"handle": "api", "steps": [{"say": "going on"}, {"wait": str(stack.gate("never"))}]},
        )
        stack.staff("sara").post("/api/rooms/main/messages", json={"text": "@api deploy"})
        until(lambda: [turn["state"] for turn in stack.turns()] == ["done", "running"])
        assert stack.turns()[1]["on_behalf_of"] == "sara"
        stack.room("side", "web")

        with main_waits_for_a_parse(stack):
            stack.call("PATCH", "staff/sara", commands=False)
            assert stack.turns()[1]["state"] == "running"
            assert stack.ask("@web hello", "side")["state"] == "done"
        assert stack.settle()[1]["state"] == "interrupted"

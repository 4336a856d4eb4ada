"""How long `otagh actors` takes with 1,000 live actors: python -m tests.bench.actors"""

import contextlib
import io
import statistics
import tempfile
import time

from tests.support.stack import Stack

ACTORS, ROUNDS = 1000, 30


def measure(stack):
    for room in ("main", "second", "third"):
        if room != "main":
            stack.room(room, "api", "web")
        stack.ask("@api @web hello", room)
    for number in range(ACTORS):
        stack.room(f"room-{number}")
        stack.say("for the record", f"room-{number}")  # which loads its actor

    def command(*arguments):
        return lambda: stack.run(*arguments).check_returncode()

    ways = {
        "otagh actors": command("actors"),
        "otagh actors --json": command("actors", "--json"),
        "otagh actors show main/api": command("actors", "show", "main/api"),
        "otagh token (start-up alone)": command("token"),
        "GET /api/actors": lambda: stack.get("actors"),
    }
    times = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            began = time.perf_counter()
            way()
            times[name].append(1000 * (time.perf_counter() - began))
    return len(stack.get("actors")), len(stack.sessions()), times


def main():
    # The stack prints its logs as it closes.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        Stack(folder) as stack,
    ):
        actors, sessions, times = measure(stack)
    print(f"{actors} actors, of which {sessions} are sessions; {ROUNDS} interleaved rounds")
    for name, taken in times.items():
        best, median, worst = min(taken), statistics.median(taken), max(taken)
        print(f"{name:30} best {best:4.0f} ms   median {median:4.0f} ms   worst {worst:4.0f} ms")


if __name__ == "__main__":
    main()

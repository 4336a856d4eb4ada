"""Inspection with many actors."""

import time

from tests.bench.harness import Product, interleaved, show_times


def actors(folder):
    """whole commands, with 1,000 live rooms and 6 sessions"""
    with Product(folder, "abcdef") as product:
        product.ask("@all hello")
        for number in range(1000):
            product.room(f"room-{number}")
            product.say("for the record", f"room-{number}")  # which loads its actor

        def whole(*arguments):
            began = time.perf_counter()
            product.run(*arguments).check_returncode()
            return time.perf_counter() - began

        lines = ("actors", "actors --json", "actors show main/a")
        samples = interleaved(30, **{line: lambda line=line: whole(*line.split()) for line in lines})
    for line, times in samples.items():
        show_times(f"otagh {line}", times)

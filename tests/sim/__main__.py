"""python -m tests.sim [--steps N] [--seed N]: see docs/simulation.md."""

import argparse
import logging
import sys
import time
import traceback
from collections import Counter

from tests.sim.simulation import Simulation


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sim")
    parser.add_argument(
        "--steps", type=int, default=1, help="run seed after seed until so many steps are done"
    )
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--story", type=int, metavar="LINES", help="print so much of the story; 0 is all of it"
    )
    parser.add_argument("--keep-going", action="store_true", help="give each failure one line, and go on")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    began, seed, steps, failed, reached = time.process_time(), options.seed, 0, 0, Counter()
    while steps < options.steps:
        sim = Simulation(seed)
        try:
            sim.run()
        except Exception as error:
            failed += 1
            if not options.keep_going:
                print(sim.story(80 if options.story is None else options.story))
                traceback.print_exc(file=sys.stdout)
            print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
            if not options.keep_going:
                return 1
        seed, steps, reached = seed + 1, steps + sim.kernel.steps, reached + sim.kernel.reached
    if options.story is not None:
        print(sim.story(options.story))
    for name, count in sorted(reached.items()):
        print(f"{count:9,}  {name}")
    seconds = time.process_time() - began
    print(f"{steps:,} steps, {seed - options.seed} seeds, {failed} failed, {seconds:.0f} s of CPU")
    return bool(failed)


sys.exit(main())

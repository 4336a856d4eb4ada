"""Each benchmark prints its figures as they come. None passes or fails."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from tests.bench import (
    activity,
    actors,
    asking,
    costs,
    fence,
    load,
    notices,
    panel,
    review,
    sizes,
    turns,
    wide,
)

BENCHMARKS = {
    "latency": turns.latency,
    "turn": turns.one_room,
    "ask": asking.ask,
    "throughput": turns.fifty_rooms,
    "stop": load.stop,
    "capacity": load.capacity,
    "cold": turns.cold,
    "fence": fence.fence,
    "history": sizes.history,
    "size": sizes.large_room,
    "deletion": sizes.deletion,
    "restart": sizes.restart,
    "prompt": costs.prompt,
    "start": costs.start,
    "memory": costs.memory,
    "idle": costs.idle,
    "actors": actors.actors,
    "panel": panel.panel,
    "activity": activity.activity,
    "notices": notices.notices,
    "checkpoints": review.checkpoints,
    "diff": review.diff,
    "wide": wide.wide,
}

if unknown := [name for name in sys.argv[1:] if name not in BENCHMARKS]:
    sys.exit(f"no benchmark {unknown[0]} (there is: {', '.join(BENCHMARKS)})")
print(f"{os.cpu_count()} cores, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[name](Path(folder))

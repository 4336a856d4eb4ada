"""Faults strike the real processes while people work. After every few, the promises are checked.

python -m tests.chaos.run [--faults 200] [--seed N] [--only KIND...]

The seed fixes the faults, their order and their lengths; the machine decides where each one lands.
"""

import argparse
import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from protocol.link import SILENCE
from tests.chaos.checks import CHECKS, History
from tests.chaos.cluster import PROJECTS, ROLES, ROOMS, Cluster
from tests.chaos.faults import FAULTS
from tests.chaos.people import People, passages, script
from tests.support.stack import OPEN, until

EVERY_ROOM = [*ROOMS, *(f"{kind}.{project}" for kind in ("chat", "tasks") for project in PROJECTS)]
UNSHARE = ["unshare", "--map-root-user", "--mount"]
AUDIT = 6  # rounds between two audits; with more, one fault's restart could hide what another left stuck
PATIENCE = 60  # seconds for all work to end, once the faults have


class Broken(Exception):
    pass


def plan(dice, kinds, count, longest):
    """Rounds of one fault, or of two that overlap. Every kind comes once before any comes again."""
    deck = [kind for _ in range(count // len(kinds) + 1) for kind in dice.sample(kinds, len(kinds))][:count]
    while deck:
        round_ = [deck.pop(0)]
        if deck and deck[0].split("-")[1] != round_[0].split("-")[1] and dice.random() < 0.6:
            round_.append(deck.pop(0))
        # These need a product that still works when they strike, or when they are healed.
        round_.sort(key=lambda kind: [word not in kind for word in ("engine", "raise", "orphan", "http")])
        outlasts_the_link = dice.random() < 0.04
        yield round_, min(longest, SILENCE + 6 if outlasts_the_link else dice.uniform(0.2, 1.5))


def strike(cluster, dice, kinds, seconds):
    time.sleep(dice.uniform(0.1, 0.5))
    with contextlib.ExitStack() as healing:
        for kind in kinds:
            healing.enter_context(FAULTS[kind](cluster, dice))
        time.sleep(seconds)

    def serving():
        if dead := [role for role in ROLES if cluster.processes[role].poll() is not None]:
            raise Broken(f"the {dead[0]} has exited by itself")
        return cluster.serving()

    until(serving, PATIENCE)


def whole(cluster, room, kind, key):
    found = []
    while page := cluster.get(
        f"rooms/{room}/{kind}", limit=1000, **({"before": found[0][key]} if found else {})
    ):
        found = page + found
    return found


def unfinished(cluster):
    turns = [turn for room in EVERY_ROOM for turn in cluster.get(f"rooms/{room}/turns", limit=200)]
    work = [f"{t['room']} {t['id']} is {t['state']}: {t['reason']}" for t in turns if t["state"] in OPEN]
    work += [f"{room} waits for a Stop" for room in ROOMS if cluster.get(f"rooms/{room}")["stopping"]]
    for actor in cluster.get("actors"):
        if actor["state"] == "failed" or actor.get("runs") or actor.get("background"):
            work.append(f"{actor['kind']} {actor['name']} is {actor['state']}")
    return work


def settle(cluster):
    deadline = time.monotonic() + PATIENCE
    while work := unfinished(cluster) or unfinished(cluster):  # the rooms are not read at one instant
        if time.monotonic() > deadline:
            raise Broken("\n".join(["the faults are over, and work is stuck:", *work]))
        time.sleep(0.1)


def locked(cluster):
    """A direct chat waits for its project, so it runs only if nothing holds that."""
    for project in PROJECTS:
        cluster.say("anyone there?", f"chat.{project}")
    settle(cluster)
    for project in PROJECTS:
        turn = cluster.get(f"rooms/chat.{project}/turns", limit=1)[0]
        if (turn["state"], turn["mode"]) != ("done", "authorised"):
            yield f"project {project} is of no use: {turn['state']}, {turn['reason']}"


def orphans(cluster):
    """Those that have lost the way up to a live daemon, and do not die within a keeper's few seconds."""
    daemons = {process.pid for process in cluster.processes.values()}

    def stray(process):
        with contextlib.suppress(psutil.Error):
            line = {process.pid, *(parent.pid for parent in process.parents())}
            return line.isdisjoint(daemons) and f"{process.pid} {process.cmdline()} is an orphan"

    with contextlib.suppress(AssertionError):
        until(lambda: not any(map(stray, cluster.descendants())), 20)
    return list(filter(None, map(stray, cluster.descendants())))


def audit(cluster, people):
    settle(cluster)
    broken = [*people.complaints, *locked(cluster), *orphans(cluster)]
    # First, so that all that is read later holds whatever these turns have done.
    turns = [turn for room in EVERY_ROOM for turn in whole(cluster, room, "turns", "id")]
    history = History(
        people.acknowledged,
        people.retried,
        {passages(rule)[-1] for rule in script("")},
        {room: whole(cluster, room, "messages", "seq") for room in EVERY_ROOM},
        turns,
        cluster.runs(),
        tuple(passage for rule in script("") for passage in passages(rule)[:-1]),
    )
    if broken := broken + [fault for check in CHECKS for fault in check(history)]:
        raise Broken("\n".join(broken))
    return history


def chaos(cluster, seed, kinds, count, longest):
    dice = random.Random(seed)
    rounds, people = list(plan(dice, kinds, count, longest)), People(cluster, random.Random(seed))
    for room in EVERY_ROOM[len(ROOMS) :]:  # these exist once they are used
        kind, project = room.split(".")
        cluster.say("hello", room) if kind == "chat" else cluster.call(
            "POST", f"projects/{project}/tasks", title="hello"
        )
    for first in range(0, len(rounds), AUDIT):
        with people.at_work():
            for struck, seconds in rounds[first : first + AUDIT]:
                print(f"{time.strftime('%T')} {' + '.join(struck)}, {seconds:.1f} s", flush=True)
                strike(cluster, dice, struck, seconds)
        history = audit(cluster, people)
    cluster.end("runner", signal.SIGKILL)
    if left := orphans(cluster):
        raise Broken("\n".join(left))
    states = Counter(turn["state"] for turn in history.turns)
    work = f"{len(history.acknowledged)} messages acknowledged, {len(history.runs)} runs witnessed"
    return f"{count} faults, {work}; turns: {dict(states)}"


def can_mount():
    trial = [*UNSHARE, "mount", "-t", "tmpfs", "-o", "size=1m", "trial", Path(__file__).parent]
    return shutil.which("unshare") and subprocess.run(trial, capture_output=True).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="KIND")
    parser.add_argument("--longest", type=float, default=60, help="seconds that a fault may last")
    parser.add_argument(
        "--disk", choices=("tmpfs", "prlimit"), help="tmpfs only in a private mount namespace"
    )
    asked = parser.parse_args()
    if not asked.disk and can_mount():  # the mounts end with the run, however it ends
        os.execvp(UNSHARE[0], [*UNSHARE, *sys.orig_argv, "--disk", "tmpfs"])
    print(f"seed {asked.seed}; a full disk by {asked.disk or 'prlimit'}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cluster is taken down
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    with Cluster(folder, mounts=asked.disk == "tmpfs") as cluster:
        try:
            print(chaos(cluster, asked.seed, asked.only, asked.faults, asked.longest))
        except (Broken, AssertionError) as error:
            for role, home in cluster.homes.items():
                subprocess.run(["cp", "-a", home, folder / f"kept-{role}"], capture_output=True)
            sys.exit(f"FAILED, seed {asked.seed}: {error}\nLogs, witness and data are in {folder}")
    if cluster.mounts:
        subprocess.run(["umount", "--lazy", *cluster.homes.values()], check=True)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()

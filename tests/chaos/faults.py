"""Each fault is a context: it strikes on entering, and is healed on leaving."""

import contextlib
import signal
import time
from functools import partial

import psutil

from tests.support.stack import until

MESSAGES = {
    "coordinator": "Post Stop Ask Answer Release Join Leave Free Began Ended Stopped Vacancy ToolCall",
    "runner": "Start Stop EngineSpoke Alarm UseTool ToolResult Want Chunk Stored Landed",
}


@contextlib.contextmanager
def kill(role, cluster, dice):
    cluster.end(role, signal.SIGKILL)
    yield
    if dice.random() < 0.25:  # and once more, while it recovers
        cluster.spawn(role)
        time.sleep(dice.uniform(0.2, 1))
        cluster.end(role, signal.SIGKILL)
    cluster.spawn(role)


@contextlib.contextmanager
def freeze(role, cluster, dice):
    process = cluster.processes[role]
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def signal_engine(number, cluster, dice):
    engine = dice.choice(until(cluster.engines, 60))
    with contextlib.suppress(psutil.Error):
        engine.send_signal(number)
    yield
    with contextlib.suppress(psutil.Error):
        engine.resume()


@contextlib.contextmanager
def cut_link(cluster, dice):
    cluster.proxy.refusing = True
    cluster.proxy.cut()
    yield
    cluster.proxy.refusing = False


@contextlib.contextmanager
def silence_link(cluster, dice):
    """Both ends think that their frames are on their way. Half of the time, they never arrive."""
    cluster.proxy.flowing.clear()
    yield
    if dice.random() < 0.5:
        cluster.proxy.cut()
    cluster.proxy.flowing.set()


def fill_disk(role, cluster, dice):
    return cluster.full_disk(role)


@contextlib.contextmanager
def raise_in_actor(role, cluster, dice):
    """Aimed at one kind of message, since the rare ones are those whose loss nothing makes up for."""
    id, calls = f"{dice.getrandbits(48):x}", dice.choice([1, 2, dice.randint(3, 60)])

    def sprung():
        return f"planted {id}" in cluster.log_of(role)

    cluster.set_trap(role, f"{id} {dice.choice(MESSAGES[role].split())} {calls}")
    yield
    with contextlib.suppress(AssertionError):
        until(sprung, 2)
    cluster.set_trap(role, f"{id} any {calls}")
    until(sprung, 60)
    cluster.trap(role).unlink()


FAULTS = {
    "kill-coordinator": partial(kill, "coordinator"),
    "kill-runner": partial(kill, "runner"),
    "kill-engine": partial(signal_engine, signal.SIGKILL),
    "freeze-coordinator": partial(freeze, "coordinator"),
    "freeze-runner": partial(freeze, "runner"),
    "freeze-engine": partial(signal_engine, signal.SIGSTOP),
    "cut-link": cut_link,
    "silence-link": silence_link,
    "fill-coordinator": partial(fill_disk, "coordinator"),
    "fill-runner": partial(fill_disk, "runner"),
    "raise-coordinator": partial(raise_in_actor, "coordinator"),
    "raise-runner": partial(raise_in_actor, "runner"),
}

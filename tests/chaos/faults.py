"""Each fault is a context: it strikes on entering, and is healed on leaving."""

import contextlib
import signal
import time
from functools import partial

import psutil

from tests.support.hub import all_gone
from tests.support.stack import until

MESSAGES = {
    "coordinator": "Post Stop GrantRequest GrantResult Release JoinLine LeaveLine WorkspaceFree Began Ended "
    "Stopped Vacancy ToolCall Recheck",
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
def kill_with_keepers(cluster, dice):
    """Nothing is left to end the engines, so the next runner must do it before it dials."""
    runner = psutil.Process(cluster.processes["runner"].pid)

    def has_a_daemon():
        """An idle engine exits when its input closes, but a daemon that it started does not."""
        with contextlib.suppress(psutil.Error):
            return any(child.cmdline() == ["sleep", "3600"] for child in runner.children(recursive=True))

    until(has_a_daemon, 60)
    runner.suspend()  # or it would end the engine of each keeper that dies
    family = runner.children(recursive=True)
    for keeper in runner.children():
        keeper.kill()
    cluster.end("runner", signal.SIGKILL)
    yield
    cluster.spawn("runner")
    until(lambda: "is dialling" in cluster.log_since_start("runner"), 60)
    assert all_gone(family), "a new runner is dialling, and what the last one started is still alive"


@contextlib.contextmanager
def restore_old_journal(cluster, dice):
    """The runner dies, and returns with a copy of its journal that knows nothing of its latest runs."""
    state = cluster.homes["runner"] / "state/runner"
    with freeze("runner", cluster, dice):
        until(lambda: psutil.Process(cluster.processes["runner"].pid).status() == psutil.STATUS_STOPPED)
        copy = {file: file.read_bytes() for file in state.glob("journal.db*")}
    yield
    with contextlib.suppress(AssertionError):
        known = len(cluster.runs())
        until(lambda: len(cluster.runs()) > known, 2)  # so that a run is under way
    cluster.end("runner", signal.SIGKILL)
    for file, content in copy.items():
        file.write_bytes(content)
    cluster.spawn("runner")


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
def jump_clock(cluster, dice):
    """A laptop wakes with a turn under way: two minutes have passed, and the link is not back yet."""
    cluster.post_until_acknowledged("@all slow")
    with cut_link(cluster, dice):
        until(lambda: not cluster.online(), 60)
        for role in cluster.homes:
            cluster.move_clock(role, 120)
        cluster.post_until_acknowledged("good morning")
        yield


@contextlib.contextmanager
def flood_room(cluster, dice):
    """While a call waits, more is written after it than a prompt can hold."""
    with cut_link(cluster, dice):
        until(lambda: not cluster.online(), 60)
        for text in ("@db quick", "ب" * 105_000, "پ" * 105_000):
            cluster.post_until_acknowledged(text)
        yield


@contextlib.contextmanager
def answer_http(cluster, dice):
    """For a while a web server has the link's port."""
    proxy, before = cluster.proxy, cluster.proxy.http_answers
    proxy.answering_http = True
    proxy.cut()
    until(lambda: proxy.http_answers > before or "runner" not in cluster.processes, 60)
    yield
    proxy.answering_http = False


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
    "orphan-runner": kill_with_keepers,
    "restore-runner": restore_old_journal,
    "kill-engine": partial(signal_engine, signal.SIGKILL),
    "freeze-coordinator": partial(freeze, "coordinator"),
    "freeze-runner": partial(freeze, "runner"),
    "freeze-engine": partial(signal_engine, signal.SIGSTOP),
    "cut-link": cut_link,
    "http-link": answer_http,
    "silence-link": silence_link,
    "flood-coordinator": flood_room,
    "jump-coordinator": jump_clock,
    "fill-coordinator": partial(fill_disk, "coordinator"),
    "fill-runner": partial(fill_disk, "runner"),
    "raise-coordinator": partial(raise_in_actor, "coordinator"),
    "raise-runner": partial(raise_in_actor, "runner"),
}

"""What this runner's actors are doing: for the coordinator, and on a private socket for its own user."""

import contextlib
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from actors.ids import SessionKey
from actors.inspection import InspectionSocket, flat, inspect
from actors.kinds import kind_of_room
from actors.rules.names import fold
from actors.supervisor import Supervisor
from protocol.frames import ActorInfo

SAMPLE = 0.5  # seconds: over a shorter time, a share of the CPU is mostly noise


class Inspector:
    """It asks no actor and does not need the loop, so it answers while an actor is stuck."""

    def __init__(
        self, path: Path, name: str, actors: Supervisor, standing: Callable[[], tuple[str, int]]
    ) -> None:
        """`standing` gives the state of the link, and `max_room_sessions`."""
        self._name, self._actors, self._standing = name, actors, standing
        self._sampling = threading.Lock()
        self._samples: dict[int, tuple[float, float, float]] = {}  # by pid: when, CPU seconds, percent
        self._socket = InspectionSocket(path, lambda asked: flat(name, self.inspect(asked)))

    def close(self) -> None:
        self._socket.close()

    def inspect(self, name: str | None) -> list[ActorInfo]:
        """The runner itself comes first. A session also goes by ROOM/HANDLE."""
        actors = inspect(self._actors)
        sessions = [actor for actor in actors if actor.kind == "session"]
        usage = self._usage({pid for actor in sessions if (pid := actor.details.get("pid"))})
        state, limit = self._standing()
        used = sum(_has_a_place(actor) for actor in sessions)
        found = [ActorInfo("runner", self._name, state, 0, 0, 0, {"places": used, "max_places": limit})]
        if name is None:
            found += actors
        else:
            found = [itself for itself in found if fold(itself.name) == fold(name)]
            for actor in actors:
                if fold(name) in map(
                    fold, (actor.name, "{room}/{handle}".format_map(defaultdict(str, actor.details)))
                ):
                    found += inspect(self._actors, actor.name)
        return [_completed(actor, usage) for actor in found]

    def _usage(self, engines: set[int]) -> dict[int, dict[str, Any]]:
        """Of each engine's whole tree. The share of the CPU is since the last look, or since it began."""
        with self._sampling:
            before, self._samples, usage, now = self._samples, {}, {}, time.time()
            for pid, began, seconds, memory, count in _trees(engines) if engines else ():
                sample = then, spent, _ = before.get(pid, (began, 0.0, 0.0))
                if now - then >= SAMPLE:
                    sample = now, seconds, round(100 * max(0.0, seconds - spent) / (now - then), 1)
                self._samples[pid] = sample
                usage[pid] = {"cpu": sample[2], "memory": memory, "processes": count}
            return usage


def _has_a_place(session: ActorInfo) -> bool:
    kind = kind_of_room(SessionKey.named(session.name).room)
    return kind.takes_session_place and session.state not in ("cold", "loading")


def _completed(actor: ActorInfo, usage: dict[int, dict[str, Any]]) -> ActorInfo:
    if actor.kind != "session":
        return actor
    # A session that has mail and is not built yet tells nothing, but readers rely on these fields.
    unknown = dict.fromkeys(("handle", "project", "mode", "pid"))
    room = SessionKey.named(actor.name).room
    details = {"room": room, **unknown} | actor.details | usage.get(actor.details.get("pid", 0), {})
    return msgspec.structs.replace(actor, details=details)


def _trees(engines: set[int]) -> Iterable[tuple[int, float, float, int, int]]:
    """Each engine's pid and start, and the CPU seconds, resident bytes and number of its processes."""
    import psutil

    parents: dict[int, int] = {}
    children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            parents[process.pid] = parent = process.ppid()
            children[parent].append(process)
    for pid in engines & parents.keys():
        # From its keeper down, since that adopts whatever the engine's children leave behind.
        tree = [keeper for keeper in children[os.getpid()] if keeper.pid == parents[pid]]
        began, seconds, memory = time.time(), 0.0, 0
        for process in tree:
            tree += children.pop(process.pid, [])
            with contextlib.suppress(psutil.Error), process.oneshot():
                began = min(began, process.create_time())
                seconds += sum(process.cpu_times()[:4])
                memory += process.memory_info().rss
        if tree:
            yield pid, began, seconds, memory, len(tree)

"""Fetching the live actors, and laying them out: what `otagh actors` and `otagh top` share."""

import json
import os
import socket
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from actors.ids import room_of_chain, turn_of_run
from otagh.client import Client, Unreachable, path, personal_home
from otagh.output import Row, aligned, cell, duration, harmless
from protocol.errors import Refusal
from protocol.home import Home
from protocol.lock import holder

PATIENCE = 4  # seconds: above the coordinator's wait for a runner
SLOW = 2.0  # seconds that a message has been there, past which its actor counts as in trouble

STUCK = "the coordinator runs, but does not answer. `otagh actors show NAME` shows where an actor is stuck"

_HEADING = ["ACTOR", "STATE", "MAIL", "OLDEST", "RESTARTS", "MODE", "PID", "CPU", "MEMORY", "NOTES"]
_TROUBLE = ("failed", "offline", "not answering")
_WORKING = ("active", "running", "executing", "busy", "starting", "interrupting", "fetching")
_ORDER = {"room": 0, "chain": 1, "project": 2, "session": 3}


class Sight(NamedTuple):
    actors: list[Row]
    caveat: str = ""


def look(name: str | None = None, local: bool = False) -> Sight:
    """Fetches the actors through the coordinator.

    If nobody is signed in or the coordinator does not answer, it asks this machine's daemons directly.
    """
    home = personal_home()
    if local or (home.identity.exists() and not home.credentials.exists()):
        caveat = "" if local else "showing only this machine's runner: the owner's command line shows all"
        return Sight(of_daemon(home, "runner", name), caveat)
    try:
        client = Client(home)
        client.timeout = PATIENCE
        return Sight(client.get(path("actors"), name=name))
    except Unreachable as error:
        # A coordinator whose loop is stuck answers no request, but its private socket still shows why.
        if not (daemons := [role for role in ("coordinator", "runner") if holder(home, role)]):
            raise
        actors = [actor for role in daemons for actor in of_daemon(home, role, name)]
        why = STUCK if "coordinator" in daemons else error
        return Sight(actors, f"showing only this machine's {' and '.join(daemons)}: {why}")


def of_daemon(home: Home, role: str, name: str | None = None) -> list[Row]:
    place = home.inspector if role == "runner" else home.coordinator_inspector
    try:
        with socket.socket(socket.AF_UNIX) as daemon, daemon.makefile("rb") as answer:
            daemon.settimeout(PATIENCE)
            # A Unix socket's address holds only 108 bytes, so the folder is named by its descriptor. Changing
            # into the folder would not do, because under sudo this user may be unable to change back.
            folder = os.open(place.parent, os.O_RDONLY)
            try:
                daemon.connect(f"/dev/fd/{folder}/{place.name}")
            finally:
                os.close(folder)
            daemon.sendall(f"{name or ''}\n".encode(errors="replace"))
            return list(json.load(answer))
    except (OSError, ValueError):
        raise Refusal(f"no {role} answers on {home.root}: is `otagh {role}` running, as this user?") from None


def label(actor: Row) -> str:
    return cell(f"{actor['room']}/{actor['handle']}" if actor.get("handle") else actor["name"])


def in_trouble(actor: Row) -> bool:
    return actor["state"] in _TROUBLE or actor.get("oldest", 0) > SLOW or bool(actor.get("restarts"))


def at_work(actor: Row) -> bool:
    return actor["state"] in _WORKING


def _rank(actor: Row) -> tuple[bool, bool, int, str]:
    return not in_trouble(actor), not at_work(actor), _ORDER.get(actor["kind"], 9), label(actor)


def tree(actors: list[Row]) -> tuple[str, list[tuple[Row, str]]]:
    """A heading, and each actor with its line: under its host, and a chain under its room.

    Quiet rooms may be many, so they come last: after trouble and work, and after the runners.
    """
    hosts: defaultdict[str, list[Row]] = defaultdict(list)
    for actor in sorted(actors, key=_rank):
        hosts[actor["host"]].append(actor)
    placed = [
        each
        for host in sorted(hosts, key=lambda h: (h == "coordinator", h))
        for each in _host(host, hosts[host])
    ]
    heading, *lines = aligned([_HEADING, *(_cells(actor, branch) for actor, branch in placed)])
    return heading, [(actor, line) for (actor, _), line in zip(placed, lines, strict=True)]


def _host(host: str, actors: list[Row]) -> Iterator[tuple[Row, str]]:
    rooms = {actor["name"] for actor in actors if actor["kind"] == "room"}
    under: defaultdict[str, list[Row]] = defaultdict(list)
    itself: Row = {"kind": "host", "name": host, "host": host, "state": ""}
    for actor in actors:
        if actor["kind"] == "runner":
            itself = actor
        else:
            room = room_of_chain(actor["name"]) if actor["kind"] == "chain" else ""
            under[room if room in rooms else ""].append(actor)
    yield itself, ""
    for actor in under[""]:
        last = actor is under[""][-1]
        yield actor, "└─ " if last else "├─ "
        for chain in (chains := under.get(actor["name"], []) if actor["kind"] == "room" else []):
            yield chain, ("   " if last else "│  ") + ("└─ " if chain is chains[-1] else "├─ ")


def _cells(actor: Row, branch: str) -> list[str]:
    name = label(actor) if actor["kind"] == "host" else f"{branch}{cell(actor['kind'])} {label(actor)}"
    if not branch:
        return [name, actor["state"] and cell(actor["state"]), *[""] * 7, _notes(actor)]
    usage = ["", "", "", ""]
    if actor.get("pid"):
        usage = [cell(actor["mode"]), cell(actor["pid"]), f"{actor.get('cpu', 0):.0f}%", _size(actor)]
    oldest = duration(actor["oldest"]) if actor["oldest"] else "-"
    return [
        name,
        cell(actor["state"]),
        str(actor["mailbox"]),
        oldest,
        str(actor["restarts"]),
        *usage,
        _notes(actor),
    ]


def _size(actor: Row) -> str:
    return f"{actor.get('memory', 0) / (1 << 20):.0f}M"


def _notes(actor: Row) -> str:
    notes = []
    match actor:
        case {"kind": "runner", "places": used, "max_places": most}:
            notes = [f"{used} of {most} places"]
        case {"kind": "room"}:
            notes = [
                f"{actor[what]} {what}" for what in ("running", "queued", "held", "cards") if actor.get(what)
            ]
        case {"kind": "chain", "places": running, "turns": turns}:
            notes = [f"{running} running", f"{turns} counted"]
        case {"kind": "project", "rooms": rooms, "waiting": waiting}:
            notes = [f"for {room}" for room in rooms] + [f"{waiting} waiting"] * bool(waiting)
        case {"kind": "session", "runs": runs, "background": background, "closes_in": closes_in}:
            notes = [f"turn {turn_of_run(run)}" for run in runs]
            notes += [f"{len(background)} in the background"] * bool(background)
            notes += [] if closes_in is None else [f"closes in {duration(closes_in)}"]
    return cell(notes) if notes else ""


def describe_actor(actor: Row) -> str:
    """All that is known of one actor."""
    shown = actor | {
        key: duration(actor[key]) for key in ("oldest", "closes_in") if actor.get(key) is not None
    }
    if "memory" in actor:
        shown |= {"memory": _size(actor), "cpu": f"{actor['cpu']}%"}
    keys = dict.fromkeys(["name", "state", "mailbox", "oldest", "restarts", *actor])
    facts = [[f"  {cell(k)}", cell(shown[k])] for k in keys if k not in ("kind", "host", "recent", "stack")]
    lines = [f"{actor['kind']} {label(actor)}, on {actor['host']}", *aligned(facts)]
    if actor["recent"]:
        lines += ["", "Recent messages, by time of arrival", *(f"  {entry}" for entry in actor["recent"])]
    if actor["stack"]:
        lines += ["", "Stack, innermost last", *actor["stack"]]
    return harmless("\n".join(lines))

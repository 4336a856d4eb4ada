"""`otagh doctor`. It changes nothing, and asks no model anything."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from actors.lines import wording_of, words
from coordinator import config as coordinator_config
from coordinator.backup import MEND, check_database
from coordinator.keys import keys_file, load_keys
from otagh.client import Client, path
from otagh.inspection import PATIENCE, of_daemon
from protocol.changes import Trouble
from protocol.enrolment import connected
from protocol.errors import Refusal
from protocol.home import Home
from protocol.identity import Identity
from protocol.lock import holder
from runner.config import ProjectConfig, RunnerConfig, load_config
from runner.engines import ABILITIES, ENGINES, SCRIPTED, preflight
from runner.fence.ways import NoFence, any_needs_fence, find_way
from runner.git.command import OLDEST_VERSION, Git
from runner.troubles import in_words, missing_engine_state, trouble_of
from runner.workspaces.folders import attempt

LOW_FREE_BYTES, CRITICAL_FREE_BYTES = 1 << 30, 100 << 20
LINK_TIMEOUT_SECONDS = 3.0  # seconds for the coordinator's link to answer

CheckStatus = Literal["ok", "warn", "fail"]
Verdicts = Iterator[tuple[CheckStatus, str]]


class Finding(NamedTuple):
    status: CheckStatus
    check: str
    text: str


def examine(home: Home) -> Iterator[Finding]:
    has_data = home.database.exists() or keys_file(home).exists()
    coordinates = has_data or home.coordinator_config.exists()
    runs = home.runner_config.exists() or (home.identity.exists() and not coordinates)
    if not (coordinates or runs or home.credentials.exists()):
        advice = "run `otagh up`, `otagh runner join` or `otagh login`, or set OTAGH_HOME"
        yield Finding("fail", "home", f"nothing is set up in {home.root}: {advice}")
        return
    yield from _check("home", lambda: _home(home))
    yield from _check("disk", lambda: _disk(home.root))
    if coordinates:
        yield from _check("coordinator.toml", lambda: _coordinator_config(home))
    if has_data:
        yield from _check("database", lambda: _database(home))
    if coordinates or home.credentials.exists():
        yield from _check("coordinator", lambda: _coordinator(home, coordinates))
    if runs:
        yield from _runner(home, coordinates)


def _check(name: str, verdicts: Callable[[], Verdicts]) -> Iterator[Finding]:
    try:
        for status, text in verdicts():
            yield Finding(status, name, text)
    except (Refusal, OSError) as error:
        yield Finding("fail", name, str(error))


def _home(home: Home) -> Verdicts:
    if not os.access(home.root, os.W_OK):
        raise Refusal(f"cannot write in {home.root}: run this as the user that owns it")
    private = (home.database, home.credentials, home.identity, keys_file(home))
    shared = [file for file in private if file.exists() and _shared(file)]
    for file in shared:
        yield "fail", f"other users can read {file}: run `chmod 600` on it"
    if not shared:
        yield "ok", str(home.root)


def _shared(file: Path) -> bool:
    return bool(file.stat().st_mode & stat.S_IROTH)


def _disk(folder: Path) -> Verdicts:
    free = shutil.disk_usage(folder).free
    if free < LOW_FREE_BYTES:
        yield (
            "fail" if free < CRITICAL_FREE_BYTES else "warn",
            f"only {free >> 20} MiB is free at {folder}: make room",
        )
    else:
        yield "ok", f"{free / (1 << 30):.1f} GiB free"


def _coordinator_config(home: Home) -> Verdicts:
    config = coordinator_config.load_config(home)
    if config.tls_cert:
        coordinator_config.load_certificate(home, config)
    if config.allow_plain_http:
        yield "warn", "allow_plain_http is on: use HTTPS, unless this network encrypts by itself"
    yield "ok", f"serves {config.url}, and runners on {config.link_host}"


def _database(home: Home) -> Verdicts:
    if not home.database.exists():
        raise Refusal(f"{home.database} is missing: {MEND}")
    check_database(home.database, str(home.database))
    load_keys(home)
    yield "ok", f"sound, {home.database.stat().st_size / 1e6:.1f} MB"


def _not_running(home: Home, role: str) -> str:
    # `otagh up` would add the other half to a home that has one, and put both under one user.
    both = home.database.exists() and home.runner_config.exists()
    return f"not running: start it with `otagh {'up' if both else role}`, or start its service"


def _coordinator(home: Home, here: bool) -> Verdicts:
    if here and not holder(home, "coordinator"):
        yield "warn", _not_running(home, "coordinator")
        return
    client = Client(home)
    client.timeout = PATIENCE
    person = client.get(path("me"))
    try:
        client.get("/health")
    except Refusal:
        raise Refusal(f"{client.url} answers, but a part of it is stuck: see `otagh actors`") from None
    yield "ok", f"{client.url} answers, and knows you as {person['name']}"
    if not person["owner"]:
        return
    rooms = [room for room in client.get(path("rooms")) if not room["archived"]]
    in_use = {member["project"] for room in rooms for member in room["members"]}
    for runner in client.get(path("runners")):
        if not (runner["online"] or runner["revoked"]):
            yield (
                "warn",
                f"runner {runner['name']} is offline: run `otagh doctor` on its machine, or revoke it",
            )
        for project in runner["projects"]:
            if runner["revoked"] or (project in in_use and project not in runner["offers"]):
                cause = (
                    "is revoked: enrol it again" if runner["revoked"] else "no longer offers it: add it there"
                )
                yield (
                    "warn",
                    f"project {project} cannot work, since runner {runner['name']} {cause}, or move it",
                )


def _runner(home: Home, coordinates: bool) -> Iterator[Finding]:
    try:
        config = load_config(home)
    except Refusal as refusal:
        yield Finding("fail", "runner.toml", str(refusal))
    else:
        yield from _check("runner.toml", lambda: _runner_config(config))
        for name, project in config.projects.items():
            yield from _check(f"project {name}", partial(_project, name, project))
        yield from _check("fence", lambda: _fence(config))
        yield from _check("git", _git)
        for engine, command in config.engines_in_use():
            yield from _check(f"engine {engine}", partial(_engine, engine, command))
        for engine in sorted({project.engine for project in config.projects.values()}):
            yield from _abilities(engine)
    yield from _check("runner", lambda: _running(home))
    if not coordinates or holder(home, "coordinator"):
        yield from _check("link", lambda: _link(home))


def _runner_config(config: RunnerConfig) -> Verdicts:
    if not config.room_command:
        yield (
            "warn",
            "with no room_command, no project here can join a room: set it to a copy of room-claude.sh",
        )
    if not config.chat_command:
        yield "warn", "with no chat_command, there are no direct chats or tasks: set it like room_command"
    for warning in missing_engine_state(config):
        yield "warn", warning
    if config.projects:
        yield "ok", f"offers {', '.join(config.projects)}"
    else:
        yield "warn", "it has no project: add one with `otagh project add PATH`"


def _project(name: str, project: ProjectConfig) -> Verdicts:
    if trouble := trouble_of(name, project):
        raise Refusal(in_words(trouble))
    if not os.access(project.path, os.R_OK | os.X_OK):
        raise Refusal(f"this user cannot read {project.path}: give it access")
    if project.secrets_file and _shared(Path(project.secrets_file)):
        yield "warn", f"other users can read {project.secrets_file}: run `chmod 600` on it"
    if os.access(project.path, os.W_OK):
        yield "ok", project.path
    else:
        yield "warn", f"this user cannot write in {project.path}, so no turn can: give it access"


def _git() -> Verdicts:
    found = attempt(lambda: Git(Path("/")).text("version"))
    if isinstance(found, Trouble):
        yield "warn", f"{words(wording_of(found))}, so turns have no diff and no Undo"
    elif tuple(map(int, re.findall(r"\d+", found)[:2])) < OLDEST_VERSION:
        yield "warn", words(wording_of(Trouble("git-old")))
    else:
        yield "ok", found


def _fence(config: RunnerConfig) -> Verdicts:
    for name, project in config.projects.items():
        if not project.fence:
            yield "warn", f"project {name} has `fence = false`, so its turns can read Otagh's keys and data"
    if not any_needs_fence(config):
        return
    way = find_way()
    if not isinstance(way, NoFence):
        yield "ok", f"engines run behind the fence, which is built by {way}"
    elif config.allow_unfenced:
        yield "warn", way.unfenced
    else:
        raise way


def _engine(engine: str, command: list[str]) -> Verdicts:
    if not shutil.which(command[0]):
        mend = "run `chmod +x` on it" if Path(command[0]).is_file() else "install it, or correct runner.toml"
        raise Refusal(f"cannot run {command[0]}: {mend}")
    if SCRIPTED in command:
        yield "warn", "this is the demo's scripted engine: for a real one, run `otagh up` on another home"
        return
    problems = preflight(engine, command, dict(os.environ))
    for problem in problems:
        yield "fail" if problem.fatal else "warn", problem.text
    if not problems:
        yield "ok", f"nothing is wrong with {command[0]}"


def _abilities(engine: str) -> Iterator[Finding]:
    can = ENGINES[engine].abilities
    for answer, keys in (("yes", can), ("no", [key for key in ABILITIES if key not in can])):
        if said := "; ".join(ABILITIES[key].lower() for key in keys):
            yield Finding("ok", f"abilities {engine}", f"{answer}: {said}")


def _running(home: Home) -> Verdicts:
    if not holder(home, "runner"):
        yield "warn", _not_running(home, "runner")
        return
    itself = of_daemon(home, "runner")[0]
    if itself["state"] == "online":
        yield (
            "ok",
            f"connected as {itself['name']}, with {itself['places']} of {itself['max_places']} places used",
        )
    else:
        yield "warn", "running, but not connected: start the coordinator, or see the runner's log"


def _link(home: Home) -> Verdicts:
    identity = Identity.load(home)
    with connected(identity, LINK_TIMEOUT_SECONDS):
        yield "ok", f"the coordinator at {identity.address} knows this runner's key"

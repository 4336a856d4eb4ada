"""A backup is one archive of the database, the attachments, the keys and the config."""

import asyncio
import contextlib
import gzip
import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from actors.lines import reason
from actors.ports import Ports
from actors.records import Credential, Record, Tally
from actors.room.assembly import RoomParts
from actors.supervisor import Supervisor
from actors.turn import Turn
from coordinator.directory import Directory
from coordinator.keys import keys_file, load_keys
from coordinator.local import check_coordinator, open_store
from coordinator.store.store import Store
from protocol.errors import Conflict, Refusal
from protocol.frames import Entry, Progress, Status, ToRunner
from protocol.home import Home, write_private
from protocol.lock import only_one
from protocol.rules import Rule

MEND = "bring a sound backup back with `otagh restore --replace`"

_HELD = re.compile(r"otagh\.db|coordinator\.toml|state/coordinator/(keys\.json|files/[0-9a-f]+)")


def check_database(path: Path, called: str) -> None:
    try:
        with _opened(path) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                verdict = "it is empty"
    except sqlite3.OperationalError as error:
        raise Refusal(f"cannot read {called} ({error}): check its owner, its rights and the disk") from error
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise Refusal(f"{called} is damaged ({verdict.splitlines()[-1]}): {MEND}")


def back_up(home: Home, target: Path) -> None:
    """Writes a backup of all that was acknowledged before it began, without blocking the coordinator."""
    check_coordinator(home)
    load_keys(home)  # an archive without them could not be restored
    if target.exists():
        raise Conflict(f"{target} exists: name a new file")
    if not target.parent.is_dir():
        raise Refusal(f"there is no folder {target.parent}: create it, for this user")
    if not os.access(target.parent, os.W_OK):
        raise Refusal(f"this user cannot write in {target.parent}: give it access, or name another folder")
    with tempfile.TemporaryDirectory(prefix=".otagh-", dir=target.parent) as folder:
        snapshot, draft = Path(folder, "otagh.db"), Path(folder, "draft")
        try:
            with _opened(home.database) as live, _opened(snapshot) as copy:
                live.backup(copy)
        except sqlite3.Error as error:
            raise Refusal(f"cannot copy {home.database}: {error}") from error
        check_database(snapshot, str(home.database))  # SQLite copies damaged pages without a word
        draft.touch(mode=0o600)
        with tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as archive:
            archive.add(snapshot, snapshot.name)
            # Listed after the snapshot: a file is whole on disk before any row names it.
            for file in (keys_file(home), home.coordinator_config, *home.coordinator_state.glob("files/*")):
                if _HELD.fullmatch(name := str(file.relative_to(home.root))):
                    with contextlib.suppress(FileNotFoundError):  # an upload that was never sent
                        archive.add(file, name)
        _sync(draft)
        draft.rename(target)
    _sync(target.parent)


def restore(home: Home, source: Path, replace: bool) -> Path | None:
    """Returns the folder to which the data that was here has been moved."""
    with only_one(home, "coordinator"), tempfile.TemporaryDirectory(dir=home.state) as folder:
        if home.database.exists() and not replace:
            raise Conflict(f"{home.root} has a database: give --replace, which moves it aside")
        new, now = Home(Path(folder)), time.time()
        _unpack(source, new)
        check_database(new.database, f"the database in {source}")
        keys = msgspec.structs.replace(load_keys(new), restored=now)
        write_private(keys_file(new), msgspec.json.encode(keys))
        with open_store(new) as store:
            _settle(store, Directory(store, "pro", keys.vault), now)

        aside = None
        if present := [*home.root.glob("otagh.db*"), *filter(Path.exists, [home.coordinator_state])]:
            aside = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-"), dir=home.state))
            for path in present:
                shutil.move(path, aside)
        if new.coordinator_config.exists() and not home.coordinator_config.exists():
            shutil.move(new.coordinator_config, home.coordinator_config)
        shutil.move(new.coordinator_state, home.coordinator_state)
        shutil.move(new.database, home.database)
        os.sync()
        return aside


def _unpack(source: Path, into: Home) -> None:
    try:
        with gzip.open(source) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for entry in archive:
                if not (
                    entry.isfile() and _HELD.fullmatch(entry.name) and (data := archive.extractfile(entry))
                ):
                    raise tarfile.TarError(f"it holds {entry.name[:100]!r}")
                (path := into.root / entry.name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
                with path.open("wb") as file:
                    shutil.copyfileobj(data, file)
            while stream.read(1 << 20):  # gzip checks its sum at the end
                pass
        if not (into.database.exists() and keys_file(into).exists()):
            raise tarfile.TarError("it lacks the database or the keys")
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Refusal(f"{source} is not a whole backup of Otagh ({error}): nothing was changed") from error


def _settle(store: Store, directory: Directory, now: float) -> None:
    """Ends the work that was open in the backup.

    That work may have been done since the backup was made, so it must not start again by itself.
    """
    tasks = [task for project in directory.projects for task in store.assigned_tasks(project)]
    for task in tasks:
        task.state = "inbox"
    store.commit(tasks, [each for each in store.select(Credential) if not each.kind.endswith("token")])
    nobody = _OfflinePorts()
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        world = Supervisor({}, store.database.commit, loop)
    world.close()  # so that it starts no actor
    for settings in store.rooms():
        _settle_room(RoomParts(settings.name, world, Ports(store, directory, nobody, nobody)), now)


def _settle_room(room: RoomParts, now: float) -> None:
    restored = reason(Rule.NO_RERUN, "restored")
    for member in room.members:
        # A Stop raises an epoch by only one, so the time in milliseconds is higher than any epoch that a
        # runner has seen.
        room.members.raise_epoch(member, at_least=int(now * 1000))
        room.members.note_background_work(member, False)
    for turn in room.turns.live():
        if turn.state == "running":
            room.stopping.give_up(turn, restored)
        else:
            room.queue.mark_withdrawn(turn.member, turn.calls)
            room.stopping.fail(turn, restored)
    for card in list(room.cards.pending.values()):
        room.deciding.expire(card)
    for member in room.members:
        # The engine may have begun this session after the backup, and would refuse to begin it again.
        if not member.has_memory:
            room.stopping.renew_session(member, memory_was_lost=False)
    room.work.commit()


class _OfflinePorts:
    """The link and the feed of a coordinator that is not running."""

    def send(self, runner: str, frame: ToRunner) -> None:
        pass

    def silent_since(self, runner: str) -> float:
        return 0

    def committed(self, tally: Tally, records: Iterable[Record]) -> None:
        pass

    def worked(self, turn: Turn, entries: list[Entry]) -> None:
        pass

    def streamed(self, room: str, subject: str, frame: Progress | Status) -> None:
        pass


def _opened(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(path))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

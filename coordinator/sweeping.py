"""Tells a runner what to erase, and which of the things on its disk are no longer wanted."""

from actors.deletions import Erasure
from coordinator.directory import Directory
from coordinator.store.store import END, Store
from protocol.frames import Discard, Held, Holdings, Sweep


def sweep_for(store: Store, runner: str) -> Sweep:
    return Sweep([erasure.erase for erasure in store.erasures(runner)])


def judge(store: Store, directory: Directory, runner: str, holdings: Holdings) -> Discard:
    store.commit([], [Erasure(runner=runner, erase=erase) for erase in holdings.erased])
    # A session's folder says where its transcript is, so the folder must stay until that has been erased.
    still_to_erase = {erasure.erase.name for erasure in store.erasures(runner)}
    gone = []
    archived: list[str] = []
    for held in holdings.rooms:
        room, members = store.room(held.room), store.members(held.room)
        current = {member.session for member in members}
        if room and room.archived:
            archived += current.intersection(held.sessions)
        wanted_files = set()
        if (
            room
            and not room.archived
            and any(directory.projects[m.project].runner == runner for m in members)
        ):
            wanted_files = {file.landed_name for file in store.files(held.room, 0, END)}
        sessions = sorted(set(held.sessions) - current - still_to_erase)
        gone.append(Held(held.room, sessions, sorted(set(held.files) - wanted_files)))
    return Discard(gone, sorted(archived))

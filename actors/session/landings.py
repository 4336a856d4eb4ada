"""Files that a turn is given while it runs: with the answer to its question, or with a message sent now."""

from collections.abc import Callable

from actors.actor import Address, World
from actors.session.ports import Files, Landed
from actors.session.waiting import line_for_file
from protocol.frames import File

Then = Callable[[dict[File, str]], None]


class Landings:
    def __init__(self, world: World, session: Address, room: str, files: Files) -> None:
        self._world, self._session, self._room, self._files = world, session, room, files
        self._awaited: dict[str, tuple[list[File], Then]] = {}

    def land(self, files: list[File], then: Then) -> None:
        """`then` gets, for each file, the line that tells the agent where it is."""
        if not files:
            then({})
            return
        key = self._world.new_id()
        self._awaited[key] = (files, then)
        self._files.fetch(self._session, key, self._room, files)

    def hear(self, landed: Landed) -> None:
        if landed.run in self._awaited:
            files, then = self._awaited.pop(landed.run)
            paths = dict(zip(files, landed.paths, strict=False))  # there are none after an error
            problems = {file: landed.error or landed.lost.get(file.id) for file in files}
            then({file: f"[{line_for_file(file, paths.get(file, ''), problems[file])}]" for file in files})

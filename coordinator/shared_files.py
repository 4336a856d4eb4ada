"""Takes in the files that terminals share. A runner sends one chunk, and waits for the answer to it."""

import asyncio
from collections.abc import AsyncIterator, Callable

from actors.room.sharing import MAX_SHARED, uploader
from coordinator.files import Files
from coordinator.store.store import Store
from protocol.errors import Refusal
from protocol.frames import ChunkTaken, SharedChunk

PATIENCE = 60  # seconds without a chunk, after which an upload is given up
MAX_AT_ONCE = 50  # uploads of one runner


class SharedFiles:
    def __init__(self, store: Store, files: Files, send: Callable[[str, ChunkTaken], None]) -> None:
        self._store, self._files, self._send = store, files, send
        self._uploads: dict[tuple[str, str], asyncio.Queue[SharedChunk]] = {}  # by runner and id
        self._tasks: set[asyncio.Task[None]] = set()

    def take(self, runner: str, chunk: SharedChunk) -> None:
        if (runner, chunk.id) not in self._uploads:
            if refusal := self._why_not_to_begin(runner, chunk):
                self._send(runner, ChunkTaken(chunk.id, error=refusal))
                return
            self._uploads[runner, chunk.id] = asyncio.Queue()
            self._tasks.add(task := asyncio.create_task(self._receive(runner, chunk)))
            task.add_done_callback(self._tasks.discard)
        if (chunks := self._uploads[runner, chunk.id]).empty():
            chunks.put_nowait(chunk)

    def _why_not_to_begin(self, runner: str, chunk: SharedChunk) -> str | None:
        if chunk.offset:
            return "the coordinator has lost the beginning of the file: try again"
        if sum(name == runner for name, _ in self._uploads) >= MAX_AT_ONCE:
            return "too many files are being shared at once: try again"
        runs = (turn.run for turn in self._store.live_turns(chunk.room) if turn.run)
        run = next((run for run in runs if (run.runner, run.session) == (runner, chunk.session)), None)
        if not run:
            return "the room's tools work only while your turn in the room runs"
        if len(run.shared_uploads) >= MAX_SHARED:
            return f"a reply can have at most {MAX_SHARED} files: put the rest in an archive"
        return None

    async def _receive(self, runner: str, first: SharedChunk) -> None:
        try:
            body = self._body(runner, first.id)
            file = await self._files.receive(first.room, uploader(runner), first.name[:255], body)
            self._send(runner, ChunkTaken(first.id, upload=file.id))
        except Refusal as refusal:
            self._send(runner, ChunkTaken(first.id, error=str(refusal)))
        finally:
            del self._uploads[runner, first.id]

    async def _body(self, runner: str, id: str) -> AsyncIterator[bytes]:
        offset = 0
        while True:
            try:
                chunk = await asyncio.wait_for(self._uploads[runner, id].get(), PATIENCE)
            except TimeoutError:
                raise Refusal("the rest of the file never came") from None
            if chunk.offset != offset:
                raise Refusal("a part of the file was lost: try again")
            yield chunk.data
            if chunk.is_last:
                return
            offset += len(chunk.data)
            self._send(runner, ChunkTaken(id))

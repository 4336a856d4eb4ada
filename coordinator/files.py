"""Attachments, kept as files under ids of our own making."""

import asyncio
import hashlib
import os
import secrets
import time
from collections.abc import AsyncIterator
from pathlib import Path

from actors.records import Upload
from coordinator.store.store import Store
from protocol import frames
from protocol.errors import NotFound, Refusal

UNSENT = 7 * 86400  # seconds for which an upload waits for its message

IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_SUFFIXES = (*IMAGES, ".pdf", ".ipynb")


class Files:
    def __init__(self, folder: Path, store: Store) -> None:
        self._folder = folder
        self._store = store
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for unfinished in folder.glob("*.part"):
            unfinished.unlink()

    def path(self, file: frames.File) -> Path:
        return self._folder / file.id

    async def receive(self, room: str, person: str, name: str, body: AsyncIterator[bytes]) -> frames.File:
        id, digest, size = secrets.token_hex(8), hashlib.sha256(), 0
        draft = self._folder / f"{id}.part"
        try:
            with draft.open("xb") as target:

                def write(chunk: bytes) -> None:
                    digest.update(chunk)
                    target.write(chunk)
                    target.flush()
                    if target.tell() % frames.SYNC < len(chunk):
                        os.fdatasync(target.fileno())

                async for chunk in body:
                    frames.check_file_size(size := size + len(chunk))
                    await asyncio.to_thread(write, chunk)  # a slow disk must not hold up a Stop
                await asyncio.to_thread(os.fsync, target.fileno())
            suffix = next((known for known in _SUFFIXES if name.lower().endswith(known)), "")
            file = frames.File(id, 0, name, suffix, size, digest.hexdigest())
            await asyncio.to_thread(
                self._record_upload,
                draft,
                Upload(id=id, room=room, person=person, created=time.time(), file=file),
            )
        except OSError as error:
            raise Refusal(
                "the coordinator cannot store the file: {why}",
                code="file-not-stored",
                why=str(error.strerror),
            ) from error
        finally:
            draft.unlink(missing_ok=True)
        return file

    async def keep(self, room: str, person: str, name: str, content: bytes) -> frames.File:
        """Like `receive`, for a file that is in memory already."""

        async def whole() -> AsyncIterator[bytes]:
            yield content

        return await self.receive(room, person, name, whole())

    def _record_upload(self, draft: Path, upload: Upload) -> None:
        draft.rename(self.path(upload.file))
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        unsent = self._store.uploads_before(upload.created - UNSENT)
        self._store.commit([upload], unsent)
        for old in unsent:
            self.path(old.file).unlink(missing_ok=True)

    def remove(self, ids: list[str]) -> None:
        for id in ids:
            (self._folder / id).unlink(missing_ok=True)

    def find(self, room: str, person: str, id: str) -> frames.File:
        """One that was sent in this room, or that this person is about to send."""
        upload = self._store.upload(id)
        if upload and (upload.room, upload.person) == (room, person):
            return upload.file
        if file := self._store.attachment(room, id):
            return file
        raise NotFound("{room} has no file {id}", code="no-file", room=room, id=id)

    def chunk(self, room: str, id: str, offset: int) -> frames.Chunk:
        if not (file := self._store.attachment(room, id)) or offset < 0:
            return frames.Chunk(id, offset, b"", "the room has no such file")
        try:
            with self.path(file).open("rb") as source:
                return frames.Chunk(id, offset, os.pread(source.fileno(), frames.CHUNK, offset))
        except OSError as error:
            return frames.Chunk(id, offset, b"", f"the coordinator cannot read it: {error.strerror}")

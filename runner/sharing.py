"""The runner's side of `share_file`: may this file leave the machine, and if so, mask it and upload it.

The runner reads the file from outside the fence, so whatever the fence hides must be refused here.
"""

import asyncio
import codecs
import contextlib
import os
import stat
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from actors.engine import Launch
from actors.session.mask import SHORTEST, Mask
from protocol.errors import Refusal
from protocol.frames import CHUNK, ChunkTaken, Mode, SharedChunk, check_file_size
from protocol.ids import new_id
from runner.engines.site import Site

PATIENCE = 30  # seconds for the coordinator to take one chunk


class FileUploader:
    def __init__(self, send: Callable[[SharedChunk], None]) -> None:
        self._send = send
        self._answers: dict[str, asyncio.Future[ChunkTaken]] = {}

    async def upload(self, launch: Launch, site: Site, mask: Mask, path: str) -> str:
        """Returns the id of the upload, or raises `Refusal`."""
        id, name, offset = new_id(), mask(Path(path).name), 0
        chunks = masked_chunks(site, launch.mode, mask, path)
        while True:
            data = await asyncio.to_thread(next, chunks, b"")
            chunk = SharedChunk(launch.room, launch.session, id, name, offset, data, is_last=not data)
            taken = await self._exchange(chunk)
            if taken.error:
                raise Refusal(taken.error)
            if taken.upload:
                return taken.upload
            offset += len(data)

    async def _exchange(self, chunk: SharedChunk) -> ChunkTaken:
        self._answers[chunk.id] = asyncio.get_running_loop().create_future()
        self._send(chunk)
        try:
            return await asyncio.wait_for(self._answers[chunk.id], PATIENCE)
        except TimeoutError:
            raise Refusal("the coordinator cannot be reached: try again later") from None
        finally:
            del self._answers[chunk.id]

    def hear(self, taken: ChunkTaken) -> None:
        if (answer := self._answers.get(taken.id)) and not answer.done():
            answer.set_result(taken)


def masked_chunks(site: Site, mode: Mode, mask: Mask, path: str) -> Iterator[bytes]:
    """None of them is empty. Each step may block, and may raise `Refusal`."""
    try:
        with _opened(site, mode, path) as file:
            start = file.read(CHUNK)
            file.seek(0)
            if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = "utf-16-le" if start.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
                chunks = _masked(file, mask, encoding, "replace")
            elif b"\0" in start:
                chunks = _unchanged(file, mask)
            else:
                chunks = _masked(file, mask, "utf-8", "surrogateescape")  # other encodings pass unharmed
            yield from filter(None, chunks)
    except OSError as error:
        raise Refusal(error.strerror or str(error)) from error


@contextlib.contextmanager
def _opened(site: Site, mode: Mode, path: str) -> Generator[BinaryIO, None, None]:
    _check(site, mode, path)
    if not stat.S_ISREG((site.folder / path).stat().st_mode):
        raise Refusal("it is not a plain file")
    with os.fdopen(os.open(site.folder / path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        # A link could have been changed since the first check, so what was really opened is judged too.
        _check(site, mode, str(Path(f"/proc/self/fd/{file.fileno()}").readlink()))
        check_file_size(os.fstat(file.fileno()).st_size)
        yield file


def _check(site: Site, mode: Mode, path: str) -> None:
    boundary = site.boundary()
    if mode == "consultative":
        refusal = boundary.refusal(path)
    elif "\0" in path or Path(os.path.realpath(site.folder / path)).is_relative_to(boundary.folder):
        refusal = boundary.refusal_by_name(path)
    else:  # an authorised turn may share a file from elsewhere, such as a screenshot in /tmp
        refusal = replace(site, folder=Path("/")).boundary().refusal_by_name(str(site.folder / path))
    if refusal:
        raise Refusal(refusal)


def _masked(file: BinaryIO, mask: Mask, encoding: str, errors: str) -> Iterator[bytes]:
    held = ""
    for text in codecs.iterdecode(iter(partial(file.read, CHUNK), b""), encoding, errors):
        shown, held = mask.split(held + text)
        yield shown.encode(encoding, errors)
    yield mask(held).encode(encoding, errors)


def _unchanged(file: BinaryIO, mask: Mask) -> Iterator[bytes]:
    """Masking would break a binary file, so one that holds a secret is refused before any of it is sent.

    Short secrets are not looked for, since any large file holds those by chance.
    """
    long_secrets = Mask(value for value in mask.values if len(value) >= SHORTEST)
    overlap = max((len(value.encode()) for value in long_secrets.values), default=0) + 64
    tail = b""
    for chunk in iter(partial(file.read, CHUNK), b""):
        text = (tail + chunk).decode(errors="replace")
        if long_secrets(text) != text:
            raise Refusal("it holds a secret, and cannot be masked because it is not text")
        tail = chunk[-overlap:]
    file.seek(0)
    yield from iter(partial(file.read, CHUNK), b"")

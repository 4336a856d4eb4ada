"""The private socket behind `otagh mcp`. A credential stands for one process of one session."""

import asyncio
import base64
import contextlib
import io
import itertools
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from actors.actor import Address, World
from actors.session.ports import UseTool
from protocol.errors import Refusal
from protocol.sockets import private_socket
from protocol.tools import HISTORY_TOOLS, TOOLS
from runner import bridge, mcp
from runner.boundary import Boundary

AT_ONCE = 8  # requests of one connection; further ones wait to be read
READERS = 8  # threads for consultative reads, apart from the loop's, so that a slow search delays no launch
CREDENTIAL_SECONDS = 10.0  # for a connection to show its credential
PROGRESS_SECONDS = 20.0  # opencode gives up on a call of which it has heard nothing for a minute
ENDED = ("This session has ended.", True)

# Given a call of a history tool, it returns the job that answers it.
ReadHistory = Callable[[str, mcp.Json], Callable[[], mcp.Answer]]
# Given a path, it uploads that file and returns the id of the upload. It may raise `Refusal`.
UploadFile = Callable[[str], Awaitable[str]]


@dataclass
class Grant:
    session: Address
    boundary: Boundary | None  # with one, the credential can also read within it
    read_history: ReadHistory
    upload: UploadFile
    is_revoked: bool = False
    unanswered: set[asyncio.Future[mcp.Answer]] = field(default_factory=set)


class ToolServer:
    def __init__(self, path: Path, world: World) -> None:
        self._path = path
        self._world = world
        self._grants: dict[str, Grant] = {}  # by credential
        self._readers = ThreadPoolExecutor(READERS, "reading")
        self._listener = private_socket(path)
        self._connections: set[asyncio.Task[None]] = set()
        self._server = asyncio.create_task(asyncio.start_unix_server(self._accept, sock=self._listener))

    async def close(self) -> None:
        (await self._server).close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)
        self._readers.shutdown(wait=False, cancel_futures=True)
        self._path.unlink(missing_ok=True)

    def grant(
        self, session: Address, boundary: Boundary | None, read_history: ReadHistory, upload: UploadFile
    ) -> dict[str, str]:
        """Returns the bridge's environment, with a new credential."""
        # It has the shape of Otagh's other tokens, which is masked in all that leaves the runner.
        credential = "otagh_" + base64.urlsafe_b64encode(os.urandom(32)).decode().rstrip("=")
        self._grants[credential] = Grant(session, boundary, read_history, upload)
        return {bridge.SOCKET: str(self._path), bridge.CREDENTIAL: credential}

    def revoke(self, env: dict[str, str]) -> None:
        if grant := self._grants.pop(env.get(bridge.CREDENTIAL, ""), None):
            grant.is_revoked = True
            for answer in grant.unanswered:  # a session that failed may have left some
                _settle(answer, *ENDED)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(connection := asyncio.create_task(self._serve(reader, writer)))
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines = lines_of(reader)
        with contextlib.suppress(OSError), contextlib.closing(writer):
            credential = await asyncio.wait_for(anext(lines, b""), CREDENTIAL_SECONDS)
            if not (grant := self._grants.get(credential.decode(errors="replace").strip())):
                return
            writer.write(b"+")
            free = asyncio.Semaphore(AT_ONCE)
            unanswered: dict[int | str | None, asyncio.Task[None]] = {}  # by the engine's id of the request

            def forget(id: int | str | None, _: object) -> None:
                unanswered.pop(id, None)
                free.release()

            # An engine that has said all may still be listening, so the group waits for the last answer.
            async with asyncio.TaskGroup() as requests:
                async for line in lines:
                    envelope = mcp.envelope_of(line)
                    if envelope.method == "notifications/cancelled" and envelope.id is None:
                        if (id := envelope.params.request_id) is not None and id in unanswered:
                            unanswered[id].cancel()
                        continue
                    await free.acquire()
                    request = unanswered[envelope.id] = requests.create_task(
                        self._answer(grant, line, writer)
                    )
                    request.add_done_callback(partial(forget, envelope.id))
                    if (token := envelope.params.meta.progress_token) is not None:
                        requests.create_task(_report_progress(request, token, writer))

    async def _answer(self, grant: Grant, line: bytes, writer: asyncio.StreamWriter) -> None:
        tools = TOOLS
        if grant.boundary:
            from runner import reading

            tools = TOOLS | reading.TOOLS
        reply = await mcp.reply_to(line, partial(self._use, grant), tools)
        if not writer.is_closing():
            with contextlib.suppress(OSError):
                writer.write(reply)
                await writer.drain()

    async def _use(self, grant: Grant, name: str, arguments: mcp.Json) -> mcp.Answer:
        loop = asyncio.get_running_loop()
        if grant.is_revoked:
            return ENDED
        if grant.boundary and name not in TOOLS:
            from runner import reading

            return await loop.run_in_executor(self._readers, reading.use, grant.boundary, name, arguments)
        if name == "share_file":
            try:
                arguments = {"upload": await grant.upload(arguments["path"])}
            except Refusal as refusal:
                return f"{arguments['path']} cannot be shared: {refusal}", True
            if grant.is_revoked:
                return ENDED
        answer: asyncio.Future[mcp.Answer] = loop.create_future()
        grant.unanswered.add(answer)
        answer.add_done_callback(grant.unanswered.discard)
        use = UseTool(name, arguments, partial(_settle, answer))
        self._world.tell(grant.session, use)
        try:
            _, is_refused = await answer
        except asyncio.CancelledError:
            if name == "ask" and not grant.is_revoked:  # or the room would give the answer to nobody
                self._world.tell(grant.session, use._replace(is_given_up=True))
            raise
        if name in HISTORY_TOOLS and not is_refused:
            return await loop.run_in_executor(self._readers, grant.read_history(name, arguments))
        return answer.result()


async def _report_progress(
    request: asyncio.Task[None], token: int | str, writer: asyncio.StreamWriter
) -> None:
    """An ask can take ten minutes, and these notices keep the engine waiting for it."""
    for count in itertools.count(1):
        await asyncio.wait([request], timeout=PROGRESS_SECONDS)
        if request.done() or writer.is_closing():
            return
        writer.write(mcp.progress_notice(token, count))


def _settle(answer: asyncio.Future[mcp.Answer], text: str, is_error: bool) -> None:
    if not answer.done():
        answer.set_result((text, is_error))


async def lines_of(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    """Of a line that is too long, only enough is kept to tell that it is. Blank lines are left out."""
    line = bytearray()
    with contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            for piece in io.BytesIO(data):
                line += piece[: mcp.MAX_REQUEST + 1 - len(line)]
                if piece.endswith(b"\n"):
                    if not line.isspace():
                        yield bytes(line)
                    line.clear()
    if line.strip():
        yield bytes(line)

"""Messages and their files: sending, reading, searching and exporting."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Literal
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct
from starlette.responses import FileResponse, Response, StreamingResponse

from actors.kinds import ProjectRoom
from actors.records import Message
from actors.room import commands
from actors.rules.calling import person_calls
from actors.rules.mentions import Mentions, find_mentions, is_slow_to_search
from actors.rules.slash_commands import members_who_run_command
from coordinator.api.guard import still_admitted
from coordinator.api.routing import Access, Visit, route
from coordinator.files import IMAGES
from coordinator.store.store import END
from coordinator.views import MessageView, message_view, room_view
from protocol.errors import NotFound
from protocol.frames import MAX_ATTACHMENTS, File, check_file_size
from protocol.worker_process import in_worker_process

MAX_PAGE = 4_000_000  # characters of text, past which a page ends early

Seq = Annotated[int, Meta(ge=0, le=END)]
Limit = Annotated[int, Meta(ge=1, le=1000)]
Key = Annotated[str, Meta(min_length=1, max_length=200)]


class NewMessage(Struct, forbid_unknown_fields=True):
    text: str
    reply_to: Seq | None = None
    files: Annotated[list[str], Meta(max_length=MAX_ATTACHMENTS)] = []
    key: Key | None = None
    now: bool = False


class Keyed(Struct, forbid_unknown_fields=True):
    key: Key


class Preview(Struct):
    recipients: list[str]
    unknown: list[str]
    people: list[str]


class Page(Struct):
    before: Seq | None = None
    after: Seq | None = None
    limit: Limit = 100


class SearchQuery(Struct):
    q: Annotated[str, Meta(max_length=1000)]
    before: Seq | None = None
    limit: Limit = 50


class Export(Struct):
    format: Literal["markdown", "json"] = "markdown"


class FileNameQuery(Struct):
    name: Annotated[str, Meta(min_length=1, max_length=255)]


@route("POST", "/api/rooms/{room}/messages", Access.COMMANDER)
async def post_message(visit: Visit, body: NewMessage) -> commands.Posted:
    """Send a message. It is on disk when this answers, and the same key never makes a second one."""
    files = [
        visit.core.files.find(visit.room.name, visit.person.name, id) for id in dict.fromkeys(body.files)
    ]
    key = body.key or visit.request.headers.get("idempotency-key")
    posted: commands.Posted = await visit.command(
        commands.Post, body.text, body.reply_to, files, key, body.now
    )
    return posted


@route("POST", "/api/rooms/{room}/withdraw", Access.COMMANDER)
async def withdraw_message(visit: Visit, body: Keyed) -> commands.MessageWithdrawn:
    """Take back the message that you sent with this key: cancel its waiting calls, or refuse it later."""
    withdrawn: commands.MessageWithdrawn = await visit.command(commands.WithdrawMessage, body.key)
    return withdrawn


@route("POST", "/api/rooms/{room}/preview", Access.COMMANDER)
async def preview(visit: Visit, body: NewMessage) -> Preview:
    """Whom this message would call."""
    core, room = visit.core, visit.room
    handles = [member.handle for member in core.store.members(room.name)]
    if project_room := ProjectRoom.named(room.name):
        handles = [project_room.project]
    answered = core.store.message(room.name, body.reply_to) if body.reply_to else None
    if body.reply_to is not None and not answered:
        raise NotFound("{room} has no message {seq}", code="no-message", room=room.name, seq=body.reply_to)
    text = body.text[: commands.MAX_MESSAGE]
    reach = await asyncio.to_thread(
        person_calls, text, answered, room, handles, core.directory.people, _find_mentions
    )
    if members_who_run_command(text, reach.recipients):
        reach = reach._replace(unknown=[])  # in a command's arguments, `@name` is a path
    return Preview(*reach)


def _find_mentions(text: str, handles: Collection[str]) -> Mentions:
    return (
        in_worker_process(find_mentions, text, handles)
        if is_slow_to_search(text)
        else find_mentions(text, handles)
    )


def page_of(messages: Iterable[Message], limit: int) -> list[MessageView]:
    page, size = [], 0
    for message in islice(messages, limit):
        page.append(message_view(message))
        if (size := size + len(message.text)) > MAX_PAGE:
            break
    return page


@route("GET", "/api/rooms/{room}/messages", Access.PERSON)
async def list_messages(visit: Visit, query: Page) -> list[MessageView]:
    """A page of messages, oldest first: the latest, those before a number, or those after one."""
    store, room, before = visit.core.store, visit.room.name, END if query.before is None else query.before
    if query.after is not None:
        return await asyncio.to_thread(
            page_of, store.messages_after(room, query.after, before - 1), query.limit
        )
    return (await asyncio.to_thread(page_of, store.messages_back(room, before), query.limit))[::-1]


@route("GET", "/api/rooms/{room}/search", Access.PERSON)
async def search(visit: Visit, query: SearchQuery) -> list[MessageView]:
    """The messages that hold every word, newest first."""
    found = await asyncio.to_thread(
        visit.core.store.search, visit.room.name, query.q, query.before, query.limit
    )
    return page_of(found, query.limit)


@route("GET", "/api/rooms/{room}/export", Access.PERSON)
async def export(visit: Visit, query: Export) -> Response:
    """The whole room, as Markdown or JSON."""
    store, room = visit.core.store, room_view(visit.core.store, visit.room)
    as_json = query.format == "json"

    def part_after(after: int) -> tuple[bytes, int] | None:
        """One page as it is sent, and the number of its last message."""
        if not (page := page_of(store.messages_after(room.name, after, room.seq), 500)):
            return None
        if as_json:
            return b"," * bool(after) + msgspec.json.encode(page)[1:-1], page[-1].seq
        return "".join(map(_markdown, page)).encode(), page[-1].seq

    async def parts() -> AsyncIterator[bytes]:
        heading = f"# {room.title}\n\n{room.topic}".strip() + "\n"
        yield b'{"room":%s,"messages":[' % msgspec.json.encode(room) if as_json else heading.encode()
        after = 0
        while part := await asyncio.to_thread(part_after, after):
            if not still_admitted(visit):
                raise ConnectionAbortedError("access was lost during an export")
            data, after = part
            yield data
        yield b"]}\n" if as_json else b""

    media_type, ending = ("application/json", "json") if as_json else ("text/markdown", "md")
    headers = {"content-disposition": f"attachment; filename*=utf-8''{quote(room.name)}.{ending}"}
    return StreamingResponse(parts(), media_type=media_type, headers=headers)


def _markdown(message: MessageView) -> str:
    """The text is quoted, so that it can neither pass for a heading nor leave a code fence open."""
    who = f"@{message.author}" if message.kind == "terminal" else message.author
    lines = [
        *message.text.splitlines(),
        *(f"Attached: {' '.join(file.name.split())}" for file in message.files),
    ]
    body = "".join(f"> {line}".rstrip() + "\n" for line in lines)
    return (
        f"\n### {message.seq}. {who}, {datetime.fromtimestamp(message.at, UTC):%Y-%m-%d %H:%M} UTC\n\n{body}"
    )


@route("POST", "/api/rooms/{room}/files", Access.COMMANDER)
async def upload(visit: Visit, query: FileNameQuery) -> File:
    """Upload a file as the raw body. Its id goes in a message's `files`."""
    check_file_size(int(visit.request.headers.get("content-length", 0)))
    return await visit.core.files.receive(
        visit.room.name, visit.person.name, query.name, visit.request.stream()
    )


@route("GET", "/api/rooms/{room}/files/{id}", Access.PERSON)
async def download(visit: Visit) -> Response:
    """An attachment. Only a plain image is shown in place; the rest is a download."""
    file = visit.core.files.find(visit.room.name, visit.person.name, visit["id"])
    return FileResponse(
        visit.core.files.path(file),
        filename=file.name,
        media_type=IMAGES.get(file.suffix, "application/octet-stream"),
        content_disposition_type="inline" if file.suffix in IMAGES else "attachment",
    )

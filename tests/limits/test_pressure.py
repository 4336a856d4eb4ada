"""More than can be served: each limit refuses the excess, and Stop and the others still get through."""

import asyncio
import contextlib
import socket

import httpx
import pytest

from actors.actor import Actor, Address
from actors.room import commands
from actors.room.cards import MAX_PENDING
from actors.room.commands import MAX_MESSAGE
from actors.room.queue import MAX_WAITING
from actors.room.talking import MAX_RATE
from actors.supervisor import MAX_MAILBOX, Supervisor
from coordinator.feed import MAX_BACKLOG, MAX_STREAMS, live_event
from coordinator.panel.stream import _PanelEventRenderer
from coordinator.throttle import FOR_ALL, FOR_CLIENT, FOR_NAME, Throttle
from protocol.errors import Forbidden, Overloaded
from protocol.frames import MAX_REPLY, Progress
from tests.support.events import events
from tests.support.stack import until


def open_stream(capped, room, token):
    """A browser that asks for a room's events, and reads no more than the status. Returns both."""
    url, link = httpx.URL(capped.url), socket.socket()
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    link.settimeout(60)
    link.connect((url.host, url.port))
    head = f"host: {url.netloc.decode()}\r\nauthorization: {token}\r\nconnection: close"
    link.sendall(f"GET /api/rooms/{room}/events HTTP/1.1\r\n{head}\r\n\r\n".encode())
    return link, int(link.recv(12)[-3:])


def test_a_slow_browser_is_dropped_and_resumes_with_nothing_lost(capped, room):
    text, cursor = "😀" * MAX_MESSAGE, capped.get(f"rooms/{room}")["cursor"]
    count = 3 * MAX_BACKLOG // len(text.encode())
    slow, _ = open_stream(capped, room, capped.api.headers["authorization"])
    with slow, slow.makefile("rb") as stream:
        for _ in range(count):
            capped.say(text, room)
        ids = [line[4:].strip().decode() for line in stream if line.startswith(b"id: ")]  # until it ends
    cursor = [cursor, *ids][-1]
    had = int(cursor.partition(".")[2])
    assert had < count
    with events(capped.api, room, since=cursor) as resumed:
        while had < count:
            for message in next(resumed)[2].get("messages", ()):
                had += 1
                assert (message["seq"], message["text"]) == (had, text)


def test_events_that_a_slow_browser_holds_do_not_keep_what_others_drew_of_them(rig):
    """Its backlog is counted as it is sent, and each drawing holds the whole block so far."""
    backlog = [live_event("t", Progress("main", "s", "r", 5 * n, "more ")) for n in range(20)]

    async def another_panel():
        assert (await _PanelEventRenderer(rig.store, "main").paint(backlog)).count(b"event: draft") == len(
            backlog
        )
        async with asyncio.timeout(10):
            while any(item.derived for item in backlog):
                await asyncio.sleep(0.01)

    asyncio.run(another_panel())


def test_one_persons_open_streams(capped, room):
    token = capped.staff("reader", commands=False, rooms=[room]).headers["authorization"]
    with contextlib.ExitStack() as streams:
        statuses = []
        while len(statuses) < 5 * MAX_STREAMS and 429 not in statuses:
            link, status = open_stream(capped, room, token)
            streams.enter_context(link)
            statuses.append(status)
        assert statuses == [200] * MAX_STREAMS + [429]
        with events(capped.api, room) as others:
            assert next(others)[0] == "update"

    def admitted():
        link, status = open_stream(capped, room, token)
        link.close()
        return status == 200

    until(admitted)


@pytest.mark.rule("stop")
@pytest.mark.parametrize(
    "unit",
    ["![", "@a ", "a|" * 200 + "\n" + "-|" * 200 + "\n" + "|\n" * 300 + "\n"],
    ids=["links", "mentions", "tables"],
)
def test_hostile_markdown_in_a_reply_does_not_hold_up_stop(capped, room, unit):
    hostile = "@web " + unit * ((MAX_REPLY - 100) // len(unit))
    capped.script({"handle": "api", "steps": [{"say": hostile}]}, {"steps": [{"misbehave": "hang"}]})
    before = capped.cpu("coordinator")
    with events(capped.api, room) as stream:
        capped.say("@api go", room)
        updates = (content for name, _, content in stream if name == "update")
        reply = next(m for update in updates for m in update["messages"] if m["kind"] == "terminal")
    capped.call("POST", f"rooms/{room}/stop")
    assert reply["text"] == hostile.strip("\n")
    # All that a Stop could have waited behind, in seconds of work, to which other load adds little.
    assert capped.cpu("coordinator") - before < 5


def test_waiting_calls(rig):
    rig.disconnect()
    for number in range(MAX_WAITING // 4):
        rig.say(f"@all {number}")
    for _ in range(100):
        with pytest.raises(Overloaded, match="calls are waiting"):
            rig.say("@api one more")
    rig.say("This calls nobody, so it still goes in.")
    rig.do(commands.Stop)
    rig.reconnect()
    rig.say("@api now")
    assert rig.running() == ["api"]


def test_one_persons_rate(rig):
    rig.staff("other")
    for _ in range(MAX_RATE):
        rig.say("again")
    for _ in range(MAX_RATE):
        with pytest.raises(Overloaded, match="in a minute"):
            rig.say("again")
    rig.say("Others still write.", by="other")
    rig.do(commands.Stop)
    rig.world.advance(60)
    assert rig.say("later").seq == MAX_RATE + 3


def test_pending_cards(rig):
    rig.say("@api go")
    answers = [rig.use("api", "propose_task", title="t", description="d") for _ in range(4 * MAX_PENDING)]
    assert [answer.error for answer in answers] == [False] * MAX_PENDING + [True] * 3 * MAX_PENDING
    assert len(rig.cards()) == MAX_PENDING


@pytest.mark.parametrize(
    ("limit", "client", "name"),
    [(FOR_NAME, "{}", "sara"), (FOR_CLIENT, "one", "{}"), (FOR_ALL, "{}", "{}")],
)
def test_failed_sign_ins(limit, client, name):
    throttle = Throttle()

    async def guess(number):
        async with throttle.attempt(client.format(number), name.format(number)):
            raise Forbidden("wrong")

    async def guesses():
        return await asyncio.gather(*map(guess, range(10 * limit)), return_exceptions=True)

    assert list(map(type, asyncio.run(guesses()))) == [Forbidden] * limit + [Overloaded] * 9 * limit


class Echo(Actor):
    finished = False

    def load(self):
        pass

    def handle(self, message):
        return message

    def describe(self):
        return "echoing", {}


def test_a_mailbox():
    async def fill():
        supervisor = Supervisor({"room": Echo}, lambda: None, asyncio.get_running_loop())
        address = Address("room", "main")
        taken = [supervisor.ask(address, number) for number in range(MAX_MAILBOX)]
        for _ in range(MAX_MAILBOX):
            with pytest.raises(Overloaded, match="is overloaded"):
                supervisor.ask(address, "more")
        assert await asyncio.gather(*taken) == list(range(MAX_MAILBOX))
        assert await supervisor.ask(address, "again") == "again"
        supervisor.close()

    asyncio.run(fill())

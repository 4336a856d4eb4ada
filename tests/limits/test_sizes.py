"""Each size and depth, just under its limit and far over it."""

import asyncio
import contextlib
import itertools
import json
import socket
from pathlib import Path

import httpx
import msgpack
import pytest

from actors.room.commands import MAX_MESSAGE
from actors.rules.mentions import MAX_STEPS
from coordinator.api.app import MAX_BODY
from coordinator.panel.markdown import MAX_MARKDOWN, render
from coordinator.vault import MAX_SECRET, MAX_SECRET_BYTES, MAX_SECRETS
from protocol import frames
from protocol.config import MAX_TEXT
from protocol.errors import TooLarge
from protocol.frames import MAX_FILE, MAX_OUTLINE, MAX_REPLY
from runner import mcp
from runner.secrets import read_secrets
from tests.limits.capped import MEMORY
from tests.protocol.test_link import Guest
from tests.support.hub import Hub
from tests.support.stack import until

MIB = b" " * (1 << 20)


def post(capped, route, content):
    return capped.api.post(f"/api/{route}", content=content)


def pour(capped, route):
    """Sends a body of twice the cap on memory, with no length announced. Returns the first answer."""
    url, token = httpx.URL(capped.url), capped.api.headers["authorization"]
    head = f"POST /api/{route} HTTP/1.1\r\nhost: {url.netloc.decode()}\r\nauthorization: {token}\r\n"
    with socket.create_connection((url.host, url.port), timeout=60) as link:
        link.sendall(f"{head}transfer-encoding: chunked\r\n\r\n".encode())
        for _ in range(2 * MEMORY // len(MIB)):
            link.sendall(b"%x\r\n%s\r\n" % (len(MIB), MIB))
            link.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                return link.recv(4096).decode()
            link.settimeout(60)
    return "all of it was taken"


def test_a_message(capped, room):
    longest = "@api " + "😀" * (MAX_MESSAGE - 5)
    assert post(capped, f"rooms/{room}/messages", json.dumps({"text": longest})).is_success  # 12 bytes each
    assert capped.settle(room)[0]["state"] == "done"
    assert capped.messages(room)[0]["text"] == longest
    refused = post(capped, f"rooms/{room}/messages", json.dumps({"text": "x" * (MAX_MESSAGE + 1)}))
    assert (refused.status_code, "attach longer text" in refused.text) == (413, True)


def test_a_request(capped, room):
    assert post(capped, f"rooms/{room}/messages", b'{"text": "hi"}'.ljust(MAX_BODY)).is_success
    assert pour(capped, f"rooms/{room}/messages").startswith("HTTP/1.1 413")
    assert len(capped.messages(room)) == 1


def test_a_file(capped, room):
    route, store = f"rooms/{room}/files?name=big", capped.home / "state/coordinator/files"
    file = post(capped, route, itertools.repeat(MIB, MAX_FILE // len(MIB))).json()
    assert pour(capped, route).startswith("HTTP/1.1 413")
    until(lambda: [(path.name, path.stat().st_size) for path in store.glob("*")] == [(file["id"], MAX_FILE)])
    (store / file["id"]).unlink()


def test_the_files_of_a_message(capped, room):
    ids = [post(capped, f"rooms/{room}/files?name={n}", b"x").json()["id"] for n in range(20)]
    assert capped.ask("@api look", room, files=ids)["state"] == "done"
    refused = post(capped, f"rooms/{room}/messages", json.dumps({"text": "more", "files": ids * 5000}))
    assert (refused.status_code, "at most 20 items" in refused.text) == (400, True)


def test_a_rooms_rules(capped, room):
    longest = "😀" * 50_000
    capped.call("PATCH", f"rooms/{room}", rules=longest)
    refused = capped.api.patch(f"/api/rooms/{room}", json={"rules": "x" * 2_000_000})
    assert (refused.status_code, "at most 50,000 characters" in refused.text) == (400, True)
    assert "larger than 1 MiB" in capped.refusal("room", "set", room, "--rules-file", "/dev/zero")
    assert capped.ask("@api go", room)["state"] == "done"
    assert longest in capped.runs()[-1]["brief"]


def test_a_projects_secrets(capped, room):
    def put(name, value):
        return capped.api.put(f"/api/projects/api/secrets/{name}", json={"value": value}).status_code

    assert [put("S0", "x" * size) for size in (MAX_SECRET, 20 * MAX_SECRET)] == [200, 413]
    share = MAX_SECRET_BYTES // MAX_SECRETS
    assert {put(f"S{n}", f"{n:x>{share}}") for n in range(MAX_SECRETS)} == {200}
    assert (put("ANOTHER", "x"), put("S0", "x" * MAX_SECRET)) == (413, 413)
    count = {"tool": "Bash", "input": {"command": "env | grep -c '^S[0-9]*=x' >count"}}
    capped.script({"steps": [count]})
    assert capped.ask("@api count", room)["state"] == "done"
    assert int((capped.project("api") / "count").read_text()) == MAX_SECRETS
    for name in capped.get("projects/api/secrets"):
        capped.call("DELETE", f"projects/api/secrets/{name}")


def test_a_secrets_file(tmp_path):
    (file := tmp_path / "api.env").write_text("TOKEN=a-secret-value\n#".ljust(MAX_TEXT))
    assert read_secrets(file) == {"TOKEN": "a-secret-value"}
    with pytest.raises(TooLarge, match="/dev/zero is larger than 1 MiB"):
        read_secrets(Path("/dev/zero"))


def test_markup(capped, room):
    assert capped.say("@web " + "!" * (MAX_STEPS - 10), room)["recipients"] == ["web"]
    refused = post(capped, f"rooms/{room}/messages", json.dumps({"text": "@web ".ljust(MAX_MESSAGE, "!")}))
    assert (refused.status_code, "too much markup" in refused.text) == (413, True)


def test_markdown_in_the_panel():
    drawn = ["<strong>" in render("**bold** ".ljust(size, "x")) for size in (MAX_MARKDOWN, MAX_REPLY)]
    assert drawn == [True, False]


def test_a_reply_and_its_activity(capped, room):
    # Not of x, since the runner still masks the secrets of an earlier test, which are made of that letter.
    whole, look = "w" * (MAX_REPLY - 100), {"tool": "Nothing"}
    capped.script(
        {"when": "over", "steps": [{"say": "y" * 20 * MAX_REPLY}, *[look] * 20 * MAX_OUTLINE]},
        {"when": "under", "steps": [{"say": whole}, *[look] * MAX_OUTLINE]},
    )
    assert [capped.ask(f"@api {word}", room)["state"] for word in ("under", "over")] == ["done"] * 2
    under, over = capped.messages(room, "terminal")
    assert under["text"] == whole
    assert MAX_REPLY - 200 < len(over["text"]) <= MAX_REPLY
    assert over["text"].strip("y") == "\n\n[The middle of this reply was cut: it is longer than 1 MiB.]\n\n"
    assert len(under["activity"]) == len(over["activity"]) == MAX_OUTLINE


def test_a_frame():
    with contextlib.ExitStack() as ends:
        ends.callback((hub := Hub()).close)
        ends.callback((guest := Guest(hub.identity)).close)
        for size in (8 * frames.MAX_FRAME, frames.MAX_FRAME - 200):
            assert guest.next() == frames.Welcome()  # the second time, since it has dialled again
            guest.send(frames.Fetch("main", "x" * size, 0))
        assert len(hub.expect(frames.Fetch).file) == size


def test_nesting_in_json(capped, room):
    """No request has a field that may nest, so the parser stops at the first bracket too many."""
    for body in (b'{"text": ', b'{"text": "hi", "files": ', b'{"text": "hi", "more": '):
        refused = post(capped, f"rooms/{room}/messages", body + b"[" * 3_000_000)
        assert (refused.status_code, len(refused.text) < 200) == (400, True)


def test_nesting_in_a_tools_arguments():
    async def use(*_):
        return "", False

    def error(depth):
        arguments = b'{"name": "members", "arguments": {"more": %s}}' % (b"[" * depth + b"]" * depth)
        reply = asyncio.run(mcp.reply_to(b'{"id": 1, "method": "tools/call", "params": %s}' % arguments, use))
        return json.loads(reply).get("error", {}).get("code")

    assert (error(800), error(500_000)) == (None, mcp.PARSE_ERROR)


def test_nesting_in_markdown(capped, room):
    assert capped.say("- " * 9 + "@web deep", room)["recipients"] == ["web"]
    assert capped.say("- " * 90_000 + "@web deep", room)["recipients"] == []
    assert capped.say(">" * 190_000 + " deep\n\n@web look", room)["recipients"] == ["web"]


def test_nesting_in_msgpack():
    def nested(depth):
        return b"\x83" + msgpack.packb({"type": "Ack", "run": "r"})[1:] + b"\xa1x" + b"\x91" * depth + b"\0"

    assert frames.decode(nested(800), frames.ToRunner) == frames.Ack("r")
    with pytest.raises(frames.BadFrame):
        frames.decode(nested(frames.MAX_FRAME - 100), frames.ToRunner)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (("a = " + "[" * 400 + "]" * 400).ljust(MAX_TEXT), "unknown key a"),
        ("a = " + "[" * 500_000, "nested"),
        ("a." * 400_000 + "a = 1", "parts"),
        ("max_room_sessions = " + "9" * 500_000, "digits"),
        ("max_room_sessions =\u00a06", "NO-BREAK SPACE"),
        (None, "larger than 1 MiB"),
    ],
    ids=["under", "arrays", "keys", "number", "invisible", "endless"],
)
def test_a_config_file(capped, tmp_path, text, cause):
    file = tmp_path / "runner.toml"
    file.write_text(text) if text else file.symlink_to("/dev/zero")
    assert cause in capped.refusal("runner", OTAGH_HOME=str(tmp_path))


def test_input_from_a_pipe(capped, room):
    longest = "😀" * MAX_MESSAGE
    assert capped.run("say", room, "-", input=longest).returncode == 0
    assert capped.run("say", room, "look", "--attach", "/dev/stdin", input="a diff").returncode == 0
    text, attached = capped.messages(room)
    assert (text["text"], attached["files"][0]["size"]) == (longest, len("a diff"))
    assert "at most 1 MiB" in capped.refusal("say", "main", "-")
    assert "at most 100 MiB" in capped.refusal("say", "main", "look", "--attach", "/dev/zero")

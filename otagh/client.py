"""The command line's side of the HTTP API. It uses the standard library alone, to start fast."""

import http.client
import json
import os
import ssl
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from protocol.errors import NotFound, Refusal
from protocol.home import Home
from protocol.lock import holder

TIMEOUT = 45  # seconds: above the coordinator's wait for a room, and its keep-alive
RECONNECT = 60  # seconds for which a stream tries to resume
PAGE = 1000


class Unreachable(Refusal):
    pass


def demo_home() -> Home:
    """The demo has a home of its own, so that trying it leaves nothing in the real one."""
    home = Home.find()
    return home if os.environ.get("OTAGH_HOME") else Home(home.root.with_name(f"{home.root.name}-demo"))


def personal_home() -> Home:
    """Returns the home whose credentials a command uses. That is the demo's if only the demo is running."""
    if os.environ.get("OTAGH_TURN"):
        raise Refusal("inside a turn, otagh does not use a person's credentials: use the room's tools")
    home, demo = Home.find(), demo_home()
    return demo if holder(demo, "coordinator") and not holder(home, "coordinator") else home


def path(*parts: str) -> str:
    if not all(parts):
        raise Refusal("a name or an id is empty")
    return "/api/" + "/".join(quote(part, safe="", errors="replace") for part in parts)


def _credentials(home: Home) -> dict[str, Any]:
    try:
        signed_in = json.loads(home.credentials.read_bytes())
        return {**signed_in, "url": signed_in["url"], "token": signed_in["token"]}
    except FileNotFoundError:
        demo = "; `otagh up --demo` resumes the demo" * demo_home().credentials.exists()
        raise Unreachable(
            f"nothing is signed in on {home.root} yet: start with `otagh up`, or `otagh login URL`{demo}"
        ) from None
    except (ValueError, LookupError, TypeError):
        raise Refusal(f"{home.credentials} is damaged: remove it, and sign in or start Otagh again") from None


class Client:
    def __init__(self, home: Home | None = None, signed_in: dict[str, Any] | None = None) -> None:
        """`signed_in` takes the place of the home's credentials, and of OTAGH_TOKEN."""
        self.home = home or personal_home()
        self.signed_in = signed_in or _credentials(self.home)
        self.url: str = self.signed_in["url"]
        self.token: str = (not signed_in and os.environ.get("OTAGH_TOKEN")) or self.signed_in["token"]
        self.timeout: float = TIMEOUT

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cadata=self.signed_in.get("ca"))

    def get(self, route: str, **query: object) -> Any:
        return self.call("GET", route, None, **query)

    def post(self, route: str, body: object = None) -> Any:
        return self.call("POST", route, body)

    def call(self, method: str, route: str, body: object = None, **query: object) -> Any:
        try:
            data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Refusal("an argument is not valid UTF-8") from None
        return self._json(self.open(method, route, data, **query))

    def upload(self, room: str, file: Path) -> Any:
        with file.open("rb") as source:
            name = file.name.encode(errors="replace").decode()
            return self._json(self.open("POST", path("rooms", room, "files"), source, name=name))

    def everything(self, route: str) -> list[Any]:
        """All pages of turns, cards or tasks, oldest first."""
        rows = page = self.get(route, limit=PAGE)
        while len(page) == PAGE:
            page = self.get(route, limit=PAGE, before=page[0]["id"])
            rows = page + rows
        return list(rows)

    def events(self, room: str, since: str | None) -> Iterator[tuple[str, Any]]:
        """Each event's name and content. When the coordinator is lost it says `lost`, and resumes."""
        heard = time.monotonic()
        while True:
            try:
                fields: dict[bytes, bytes] = {}
                for line in self.open("GET", path("rooms", room, "events"), since=since):
                    heard = time.monotonic()
                    name, _, value = line.rstrip(b"\n").partition(b": ")
                    fields[name] = value
                    if line == b"\n" and b"data" in fields:
                        if fields[b"event"] in (b"gone", b"reset"):
                            raise NotFound(
                                f"{room} can no longer be followed: your access, or its history, changed"
                            )
                        since = fields[b"id"].decode() if b"id" in fields else since
                        yield fields[b"event"].decode(), json.loads(fields[b"data"])
                        fields = {}
            except (Unreachable, OSError, http.client.HTTPException):
                if time.monotonic() > heard + RECONNECT:
                    raise Unreachable(f"lost the coordinator at {self.url}") from None
            yield "lost", None
            time.sleep(0.2)

    def open(self, method: str, route: str, body: Any = None, **query: object) -> http.client.HTTPResponse:
        address = urlsplit(self.url)
        if not (self.token.isascii() and self.token.isprintable()):
            raise Refusal("that token has characters that no token has: copy it again")
        connection = (
            http.client.HTTPSConnection(address.netloc, timeout=self.timeout, context=self._tls)
            if address.scheme == "https"
            else http.client.HTTPConnection(address.netloc, timeout=self.timeout)
        )
        connection.blocksize = 1 << 20
        given = urlencode(
            {name: value for name, value in query.items() if value is not None}, errors="replace"
        )
        headers = {"authorization": f"Bearer {self.token}", "connection": "close"}
        try:
            connection.request(method, f"{route}?{given}" if given else route, body, headers)
            response = connection.getresponse()
        except ssl.SSLCertVerificationError as error:
            raise Refusal(
                f"the certificate of {self.url} is not trusted ({error.verify_message}): "
                "if a private authority signed it, name that with `otagh login --ca-file`"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or error
            raise Unreachable(
                f"no answer from the coordinator at {self.url} ({cause}): is `otagh up` running?"
            ) from None
        if response.status < 400:
            return response
        if response.headers.get_content_type() != "application/json":
            raise Refusal(f"{self.url} answered {response.status} {response.reason}")
        raise (NotFound if response.status == 404 else Refusal)(
            self._json(response).get("error", response.reason)
        )

    def _json(self, response: http.client.HTTPResponse) -> Any:
        try:
            return json.loads(response.read() or "null")
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise Unreachable(f"a broken answer came from {self.url}: {error}") from None

"""Reading a room's event stream as a client does."""

import json
from contextlib import contextmanager


@contextmanager
def events(client, room="main", since=None, **headers):
    """Yields an iterator of (name, id, content)."""

    def parse(lines):
        fields = {}
        for line in lines:
            name, _, value = line.decode().partition(": ")
            fields[name] = value
            if not line and "event" in fields:
                yield fields["event"], fields.get("id"), json.loads(fields["data"])
                fields = {}

    def lines(response):
        rest = b""
        for chunk in response.iter_bytes():
            *whole, rest = (rest + chunk).split(b"\n")
            yield from whole

    query = {"since": since} if since else {}
    with client.stream("GET", f"/api/rooms/{room}/events", params=query, headers=headers) as response:
        assert response.status_code == 200, response.read()
        yield parse(lines(response))

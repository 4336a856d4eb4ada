"""A model API on loopback that notes which tools it is offered, and refuses every request."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from runner.engines.driver import WRONG_SHAPE, Json

MAX_REQUEST = 8 << 20
UNREADABLE = "a request that the runner could not read"
# An agent does not retry this, so its turn ends at once.
_REFUSAL = {
    "type": "error",
    "error": {"code": 400, "type": "invalid_request_error", "message": "Only a trial"},
}


@contextmanager
def trial_model(offered: set[str]) -> Iterator[str]:
    """Gives its address, which has a secret in it so that no other program can speak for the agent."""
    secret = f"/{secrets.token_hex(16)}"

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_POST(self) -> None:
            if self.path.startswith(secret):
                try:
                    size = min(abs(int(self.headers["Content-Length"])), MAX_REQUEST)
                    offered.update(_tools_in(json.loads(self.rfile.read(size))))
                except WRONG_SHAPE:
                    offered.add(UNREADABLE)
            self.send_response(400)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(_REFUSAL).encode())

        def log_message(self, format: str, *args: object) -> None:
            """The runner's log has no use for these."""

    server = HTTPServer(("127.0.0.1", 0), Handler)

    def serve() -> None:
        with server:
            server.serve_forever()

    threading.Thread(target=serve, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}{secret}"
    finally:
        threading.Thread(target=server.shutdown, daemon=True).start()  # it blocks, and the loop must not


def _tools_in(request: Json) -> Iterator[str]:
    """In Anthropic's form or Google's. A tool of the provider's own, such as its web search, counts too."""
    for tool in request.get("tools") or ():
        if "name" in tool:
            yield str(tool["name"])
        else:
            yield from (str(each["name"]) for each in tool.get("functionDeclarations", ()))
            yield from tool.keys() - {"functionDeclarations"}

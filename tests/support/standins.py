"""Outside services on loopback, which can be made to refuse and to hang."""

import json
import socketserver
import threading
import time
from contextlib import suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandIn:
    """Serves on a free port for as long as it is entered."""

    def __enter__(self):
        self.server.daemon_threads = True
        self.port = self.server.server_address[1]
        self.closing = threading.Event()
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()


class HttpStandIn(StandIn):
    """A subclass has `answer(path, headers, body)`, which returns a status and JSON or bytes."""

    def __init__(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                status, content = stand_in.answer(self.path, self.headers, body)
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                with suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("content-length", str(len(data)))
                    self.end_headers()
                    self.wfile.write(data)

            do_GET = do_PUT = do_POST  # noqa: N815

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)


class PushService(HttpStandIn):
    """Takes notices as an ntfy server does. `trouble` is a status, or "hang", for each topic."""

    def __init__(self):
        super().__init__()
        self.taken = []
        self.tried = []
        self.trouble = {}

    def address(self, topic):
        return f"ntfy://127.0.0.1:{self.port}/{topic}"

    def notices(self, topic):
        return [notice for notice in self.taken if notice["topic"] == topic]

    def answer(self, path, headers, body):
        notice = json.loads(body) | {"arrived": time.time()}
        self.tried.append(notice["topic"])
        if trouble := self.trouble.get(notice["topic"]):
            if trouble == "hang":
                self.closing.wait(30)
            return 503 if trouble == "hang" else trouble, {"error": "the stand-in refuses"}
        self.taken.append(notice)
        return 200, {}


class MailServer(StandIn):
    """Just enough SMTP to take a letter."""

    def __init__(self):
        letters = self.letters = []

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                self.wfile.write(b"220 ready\r\n")
                for line in self.rfile:
                    if line.upper().startswith(b"DATA"):
                        self.wfile.write(b"354 go on\r\n")
                        letter = b"".join(iter(self.rfile.readline, b".\r\n"))
                        letters.append(message_from_bytes(letter, policy=policy.default))
                    self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

        self.server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)

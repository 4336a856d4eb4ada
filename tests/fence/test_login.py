"""A subscription's login is renewed in a consultative turn, although the home folder is read-only then."""

import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.model_api import ModelApi
from tests.support.stack import Stack, until

RENEWED = f"sk-ant-oat01-{'aB3_-' * 19}"


class LoginService(BaseHTTPRequestHandler):
    """A proxy that passes nothing on, and itself answers each request with new tokens."""

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inside:
            LoginService(inside, self.client_address, self.server)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        tokens = {"access_token": RENEWED, "refresh_token": "renewed"}
        body = json.dumps(tokens | {"expires_in": 3600, "scope": "user:inference"})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        self.send_error(404)


@pytest.fixture
def login_service(tmp_path):
    """The variables that make Claude Code use it."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext"]
    make += ["subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com"]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), LoginService) as server:
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, key)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        proxy = {"HTTPS_PROXY": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        yield proxy | {"NODE_EXTRA_CA_CERTS": str(certificate)}
        server.shutdown()


@pytest.mark.rule("fence", "same-provider", "masking")
def test_an_expired_login_is_renewed_saved_and_masked_in_a_consultative_turn(tmp_path, login_service):
    file = tmp_path / "user/.claude/.credentials.json"
    file.parent.mkdir(parents=True)

    def log_in(seconds_left):
        login = {"accessToken": "first-access", "refreshToken": "first-refresh", "scopes": ["user:inference"]}
        login["expiresAt"] = int((time.time() + seconds_left) * 1000)
        file.write_text(json.dumps({"claudeAiOauth": login}))

    log_in(3600)
    with ModelApi(tmp_path / "script.json") as model:
        stack = Stack(tmp_path, model=model)
        del stack.env["ANTHROPIC_API_KEY"]
        stack.env |= login_service
        call = [{"wait": str(stack.gate("expired"))}, {"say": "@api look"}]
        stack.script({"handle": "web", "steps": call}, {"steps": [{"say": f"It is {RENEWED}."}]})
        with stack:
            stack.say("@web ask")
            until(lambda: model.requests)
            log_in(-1)
            stack.gate("expired").touch()
            assert stack.settle()[-1]["mode"] == "consultative"
            assert stack.messages(kind="terminal")[-1]["text"] == "It is [secret]."
    assert model.requests[-1].headers["Authorization"] == f"Bearer {RENEWED}"
    assert json.loads(file.read_text())["claudeAiOauth"]["refreshToken"] == "renewed"

"""The scripted engine's tools. They really act, and leave every check of a path to the hook."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Until = Callable[[Callable[[], object]], None]  # waits for a condition; raises if the turn is interrupted


def use_file(name: str, arguments: dict[str, Any]) -> str:
    path = Path(arguments["file_path"])
    if name == "Read":
        return path.read_text(encoding="utf-8", errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(arguments["content"], encoding="utf-8")
    return f"File created successfully at: {path}"


def start_job(command: str) -> "subprocess.Popen[bytes]":
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        command, shell=True, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )


def run_shell(command: str, until: Until) -> tuple[int, str]:
    """Returns the exit code and the output."""
    with tempfile.TemporaryFile() as output:
        shell = subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            until(lambda: shell.poll() is not None)
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, 9)
                shell.wait()
        output.seek(0)
        return shell.returncode, output.read().decode(errors="replace").strip()


class RoomServer:
    """An MCP client for the room's server, which is started at the first call."""

    def __init__(self, config: str, env: dict[str, str], until: Until) -> None:
        server = json.loads(Path(config).read_bytes())["mcpServers"]["room"]
        self._until = until
        self._calls = 0
        self._process = subprocess.Popen(
            [server["command"], *server["args"]],
            env=env | server["env"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        client = {"name": "scripted", "version": "1"}
        self._request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        answer = self._request("tools/call", name=name, arguments=arguments)
        if "error" in answer:
            return str(answer["error"]["message"])
        return "\n".join(block["text"] for block in answer["result"]["content"])

    def _send(self, **message: Any) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def _request(self, method: str, **params: Any) -> dict[str, Any]:
        stdout = self._process.stdout
        assert stdout
        self._calls += 1
        self._send(id=self._calls, method=method, params=params)
        while True:
            self._until(lambda: select.select([stdout], [], [], 0.005)[0])
            answer: dict[str, Any] = json.loads(stdout.readline())
            if answer.get("id") == self._calls:
                return answer

"""`otagh mcp`: a pipe from an engine to the runner's socket. Every session starts one, so it stays bare."""

import _thread
import os
import sys
from _socket import AF_UNIX, SHUT_WR, socket  # `socket` itself would take longer than all the rest

SOCKET = "OTAGH_TOOLS"
CREDENTIAL = "OTAGH_CREDENTIAL"


def main() -> None:
    path, credential = os.environ.get(SOCKET), os.environ.get(CREDENTIAL)
    if not (path and credential):
        sys.exit("otagh mcp serves a room's tools to a terminal: the runner starts it, inside a turn")
    folder, name = os.path.split(path)
    runner = socket(AF_UNIX)
    try:
        os.chdir(folder)  # a socket's address holds only 108 bytes
        runner.connect(name)
        runner.sendall(os.fsencode(credential) + b"\n")
        if runner.recv(1) != b"+":
            sys.exit("otagh mcp: the runner does not know this credential; its session has ended")
        _thread.start_new_thread(_forward, (runner,))
        while data := runner.recv(65536):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    except OSError as error:
        sys.exit(f"otagh mcp: cannot talk to the runner at {path}: {error.strerror}")


def _forward(runner: socket) -> None:
    try:
        while data := os.read(0, 65536):
            runner.sendall(data)
        runner.shutdown(SHUT_WR)
    except OSError:
        return  # the runner has gone, which the main thread finds too

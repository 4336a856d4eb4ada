"""The Unix sockets on which a daemon answers its own user."""

import contextlib
import socket
from pathlib import Path


def private_socket(path: Path) -> socket.socket:
    """A listening socket to which only this user can connect."""
    listener = socket.socket(socket.AF_UNIX)
    path.unlink(missing_ok=True)
    with contextlib.chdir(path.parent):  # a socket's address holds only 108 bytes
        listener.bind(path.name)
    path.chmod(0o600)
    listener.listen()
    return listener

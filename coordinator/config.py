"""coordinator.toml"""

import errno
import random
import socket
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from protocol.config import edit_config, read_config
from protocol.home import Home

Port = Annotated[int, Meta(ge=0, le=65535)]


class CoordinatorConfig(msgspec.Struct, frozen=True):
    port: Port = 7447
    link_host: str = "127.0.0.1"
    link_port: Port = 0
    plan: Literal["standard", "pro"] = "pro"
    owner: str = "owner"  # read once, when the owner is made

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def load_config(home: Home) -> CoordinatorConfig:
    if not home.coordinator_config.exists():
        return CoordinatorConfig()
    return read_config(home.coordinator_config, CoordinatorConfig)


def settle_ports(home: Home) -> CoordinatorConfig:
    """A port of 0 becomes a free one, and is remembered."""
    config = load_config(home)
    if free := {key: _free_port() for key in ("port", "link_port") if not getattr(config, key)}:
        with edit_config(home.coordinator_config) as document:
            document.update(free)
    return msgspec.structs.replace(config, **free)


def _free_port() -> int:
    # Below the kernel's own range, from which any outgoing connection could take it during a restart.
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port := random.randrange(15000, 32000)))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                return port

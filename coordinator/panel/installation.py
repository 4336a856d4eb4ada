"""What the panel must know to give the owner commands that work on this machine exactly as they stand."""

import os
import pwd
import shlex
import socket
import sys
from functools import cache
from pathlib import Path

import platformdirs
from msgspec import Struct

from coordinator.config import CoordinatorConfig
from protocol.home import Home
from protocol.urls import host_of, is_loopback


class Installation(Struct):
    otagh: str  # the shell words that run the command line on the coordinator's home
    user: str
    host: str  # the best guess at how another machine reaches this one
    admits_other_machines: bool


def describe_installation(home: Home, config: CoordinatorConfig) -> Installation:
    link_is_local = is_loopback(config.link_host)
    if not (link_is_local or config.link_everywhere):
        host = config.link_host
    else:
        host = socket.gethostname() if is_loopback(host_of(config.url)) else host_of(config.url)
    return Installation(_command_for(home.root), _user_name(), host, not link_is_local)


@cache
def _user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run it under a bare number
        return str(os.getuid())


@cache
def _command_for(home: Path) -> str:
    """It names the program by its path, because a new shell has not activated the virtual environment."""
    script = Path(sys.executable).with_name("otagh")
    program = shlex.join([str(script)] if script.exists() else [sys.executable, "-m", "otagh"])
    is_usual_home = home == platformdirs.user_data_path("otagh")
    return program if is_usual_home else f"OTAGH_HOME={shlex.quote(str(home))} {program}"

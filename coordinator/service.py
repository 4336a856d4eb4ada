"""`otagh coordinator`"""

import asyncio
import logging
import signal
import socket
import sys
from contextlib import ExitStack

import uvicorn

from coordinator.api.app import build_app
from coordinator.config import CoordinatorConfig, settle_ports
from coordinator.core import Core
from coordinator.local import sign_in_cli
from protocol.errors import Refusal
from protocol.home import Home
from protocol.identity import Identity
from protocol.link import new_keys
from protocol.lock import only_one

log = logging.getLogger(__name__)

LOCAL_RUNNER = "local"


def run(home: Home) -> None:
    # At the default of 5 ms, one busy thread would hold up every hop of every turn.
    sys.setswitchinterval(0.001)
    with only_one(home, "coordinator"), ExitStack() as closing:
        config = settle_ports(home)
        listening = closing.enter_context(_listen(config))
        core = Core(home, config, closing)
        _furnish(core)
        core.start()
        log.info("listening on %s", config.url)
        asyncio.run(_serve(core, listening))


def _listen(config: CoordinatorConfig) -> socket.socket:
    try:
        listening = socket.create_server(("127.0.0.1", config.port), backlog=1024)
    except OSError as error:
        cause = error.strerror.partition(" (")[0] if error.strerror else error
        raise Refusal(
            f"cannot listen on port {config.port} ({cause}): "
            "choose another with `otagh up --port N`, or in coordinator.toml"
        ) from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def _furnish(core: Core) -> None:
    """The owner, and the sign-ins of the command line and the runner that share this home."""
    directory, home = core.directory, core.home
    if not directory.people:
        directory.add_person(core.config.owner, owner=True)
    known = Identity.load(home) if home.identity.exists() else None
    if not known or known.name == LOCAL_RUNNER:
        public, secret = (known.public_key, known.secret_key) if known else new_keys()
        if not known or LOCAL_RUNNER not in directory.runners:
            directory.set_runner_key(LOCAL_RUNNER, public)
        host = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1"}.get(core.config.link_host, core.config.link_host)
        Identity(
            LOCAL_RUNNER, f"tcp://{host}:{core.config.link_port}", core.keys.link_public, public, secret
        ).save(home)
    sign_in_cli(home, core.credentials, directory.owner, core.config.url)


async def _serve(core: Core, listening: socket.socket) -> None:
    config = uvicorn.Config(
        build_app(core),
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,  # its paths would hold sign-in links
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)

    def stop() -> None:
        core.feed.close()  # else open streams would hold the server up
        server.should_exit = True

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    await server.serve([listening])

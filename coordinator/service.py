"""`otagh coordinator`"""

import asyncio
import logging
import signal
import socket
import ssl
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial

import uvicorn
from starlette.applications import Starlette

from actors.inspection import stuck
from coordinator.api.app import build_app
from coordinator.config import load_certificate, load_config, settle_ports
from coordinator.core import Core
from coordinator.directory import LOCAL_RUNNER
from coordinator.local import sign_in_cli
from protocol import systemd
from protocol.errors import Refusal
from protocol.home import Home
from protocol.identity import Identity
from protocol.link import new_keys
from protocol.lock import only_one
from protocol.loop import run_daemon
from protocol.urls import join_address, split_address

log = logging.getLogger(__name__)

SHUTDOWN_GRACE_SECONDS = 3  # seconds for the requests under way
SETTINGS_THAT_NEED_RESTART = ("port", "listen", "trusted_proxies", "link_host", "link_port")

Door = tuple[socket.socket, ssl.SSLContext | None]


def run(home: Home) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    with only_one(home, "coordinator"):
        run_daemon(_run(home))


async def _run(home: Home) -> None:
    with ExitStack() as closing:
        config = settle_ports(home)
        tls = load_certificate(home, config) if config.tls_cert else None
        advice = "choose another with `otagh up --port N`, or in coordinator.toml"
        doors: list[Door] = [(closing.enter_context(_listen("127.0.0.1", config.port, advice)), None)]
        if config.listen:
            host, port = split_address(config.listen)
            doors.append(
                (closing.enter_context(_listen(host, port, "change listen in coordinator.toml")), tls)
            )
        core = Core(home, config, closing)
        _create_owner_and_local_credentials(core)
        core.start()
        log.info("serving %s; runners dial %s", config.url, join_address(config.link_host, config.link_port))
        await _serve(core, doors, tls)


def _listen(host: str, port: int | None, advice: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server(
            (host, port), family=family, backlog=1024, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        cause = error.strerror.partition(" (")[0] if error.strerror else error
        raise Refusal(f"cannot listen on port {port} of {host} ({cause}): {advice}") from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def _create_owner_and_local_credentials(core: Core) -> None:
    """The owner, and the sign-ins of the command line and the runner that share this home."""
    directory, home, config = core.directory, core.home, core.config
    if not directory.people:
        directory.add_person(config.owner, owner=True)
    known = Identity.load(home) if home.identity.exists() else None
    if not known or known.name == LOCAL_RUNNER:
        enrolled = directory.runners.get(LOCAL_RUNNER)
        # An earlier version let the local runner be revoked. Such a runner gets new keys, so that the revoked
        # ones never work again.
        was_revoked = enrolled is not None and enrolled.key is None
        public, secret = (known.public_key, known.secret_key) if known and not was_revoked else new_keys()
        if not enrolled or enrolled.key != public:  # a restore brings another key than its own
            directory.set_runner_key(LOCAL_RUNNER, public)
        address = join_address("127.0.0.1" if config.link_everywhere else config.link_host, config.link_port)
        Identity(LOCAL_RUNNER, f"tcp://{address}", core.keys.link_public, public, secret).save(home)
    sign_in_cli(home, core.credentials, directory.owner, config.local_url)


def _reload(core: Core, tls: ssl.SSLContext | None) -> None:
    with systemd.reloading():
        old, new = core.config, load_config(core.home)
        fixed = [key for key in SETTINGS_THAT_NEED_RESTART if getattr(old, key) != getattr(new, key)]
        if fixed := fixed + ["tls_cert"] * (bool(tls) != bool(new.tls_cert)):
            raise Refusal(f"a change of {', '.join(fixed)} needs a restart")
        if tls:
            # The certificate is first loaded into a spare context, because a failure would leave the live one
            # with no key.
            load_certificate(core.home, new)
            load_certificate(core.home, new, into=tls)
        core.config, core.directory.plan = new, new.plan


class _Server(uvicorn.Server):
    def __init__(self, app: Starlette, proxies: list[str], tls: ssl.SSLContext | None) -> None:
        config = uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,  # its paths would hold sign-in links
            server_header=False,
            proxy_headers=bool(proxies),
            forwarded_allow_ips=proxies,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
        )
        config.load()
        config.ssl = tls
        super().__init__(config)

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Keeps uvicorn from handling signals. There may be two servers, and our one handler stops both."""
        return nullcontext()


async def _serve(core: Core, doors: list[Door], tls: ssl.SSLContext | None) -> None:
    app, loop = build_app(core), asyncio.get_running_loop()
    servers = {_Server(app, core.config.trusted_proxies, context): door for door, context in doors}

    def stop() -> None:
        systemd.notify("STOPPING=1")
        core.feed.close()  # else open streams would hold the server up
        for server in servers:
            server.should_exit = True

    loop.add_signal_handler(signal.SIGTERM, stop)
    loop.add_signal_handler(signal.SIGINT, stop)
    loop.add_signal_handler(signal.SIGHUP, _reload, core, tls)
    systemd.notify("READY=1")
    with systemd.watchdog(partial(stuck, core.supervisor)):
        await asyncio.gather(*(server.serve([door]) for server, door in servers.items()))

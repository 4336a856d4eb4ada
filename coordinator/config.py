"""coordinator.toml"""

import errno
import ipaddress
import os
import random
import socket
import ssl
from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from protocol.config import edit_config, read_config
from protocol.errors import Refusal
from protocol.home import Home
from protocol.urls import host_of, is_loopback, origin_of, split_address

Port = Annotated[int, Meta(ge=0, le=65535)]


class CoordinatorConfig(msgspec.Struct, frozen=True):
    port: Port = 7447  # plain HTTP, on loopback only
    public_url: str | None = None
    listen: str | None = None  # HOST:PORT of a second socket, for other machines
    tls_cert: str | None = None
    tls_key: str | None = None
    allow_plain_http: bool = False
    trusted_proxies: list[str] = []
    link_host: str = "127.0.0.1"
    link_port: Port = 0
    monitors: list[str] = []  # staff who may read the metrics
    plan: Literal["standard", "pro"] = "pro"
    owner: str = "owner"  # read once, when the owner is made

    @property
    def local_url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def url(self) -> str:
        """Where people reach it."""
        return origin_of(self.public_url) if self.public_url else self.local_url

    @property
    def link_everywhere(self) -> bool:
        return self.link_host in ("*", "0.0.0.0", "::")


def load_config(home: Home) -> CoordinatorConfig:
    if not home.coordinator_config.exists():
        return CoordinatorConfig()
    config = read_config(home.coordinator_config, CoordinatorConfig)
    if mistakes := list(_mistakes(config)):
        raise Refusal(f"{home.coordinator_config}: {'; '.join(mistakes)}")
    return config


def _mistakes(config: CoordinatorConfig) -> Iterator[str]:
    readable = "would let the network read passwords and tokens"
    or_allow = "or, on a network that encrypts by itself, set allow_plain_http = true"
    try:
        if config.url.startswith("http:") and not (
            is_loopback(host_of(config.url)) or config.allow_plain_http
        ):
            yield f"public_url: plain HTTP {readable}: use https, {or_allow}"
    except Refusal as refusal:
        yield f"public_url: {refusal}"
    if bool(config.tls_cert) != bool(config.tls_key):
        yield "tls_cert and tls_key go together"
    if config.listen is not None:
        try:
            host, port = split_address(config.listen)
            if not port:
                yield "listen: give a port too, as in 0.0.0.0:7443"
            if not (config.tls_cert or is_loopback(host) or config.allow_plain_http):
                yield f"listen: plain HTTP {readable}: set tls_cert and tls_key, {or_allow}"
        except Refusal as refusal:
            yield f"listen: {refusal}"
        if not config.public_url:
            yield "listen needs public_url, the address by which people reach it"
    elif config.tls_cert:
        yield "tls_cert needs listen, the address on which to serve HTTPS"
    for proxy in config.trusted_proxies:
        try:
            ipaddress.ip_network(proxy)
        except ValueError:
            yield f"trusted_proxies: {proxy!r} is not an IP address or network"


def load_certificate(
    home: Home, config: CoordinatorConfig, into: ssl.SSLContext | None = None
) -> ssl.SSLContext:
    context = into or ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    cert, key = (home.root / os.path.expanduser(name or "") for name in (config.tls_cert, config.tls_key))  # noqa: PTH111
    try:
        context.load_cert_chain(cert, key, password="")  # or OpenSSL would ask for one on the terminal
    except OSError as error:
        cause = "they are not a PEM certificate and its unencrypted key" * isinstance(error, ssl.SSLError)
        raise Refusal(f"cannot use tls_cert {cert} with tls_key {key}: {cause or error.strerror}") from error
    return context


def settle_ports(home: Home) -> CoordinatorConfig:
    """A port of 0 becomes a free one, and is remembered."""
    config = load_config(home)
    if free := {key: _free_port() for key in ("port", "link_port") if not getattr(config, key)}:
        with edit_config(home.coordinator_config) as document:
            document.update(free)
    return msgspec.structs.replace(config, **free)


def _free_port() -> int:
    # The port is chosen below the range that the kernel gives to outgoing connections. Otherwise one of them
    # could take it while the coordinator restarts.
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port := random.randrange(15000, 32000)))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                return port

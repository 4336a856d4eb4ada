"""Addresses as people write them."""

import ipaddress
from urllib.parse import urlsplit

from protocol.errors import Refusal


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def split_address(text: str) -> tuple[str, int | None]:
    """HOST or HOST:PORT, with an IPv6 address in brackets."""
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.netloc == text and not set(text) & set("@ "):
            return parts.hostname.encode("idna").decode(), parts.port
    except ValueError:
        pass
    raise Refusal("{address!r} is not HOST or HOST:PORT", code="bad-host", address=text[:100])


def join_address(host: str, port: int | str | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def origin_of(url: str) -> str:
    """Returns a URL's origin as a browser writes it: in lower case, with no default port and no slash."""
    scheme, _, address = url.lower().rstrip("/").partition("://")
    if not (default := {"http": 80, "https": 443}.get(scheme)) or "/" in address:
        raise Refusal(
            "{address!r} is not like https://HOST or https://HOST:PORT, with no path",
            code="bad-origin",
            address=url[:100],
        )
    host, port = split_address(address)
    return f"{scheme}://{join_address(host, None if port == default else port)}"


def host_of(origin: str) -> str:
    return urlsplit(origin).hostname or ""

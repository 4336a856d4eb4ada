"""Sends notices to Apprise addresses. Importing Apprise is slow, so this module is loaded on first use."""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote_plus

import apprise
from apprise.manager_plugins import NotificationManager

from coordinator.channels.phrasebook import Phrasebook
from coordinator.channels.records import AllowedService, Channel, Notice
from coordinator.core import Core
from coordinator.needs import Need
from protocol.errors import Forbidden, Refusal

PATIENCE = 15  # seconds for one notice, however many requests its service needs
SOCKET_PATIENCE = 5
MAX_LISTED = 8  # needs that one notice names
MAX_EXCERPT = 500  # characters of each one's text

# These act on the coordinator's own machine: they run a program, or write to its desktop, log or devices.
_LOCAL_PLUGINS = {"blink1", "cups", "dbus", "glib", "gnome", "macosx", "swiftdialog", "syslog", "windows"}
_FILE_OPTION = re.compile(r"[?&;]\s*(template|keyfile|subfile|pgp\w*|attach)\s*=", re.IGNORECASE)
# Chat services read these as a call to everybody, or to somebody by number.
_PING = re.compile(r"(?<=@)(?=everyone|here|channel|room|all\b)|(?<=<)(?=[@!#])")

# Apprise's warnings quote parts of addresses, so they must stay out of the coordinator's log.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).propagate = False

_PLUGINS: Any = NotificationManager()  # type: ignore[no-untyped-call]
_PLUGINS.load_modules()


def _asset() -> apprise.AppriseAsset:
    return apprise.AppriseAsset(
        app_id="Otagh",
        app_desc="Otagh",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        reject_path="*",
        allow_templates=False,
        pgp_autogen=False,
        pem_autogen=False,
    )


def _service_name(scheme: str) -> str:
    """One name for all of a service's schemes: `ntfys` is `ntfy`."""
    if scheme not in _PLUGINS:
        raise Refusal(
            "Apprise knows no service {name}: an address looks like ntfys://HOST/TOPIC",
            code="unknown-service",
            name=scheme[:30],
            field="url",
        )
    return _name_of(_PLUGINS[scheme])


def _name_of(plugin: Any) -> str:
    if _LOCAL_PLUGINS & set(plugin.__module__.split(".")):
        raise Refusal(
            "that service acts on the coordinator's own machine, which no address may do",
            code="local-service",
            field="url",
        )
    schemes = plugin.protocol or plugin.secure_protocol
    return str(schemes if isinstance(schemes, str) else schemes[0])


class ChannelAddress:
    """An address that has been checked. No error of this class repeats it."""

    def __init__(self, url: str) -> None:
        scheme, separator, _ = url.partition("://")
        if not separator or re.search(r"\s", url):
            raise Refusal(
                "give one address, with no spaces, such as ntfys://HOST/TOPIC",
                code="not-an-address",
                field="url",
            )
        # Apprise also knows some services by their own https addresses.
        if scheme.lower() != "https":
            _service_name(scheme.lower())
        if option := _FILE_OPTION.search(unquote_plus(url)):
            raise Refusal(
                "the option {option} names a file, and no address may read one",
                code="address-names-a-file",
                option=option[1],
                field="url",
            )
        self._plugin: Any = apprise.Apprise.instantiate(url, asset=_asset())
        if self._plugin is None:
            raise Refusal(
                "Apprise cannot use that {scheme} address: a part of it is missing or malformed",
                code="malformed-address",
                scheme=scheme,
                field="url",
            )
        self.service = _name_of(type(self._plugin))
        self._plugin.socket_connect_timeout = self._plugin.socket_read_timeout = SOCKET_PATIENCE
        self._plugin.redirects = False  # a redirect could lead away from the host that the owner allowed

    @property
    def host(self) -> str:
        """Many services have no host of the user's choice, and keep a token in its place."""
        plugin = self._plugin
        if self.service == "ntfy" and plugin.mode == "cloud":  # it then ignores the host in the address
            return "ntfy.sh"
        host = str(getattr(plugin, "smtp_host", None) or plugin.host or "").lower()
        return host if "host" in plugin.template_tokens and ("." in host or host == "localhost") else ""

    @property
    def label(self) -> str:
        return f"{self._plugin.service_name} {self.host}".strip()

    def send(self, title: str, body: str) -> None:
        sender = apprise.Apprise(self._plugin, asset=self._plugin.asset)
        title, body = (_PING.sub("\u2060", text) for text in (title, body))
        with sender.notify(body, title, body_format=apprise.NotifyFormat.TEXT, timeout=PATIENCE) as result:
            if not result:
                causes = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
                raise Refusal(
                    "{service} did not take the notice: {why}",
                    code="notice-refused",
                    service=self.label,
                    why=causes[:500] or result.status.name,
                )


class AddressCarrier:
    longest_pause = 30.0

    def __init__(self, core: Core) -> None:
        self._core = core
        # Threads of its own, so that services which hang cannot use up those that the rooms need.
        self._threads = ThreadPoolExecutor(32, "notice")

    @staticmethod
    def allowed_service(written: str) -> AllowedService:
        scheme, _, host = written.strip().lower().rstrip("/").partition("://")
        if not re.fullmatch(r"[\w.-]*", host):
            raise Refusal(
                "name a service as ntfy, or as ntfy://HOST with no port, path or password",
                code="not-a-service",
                field="allowed",
            )
        return AllowedService(name=_service_name(scheme) + (f"://{host}" if host else ""))

    def check(self, person: str, url: str) -> ChannelAddress:
        address = ChannelAddress(url)
        allowed = {each.name for each in self._core.store.select(AllowedService)}
        fitting = {address.service, f"{address.service}://{address.host}"}
        if not (self._core.directory.people[person].owner or allowed & fitting):
            raise Forbidden(
                "the owner has not allowed staff to use {service}",
                code="service-not-allowed",
                service=address.label,
                field="url",
            )
        return address

    async def announce(self, channel: Channel, phrases: Phrasebook, needs: list[Need]) -> list[Notice]:
        entries = []
        for need in needs[:MAX_LISTED]:
            text = phrases.text(need) if channel.with_text else ""
            excerpt = text if len(text) <= MAX_EXCERPT else f"{text[:MAX_EXCERPT]}…"
            entries.append("\n".join(filter(None, [phrases.headline(need), excerpt, phrases.link(need)])))
        if len(needs) > MAX_LISTED:
            entries.append(f"…\n{phrases.link_to_needs_you()}")
        if len(needs) == 1:
            title, _, body = entries[0].partition("\n")
        else:
            title, body = phrases.digest(needs), "\n\n".join(entries)
        await self._send(channel, title, body)
        return [Notice(channel=channel.id, need=need.id, room=need.room) for need in needs]

    async def withdraw(self, channel: Channel, phrases: Phrasebook, notice: Notice) -> None:
        """Apprise cannot change what it has sent."""

    async def send_test(self, channel: Channel, phrases: Phrasebook) -> None:
        await self._send(channel, phrases.say("Otagh"), phrases.test_notice())

    async def _send(self, channel: Channel, title: str, body: str) -> None:
        address = self.check(channel.person, self._core.sealer.unseal(channel.sealed_address))
        await asyncio.get_running_loop().run_in_executor(self._threads, address.send, title, body)

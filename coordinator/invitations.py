"""Inviting a runner. Its key would outlive any token, so only the coordinator's own user invites one."""

from collections.abc import Iterable

from actors.records import Credential, Runner
from actors.rules.names import check_name, fold
from coordinator.config import CoordinatorConfig, load_config
from coordinator.credentials import Credentials
from coordinator.directory import LOCAL_RUNNER
from coordinator.keys import load_keys
from coordinator.local import open_store
from protocol.enrolment import ADDRESS
from protocol.errors import Conflict, Refusal
from protocol.home import Home
from protocol.identity import Identity
from protocol.link import new_keys
from protocol.urls import host_of, is_loopback, join_address, split_address


def invite(home: Home, name: str, address: str | None) -> Identity:
    """It takes the place of any earlier invitation of this name."""
    with open_store(home) as store:
        name = _free_name(name, store.select(Runner))
        public, secret = new_keys()
        invitation = Identity(
            name, _dialled(load_config(home), address), load_keys(home).link_public, public, secret
        )
        Credentials(store).issue("runner", _subject(name), label=name, secret=public)
        return invitation


def pending(credentials: Credentials, name: str) -> list[Credential]:
    return credentials.of(_subject(name), "runner")


def _subject(name: str) -> str:
    return f"runner/{fold(name)}"  # no person's name has a slash


def _free_name(name: str, runners: Iterable[Runner]) -> str:
    if fold(check_name(name, "a runner's name")) in (LOCAL_RUNNER, "coordinator"):
        raise Conflict(f"the name {name} is kept for the coordinator's own home: choose another")
    known = next((runner for runner in runners if fold(runner.name) == fold(name)), None)
    if known and known.key:
        raise Conflict(
            f"runner {known.name} is enrolled: choose another name, or run `otagh runner revoke` first"
        )
    return known.name if known else name


def _dialled(config: CoordinatorConfig, given: str | None) -> str:
    if given:
        host, port = split_address(given)
    else:
        host, port = host_of(config.url) if config.link_everywhere else config.link_host, None
        if config.link_everywhere and is_loopback(host):
            raise Refusal("say how the runner reaches this machine: give --address HOST, or set public_url")
    address = f"tcp://{join_address(host, port or config.link_port)}"
    if not ADDRESS.fullmatch(address):
        raise Refusal(f"no runner can dial {address}: give --address HOST:PORT")
    return address

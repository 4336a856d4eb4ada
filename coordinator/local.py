"""Signs the owner in by access to the coordinator's files: at the first start, or after a lost password."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from actors.records import Person
from actors.rules.names import pick
from coordinator.config import load_config
from coordinator.credentials import CredentialKind, Credentials
from coordinator.store.database import Database
from coordinator.store.store import Store
from protocol.errors import Refusal
from protocol.home import Home, write_private

CLI_LABEL = "command line"


def sign_in_link(home: Home, name: str | None = None) -> str:
    return f"{load_config(home).url}/signin/{_issue(home, 'link', name)}"


def invitation_link(home: Home, name: str) -> str:
    return f"{load_config(home).url}/invitation/{_issue(home, 'invitation', name)}"


def new_token(home: Home, name: str | None, label: str) -> str:
    return _issue(home, "local-token", name, label)


def sign_in_cli(home: Home, credentials: Credentials, owner: str, url: str) -> None:
    """The command line on the coordinator's own home is the owner's."""
    token = ""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        token = str(json.loads(home.credentials.read_bytes())["token"])
    if found := credentials.find_token(token):
        credentials.mark_local(found)
    else:
        token = credentials.issue("local-token", owner, CLI_LABEL)
    write_private(home.credentials, json.dumps({"url": url, "token": token}).encode())


def _issue(home: Home, kind: CredentialKind, name: str | None, label: str = "") -> str:
    with open_store(home) as store:
        people = {person.name: person for person in store.select(Person) if not person.removed}
        owner = next(person.name for person in people.values() if person.owner)
        return Credentials(store).issue(kind, pick(name or owner, people, "person"), label)


def check_coordinator(home: Home) -> None:
    if not home.database.exists():
        raise Refusal(
            f"{home.root} is not a coordinator's home: run this on the coordinator's machine, as its user"
        )


@contextmanager
def open_store(home: Home) -> Iterator[Store]:
    check_coordinator(home)
    with closing(Database(home.database)) as database:
        yield Store(database)

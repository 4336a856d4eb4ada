"""The secrets that are set in the panel. Each belongs to the folder that its project had at the time."""

import re

from msgspec.structs import replace

from actors.records import Secret
from coordinator.sealer import Sealer
from coordinator.store.store import Store
from protocol.errors import NotFound, Refusal, TooLarge

MAX_SECRET = 100_000  # bytes; Linux starts no process with a variable much longer
MAX_SECRETS = 200  # of one project
MAX_SECRET_BYTES = 512 << 10  # all of one project's together, since they must fit in a process's environment

Folder = tuple[str, str]  # a runner, and a path on its machine


class Vault:
    def __init__(self, store: Store, key: bytes) -> None:
        self._store = store
        self._sealer = Sealer(key)
        self._by_project: dict[str, dict[str, tuple[Secret, str]]] = {}  # by name, each with its value
        for secret in store.select(Secret):
            value = self._sealer.unseal(secret.sealed)
            self._by_project.setdefault(secret.project, {})[secret.name] = secret, value

    def _of(self, project: str) -> dict[str, tuple[Secret, str]]:
        return self._by_project.get(project, {})

    def names(self, project: str) -> list[str]:
        return sorted(self._of(project))

    def given_to(self, project: str, folder: Folder | None) -> dict[str, str]:
        return {name: value for name, (secret, value) in self._of(project).items() if secret.folder == folder}

    def withheld_from(self, project: str, folder: Folder | None) -> dict[str, Folder]:
        """The folder that each of the project's other secrets belongs to."""
        secrets = (secret for secret, _ in self._of(project).values())
        return {secret.name: secret.folder for secret in secrets if secret.folder and secret.folder != folder}

    def set(self, project: str, name: str, value: str, folder: Folder | None) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name):
            raise Refusal(
                "a secret's name is an environment variable's: Latin letters, digits and _",
                code="bad-secret-name",
                field="name",
            )
        if "\0" in value:
            raise Refusal("a secret is text, with no NUL character", code="secret-not-text", field="value")
        if len(value.encode()) > MAX_SECRET:
            raise TooLarge(
                "a secret has at most {limit:,} bytes",
                code="secret-too-large",
                limit=MAX_SECRET,
                field="value",
            )
        secret = Secret(project=project, name=name, sealed=self._sealer.seal(value), folder=folder)
        after = {**self._of(project), name: (secret, value)}
        size = sum(len(each.encode()) for _, each in after.values())
        if len(after) > MAX_SECRETS or size > MAX_SECRET_BYTES:
            raise TooLarge(
                "a project holds at most {limit} secrets, of {size} KiB in all",
                code="too-many-secrets",
                limit=MAX_SECRETS,
                size=MAX_SECRET_BYTES >> 10,
            )
        self._store.commit([secret])
        self._by_project[project] = after

    def hand_over(self, project: str, old: Folder | None, new: Folder | None) -> None:
        handed = {
            name: (replace(secret, folder=new), value)
            for name, (secret, value) in self._of(project).items()
            if secret.folder == old != new
        }
        if handed:
            self._store.commit([secret for secret, _ in handed.values()])
            self._by_project[project] = self._of(project) | handed

    def remove(self, project: str, *names: str) -> None:
        held = self._of(project)
        for name in names:
            if name not in held:
                raise NotFound("{project} has no secret {name}", code="no-secret", project=project, name=name)
        self._store.commit([], [held[name][0] for name in names])
        self._by_project[project] = {name: entry for name, entry in held.items() if name not in names}

"""People, runners, projects and their secrets. They are few, so every room reads them from memory."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from actors.records import Person, Project, Runner, Secret
from actors.rules.names import check_name, fold, pick
from actors.rules.workspaces import workspaces_of
from coordinator.store.store import Store
from protocol import frames
from protocol.errors import Conflict, NotFound, Refusal, TooLarge

LOCAL_RUNNER = "local"  # the one that shares the coordinator's home
MAX_SECRET = 100_000  # bytes; Linux starts no process with a variable much longer
MAX_SECRETS = 200  # of one project
MAX_SECRET_BYTES = 512 << 10  # all of one project's together, since they must fit in a process's environment


def _described(project: Project, offered: frames.Offered) -> Project:
    return replace(project, path=offered.path, engine=offered.engine, abilities=offered.abilities or [])


class Directory:
    """Each mapping is replaced, never changed, so that a worker thread can read it."""

    def __init__(self, store: Store, plan: str, vault_key: bytes) -> None:
        self.plan = plan
        self._store = store
        self._vault = SecretBox(vault_key)
        self.people: Mapping[str, Person] = {each.name: each for each in store.select(Person)}
        self.runners: Mapping[str, Runner] = {each.name: each for each in store.select(Runner)}
        self.projects: Mapping[str, Project] = {each.name: each for each in store.select(Project)}
        self._workspaces = workspaces_of(self.projects.values())  # by project
        self._offers: dict[str, list[frames.Offered]] = {}  # each runner's latest, since the start
        self._secrets: dict[str, dict[str, str]] = {}
        for secret in store.select(Secret):
            try:
                value = self._vault.decrypt(secret.sealed).decode()
            except CryptoError:
                raise Refusal(
                    "keys.json does not open this database's secrets: restore the two together"
                ) from None
            self._secrets.setdefault(secret.project, {})[secret.name] = value

    def _put(self, *records: Person | Runner | Project) -> None:
        self._store.commit(records)
        self.people = {**self.people, **{r.name: r for r in records if isinstance(r, Person)}}
        self.runners = {**self.runners, **{r.name: r for r in records if isinstance(r, Runner)}}
        self.projects = {**self.projects, **{r.name: r for r in records if isinstance(r, Project)}}

    # People

    @property
    def owner(self) -> str:
        return next(person.name for person in self.people.values() if person.owner)

    @property
    def staff(self) -> dict[str, Person]:
        return {
            name: person for name, person in self.people.items() if not person.owner and not person.removed
        }

    def add_person(self, name: str, **rights: Any) -> Person:
        if fold(check_name(name, "a person's name")) in map(fold, [*self.people, "system"]):
            raise Conflict(f"the name {name} is taken (a removed person keeps theirs): choose another")
        self._put(self._granted(Person(name=name, **rights)))
        return self.people[name]

    def change_staff(self, name: str, **rights: Any) -> Person:
        person = self._granted(replace(self.people[pick(name, self.staff, "member of staff")], **rights))
        self._put(person)
        return person

    def _granted(self, person: Person) -> Person:
        return replace(
            person, projects=sorted({pick(name, self.projects, "project") for name in person.projects})
        )

    # Runners and projects

    @property
    def listed_runners(self) -> list[Runner]:
        """The local one is enrolled in case it is wanted, so it counts only once it has connected."""
        return [each for name, each in sorted(self.runners.items()) if each.journal or name != LOCAL_RUNNER]

    def runner_of(self, project: str) -> str | None:
        runner = self.runners.get(self.projects[project].runner or "")
        return runner.name if runner and runner.key else None

    def workspace_of(self, project: str) -> str:
        return self._workspaces.get(project, project)

    def runner_with(self, key: str) -> Runner | None:
        return next((runner for runner in self.runners.values() if runner.key == key), None)

    def set_runner_key(self, name: str, key: str | None) -> None:
        """Enrol a runner, or with no key revoke it."""
        known = self.runners.get(check_name(name, "a runner's name")) or Runner(name=name, key=key)
        self._put(replace(known, key=key))

    def offered(self, name: str, offer: frames.Offer, journal: str = "", process: str = "") -> None:
        """A project that is new becomes this runner's. One that is another's stays so until it is moved."""
        taken = {fold(known): project for known, project in self.projects.items()}
        mine = []
        for each in offer.projects:
            project = taken.get(fold(check_name(each.name, "a project's name")))
            project = project or Project(name=each.name, runner=name)
            if (project.name, project.runner) == (each.name, name):
                mine.append(_described(project, each))
        self._offers[name] = offer.projects
        runner = self.runners[name]
        offers = [each.name for each in offer.projects]
        runner = replace(runner, journal=journal or runner.journal, process=process or runner.process)
        self._put(replace(runner, rooms=offer.rooms, chats=offer.chats, offers=offers), *mine)
        self._workspaces = workspaces_of(self.projects.values())

    def add_cloud_project(self, name: str) -> Project:
        if fold(check_name(name, "a project's name")) in map(fold, self.projects):
            raise Conflict(f"there is a project {name} already")
        self._put(Project(name=name))
        return self.projects[name]

    def move_project(self, name: str, to: str) -> Project:
        project = self.projects[pick(name, self.projects, "project")]
        runner = self.runners[pick(to, [r.name for r in self.runners.values() if r.key], "runner")]
        if project.name not in runner.offers:
            raise Refusal(
                f"runner {runner.name} has no [projects.{project.name}] in its runner.toml: add it first"
            )
        if project.runner != runner.name:
            moved = Project(name=project.name, runner=runner.name)
            # A runner that is connected will not describe it again.
            offered = [each for each in self._offers.get(runner.name, ()) if each.name == project.name]
            self._put(_described(moved, offered[0]) if offered else moved)
            self._workspaces = workspaces_of(self.projects.values())
        return self.projects[project.name]

    def read_quota(self, runner: str, quota: frames.Quota) -> None:
        mine = [p for p in self.projects.values() if p.runner == runner and p.name in quota.projects]
        self._put(*(replace(p, quota_used=quota.used, quota_resets_at=quota.resets_at) for p in mine))

    # Secrets

    def secrets(self, project: str) -> dict[str, str]:
        return self._secrets.get(project, {})

    def set_secret(self, project: str, name: str, value: str) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name):
            raise Refusal("a secret's name is an environment variable's: Latin letters, digits and _")
        if "\0" in value:
            raise Refusal("a secret is text, with no NUL character")
        if len(value.encode()) > MAX_SECRET:
            raise TooLarge(f"a secret has at most {MAX_SECRET:,} bytes")
        after = {**self.secrets(project), name: value}
        if len(after) > MAX_SECRETS or sum(len(each.encode()) for each in after.values()) > MAX_SECRET_BYTES:
            raise TooLarge(
                f"a project holds at most {MAX_SECRETS} secrets, of {MAX_SECRET_BYTES >> 10} KiB in all"
            )
        self._store.commit(
            [Secret(project=project, name=name, sealed=bytes(self._vault.encrypt(value.encode())))]
        )
        self._secrets[project] = after

    def drop_secret(self, project: str, name: str) -> None:
        if name not in self.secrets(project):
            raise NotFound(f"{project} has no secret {name}")
        self._store.commit([], [Secret(project=project, name=name, sealed=b"")])
        self._secrets[project] = {key: value for key, value in self.secrets(project).items() if key != name}

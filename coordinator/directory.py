"""People, runners, projects and their secrets. They are few, so every room reads them from memory."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from actors.deletions import Erasure
from actors.records import Person, Project, Runner
from actors.rules.names import check_name, fold, pick
from actors.rules.workspaces import workspaces_of
from coordinator.store.store import Store
from coordinator.vault import Folder, Vault
from protocol import frames
from protocol.errors import Conflict, Refusal

LOCAL_RUNNER = "local"  # the one that shares the coordinator's home


def _described(project: Project, offered: frames.Offered) -> Project:
    return replace(
        project,
        path=offered.path,
        engine=offered.engine,
        abilities=offered.abilities or [],
        tasks_in_worktrees=offered.tasks_in_worktrees,
        trouble=offered.trouble,
    )


class Directory:
    """Holds people, runners and projects.

    Each mapping is replaced as a whole and never edited, so a worker thread can read it safely.
    """

    def __init__(self, store: Store, plan: str, vault_key: bytes) -> None:
        self.plan = plan
        self._store = store
        self.people: Mapping[str, Person] = {each.name: each for each in store.select(Person)}
        self.runners: Mapping[str, Runner] = {each.name: each for each in store.select(Runner)}
        self.projects: Mapping[str, Project] = {each.name: each for each in store.select(Project)}
        self.workspaces: Mapping[str, str] = workspaces_of(self.projects.values())
        self._offers: dict[str, list[frames.Offered]] = {}  # each runner's latest, since the start
        self.vault = Vault(store, vault_key)
        self._bind_secrets()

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
            raise Conflict(
                "the name {name} is taken (a removed person keeps theirs): choose another",
                code="person-exists",
                name=name,
                field="name",
            )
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
        """Returns the runners to show.

        The local runner is always enrolled but may never be used, so it is listed only once it has connected.
        """
        return [each for name, each in sorted(self.runners.items()) if each.journal or name != LOCAL_RUNNER]

    def runner_of(self, project: str) -> str | None:
        runner = self.runners.get(self.projects[project].runner or "")
        return runner.name if runner and runner.key else None

    def workspace_of(self, project: str) -> str:
        return self.workspaces.get(project, project)

    def _find_workspaces(self) -> None:
        """A deleted project stays listed, because a turn may still hold a workspace under its name."""
        found = {**self.workspaces, **workspaces_of(self.projects.values())}
        if found != self.workspaces:
            self.workspaces = found

    def runner_with(self, key: str) -> Runner | None:
        return next((runner for runner in self.runners.values() if runner.key == key), None)

    def set_runner_key(self, name: str, key: str | None) -> None:
        """Enrol a runner, or with no key revoke it."""
        known = self.runners.get(check_name(name, "a runner's name")) or Runner(name=name, key=key)
        self._put(replace(known, key=key))

    def offered(self, name: str, offer: frames.Offer, journal: str = "", process: str = "") -> None:
        """Records the projects that a runner offers.

        A new project becomes this runner's, while one that belongs to another runner stays there until the
        owner moves it.
        """
        taken = {fold(known): project for known, project in self.projects.items()}
        deleted = self._deleted_projects_in(name, offer)
        offer = replace(offer, projects=[each for each in offer.projects if each.name not in deleted])
        mine = []
        for each in offer.projects:
            project = taken.get(fold(check_name(each.name, "a project's name")))
            project = project or Project(name=each.name, runner=name)
            if (project.name, project.runner) == (each.name, name):
                mine.append(_described(project, each))
        self._offers[name] = offer.projects
        runner = self.runners[name]
        if process not in ("", runner.process):  # it has restarted, perhaps with another login
            mine = [replace(project, limit_spent_until=0.0) for project in mine]
        offers = [each.name for each in offer.projects]
        runner = replace(runner, journal=journal or runner.journal, process=process or runner.process)
        self._put(replace(runner, rooms=offer.rooms, chats=offer.chats, offers=offers), *mine)
        self._find_workspaces()
        self._bind_secrets()

    def _deleted_projects_in(self, runner: str, offer: frames.Offer) -> set[str]:
        """A deleted project's name is ignored until its runner has stopped offering it."""
        offered = {each.name for each in offer.projects}
        erasures = [each for each in self._store.erasures(runner) if each.erase.kind == "project"]
        self._store.commit([], [each for each in erasures if each.erase.name not in offered])
        return {each.erase.name for each in erasures}

    def delete_project(self, name: str) -> None:
        """No room may use it any more."""
        self.vault.remove(name, *self.vault.names(name))
        own = self.projects[name].runner  # it remembers the secrets even if it no longer offers the project
        offering = [runner for runner in self.runners.values() if name in runner.offers or runner.name == own]
        erasures = [Erasure(runner=runner.name, erase=frames.Erase("project", name)) for runner in offering]
        self._put(
            *(replace(each, offers=[one for one in each.offers if one != name]) for each in offering),
            *(
                replace(each, projects=[one for one in each.projects if one != name])
                for each in self.people.values()
            ),
        )
        self._store.commit(erasures, [self.projects[name]])
        self.projects = {other: project for other, project in self.projects.items() if other != name}
        self._find_workspaces()

    def delete_runner(self, name: str) -> None:
        """Its projects are left with no runner, until they are moved to another."""
        self._put(*(Project(name=each.name) for each in self.projects.values() if each.runner == name))
        self._store.commit([], [self.runners[name]])
        self.runners = {other: runner for other, runner in self.runners.items() if other != name}

    def add_cloud_project(self, name: str) -> Project:
        if fold(check_name(name, "a project's name")) in map(fold, self.projects):
            raise Conflict(
                "there is a project {name} already", code="project-exists", name=name, field="name"
            )
        self._put(Project(name=name))
        return self.projects[name]

    def move_project(self, name: str, to: str) -> Project:
        project = self.projects[pick(name, self.projects, "project")]
        runner = self.runners[pick(to, [r.name for r in self.runners.values() if r.key], "runner")]
        if project.name not in runner.offers:
            raise Refusal(
                "runner {runner} has no [projects.{project}] in its runner.toml: add it first",
                code="project-not-on-runner",
                runner=runner.name,
                project=project.name,
                field="runner",
            )
        if project.runner != runner.name:
            moved = Project(name=project.name, runner=runner.name)
            # A runner that is connected will not describe it again.
            offered = [each for each in self._offers.get(runner.name, ()) if each.name == project.name]
            old_folder = self.folder_of(project.name)
            self._put(_described(moved, offered[0]) if offered else moved)
            # By moving the project, the owner says that the new folder is the same project's.
            self.vault.hand_over(project.name, old_folder, self.folder_of(project.name))
            self._find_workspaces()
        return self.projects[project.name]

    def note_commands(self, runner: str, listed: frames.Commands) -> None:
        project = self.projects.get(listed.project)
        if project and project.runner == runner and project.commands != listed.commands:
            self._put(replace(project, commands=listed.commands))

    def read_quota(self, runner: str, quota: frames.Quota) -> bool:
        """Returns whether a limit has been reached or lifted."""
        mine = [p for p in self.projects.values() if p.runner == runner and p.name in quota.projects]
        five_hours = {"quota_used": quota.used, "quota_resets_at": quota.resets_at}
        longer = {"weekly_quota": quota.week, "limit_spent_until": quota.spent_until}
        self._put(*(replace(project, **five_hours, **longer) for project in mine))
        return any(project.limit_spent_until != quota.spent_until for project in mine)

    # Secrets

    def secrets(self, project: str) -> dict[str, str]:
        """Returns the project's secrets, leaving out any that were set for a folder that it no longer has."""
        return self.vault.given_to(project, self.folder_of(project))

    def folder_of(self, project: str) -> Folder | None:
        found = self.projects[project]
        return (found.runner, found.path) if found.runner and found.path else None

    def _bind_secrets(self) -> None:
        """A secret that was set while its project had no folder belongs to the first folder that it gets."""
        for project in self.projects:
            self.vault.hand_over(project, None, self.folder_of(project))

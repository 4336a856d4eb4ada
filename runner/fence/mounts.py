"""What one launch may see and write (fence). `mounts_for` is the only place that decides it."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from protocol.errors import Refusal
from protocol.home import Home
from runner import bridge
from runner.config import RunnerConfig
from runner.engines.site import Site
from runner.fence.engine_state import session_folders, user_folders
from runner.fence.plan import HIDE, PIN, READ, TEMPORARY, WRITE, Mount
from runner.fence.ssh import copy_ssh_config

ROOT = Path("/")
# The folder that holds Otagh's packages, and the virtual environment if there is one.
INSTALLATION = [Path(__file__).parents[2], *([Path(sys.prefix)] if sys.prefix != sys.base_prefix else [])]


class Fence(NamedTuple):
    """The part of a fence that follows from runner.toml. When it changes, a live engine is started again."""

    engine: str
    consultative: bool
    homes: list[str]
    secrets_files: list[str]
    other_projects: list[str]
    writable: list[str]
    engine_state: list[str]

    def versions(self) -> list[object]:
        """These change when a hidden path is made or replaced, as by an editor that saves by renaming,
        and when a missing `engine_state` path is made.

        The fence of a live engine does not cover the new file, so the engine must be started again.
        """
        return [*map(_version, self.secrets_files), *map(os.path.exists, [*self.homes, *self.engine_state])]


def fence_for(home: Home, config: RunnerConfig, name: str, consultative: bool) -> Fence:
    project = config.projects[name]
    secrets_files = [each.secrets_file for each in config.projects.values() if each.secrets_file]
    if project.secrets_file and not consultative:
        secrets_files = [file for file in secrets_files if _real(file) != _real(project.secrets_file)]
    # The command line may be signed in on the usual home or on the demo's, whichever this runner uses.
    usual = platformdirs.user_data_path("otagh")
    homes = [str(root) for root in dict.fromkeys([home.root, _real(usual), _real(f"{usual}-demo")])]
    others = sorted({each.path for each in config.projects.values()} - {project.path})
    return Fence(
        project.engine, consultative, homes, secrets_files, others, project.writable, config.engine_state
    )


def mounts_for(fence: Fence, site: Site) -> list[Mount]:
    """The mounts for one launch. Of two rules the one for the deeper path wins, and else the later one."""
    rules: dict[Path, str] = {}
    private = [*_private_paths(fence.homes), *map(Path, fence.secrets_files)]
    hidden = [_real(path) for path in private if os.path.exists(path)]
    if site.folder in hidden:
        raise Refusal(
            f"the fence hides {site.folder}, which holds Otagh's data: give the project another folder"
        )

    def add(effect: str, paths: Iterable[Path | str]) -> None:
        for path in map(Path, paths):
            if not os.path.exists(path):
                continue
            if _lies_in(path, hidden):
                # A link in a hidden folder is hidden too, so what it leads to is also put in its place.
                rules[_real(path)] = rules[path] = effect
            elif not _lies_in(
                target := _real(path), hidden
            ):  # a turn may have planted a link to a hidden path
                rules[target] = effect

    if fence.consultative:
        add(READ, [ROOT, *INSTALLATION, site.folder])
    else:
        protected = [*_other_projects(fence, site, hidden), *INSTALLATION]
        opened = [_real(path) for path in fence.writable]
        add(READ, (path for path in protected if not _lies_in(_real(path), opened)))
        add(WRITE, [site.folder, *_repository_of(site.folder), *fence.writable])
    add(HIDE, hidden)

    # The runner writes in these two folders, and a link that a turn planted there could mislead it.
    for folder in (site.scratch, site.files):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # `otagh up` keeps the engine's wrapper in OTAGH_HOME.
    programs = [word for word in site.command if os.path.isabs(word) and os.path.isfile(word)]
    add(READ, (program for program in programs if _lies_in(Path(program), hidden)))
    add(READ, [site.scratch, site.files, *filter(None, [site.tools_env.get(bridge.SOCKET)])])
    # A turn can edit its project's secrets file, and so the variables that say where these folders are.
    in_user_home = [folder for folder in user_folders(fence.engine, site) if not _lies_in(folder, hidden)]
    state = [*in_user_home, *session_folders(fence.engine, site, fence.consultative)]
    for folder in state:
        with suppress(OSError):  # the engine will say so itself, if it needs the folder
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    add(WRITE, [*state, *fence.engine_state])

    mounts = list(_without_repeats(rules))
    if fence.consultative:
        temporary_folder(site).mkdir(exist_ok=True)
        return [*mounts, _mount(TEMPORARY, temporary_folder(site))]
    # Otherwise a turn could rename a parent of OTAGH_HOME, and the next fence would hide the wrong folder.
    parents = {parent for mount in mounts for parent in Path(mount.path).parents[:-1]}
    pins = [_mount(PIN, parent) for parent in sorted(parents) if not _lies_in(parent, hidden)]
    return [*pins, *mounts, *copy_ssh_config(site.scratch / "ssh")]


def temporary_folder(site: Site) -> Path:
    """Where the engine of a consultative turn keeps its temporary files, since /tmp is read-only."""
    return site.scratch / "tmp"


def _private_paths(homes: list[str]) -> Iterator[Path]:
    """The parts of a home are named too, since each may be a link to another disk."""
    for home in (Home(Path(root)) for root in homes):
        yield from (home.root, home.database, home.state, home.credentials)
        yield from (home.coordinator_state, home.runner_state, home.room_files)


def _version(file: str) -> tuple[int, int] | None:
    try:
        found = os.stat(file)
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns


def _other_projects(fence: Fence, site: Site, hidden: list[Path]) -> Iterator[Path]:
    user_home = _real(site.user_home)
    for folder in map(Path, fence.other_projects):
        if user_home.is_relative_to(folder):
            # Every tool keeps settings and caches in the home folder, so its dot-files stay writable.
            yield from (entry for entry in user_home.glob("[!.]*") if not entry.is_symlink())
        elif folder.is_relative_to(site.folder) and not user_home.is_relative_to(site.folder):
            continue  # it is a part of this project too, and a `git checkout` must be able to change it
        elif not _lies_in(folder, hidden):
            yield folder


def _repository_of(folder: Path) -> list[Path]:
    """The `.git` in which a commit writes. For a subfolder or a worktree it may lie in another project."""
    entries = (parent / ".git" for parent in (folder, *folder.parents))
    entry = next(filter(os.path.exists, entries), None)
    if entry is None or entry.is_symlink():
        return []
    if entry.is_dir():
        return [entry]
    # A turn can write this file, so it is believed only if the repository that it names points back to it.
    try:
        records = _real(entry.parent / _first_line(entry).removeprefix("gitdir: "))
        points_back = _real(records / _first_line(records / "gitdir")) == entry
    except (OSError, ValueError):
        return []
    return [records.parent.parent] if points_back and records.parent.name == "worktrees" else []


def _first_line(file: Path) -> str:
    if not file.is_file():  # reading a named pipe would block the runner
        raise FileNotFoundError(file)
    with file.open("rb") as stream:
        return os.fsdecode(stream.readline(4096)).rstrip("\r\n")


def _without_repeats(rules: dict[Path, str]) -> Iterator[Mount]:
    """Parents first. A rule that changes nothing is left out, because no hard link can cross a mount."""
    for path in sorted(rules):
        inherited = next((rules[parent] for parent in path.parents if parent in rules), WRITE)
        if rules[path] != inherited:
            yield _mount(rules[path], path)


def _mount(effect: str, path: Path) -> Mount:
    return Mount(effect, str(path), str(path))


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def _lies_in(path: Path, folders: list[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)

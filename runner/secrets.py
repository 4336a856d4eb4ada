"""Projects' secrets (project-secrets), and the one mask for all the credentials that a runner knows."""

import io
import json
import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from actors.lines import wording_of, words
from actors.session.mask import Mask
from protocol.changes import Trouble
from protocol.config import read_text
from protocol.errors import Refusal
from protocol.home import Home, write_private
from runner import credentials
from runner.config import ProjectConfig
from runner.logins import DOTENV_FILES, Finder, in_dotenv, login_files
from runner.settings_files import variables_in

log = logging.getLogger(__name__)

MAX_REMEMBERED = 2000  # values; past this, those that were replaced longest ago are forgotten
NO_PROJECT = ""  # stands for the runner itself as the owner of a credential
SETTLED = 0.02  # seconds; within one tick of the kernel's clock, a file can change and keep its time
# A word processor puts these in place of straight quotes, and a chat adds the invisible ones.
MISLEADING = "“”„‘’«»\u200b\u200e\u200f\ufeff"


class BadSecrets(Refusal):
    """A mistake in a secrets file. It is one of the room's lines, so that the panel can translate it."""

    def __init__(self, key: str, **args: str | int) -> None:
        self.trouble = Trouble(key, args)
        super().__init__(words(wording_of(self.trouble)))


def read_secrets(path: Path) -> dict[str, str]:
    # The parser itself, since dotenv_values only logs a bad line and goes on without that secret.
    from dotenv.parser import parse_stream

    secrets = {}
    for key, value, original, error in parse_stream(io.StringIO(read_text(path))):
        blank = original.string[: -len(original.string.lstrip())]
        line = original.line + blank.count("\n")
        if error or (key and (value is None or "=" in key or "\0" in key + value)):
            raise BadSecrets("secrets-bad-line", path=str(path), line=line)
        if key and value is not None:
            if stray := re.match(rf"[^=]*?([{MISLEADING}])|[^=]*=\s*([{MISLEADING}])", original.string):
                character = f"U+{ord(stray[1] or stray[2]):04X}"
                raise BadSecrets("secrets-stray-mark", path=str(path), line=line, character=character)
            secrets[key] = value
    return secrets


class WatchedFile:
    """Tells whether a file has changed, without reading it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = os.fsencode(path)
        self._stamp: object = "unseen"

    def has_changed(self) -> bool:
        before, self._stamp = self._stamp, None
        # Most of these files do not exist, and `access` says so without the cost of an exception.
        if os.access(self._name, os.F_OK):
            try:
                facts = os.stat(self._name)  # noqa: PTH116 (Path.stat takes twice as long)
            except OSError:
                return True
            settled = abs(time.time() - facts.st_ctime) > SETTLED
            self._stamp = (facts.st_ino, facts.st_size, facts.st_ctime_ns) if settled else object()
        return before != self._stamp


class RunnerSecrets:
    """Only the runner's loop uses it. A turn looks at each file, and reads it only after a change."""

    def __init__(self, home: Home, inherited: Mapping[str, str]) -> None:
        self._home = home
        self._inherited = dict(inherited)
        self._memory = KnownCredentials(home)
        self._mask = Mask()
        self._projects: Mapping[str, ProjectConfig] = {}
        self._secrets_files: dict[str, WatchedFile] = {}
        self._login_files: dict[str, dict[Path, tuple[WatchedFile, Finder]]] = {}  # by project
        self._dotenv_files: list[tuple[str, WatchedFile]] = []  # each with its project
        self._filed: dict[str, dict[str, str] | Refusal] = {}
        self._panel: dict[str, dict[str, str]] = {}
        self._latest: dict[str, dict[str, str]] = {}
        self._in_use: dict[tuple[str, object], set[str]] = {}  # credentials, by project and source
        self._renew_mask()
        self._learn(NO_PROJECT, "environment", credentials.among_settings(self._inherited))

    def configure(self, projects: Mapping[str, ProjectConfig]) -> None:
        files = {name: Path(each.secrets_file) for name, each in projects.items() if each.secrets_file}
        self._projects = projects
        self._secrets_files = {name: WatchedFile(path) for name, path in files.items()}
        self._filed, self._latest = {}, {}
        self._read_login_files(NO_PROJECT, login_files(self._home, None, self._inherited).items())
        for name in projects:
            with suppress(Refusal):  # a bad secrets file fails only its own project's turns
                self.open(name, self._panel.get(name, {}))
        self._dotenv_files = [
            (name, WatchedFile(Path(project.path, file)))
            for name, project in projects.items()
            for file in DOTENV_FILES
        ]
        self.read_dotenv_files()

    def read_dotenv_files(self) -> None:
        """Any authorised turn can read these. They are too many to look at before each turn."""
        for project, file in self._dotenv_files:
            if file.has_changed():
                self._learn(project, ("dotenv", file.path), _found_in(file.path, in_dotenv))

    def learn_panel_secrets(self, project: str, panel: dict[str, str]) -> None:
        if project in self._projects:
            self._learn(project, "panel", credentials.among_secrets(panel))

    def forget(self, project: str) -> None:
        """Take a deleted project's credentials off the disk, but for those that are another's too."""
        self._panel.pop(project, None)
        self._in_use = {key: values for key, values in self._in_use.items() if key[0] != project}
        self._memory.forget(project)

    def open(self, project: str, panel: dict[str, str]) -> tuple[dict[str, str], Mask]:
        """The project's secrets as they are now, and the mask. It has replaced values too, since a session
        may remember them."""
        for name, file in self._secrets_files.items():
            if file.has_changed():
                self._read_secrets_file(name, file.path)
        if self._panel.get(project) != panel:
            self._panel[project] = panel
            self.learn_panel_secrets(project, panel)
        if isinstance(filed := self._filed.get(project, {}), Refusal):
            raise filed.with_traceback(None)
        if self._latest.get(project) != (secrets := filed | panel):
            self._latest[project] = secrets
            # A secret such as CLAUDE_CONFIG_DIR moves the engine's login.
            found = login_files(self._home, self._projects[project], self._inherited | secrets)
            self._login_files[project] = {path: (WatchedFile(path), find) for path, find in found.items()}
        files = self._login_files[project].values()
        if changed := [(file.path, find) for file, find in files if file.has_changed()]:
            self._read_login_files(project, changed)
        return secrets, self._mask

    def current_mask(self, project: str) -> Mask:
        """For a diff: the turn may have added a secret to a file, or have broken that file."""
        with suppress(Refusal):
            if project in self._projects:
                self.open(project, self._panel.get(project, {}))
        return self._mask

    def latest(self, project: str) -> dict[str, str]:
        return self._latest.get(project, {})

    def _read_secrets_file(self, project: str, path: Path) -> None:
        try:
            self._filed[project] = secrets = read_secrets(path)
        except Refusal as refusal:  # it fails this project's turns only, and its good lines are still masked
            self._filed[project] = refusal
            found = _found_in(path, lambda path: credentials.among_secrets(variables_in(path)))
            self._learn(project, "secrets file", found)
        else:
            self._learn(project, "secrets file", credentials.among_secrets(secrets))

    def _read_login_files(self, project: str, files: Iterable[tuple[Path, Finder]]) -> None:
        for path, find in files:
            self._learn(project, ("login", path), _found_in(path, find))

    def _learn(self, project: str, source: object, values: set[str]) -> None:
        if self._in_use.get((project, source), set()) != values:
            self._in_use[project, source] = values
            self._memory.add(project, values, in_use=set().union(*self._in_use.values()))
            self._renew_mask()

    def _renew_mask(self) -> None:
        if not self._mask.values.issuperset(known := self._memory.owners):
            self._mask = Mask(spelling for value in known for spelling in credentials.spellings(value))


class KnownCredentials:
    """Every credential that the runner has known, kept across restarts.

    The file is sealed, so that a search of the disk, or a copy of the file without its key, shows nothing.
    """

    def __init__(self, home: Home) -> None:
        from nacl.exceptions import CryptoError
        from nacl.secret import SecretBox

        self._file = home.runner_state / "masked-values"
        self._key_file = home.runner_state / "masked-values.key"
        self.owners: dict[str, list[str]] = {}  # the projects that have had each value, oldest value first
        self._unsaved = False
        if not self._file.exists():
            write_private(self._key_file, os.urandom(SecretBox.KEY_SIZE))
        try:
            self._box = SecretBox(self._key_file.read_bytes())
            if self._file.exists():
                self.owners = json.loads(self._box.decrypt(self._file.read_bytes()))
        except (OSError, CryptoError, ValueError) as error:
            raise Refusal(
                f"cannot open {self._file} with its key ({error}): delete it, and give a fresh start to the "
                "members that have seen a secret which was replaced since"
            ) from error

    def add(self, project: str, values: set[str], in_use: set[str]) -> None:
        """`in_use` has these values, and all others that have not been replaced."""
        new = [value for value in values if project not in self.owners.get(value, ())]
        if new or self._unsaved:
            self.owners |= {value: [*self.owners.get(value, ()), project] for value in new}
            replaced = [value for value in self.owners if value not in in_use]
            self.owners = {value: self.owners[value] for value in (*replaced[-MAX_REMEMBERED:], *in_use)}
            self._save()

    def forget(self, project: str) -> None:
        others = {value: [each for each in had if each != project] for value, had in self.owners.items()}
        self.owners = {value: projects for value, projects in others.items() if projects}
        self._save()

    def _save(self) -> None:
        try:
            write_private(self._file, self._box.encrypt(json.dumps(self.owners).encode()))
            self._unsaved = False
        except OSError as error:  # a full disk must not cost the turn, which is masked anyway
            log.error("cannot write %s: %s", self._file, error)
            self._unsaved = True


def _found_in(path: Path, find: Callable[[Path], set[str]]) -> set[str]:
    """A file that cannot be read or understood tells the runner no credential."""
    try:
        return find(path)
    except (Refusal, OSError, msgspec.DecodeError, RecursionError):
        return set()

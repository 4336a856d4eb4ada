"""What keeps one project from working: a missing folder or a bad secrets file. It costs no other project."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from actors.lines import wording_of, words
from protocol.changes import Trouble
from protocol.errors import Refusal
from protocol.frames import Offer
from runner.config import ProjectConfig, RunnerConfig
from runner.secrets import BadSecrets, read_secrets

log = logging.getLogger(__name__)


def trouble_of(name: str, project: ProjectConfig) -> Trouble | None:
    if not os.path.isdir(project.path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
        return Trouble("no-folder", {"project": name, "path": project.path})
    for path in filter(None, [project.secrets_file, *project.writable]):
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises there too)
            return Trouble("no-path", {"project": name, "path": path})
    try:
        if project.secrets_file:
            read_secrets(Path(project.secrets_file))
    except BadSecrets as mistake:
        return mistake.trouble
    except Refusal as refusal:
        is_other_encoding = isinstance(refusal.__cause__, UnicodeDecodeError)
        key = "secrets-not-utf8" if is_other_encoding else "secrets-unreadable"
        return Trouble(key, {"path": str(project.secrets_file)})
    return None


def missing_engine_state(config: RunnerConfig) -> list[str]:
    """These are only warnings: the fence leaves such a path out, and most turns never need it."""
    return [
        f"engine_state: there is no {path}, so no engine can write there (create it, or correct the path)"
        for path in config.engine_state
        if not os.path.exists(path)  # noqa: PTH110 (Path.exists raises where it may not look)
    ]


def in_words(trouble: Trouble) -> str:
    return words(wording_of(trouble))


class Troubles:
    """The troubles of one reading of runner.toml.

    A project that works is looked at again only after a turn has failed, so that no turn pays for the look.
    """

    def __init__(self, config: RunnerConfig) -> None:
        self._config = config
        self._known: dict[str, Trouble | None] = {}
        self._offered: dict[str, Trouble | None] = {}
        self.look_at(config.projects)
        for warning in missing_engine_state(config):
            log.warning("%s", warning)

    @property
    def troubled_projects(self) -> list[str]:
        return [name for name, trouble in self._known.items() if trouble]

    @property
    def have_changed_since_last_offer(self) -> bool:
        return self._known != self._offered

    def look_at(self, names: Iterable[str]) -> None:
        for name in names:
            trouble = trouble_of(name, self._config.projects[name])
            if trouble and trouble != self._known.get(name):
                log.warning("%s", in_words(trouble))
            self._known[name] = trouble

    def refuse_if_troubled(self, name: str) -> None:
        if self._known[name]:
            self.look_at([name])  # it may have been mended a moment ago
        if trouble := self._known[name]:
            raise Refusal(in_words(trouble))

    def make_offer(self) -> Offer:
        self._offered, offer = dict(self._known), self._config.offer
        projects = [replace(each, trouble=self._known[each.name]) for each in offer.projects]
        return replace(offer, projects=projects)

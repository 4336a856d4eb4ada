"""Picks the secrets that keep a consultative turn with its session's provider (same-provider)."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from runner.config import ProjectConfig
from runner.engines.site import user_folder
from runner.secrets import WatchedFile


class _Picked(NamedTuple):
    secrets: dict[str, str]
    settings_files: list[WatchedFile]
    picked: dict[str, str]


class ProviderSecrets:
    def __init__(self, inherited: Mapping[str, str]) -> None:
        self._inherited = inherited
        self._for_claude: dict[str, _Picked] = {}  # by folder; it holds until a settings file changes

    def pick(self, project: ProjectConfig, secrets: dict[str, str], model: str | None) -> dict[str, str]:
        """May raise `Unconfined`."""
        if project.engine == "claude":
            return self._pick_for_claude(project.path, secrets)
        from runner.engines.acp.providers import gemini_secrets, opencode_secrets

        folder, env = Path(project.path), {**self._inherited, **secrets}
        if project.engine == "gemini":
            return gemini_secrets(folder, env, secrets)
        return opencode_secrets(folder, env, secrets, model)

    def _pick_for_claude(self, path: str, secrets: dict[str, str]) -> dict[str, str]:
        known = self._for_claude.pop(path, None)
        if not known or known.secrets != secrets or any(file.has_changed() for file in known.settings_files):
            from runner.engines.claude import settings

            folder, env = Path(path), {**self._inherited, **secrets}
            users_folder = user_folder(env, "claude")
            files = [WatchedFile(file) for file in settings.layer_files(folder, users_folder)]
            for file in files:
                file.has_changed()  # before the reading, so that a change during it is noticed next time
            layers = settings.read_layers(folder, users_folder)
            known = _Picked(secrets, files, settings.provider_secrets(layers, folder, env, secrets))
        self._for_claude[path] = known
        return known.picked

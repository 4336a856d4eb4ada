"""A session's model and effort, and the requests that change them."""

import contextlib
from collections.abc import Iterator
from typing import Any

from actors.engine import Launch
from runner.engines.site import Site


class Tuning:
    """None means the user's own setting, to which the engine does not return by itself: it resets to the
    account's default, and resumes with the model that it last used."""

    def __init__(self, launch: Launch, site: Site) -> None:
        self.model, self.effort = launch.model, launch.effort
        self._env = site.env
        self._settings: dict[str, Any] = {}
        self._mark = site.scratch / "model-chosen"
        self._marked = self._mark.exists()
        # "" stands for whichever model an earlier process chose.
        self._applied = (launch.model or ("" if self._marked else None), launch.effort)

    def learn(self, settings: dict[str, Any]) -> None:
        self._settings = settings

    def requests(self) -> Iterator[dict[str, Any]]:
        (model, effort), self._applied = self._applied, (self.model, self.effort)
        if self.model != model:
            env = self._env | self._settings.get("env", {})
            own = env.get("ANTHROPIC_MODEL") or self._settings.get("model")
            yield {"subtype": "set_model", "model": self.model or own}
        if self.effort != effort:
            level = self.effort or self._settings.get("effortLevel")
            yield {"subtype": "apply_flag_settings", "settings": {"effortLevel": level}}
        if self.model and not self._marked:
            with contextlib.suppress(OSError):  # a full disk must not cost the turn
                self._mark.touch()
                self._marked = True

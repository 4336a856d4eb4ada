"""A session's model and effort, and the requests that change them."""

import contextlib

from actors.engine import Launch
from runner.engines.claude.control import Control
from runner.engines.driver import Json
from runner.engines.site import Site


class ClaudeTuning:
    """None means the user's own setting, to which the engine does not return by itself: it resets to the
    account's default, and resumes with the model that it last used."""

    def __init__(self, launch: Launch, site: Site, control: Control) -> None:
        self.model, self.effort = launch.model, launch.effort
        self.notice = ""  # shown with every turn, for as long as the engine refuses the chosen model
        self._control = control
        self._env = site.env
        self._settings: Json = {}
        self._mark = site.scratch / "model-chosen"
        self._marked = self._mark.exists()
        # "" stands for whichever model an earlier process chose.
        self._applied = (launch.model or ("" if self._marked else None), launch.effort)

    def learn(self, settings: Json) -> None:
        self._settings = settings

    def apply(self) -> None:
        (model, effort), self._applied = self._applied, (self.model, self.effort)
        if self.model != model:
            env = self._env | self._settings.get("env", {})
            users_model = env.get("ANTHROPIC_MODEL") or self._settings.get("model")
            self._control.ask(self._hear_answer, subtype="set_model", model=self.model or users_model)
        if self.effort != effort:
            level = self.effort or self._settings.get("effortLevel")
            self._control.ask(None, subtype="apply_flag_settings", settings={"effortLevel": level})
        if self.model and not self._marked:
            with contextlib.suppress(OSError):  # a full disk must not cost the turn
                self._mark.touch()
                self._marked = True

    def _hear_answer(self, answer: Json) -> None:
        self.notice = f"the model was not changed: {answer['error']}" if "error" in answer else ""

"""A session's model and effort. An agent offers them as config options or, the older way, as models."""

from runner.engines.acp.rpc import AgentError, Exchange, Json

CATEGORIES = {"model": "model", "effort": "thought_level"}  # the model first: it decides the efforts


class AcpTuning:
    def __init__(self, session: str, opened: Json, usual: dict[str, str]) -> None:
        self._session, self._usual = session, usual
        self._options: dict[str, Json] = {}
        self._model: str | None = (opened.get("models") or {}).get("currentModelId")
        self.learn(opened)

    def learn(self, said: Json) -> None:
        if options := said.get("configOptions"):
            self._options = {option.get("category") or option["id"]: option for option in options}

    def current(self, category: str) -> str | None:
        if option := self._options.get(category):
            return str(option["currentValue"])
        return self._model if category == "model" else None

    def apply(self, wanted: dict[str, str | None]) -> Exchange[str]:
        """Returns what could not be changed, and why."""
        troubles = []
        for name, category in CATEGORIES.items():
            value, now = wanted[name] or self._usual.pop(name, None), self.current(category)
            if now is None and wanted[name]:
                troubles.append(f"the {name} was not changed: this engine offers no choice of it")
            elif now is not None and value not in (None, now):
                try:
                    yield from self.choose(category, str(value))
                except AgentError as error:
                    troubles.append(f"the {name} was not changed: {error}")
                if wanted[name]:
                    self._usual.setdefault(name, now)
        return "; ".join(troubles)

    def choose(self, category: str, value: str) -> Exchange[None]:
        if option := self._options.get(category):
            choice = {"sessionId": self._session, "configId": option["id"], "value": value}
            self.learn((yield "session/set_config_option", choice))
        elif category == "model":
            yield "session/set_model", {"sessionId": self._session, "modelId": value}
            self._model = value

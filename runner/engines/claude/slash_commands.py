"""The commands and skills that a Claude Code process has, and how full its context is."""

from actors.engine import CommandsListed, ContextRead
from protocol.commands import Context, EngineCommand
from runner.engines.driver import Json, LineDriver

_PARTS_OF_CONTEXT = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
)


class SlashCommands:
    def __init__(self, driver: LineDriver) -> None:
        self._driver = driver
        self._names: set[str] = set()

    def learn(self, listed: list[Json]) -> None:
        """A consultative process runs no command, and does not load the project's."""
        if self._driver.launch.mode != "authorised" or not listed:
            return
        self._names = {name for each in listed for name in (each["name"], *(each.get("aliases") or ()))}
        commands = [
            EngineCommand(
                str(each["name"]), str(each.get("description", "")), str(each.get("argumentHint", ""))
            )
            for each in listed
        ]
        self._driver.tell(CommandsListed(commands))

    def has(self, command: str) -> bool:
        return command.split(maxsplit=1)[0].removeprefix("/") in self._names


class ContextGauge:
    """Reads what the engine writes anyway. Its own `get_context_usage` takes seconds of CPU."""

    def __init__(self) -> None:
        self._model = ""
        self._usage: Json = {}  # of the model's latest message, which was sent the whole conversation

    def hear_message(self, line: Json) -> None:
        message = line["message"]
        if (
            "usage" in message
            and not line.get("parent_tool_use_id")
            and message.get("model") != "<synthetic>"
        ):
            self._model, self._usage = message.get("model", ""), message["usage"]

    def hear_compaction(self, line: Json) -> None:
        self._usage = {"input_tokens": line["compact_metadata"].get("post_tokens")}

    def reading(self, run: str | None, result: Json) -> ContextRead | None:
        if not (run and self._usage):
            return None
        windows = {name: each.get("contextWindow", 0) for name, each in result.get("modelUsage", {}).items()}
        window = windows.get(self._model) or max(windows.values(), default=0)
        used = sum(int(self._usage.get(part) or 0) for part in _PARTS_OF_CONTEXT)
        return ContextRead(run, Context(used, int(window))) if used and window else None

"""What is asked of a new Claude Code process before it is given a turn."""

import uuid

from actors.engine import Ready
from protocol.rules import Rule
from runner.engines.claude import confine, managed, steering, trouble
from runner.engines.claude.control import Control
from runner.engines.claude.run import failure
from runner.engines.claude.slash_commands import SlashCommands
from runner.engines.claude.tuning import ClaudeTuning
from runner.engines.driver import Json, LineDriver

START_SECONDS = 60.0


class Startup:
    """The engine tells its version, then its settings, and then, in consultative mode, its tools."""

    def __init__(
        self, driver: LineDriver, control: Control, tuning: ClaudeTuning, commands: SlashCommands
    ) -> None:
        self.is_done = False
        self.managed_obstacles: list[str] = []
        self._driver, self._control, self._tuning = driver, control, tuning
        self._commands = commands
        self._is_consultative = driver.launch.mode == "consultative"
        self._probe_uuid = str(uuid.uuid4())

    def begin(self) -> None:
        by_hand = f"try {self._driver.site.command[0]} by hand"
        reason = f"the engine did not start in {START_SECONDS:g} s: {by_hand}"
        self._driver.set_deadline("start", START_SECONDS, reason)
        hooks = confine.HOOKS if self._is_consultative else steering.HOOKS
        self._control.ask(self._hear_version, subtype="initialize", hooks=hooks)

    def hear_result(self, result: Json) -> None:
        """A result that comes before the engine is ready is a failure to start, or the end of the probe."""
        if result.get("startup_failure_reason") == "resume_target_not_found":
            self._driver.close_as_failed("the engine no longer has this session", Rule.MEMORY_LOST)
        elif result.get("is_error"):
            self._driver.close_as_failed(f"Claude Code could not start: {failure(result)}")
        elif self._probe_uuid in result.get("user_message_uuids", ()):
            self._finish()

    def _hear_version(self, answer: Json) -> None:
        if answer["subtype"] != "success":
            self._driver.close_as_failed(f"Claude Code refused to start: {answer.get('error')}")
        elif too_old := trouble.too_old(answer["response"].get("claude_code_version", "")):
            self._driver.close_as_failed(too_old, Rule.FAILS_CLOSED)
        else:
            self._commands.learn(answer["response"].get("commands", []))
            self._control.ask(self._hear_settings, subtype="get_settings")

    def _hear_settings(self, answer: Json) -> None:
        self._tuning.learn(answer.get("response", {}).get("effective", {}))
        self.managed_obstacles = list(managed.what_is_undone(answer.get("response", {})))
        if not self._is_consultative:
            self._finish()
            return
        # Only a turn lists its tools. This empty one asks the model nothing, and leaves no trace.
        empty = {"role": "user", "content": []}
        self._driver.write({"type": "user", "uuid": self._probe_uuid, "shouldQuery": False, "message": empty})

    def _finish(self) -> None:
        self.is_done = True
        self._tuning.apply()
        self._driver.clear_deadline("start")
        self._driver.tell(Ready())

"""Gives Claude Code the messages that were sent now, between a tool's result and the next request.

A message that is simply written while a turn runs may come too late for it, and the engine would then begin
a turn for it by itself. So a hook stops the engine at each tool boundary, and messages are written only then.
"""

import uuid

from actors.engine import Steered
from runner.engines.claude.control import Control
from runner.engines.driver import Json, LineDriver

CALLBACK = "steering"
HOOKS = {"PostToolBatch": [{"hookCallbackIds": [CALLBACK]}]}


class ClaudeSteering:
    def __init__(self, driver: LineDriver, control: Control) -> None:
        self._driver, self._control = driver, control
        self._run: str | None = None
        self._messages: dict[int, str] = {}
        self._paused_hooks: dict[str, str] = {}  # the id of each hook's request, by the uuid that it awaits

    def offer(self, run: str | None, messages: dict[int, str]) -> None:
        self._run, self._messages = run, messages

    def hear_tool_boundary(self, request_id: str, hook: Json, run_at_work: str | None) -> None:
        is_subagents = "agent_id" in hook
        if is_subagents or not (run_at_work and self._messages and run_at_work == self._run):
            self._control.answer(request_id, {})
            return
        messages, self._messages = self._messages, {}
        key = str(uuid.uuid4())
        self._paused_hooks[key] = request_id
        content = {"role": "user", "content": "\n".join(messages.values())}
        self._driver.write({"type": "user", "uuid": key, "client_composed": True, "message": content})
        self._driver.tell(Steered(run_at_work, list(messages)))

    def hear_prompt_state(self, prompt_uuid: str) -> None:
        """The engine has queued the message, and so will find it when the hook returns."""
        if request_id := self._paused_hooks.pop(prompt_uuid, None):
            self._control.answer(request_id, {})

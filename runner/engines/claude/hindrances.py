"""Whatever halts or weakens a turn, which Claude Code would report as a success or not at all."""

import contextlib
import json

from actors.engine import Warned
from runner.engines.driver import Json, LineDriver

MAX_WARNINGS = 50  # from one process
BLOCKING_EXIT_CODE = 2  # with which a hook refuses something on purpose, and tells the agent why
HOOKS_OF_PROMPT = ("blocked_by_hook", "stopped_by_hook")


class Hindrances:
    """A process gives each warning once, or one broken hook would add a line to every turn."""

    def __init__(self, driver: LineDriver) -> None:
        self._driver = driver
        self._given: set[str] = set()
        self._waiting_for_run: list[str] = []
        self._halted_by_hook = ""
        self._prompt_was_blocked = False

    def hear_beginning(self, init: Json) -> None:
        mode = init.get("permissionMode")
        if self._driver.launch.mode == "authorised" and mode not in (None, "bypassPermissions", "plan"):
            self.warn(
                f"Claude Code runs in its `{mode}` permission mode, so its tools may need permission: "
                "see `permissions.disableBypassPermissionsMode` in its settings"
            )
        for server in init.get("mcp_servers", ()):
            if server["name"] != "room" and server["status"] in ("failed", "needs-auth"):
                self.warn(f"the tools of MCP server {server['name']} are missing ({server['status']})")

    def hear_hook(self, response: Json) -> None:
        hook = response.get("hook_event")
        with contextlib.suppress(ValueError):  # a hook may print anything
            match json.loads(response.get("stdout") or ""):
                case {"continue": False, **rest}:
                    why = rest.get("stopReason") or "it gave no reason"
                    self._halted_by_hook = f"a {hook} hook stopped the turn: {why}"
        if response.get("outcome") == "error" and response.get("exit_code") != BLOCKING_EXIT_CODE:
            said = " ".join(str(response.get("stderr") or "it said nothing").split())
            self.warn(f"a {hook} hook failed, and the turn went on without it: {said}", topic=f"hook {hook}")

    def hear_information(self, line: Json) -> None:
        outcome = line.get("prompt_submit_outcome") or {}
        if outcome.get("kind") in HOOKS_OF_PROMPT:
            self._prompt_was_blocked = True
            why = outcome.get("reason", "")
            self._halted_by_hook = f"a UserPromptSubmit hook of the project blocked the prompt: {why}"
        elif line.get("level") == "warning" and line.get("content"):
            self.warn(str(line["content"]))

    def hear_fallback(self, line: Json) -> None:
        first, second = line.get("original_model"), line.get("fallback_model")
        self.warn(f"Claude Code changed from {first} to its fallback model, {second}")

    def what_halted(self, result: Json) -> str:
        """Why a turn that the engine calls a success did not reach its end, or "" if it did."""
        how, by_hook, was_blocked = (
            result.get("terminal_reason"),
            self._halted_by_hook,
            self._prompt_was_blocked,
        )
        self._halted_by_hook, self._prompt_was_blocked = "", False
        if how == "stop_hook_prevented":  # the agent had finished by then
            self._waiting_for_run.append(by_hook or "a Stop hook stopped the turn")
            return ""
        if was_blocked or how == "hook_stopped":
            return by_hook or "a hook stopped the turn"
        return "" if how in (None, "completed") else f"the engine ended the turn early ({how})"

    def tell_warnings(self, run: str | None) -> None:
        while run and self._waiting_for_run:
            self._driver.tell(Warned(run, self._waiting_for_run.pop(0)))

    def warn(self, warning: str, topic: str = "") -> None:
        if (topic or warning) not in self._given and len(self._given) < MAX_WARNINGS:
            self._given.add(topic or warning)
            self._waiting_for_run.append(warning)

"""Claude Code's control requests, which go in both directions beside the conversation."""

import itertools
from collections.abc import Callable
from typing import Any

from runner.engines.driver import Json


class Control:
    def __init__(self, write: Callable[[Json], None]) -> None:
        self._write = write
        self._ids = itertools.count()
        self._waiting: dict[str, Callable[[Json], None]] = {}

    def ask(self, then: Callable[[Json], None] | None, **request: Any) -> None:
        """`then` is called with the engine's response."""
        request_id = str(next(self._ids))
        if then:
            self._waiting[request_id] = then
        self._write({"type": "control_request", "request_id": request_id, "request": request})

    def hear_response(self, response: Json) -> None:
        if then := self._waiting.pop(response["request_id"], None):
            then(response)

    def answer(self, request_id: str, result: Json) -> None:
        self._respond({"request_id": request_id, "subtype": "success", "response": result})

    def refuse(self, request_id: str, reason: str) -> None:
        self._respond({"request_id": request_id, "subtype": "error", "error": reason})

    def _respond(self, response: Json) -> None:
        self._write({"type": "control_response", "response": response})

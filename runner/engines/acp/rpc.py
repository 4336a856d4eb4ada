"""JSON-RPC, one message on each line. A task is a generator: it yields a request, and is given the result."""

import itertools
from collections.abc import Callable, Generator
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")
Exchange = Generator[tuple[str, Json], Json, T]
Respond = Callable[[Json], None]  # sends the result of a request, now or later

NO_METHOD, LOGIN_NEEDED = -32601, -32000


class AgentError(Exception):
    """Raised in a task, where it yielded the request that failed."""

    def __init__(self, error: Json) -> None:
        self.code = error.get("code")
        data = error.get("data")
        details = data.get("details") or data.get("message") if isinstance(data, dict) else data
        super().__init__(" ".join(f"{error.get('message')}{f': {details}' if details else ''}".split()))


class Peer:
    def __init__(self, write: Callable[[Json], None], hear: Callable[[str, Json, Respond], bool]) -> None:
        """`hear` gets the agent's requests and notifications, and says whether it knows the method."""
        self._write, self._hear = write, hear
        self._ids = itertools.count(1)
        self._waiting: dict[int, Exchange[None]] = {}

    def begin(self, task: Exchange[None]) -> None:
        self._advance(task, None)

    def notify(self, method: str, params: Json) -> None:
        self._send(method=method, params=params)

    def read(self, message: Json) -> None:
        if "method" not in message:
            if task := self._waiting.pop(message["id"], None):
                self._advance(task, message)
            return
        id = message.get("id")
        is_known = self._hear(
            message["method"], message.get("params") or {}, lambda result: self._send(id=id, result=result)
        )
        if "id" in message and not is_known:
            self._send(id=id, error={"code": NO_METHOD, "message": "Method not found"})

    def _advance(self, task: Exchange[None], answer: Json | None) -> None:
        try:
            if answer is None:
                method, params = next(task)
            elif answer.get("error"):
                method, params = task.throw(AgentError(answer["error"]))
            else:
                method, params = task.send(answer["result"] or {})
        except StopIteration:
            return
        self._waiting[id := next(self._ids)] = task
        self._send(id=id, method=method, params=params)

    def _send(self, **message: Any) -> None:
        self._write({"jsonrpc": "2.0", **message})

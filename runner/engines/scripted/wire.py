"""The engine's end of stream-json."""

import json
import os
import select
import sys
from collections.abc import Callable
from typing import Any

JsonLine = dict[str, Any]


class Wire:
    """Output is gathered until the engine next waits, so a quick turn is one write."""

    def __init__(self, heard: Callable[[JsonLine], None]) -> None:
        self.open = True
        self._heard = heard
        self._partial = bytearray()
        self._out: list[str] = []

    def write(self, **line: Any) -> None:
        self._out.append(json.dumps(line) + "\n")

    def flush(self, raw: bytes = b"") -> None:
        sys.stdout.buffer.write("".join(self._out).encode() + raw)
        sys.stdout.buffer.flush()
        self._out.clear()

    def listen(self, seconds: float | None) -> None:
        self.flush()
        if seconds is not None and not select.select([0] if self.open else [], [], [], seconds)[0]:
            return
        data = os.read(0, 1 << 16)
        self.open = bool(data)
        self._partial += data
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
            for line in lines:
                self._heard(json.loads(line.decode()))

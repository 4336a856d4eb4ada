"""A reply as Markdown while it is still being written, at a cost that grows only as fast as the reply."""

import re

from msgspec import Struct

from coordinator.panel.markdown import as_written, parse, to_html

SHORT = 2000  # characters of an open block that are drawn again at every portion
GROWTH = 1.125  # a longer one is drawn again when it has grown by this much


class Drawn(Struct):
    settled: str  # HTML of the blocks that have just been completed
    open: str | None  # HTML of the rest, if that was drawn again
    plain: str  # otherwise, text to add after it


class Draft:
    def __init__(self, handles: frozenset[str]) -> None:
        self.length = 0
        self._handles = handles
        self._open = ""  # the text from the last block on, which what follows may still change
        self._drawn = 0  # how long that was when last drawn

    def add(self, text: str) -> Drawn:
        self.length += len(text)
        self._open += text
        if not text or SHORT < len(self._open) < self._drawn * GROWTH:
            return Drawn("", None, text)
        tokens = parse(self._open, self._handles)
        if tokens is None:
            self._drawn = len(self._open)
            return Drawn("", as_written(self._open), "")
        lines = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self._open))]
        # Until its first line has ended, a block may yet turn out to belong to the one before it.
        starts = [
            (index, lines[token.map[0]])
            for index, token in enumerate(tokens)
            if token.level == 0 and token.map and token.map[0] < len(lines) - 1
        ]
        index, offset = starts[-1] if starts else (0, 0)
        self._open = self._open[offset:]
        self._drawn = len(self._open)
        return Drawn(to_html(tokens[:index]), to_html(tokens[index:]), "")

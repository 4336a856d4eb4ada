"""A reply as Markdown while it is still being written, at a cost that grows only as fast as the reply."""

import re

from msgspec import Struct
from msgspec.structs import replace

from coordinator.panel.markdown import as_written, parse, to_html

SHORT = 2000  # characters of an open block that are drawn again at every portion
GROWTH = 1.125  # a longer one is drawn again when it has grown by this much


class Drawn(Struct):
    settled: str  # HTML of the blocks that have just been completed
    open: str | None  # HTML of the rest, if that was drawn again
    plain: str  # otherwise, text to add after it


class Draft(Struct, frozen=True):
    handles: frozenset[str]
    length: int = 0
    open: str = ""  # the text from the last block on, which what follows may still change
    drawn: int = 0  # how long that was when last drawn

    def add(self, text: str) -> tuple[Drawn, "Draft"]:
        rest = self.open + text
        grown = replace(self, length=self.length + len(text), open=rest)
        if not text or SHORT < len(rest) < self.drawn * GROWTH:
            return Drawn("", None, text), grown
        tokens = parse(rest, self.handles)
        if tokens is None:
            return Drawn("", as_written(rest), ""), replace(grown, drawn=len(rest))
        lines = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", rest))]
        # Until its first line has ended, a block may yet turn out to belong to the one before it.
        starts = [
            (index, lines[token.map[0]])
            for index, token in enumerate(tokens)
            if token.level == 0 and token.map and token.map[0] < len(lines) - 1
        ]
        index, offset = starts[-1] if starts else (0, 0)
        drawn = Drawn(to_html(tokens[:index]), to_html(tokens[index:]), "")
        return drawn, replace(grown, open=rest[offset:], drawn=len(rest) - offset)

"""A reply as Markdown while it is still being written, at a cost that grows only as fast as the reply."""

import re
from html import escape

from markdown_it.token import Token
from msgspec import Struct
from msgspec.structs import replace

from coordinator.panel.markdown import as_written, parse, to_html
from protocol.worker_process import LONG_TEXT

SHORT = 2000  # characters of an open block that are drawn again at every portion
GROWTH = 1.125  # a longer one is drawn again when it has grown by this much


class Drawn(Struct):
    settled: str  # HTML of the blocks that have just been completed
    open: str | None  # HTML of the rest, if that was drawn again
    plain: str  # otherwise, escaped text to add to it
    in_code: bool = False  # `open` ends inside a code block, which is where later plain text belongs


class Draft(Struct, frozen=True):
    handles: frozenset[str]
    passage: int = 0
    length: int = 0
    open: str = ""  # the text from the last block on, which what follows may still change
    drawn: int = 0  # how long that was when last drawn
    fence: str = ""  # the marks that opened the code block in which it then ended

    def is_slow_to_add(self, text: str) -> bool:
        """Whether that means parsing a long text, or colouring code."""
        rest = self.open + text
        return (len(rest) > LONG_TEXT or "```" in rest or "~~~" in rest) and self._is_drawn_again_for(text)

    def add(self, text: str) -> tuple[Drawn, "Draft"]:
        rest = self.open + text
        grown = replace(self, length=self.length + len(text), open=rest)
        if not self._is_drawn_again_for(text):
            return Drawn("", None, escape(text)), grown
        tokens = parse(rest, self.handles)
        if tokens is None:
            return Drawn("", as_written(rest), ""), replace(grown, drawn=len(rest), fence="")
        lines = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", rest))]
        # Until its first line has ended, a block may yet turn out to belong to the one before it, unless
        # that one is a closed code block.
        starts = [
            (index, lines[token.map[0]])
            for index, token in enumerate(tokens)
            if token.level == 0
            and token.map
            and (token.map[0] < len(lines) - 1 or (index > 0 and tokens[index - 1].type == "fence"))
        ]
        index, offset = starts[-1] if starts else (0, 0)
        fence = _unclosed_fence(tokens)
        drawn = Drawn(to_html(tokens[:index]), to_html(tokens[index:]), "", bool(fence))
        return drawn, replace(grown, open=rest[offset:], drawn=len(rest) - offset, fence=fence)

    def _is_drawn_again_for(self, text: str) -> bool:
        too_soon = SHORT < len(self.open) + len(text) < self.drawn * GROWTH
        return bool(text) and (not too_soon or self._closes_code(text))

    def _closes_code(self, text: str) -> bool:
        """Whether this portion brings a line that starts with the open code block's marks."""
        lines = (self.open[self.open.rfind("\n") + 1 :] + text).split("\n")
        return bool(self.fence) and any(line.lstrip(" \t>").startswith(self.fence) for line in lines)


def _unclosed_fence(tokens: list[Token]) -> str:
    last = next((token for token in reversed(tokens) if token.nesting != -1), None)
    if not last or last.type != "fence" or not last.map:
        return ""
    code_lines = len(re.findall(r"\n|[^\n]\Z", last.content))
    return last.markup if last.map[1] - last.map[0] == code_lines + 1 else ""  # one line is the opening

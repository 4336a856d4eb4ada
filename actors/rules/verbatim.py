"""Keeps Markdown from reading the signs in URLs, paths and identifiers as emphasis or escapes."""

import re
from collections.abc import Iterator

from markdown_it.rules_inline import StateInline

Span = tuple[int, int]

_SIGNS = "_*~\\&"
_WORD = re.compile(r"\S+")
_URL_START = re.compile(r"https?://(?=[^\s/])")
_URL_STOP = re.compile(r"""[\s<>"`،؛؟«»“”，。()\[\]]|\Z""")
_CLOSING = {"(": ")", "[": "]"}
# Markdown never escapes a letter, so a backslash before one must belong to a path.
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\|\\\.?[A-Za-z]")
_PATH_OR_FILE = re.compile(r"[/\\]|\.[A-Za-z0-9]")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_ALWAYS_VERBATIM = re.compile(
    r"""
    (?<![^\W_])__[a-z][a-z0-9]*+(?:_[a-z0-9]++){0,8}__(?![^\W_])  # __init__
    | (?<=/)\*{1,2}(?=/|\.[A-Za-z0-9{])                           # src/**/*.py
    | (?<=[A-Za-z0-9])\*(?=[A-Za-z0-9])                           # 2*3*4
    """,
    re.VERBOSE,
)


def find_urls(text: str) -> Iterator[Span]:
    """Where the bare URLs are. A closing bracket is part of one only if the opening bracket is."""
    end = 0
    while start := _URL_START.search(text, end):
        awaited: list[str] = []
        for stop in _URL_STOP.finditer(text, start.end()):
            if stop[0] in _CLOSING:
                awaited.append(_CLOSING[stop[0]])
            elif not awaited or awaited.pop() != stop[0]:
                break
        ends_emphasis = text.endswith("_", 0, start.start())
        url = text[start.start() : stop.start()].rstrip(".,:;!?'*~" + "_" * ends_emphasis)
        end = start.start() + len(url)
        yield start.start(), end


def verbatim_sign(state: StateInline, silent: bool) -> bool:
    """A rule for the Markdown parser, which takes a sign in a URL, path or identifier as plain text."""
    if state.src[state.pos] not in _SIGNS:
        return False
    by_paragraph = state.env.setdefault("verbatim", {})
    if state.src not in by_paragraph:
        by_paragraph[state.src] = {place for span in _verbatim_spans(state.src) for place in range(*span)}
    if state.pos not in by_paragraph[state.src]:
        return False
    if not silent:
        state.pending += state.src[state.pos]
    state.pos += 1
    return True


def _verbatim_spans(text: str) -> Iterator[Span]:
    yield from find_urls(text)
    yield from (found.span() for found in _ALWAYS_VERBATIM.finditer(text))
    for word in _WORD.finditer(text):
        if _PATH_OR_FILE.search(word[0]):
            yield from ((word.start() + place, word.start() + place + 1) for place in _signs_in_path(word[0]))


def _signs_in_path(word: str) -> Iterator[int]:
    """Underscores round the whole path are left out, since they may be emphasis."""
    letters = [found.start() for found in _LETTER_OR_DIGIT.finditer(word)]
    on_windows = _WINDOWS_PATH.search(word)
    for place, sign in enumerate(word if letters else ""):
        if (sign == "\\" and on_windows) or (sign == "_" and letters[0] < place < letters[-1]):
            yield place

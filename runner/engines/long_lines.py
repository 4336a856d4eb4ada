"""Keeps a very long line of JSON in bounded memory, by leaving out the middle of its long strings.

An engine that reads a PDF or an image prints the whole file, more than once. Otagh needs none of that.
"""

import re
from collections import deque

LONG_LINE = 2 << 20  # all sizes here are in bytes
KEPT_AT_EACH_END = 1 << 20  # of a string
CROWDED = 8 << 20  # once the line is this long in spite of that, strings keep much less
PIECE = 1 << 14
CUT = b" [...] "

# Whole escapes only, so that a string stays valid wherever it is cut between two matches.
_INSIDE_STRING = re.compile(rb'(?:[^"\\]++|\\u....|\\[^u])*+', re.DOTALL)
_LONGEST_ESCAPE = 6


class LongLine:
    def __init__(self) -> None:
        self.size_as_written = 0
        self.kept = bytearray()
        self._undecided = b""  # the beginning of an escape
        self._is_in_string = False
        self._allowance = self._size_of_beginning = self._size_of_end = 0
        self._end_of_string: deque[bytes] = deque()
        self._string_was_cut = False

    def add(self, data: bytes) -> None:
        self.size_as_written += len(data)
        for start in range(0, len(data), PIECE):
            self._scan(self._undecided + data[start : start + PIECE])

    def _scan(self, data: bytes) -> None:
        at, self._undecided = 0, b""
        while at < len(data):
            if not self._is_in_string:
                after_quote = data.find(b'"', at) + 1
                self.kept += data[at : after_quote or None]
                if not after_quote:
                    return
                at = after_quote
                self._open_string()
                continue
            content = _INSIDE_STRING.match(data, at)
            assert content
            self._add_to_string(content[0])
            at = content.end()
            if data[at : at + 1] != b'"':
                self._undecided = data[at : at + _LONGEST_ESCAPE]
                return
            at += 1
            self._close_string()

    def _open_string(self) -> None:
        self._is_in_string, self._string_was_cut = True, False
        self._allowance = KEPT_AT_EACH_END if len(self.kept) < CROWDED else PIECE
        self._size_of_beginning = self._size_of_end = 0

    def _add_to_string(self, piece: bytes) -> None:
        if self._size_of_beginning < self._allowance:
            self._size_of_beginning += len(piece)
            self.kept += piece
            return
        self._end_of_string.append(piece)
        self._size_of_end += len(piece)
        while self._size_of_end - len(self._end_of_string[0]) >= self._allowance:
            self._size_of_end -= len(self._end_of_string.popleft())
            self._string_was_cut = True

    def _close_string(self) -> None:
        self.kept += CUT * self._string_was_cut + b"".join(self._end_of_string) + b'"'
        self._end_of_string.clear()
        self._is_in_string = False

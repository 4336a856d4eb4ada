"""Hides a project's secrets in whatever its terminal sends to a room."""

from collections.abc import Iterable
from typing import Any

SHORTEST = 8  # a shorter value would match ordinary words
HIDDEN = "[secret]"


class Mask:
    def __init__(self, values: Iterable[str] = ()) -> None:
        # A key of many lines may be shown a line at a time, or with other line endings.
        forms = {form for value in values for form in (value, *map(str.strip, value.splitlines()))}
        self.values = frozenset(form for form in forms if len(form) >= SHORTEST)

    def __call__(self, text: str) -> str:
        return _hide(text, self._spans(text))

    def split(self, text: str) -> tuple[str, str]:
        """For a stream: what can be shown now, masked, and the raw end that may yet become a secret."""
        spans, cut = self._spans(text), self._unfinished(text)
        while spans and spans[-1][1] > cut:
            cut = min(cut, spans.pop()[0])
        return _hide(text[:cut], spans), text[cut:]

    def cut_short(self, text: str) -> str:
        """For text that may have been broken off in the middle of a secret."""
        shown, held = self.split(text)
        return shown + (HIDDEN if len(held) >= SHORTEST else held)

    def within(self, value: Any) -> Any:
        """For decoded JSON."""
        if isinstance(value, dict):
            return {self(key): self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def _spans(self, text: str) -> list[tuple[int, int]]:
        """Overlapping secrets make one span, so that hiding one never leaves a piece of another."""
        found = []
        for value in self.values:
            at = -1
            while (at := text.find(value, at + 1)) >= 0:
                found.append((at, at + len(value)))
        spans: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        return spans

    def _unfinished(self, text: str) -> int:
        """Where the longest end of `text` begins that is the beginning of a secret."""
        first = len(text)
        for value in self.values:
            at = max(len(text) - len(value), -1)
            while (at := text.find(value[0], at + 1, first)) >= 0:
                if value.startswith(text[at:]):
                    first = at
        return first


def _hide(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces.append(text[done:start])
        done = end
    return HIDDEN.join([*pieces, text[done:]])

"""Hides secrets in whatever a terminal sends to a room (masking).

A mask never changes, so threads can share one. Its cost grows in step with the text.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

HIDDEN = "[secret]"
SHORTEST = 8  # a shorter secret is masked only as a whole word, since it could be a part of ordinary ones
KEY_LENGTH = 20  # a secret this long is called a key: its first two characters give nothing away
OWN_TOKEN = re.compile(r"otagh_[\w-]{43}(?![\w-])", re.ASCII)  # the shape of every token that Otagh makes
OWN_TOKEN_BEGUN = re.compile(r"(o|ot|ota|otag|otagh|otagh_[\w-]{0,43})\Z", re.ASCII)
OWN_TOKEN_LENGTH = 49
# Claude Code renews a subscription's tokens during a turn, after that turn has been given its mask.
MODEL_TOKEN = re.compile(r"sk-ant-[a-z]{3}\d\d-[\w-]{40,200}", re.ASCII)
MODEL_TOKEN_BEGUN = re.compile(r"sk-(a|an|ant|ant-[\w-]{0,206})?\Z", re.ASCII)

# What `split` holds back begins with the last two characters that it has shown, and then this noncharacter.
# They tell the next call whether its text begins in the middle of a word, or of a key.
SEAM = "\ufdd0"
CONTEXT = 2

Span = tuple[int, int]


class Mask:
    def __init__(self, values: Iterable[str] = ()) -> None:
        forms = set(values)
        # A key of many lines may be shown a line at a time, or with other line endings.
        lines = {line.strip() for value in forms for line in value.splitlines()}
        self.values = frozenset(filter(None, forms)) | {line for line in lines if len(line) >= SHORTEST}

    def __call__(self, text: str) -> str:
        text, start = _without_seam(text)
        return _hide(text, start, len(text), self._spans(text, start))

    def split(self, text: str) -> tuple[str, str]:
        """For a stream: what can be shown now, masked, and what must be put in front of the next text."""
        text, start = _without_seam(text)
        spans = self._spans(text, start)
        cut = max(start, min(self._unfinished(text, start), default=len(text)))
        while spans and spans[-1][1] > cut:
            cut = min(cut, spans.pop()[0])
        return _hide(text, start, cut, spans), text[max(cut - CONTEXT, 0) : cut] + SEAM + text[cut:]

    def cut_short(self, text: str) -> str:
        """For text that may have been broken off in the middle of a secret."""
        shown, held = self.split(text)
        return shown + (HIDDEN if len(held.partition(SEAM)[2]) >= SHORTEST else self(held))

    def within(self, value: Any) -> Any:
        """For decoded JSON."""
        if isinstance(value, dict):
            return {self(key): self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def _spans(self, text: str, start: int) -> list[Span]:
        """Overlapping secrets make one span, so that hiding one never leaves a piece of another."""
        found = [token.span() for token in OWN_TOKEN.finditer(text)]
        if "sk-" in text:
            found += (token.span() for token in MODEL_TOKEN.finditer(text))
        for value in self.values:
            if value in text:
                found += _occurrences(value, text, start)
        spans: list[Span] = []
        for first, end in sorted(found):
            if spans and first < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((max(first, start), end))
        return spans

    def _unfinished(self, text: str, start: int) -> Iterator[int]:
        """Each place from which the rest of the text may yet become a secret."""
        token = OWN_TOKEN_BEGUN.search(text, max(len(text) - OWN_TOKEN_LENGTH, 0))
        if token and _may_begin_a_key(text, token.start()):
            yield token.start()
        if "sk-" in text and (token := MODEL_TOKEN_BEGUN.search(text)):
            yield token.start()
        for value in self.values:
            # A short secret is undecided even when it is whole, since its word may go on.
            longest = len(value) if len(value) < SHORTEST else len(value) - 1
            at = max(len(text) - longest, 0 if len(value) >= KEY_LENGTH else start) - 1
            while (at := text.find(value[0], at + 1)) >= 0:
                if _may_become(value, text, at):
                    yield at
                    break


def _occurrences(value: str, text: str, start: int) -> Iterator[Span]:
    at = -1 if len(value) >= KEY_LENGTH else start - 1
    end = 0
    while (at := text.find(value, at + 1)) >= 0:
        previous_end, end = end, at + len(value)
        if len(value) >= SHORTEST:
            if at < previous_end:
                end = _end_of_repeats(value, text, end, step=end - previous_end)
            yield at, end
            at = end - len(value)
        elif not (_inside_a_word(text, at) or _inside_a_word(text, end)):
            yield at, end


def _end_of_repeats(value: str, text: str, end: int, step: int) -> int:
    """Where the last of a row of overlapping copies ends, if each lies `step` characters after another.

    A secret such as `xxxxxxxx` begins at every letter of a long run of x. To compare it there each time would
    cost the length of the secret times that of the text.
    """
    copies = len(value) // step
    while copies:
        if text.startswith(value[-step:] * copies, end):
            end += step * copies
        else:
            copies //= 2
    return end


def _may_become(value: str, text: str, at: int) -> bool:
    # The first comparison spares a long secret a copy of the text for nearly every place.
    if not (value.startswith(text[at : at + SHORTEST]) and value.startswith(text[at:])):
        return False
    if len(value) >= KEY_LENGTH:
        return _may_begin_a_key(text, at)
    return len(value) >= SHORTEST or not _inside_a_word(text, at)


def _may_begin_a_key(text: str, at: int) -> bool:
    """Many keys begin with `s`. If a word's last letter counted, every plural would wait for more text."""
    return len(text) - at > CONTEXT or not text[at - 1 : at].isalnum()


def _inside_a_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1 : at + 1].isalnum()


def _without_seam(text: str) -> tuple[str, int]:
    """The text, and how much of its beginning has been shown already."""
    at = text.find(SEAM, 0, CONTEXT + 1)
    return (text, 0) if at < 0 else (text[:at] + text[at + 1 :], at)


def _hide(text: str, start: int, end: int, spans: list[Span]) -> str:
    pieces = []
    for first, after in spans:
        pieces.append(text[start:first])
        start = after
    return HIDDEN.join([*pieces, text[start:end]])

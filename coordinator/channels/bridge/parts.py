"""Cuts text into messages that Telegram takes. No markup is ever sent, so what an agent wrote stays text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# Telegram takes 4,096 UTF-16 units. The rest is kept for the line that is added when a card is decided.
PART_UNITS = 3800


class Block(NamedTuple):
    """A paragraph. A verbatim one is shown as code, in which Telegram turns nothing into a link."""

    text: str
    verbatim: bool = False


@dataclass
class Part:
    """One message."""

    text: str = ""
    verbatim: list[tuple[int, int]] = field(default_factory=list)  # offsets and lengths, in UTF-16 units


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def revealed(action: str) -> str:
    """Characters that reorder or hide text could make one command read as another."""
    hidden = r"[\x00-\x08\x0b-\x1f\u202a-\u202e\u2066-\u2069]"
    return re.sub(hidden, lambda found: f"<U+{ord(found[0]):04X}>", action)


def without_markdown(text: str) -> str:
    """Bale reads every message as Markdown. An invisible character beside each mark keeps it from pairing."""
    return re.sub(r"[*_`\]]", lambda found: f"\u2060{found[0]}\u2060", text)


def pack(blocks: list[Block]) -> list[Part]:
    parts = [Part()]
    for block in blocks:
        # Telegram refuses a message of white space alone.
        for piece in filter(str.strip, _pieces(block.text)):
            if units(parts[-1].text) + units(piece) + 2 > PART_UNITS and parts[-1].text:
                parts.append(Part())
            part = parts[-1]
            part.text += "\n\n" if part.text else ""
            if block.verbatim:
                part.verbatim.append((units(part.text), units(piece)))
            part.text += piece
    return [part for part in parts if part.text]


def _pieces(text: str) -> Iterator[str]:
    """Each ends after a line if it can, and otherwise after a word."""
    start = 0
    while start < len(text):
        fitting = text[start : start + PART_UNITS].encode("utf-16-le")[: 2 * PART_UNITS]
        piece = fitting.decode("utf-16-le", errors="ignore")  # drops half of an emoji
        if start + len(piece) < len(text):
            half = len(piece) // 2
            piece = piece[: piece.rfind("\n", half) + 1 or piece.rfind(" ", half) + 1 or len(piece)]
        yield piece
        start += len(piece)

"""Decides when two spellings are the same name, and which names are allowed."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Literal

from protocol.errors import NotFound, Refusal

MAX_NAME = 32
EVERYONE = ("all", "همه")

Named = Literal["member", "project", "member of staff", "person", "runner", "worktree"]

_SAME = {"ي": "ی", "ى": "ی", "ك": "ک", "\u2010": "-", "\u2212": "-"}  # the last two: a hyphen and a minus
_SAME |= {chr(zero + n): str(n) for zero in (0x660, 0x6F0) for n in range(10)}
# Half-space, direction marks, the stretching stroke and Arabic vowel signs.
_SILENT = r"\u200c-\u200f\u202a-\u202e\u2066-\u2069\u061c\ufeff\u0640\u064b-\u0652"
_VARIANT = re.compile(f"[{''.join(_SAME)}{_SILENT}]")


def fold(text: str) -> str:
    """Reduces every spelling of a word to one form. Handles and search both compare in this form."""
    if text.isascii():
        return text.lower()
    return _VARIANT.sub(lambda found: _SAME.get(found[0], ""), unicodedata.normalize("NFKC", text).casefold())


def in_name(char: str) -> bool:
    return unicodedata.category(char)[0] in "LMN" or fold(char) in ("-", "_", "")


def check_name(name: str, what: str, field: str = "name") -> str:
    """Handles, and the names of rooms, projects, people and runners, all have this one shape."""
    bare = fold(name)
    if len(words := name[:80].split()) > 1:
        raise Refusal(
            "'{name}' cannot be {what}, because it has a space, at which a mention or a command would "
            "end it: write {joined}",
            code="name-has-space",
            name=" ".join(words),
            what=what,
            joined="-".join(words),
            field=field,
        )
    if not bare or len(name) > MAX_NAME or not all(map(in_name, name)) or bare.strip("-_") != bare:
        raise Refusal(
            "{name!r} cannot be {what}: use up to {limit} letters and digits, with - or _ only between them",
            code="bad-name",
            name=name[:80],
            what=what,
            limit=MAX_NAME,
            field=field,
        )
    return name


def pick(name: str, known: Collection[str], what: Named) -> str:
    """Returns the known name of which `name` is a spelling, or raises `NotFound`."""
    found = name if name in known else next((each for each in known if fold(each) == fold(name)), None)
    if found is None:
        raise _unknown(what, name[:80], ", ".join(sorted(known)[:20]) or "none")
    return found


def _unknown(what: Named, name: str, known: str) -> NotFound:
    match what:
        case "member":
            return NotFound(
                "there is no member {name} (there is: {known})", code="unknown-member", name=name, known=known
            )
        case "project":
            return NotFound(
                "there is no project {name} (there is: {known})",
                code="unknown-project",
                name=name,
                known=known,
            )
        case "member of staff":
            return NotFound(
                "there is no member of staff {name} (there is: {known})",
                code="unknown-staff",
                name=name,
                known=known,
            )
        case "person":
            return NotFound(
                "there is no person {name} (there is: {known})", code="unknown-person", name=name, known=known
            )
        case "runner":
            return NotFound(
                "there is no runner {name} (there is: {known})", code="unknown-runner", name=name, known=known
            )
        case "worktree":
            return NotFound(
                "there is no worktree {name} (there is: {known})", code="no-worktree", name=name, known=known
            )


def amended(names: Iterable[str], added: Iterable[str], removed: Iterable[str]) -> list[str]:
    """A list of names after an edit. A name that is to be removed may be gone already."""
    unwanted = set(map(fold, removed))
    return [name for name in (*names, *added) if fold(name) not in unwanted]

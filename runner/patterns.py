"""The language of `secret_patterns`. A pattern either works as its writer meant, or is refused."""

import fnmatch
import os
import re
from collections.abc import Iterable
from pathlib import Path

from protocol.errors import Refusal

MAX_ALTERNATIVES = 200  # that the braces of one pattern may stand for
MISTAKES = {
    r"^!": "an exception with ! is not supported",
    r"\\": "write / between folders, and [*] for a literal *",
    r"\$[\w{]": "variables are not expanded; write the path, or begin it with ~",
    r"^\^|\$$|\||\(\?|[@+!]\(": "it must be a glob such as *.ini, not a regular expression",
    r"\.\.(?=[^{]*})": "a range in braces is not supported; write [0-9], or list the names",
    r"(^|/)\.\.(/|$)": "it cannot go up with ..; write an absolute path",
    r"\[[^]]*$|\[:": "write a set of characters as [abc] or [a-z]",
    r"^[“”‘’\"']": "remove the quotes inside it",
}


def expand(pattern: str) -> list[str]:
    """Plain globs, with braces and `~` resolved. Raises `Refusal` for a pattern that would match wrongly."""
    try:
        for mistake, advice in MISTAKES.items():
            if re.search(mistake, pattern.strip()):
                raise Refusal(advice)
        return [_plain_glob(glob) for glob in without_braces(pattern.strip())]
    except Refusal as refusal:
        raise Refusal(f"{pattern!r} cannot be used: {refusal}") from None


def matcher(globs: Iterable[str], before: str = "*/") -> re.Pattern[str]:
    """Matches `/path/` if a glob names it or one of its folders, in any case, and by default at any depth."""
    translated = [fnmatch.translate(f"{before}{glob.replace('**/', '*')}/*") for glob in globs]
    return re.compile("|".join(translated) or "(?!)", re.IGNORECASE)


def at_any_depth(glob: str) -> str:
    """`./x`, `/x`, `**/x`, `x/` and `x/**` all mean x."""
    return re.sub(r"^(\./|/|\*\*/)+|(/\*\*|/)+$", "", glob) or "*"


def with_links_resolved(glob: str) -> str:
    """For an absolute glob, since it is compared with real paths."""
    fixed = re.split(r"/[^/]*[*?[]", glob)[0]
    return re.sub(r"[*?[]", r"[\g<0>]", os.path.realpath(fixed or "/")) + glob[len(fixed) :]


def without_braces(pattern: str) -> list[str]:
    done, ahead = [], [pattern]
    while ahead:
        glob = ahead.pop()
        if braces := re.search(r"\{([^{}]*)\}", glob):
            before, after = glob[: braces.start()], glob[braces.end() :]
            ahead += [before + choice.strip() + after for choice in reversed(braces[1].split(","))]
        else:
            done.append(glob)
        if len(done) + len(ahead) > MAX_ALTERNATIVES:
            raise Refusal(f"its braces stand for more than {MAX_ALTERNATIVES} patterns")
    return list(dict.fromkeys(done))


def _plain_glob(glob: str) -> str:
    if re.search(r"[{}]", glob):
        raise Refusal("a brace is not closed")
    if re.search(r"[,;]|\s\*", glob):
        raise Refusal("give each pattern as an item of its own; for a name with a comma, write ?")
    if not glob.strip("./"):
        raise Refusal("it names no file; write * to hide them all")
    if glob.startswith("~"):
        try:
            glob = str(Path(glob).expanduser())
        except RuntimeError:
            raise Refusal("there is no such user; for a name that begins with ~, write [~]") from None
    return re.sub(r"/(\.?/)+", "/", glob).replace("[^", "[!")

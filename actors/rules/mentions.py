"""Finding mentions, with the Markdown parser that also draws the message."""

import re
from collections.abc import Container, Iterable
from itertools import takewhile
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from actors.rules.names import EVERYONE, MAX_NAME, fold, in_name
from actors.rules.verbatim import verbatim_sign
from protocol.errors import TooLarge
from protocol.worker_process import LONG_TEXT

# The most steps that the parser may take for one text. The room's next message waits for the parser, and that
# message may be a Stop.
MAX_STEPS = 100_000

# Scripts written without spaces, in which a letter beside a handle is no part of it.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_AT_SIGNS = "@＠﹫"  # Chinese and Japanese keyboards type the wide ones
_AT_SIGN = re.compile(f"[{_AT_SIGNS}]")
# Matches the text after a name if the name is only the start of a path, an address or a file name. A slash
# between two mentions, as in @api/@web, does not count.
_CONTINUES = re.compile(rf"[\\{_AT_SIGNS}]\S|/(?![*_]*[{_AT_SIGNS}])\S|\.[A-Za-z0-9]")
_BETWEEN_MENTIONS = ("/", "+", "-")
_LONGEST_URL = 2000
# Markdown can hide a mention only in code, a quotation, a link, a table or a deeply nested list, and each
# of those needs one of these. An @ with no space before it needs the parser too, to see what it follows.
_NEEDS_PARSER = re.compile(rf"[`~<>\[\]\\&|*#\t\r\0]| {{4}}|^ *[-+0-9]|\S[{_AT_SIGNS}]", re.MULTILINE)
_LONGEST_UNPARSED = 5000  # characters; a longer text goes to the parser, which limits its own work


class Mentions(NamedTuple):
    handles: list[str]  # as the members spell them, in the order of the text
    everyone: bool
    unknown: list[str]


def markdown() -> MarkdownIt:
    """A `mention` token's content is the name as written. Give the folded handles as `env["handles"]`."""
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"]).disable("reference")
    parser.block.ruler.before("paragraph", "unquoted", _unquoted, {"alt": ["blockquote"]})
    parser.inline.ruler.after("text", "verbatim", verbatim_sign)
    parser.inline.ruler.push("mention", _mention)
    for sign in _AT_SIGNS:
        parser.inline.add_terminator_char(sign)
    return parser


def is_slow_to_search(text: str) -> bool:
    return len(text) > LONG_TEXT and _AT_SIGN.search(text) is not None


def find_mentions(text: str, handles: Iterable[str]) -> Mentions:
    members = {fold(handle): handle for handle in handles}
    names = {fold(name): name for name in _written(text, {*members, *EVERYONE})}
    return Mentions(
        handles=[members[key] for key in names if key in members],
        everyone=any(key in EVERYONE for key in names),
        unknown=[name for key, name in names.items() if key not in members and key not in EVERYONE],
    )


def _written(text: str, handles: Container[str]) -> Iterable[str]:
    if not _AT_SIGN.search(text):
        return []
    if len(text) > _LONGEST_UNPARSED or _NEEDS_PARSER.search(text):
        return _found_by_parser(text, handles)
    return filter(None, (_name_after(text, at.start(), len(text), handles) for at in _AT_SIGN.finditer(text)))


def _found_by_parser(text: str, handles: Container[str]) -> Iterable[str]:
    quoted, env = 0, {"handles": handles, "steps": 0}
    for block in _BLOCKS.parse(text, env):
        quoted += {"blockquote_open": 1, "blockquote_close": -1}.get(block.type, 0)
        # Inline parsing is the slow part, so only paragraphs that may hold a mention get it.
        if block.type == "inline" and not quoted and _AT_SIGN.search(block.content):
            tokens: list[Token] = []
            _BLOCKS.inline.parse(block.content, _BLOCKS, env, tokens)
            yield from (token.content for token in tokens if token.type == "mention")


def _unquoted(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """As in other chats, and unlike CommonMark, a quotation ends at the first line with no `>`."""
    return silent and state.parentType == "blockquote"


def _count_step(state: StateBlock | StateInline, *_: object) -> bool:
    state.env["steps"] += 1
    if state.env["steps"] + len(state.tokens) > MAX_STEPS:
        raise TooLarge(
            "the message has too much markup to be searched for mentions: attach it as a file",
            code="too-much-markup",
            field="text",
        )
    if isinstance(state, StateInline):
        # The parser gathers plain text here. That takes quadratic time, and finding mentions does not need
        # it.
        state.pending = ""
    return False


def _mention(state: StateInline, silent: bool) -> bool:
    source, at = state.src, state.pos
    if source[at] not in _AT_SIGNS:
        return False
    mention_ends = state.env.setdefault("mention_ends", set())
    listed = (source, at - 1) in mention_ends and fold(source[at - 1]) in _BETWEEN_MENTIONS
    if not listed and _joined(source[max(0, at - _LONGEST_URL) : at]):
        return False
    name = _name_after(source, at, state.posMax, state.env.get("handles", ()))
    if not name:
        return False
    end = at + 1 + len(name)
    if not silent:
        state.push("mention", "", 0).content = name
    mention_ends.add((source, end))
    state.pos = end
    return True


def _name_after(source: str, at: int, limit: int, handles: Container[str]) -> str | None:
    """The name that follows the @ at that place, unless it is only the start of something longer."""
    word = "".join(takewhile(in_name, source[at + 1 : min(limit, at + 3 * MAX_NAME)]))
    name = _whole_handle(word, handles)
    return name if fold(name) and not _CONTINUES.match(source, at + 1 + len(name)) else None


def _joined(before: str) -> bool:
    """Whether an @ after this text is inside an address, a URL or a path."""
    if not before or before[-1].isspace():
        return False
    word = before.rsplit(None, 1)[-1]
    if "://" in word or "www." in word or (word.endswith("=") and "?" in word):
        return True
    last = fold(word[-MAX_NAME:]).rstrip("_-+%")[-1:]
    return bool(last) and (last in "/\\@" or (in_name(last) and not _UNSPACED.match(last)))


def _whole_handle(word: str, handles: Container[str]) -> str:
    word = word.rstrip("-_－＿\u2010\u2011\u2212")
    ends = [len(word), *(found.start() for found in reversed(list(_UNSPACED.finditer(word))))]
    return next((word[:end] for end in ends if fold(word[:end]) in handles), word)


_BLOCKS = markdown()
_BLOCKS.core.ruler.enableOnly(["normalize", "block"])
_BLOCKS.block.ruler.before("table", "count", _count_step)
_BLOCKS.inline.ruler.before("text", "count", _count_step)

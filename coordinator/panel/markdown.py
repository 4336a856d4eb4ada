"""Markdown to the only HTML that the panel takes from anybody. It loads nothing, and runs nothing."""

import asyncio
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from html import escape
from itertools import chain, pairwise
from typing import Any, TypeVar

from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from actors.rules.mentions import markdown
from actors.rules.names import fold
from actors.rules.verbatim import find_urls
from protocol.worker_process import LONG_TEXT, in_worker_process

T = TypeVar("T")

MAX_MARKDOWN = 100_000  # characters; a longer text is shown as it was written
MAX_TOKENS = 50_000  # likewise: short rows under a wide table header make many cells out of little text
MAX_LEVEL = 18  # likewise: the parser would silently drop what is nested much deeper
RTL_SHARE = 0.4  # of a paragraph's words; Persian about code is full of Latin ones

# A run of ASCII with its paired brackets. A sign that touches a word in another script belongs to that word.
_PLAIN = r"[!#-&*-;=?-Z\\^-~]"
_LATIN_RUN = re.compile(rf"(?<!\w)(?![,:;!?])(?:{_PLAIN}|\({_PLAIN}*\)|\[{_PLAIN}*\]|<{_PLAIN}*>)+(?!\w)")
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_RTL = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LETTER = re.compile(r"[^\W\d_]")
_DIRECTED = {"p", "ul", "ol", "blockquote", "table", "th", "td", "h1", "h2", "h3", "h4", "h5", "h6"}
_AWAY = 'target="_blank" rel="noopener noreferrer"'

# Its own threads, so that a long message holds up no upload and no sign-in.
_WORKERS = ThreadPoolExecutor(4, "markdown")


class _TooMuch(Exception):
    pass


async def off_loop(work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_WORKERS, work, *arguments)


def render(text: str, handles: frozenset[str] = frozenset()) -> str:
    """`handles` are the folded names to mark as mentions. This can be slow, so call it off the loop."""
    if len(text) <= LONG_TEXT:
        return _render_cached(text, handles)
    return in_worker_process(_render, text, handles) if len(text) <= MAX_MARKDOWN else as_written(text)


def _render(text: str, handles: frozenset[str]) -> str:
    tokens = parse(text, handles)
    return as_written(text) if tokens is None else to_html(tokens)


_render_cached = lru_cache(1024)(_render)


def as_written(text: str) -> str:
    return f'<p class="written">{escape(text)}</p>'


def parse(text: str, handles: frozenset[str]) -> list[Token] | None:
    """None if the text is past a limit."""
    if len(text) > MAX_MARKDOWN:
        return None
    try:
        tokens = _PARSER.parse(text, {"handles": handles})
    except _TooMuch:
        return None
    _annotate(tokens, handles)
    return tokens


def to_html(tokens: Sequence[Token]) -> str:
    return str(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _annotate(tokens: list[Token], handles: frozenset[str]) -> None:
    """Give each block the direction of its own words, and settle which names are mentions."""
    blocks: list[tuple[Token, list[int]]] = []  # those that are open, each with its words and its RTL words
    for token in tokens:
        if token.nesting == 1:
            blocks.append((token, [0, 0]))
            if alignment := token.attrs.pop("style", None):
                token.attrSet("class", str(alignment).replace("text-align:", "align-"))
        elif token.nesting == -1:
            block, (words, rtl) = blocks.pop()
            if words and block.tag in _DIRECTED:
                block.attrSet("dir", "rtl" if rtl >= RTL_SHARE * words else "ltr")
        elif token.children:
            found = _words(token.children)
            rtl = sum(bool(_RTL.search(word)) for word in found)
            for _, counts in blocks:
                counts[0] += len(found)
                counts[1] += rtl
            quoted = any(block.tag == "blockquote" for block, _ in blocks)
            links = 0
            for child in token.children:
                links += child.nesting * (child.tag == "a")
                child.meta["linked"] = links > 0
                child.meta["beside_rtl"] = rtl > 0
                child.meta["calls"] = (
                    child.type == "mention" and not quoted and fold(child.content) in handles
                )


def _words(children: Iterable[Token]) -> list[str]:
    """Handles, code and URLs have no say in a paragraph's direction."""
    texts = (
        part for child in children if child.type == "text" for part in _split_at_urls(child.content)[::2]
    )
    return [word for text in texts for word in text.split() if _LETTER.search(word)]


def _split_at_urls(text: str) -> list[str]:
    """Every second part is a URL."""
    edges = [0, *chain.from_iterable(find_urls(text)), len(text)]
    return [text[start:end] for start, end in pairwise(edges)]


def _text(token: Token) -> str:
    parts = [token.content] if token.meta.get("linked") else _split_at_urls(token.content)
    draw_words = _among_rtl_words if token.meta.get("beside_rtl") else escape
    return "".join(
        f'<a href="{escape(part)}" dir="ltr" {_AWAY}>{escape(part)}</a>' if index % 2 else draw_words(part)
        for index, part in enumerate(parts)
    )


def _among_rtl_words(text: str) -> str:
    """A browser would move the signs at the edges of `--force` or `C++` to the other side of the word."""
    parts, done = [], 0
    for run in _LATIN_RUN.finditer(text):
        word = run[0].rstrip(".,:;!?")  # those end the sentence, not the word
        if _LETTER.search(word) and not (word[0].isalpha() and word[-1].isalnum()):
            parts += [escape(text[done : run.start()]), f'<span class="latin">{escape(word)}</span>']
            done = run.start() + len(word)
    return "".join(parts) + escape(text[done:])


def _mention(token: Token) -> str:
    marked = ' class="mention"' if token.meta.get("calls") else ""
    return f"<bdi{marked}>@{escape(token.content)}</bdi>"


def _link(token: Token) -> str:
    address = escape(str(token.attrs["href"]))
    return f'<a href="{address}" title="{address}" {_AWAY}>'


def _image(token: Token) -> str:
    """Fetching an image would carry whatever is in its address out of a consultative turn."""
    address = escape(str(token.attrs["src"]))
    label = escape(token.content) or address
    return label if token.meta.get("linked") else f'<a href="{address}" title="{address}" {_AWAY}>{label}</a>'


def _code(token: Token) -> str:
    from coordinator.panel.highlight import highlight  # Pygments would slow the coordinator's start

    language = next(iter(token.info.lower().split()), "")
    code = highlight(token.content, language)
    return f'<div class="code"><pre dir="ltr" tabindex="0"><code>{code}</code></pre></div>\n'


def _table(token: Token) -> str:
    return f'<div class="table" tabindex="0" dir="{token.attrs.get("dir", "ltr")}"><table>'


def _within_limit(state: StateBlock, *_: object) -> bool:
    if len(state.tokens) > MAX_TOKENS or state.level >= MAX_LEVEL:
        raise _TooMuch
    return False


def _draw(kind: str, draw: Callable[[Token], str]) -> None:
    def rule(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
        return draw(tokens[index])

    _PARSER.add_render_rule(kind, rule)


_PARSER = markdown()
_PARSER.validateLink = lambda url: bool(_SAFE_LINK.match(url))  # type: ignore[method-assign]
_PARSER.block.ruler.before("table", "limit", _within_limit)
_draw("text", _text)
_draw("mention", _mention)
_draw("link_open", _link)
_draw("image", _image)
_draw("fence", _code)
_draw("code_block", _code)
_draw("table_open", _table)
_draw("table_close", lambda _: "</table></div>\n")

"""Colours for code, within limits: a lexer is regular expressions, which no other thread can interrupt."""

import time
from functools import cache
from html import escape

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

MAX_CODE = 20_000  # characters
MAX_LINE = 500
PATIENCE = 0.1  # seconds of processor time for one block

# Only lexers in wide use: a terminal's text must not get to choose among six hundred.
_LANGUAGES = frozenset(
    """bash c c++ cpp console cs csharp css dart diff docker dockerfile elixir go golang graphql hcl html ini
    java javascript js json jsx kotlin lua make makefile nginx php powershell proto py python rb rs ruby rust
    scala scss sh shell sql swift terraform toml ts tsx typescript xml yaml yml zsh""".split()  # noqa: SIM905
)
_CLASSES = {
    Token.Comment: "comment",
    Token.Generic.Deleted: "deleted",
    Token.Generic.Inserted: "inserted",
    Token.Generic.Prompt: "comment",
    Token.Generic.Subheading: "name",
    Token.Keyword: "keyword",
    Token.Name.Attribute: "number",
    Token.Name.Builtin: "number",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
    Token.Name.Function: "name",
    Token.Name.Tag: "name",
    Token.Number: "number",
    Token.Operator.Word: "keyword",
    Token.String: "string",
}


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name("yaml" if language == "yml" else language, stripnl=False, startinline=True)


def highlight(code: str, language: str) -> str:
    """HTML whose text is exactly `code`."""
    if language not in _LANGUAGES or len(code) > MAX_CODE or max(map(len, code.split("\n"))) > MAX_LINE:
        return escape(code)
    lexer = _lexer(language)
    deadline, parts, done = time.thread_time() + PATIENCE, [], 0
    for kind, text in lexer.get_tokens(code):
        if time.thread_time() > deadline or not code.startswith(text, done):
            break
        name = next((_CLASSES[each] for each in reversed(kind.split()) if each in _CLASSES), None)
        parts.append(f'<span class="{name}">{escape(text)}</span>' if name else escape(text))
        done += len(text)
    return "".join(parts) + escape(code[done:])

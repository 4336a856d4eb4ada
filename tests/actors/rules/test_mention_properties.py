"""What holds of mentions in any text."""

import unicodedata
from unittest.mock import patch

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from actors.rules import mentions
from actors.rules.mentions import find_mentions, markdown
from actors.rules.names import EVERYONE, check_name, fold
from protocol.errors import Refusal

pytestmark = pytest.mark.rule("mention-syntax")
often = settings(deadline=None, derandomize=True, database=None)

HANDLES = ["api", "api-v2", "my_db", "فروش", "کیف۲", "café", "小明"]
PIECES = [*(f"@{handle}" for handle in HANDLES), *"@`*_~>#-|[]()<\\/.:! \n\r\t", "```", "\n\n", "    ", "://"]

texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)
words = st.lists(st.text("abcاب交", min_size=1, max_size=5), max_size=3).map(" ".join)
letters = st.characters(categories=["L", "Nd"])
names = st.from_regex(r"\A[^\W_]+([-_][^\W_]+)?\Z", alphabet=letters | st.sampled_from("-_"))


def spellings(handle):
    arabic = handle.translate(str.maketrans("یک۲", "يك٢"))
    forms = [handle.upper(), unicodedata.normalize("NFD", handle), arabic, "\u200c".join(handle)]
    return st.sampled_from([handle, *forms, f"\u200f{handle}\u200e"])


@often
@given(texts)
def test_only_members_that_the_text_names_are_called_each_once(text):
    found = find_mentions(text, HANDLES)
    assert len(set(found.handles)) == len(found.handles)
    assert all(f"@{fold(handle)}" in fold(text) for handle in found.handles)
    assert not {*map(fold, found.unknown)} & {*map(fold, HANDLES), *EVERYONE}


@often
@given(texts)
def test_exactly_those_are_called_who_are_drawn_as_mentions_outside_a_quotation(text):
    members, quoted, drawn = {fold(handle): handle for handle in HANDLES}, 0, set()
    for block in markdown().parse(text, {"handles": members}):
        quoted += block.nesting * block.type.startswith("blockquote")
        tokens = [] if quoted else block.children or []
        drawn |= {members.get(fold(token.content)) for token in tokens if token.type == "mention"}
    assert set(find_mentions(text, HANDLES).handles) == drawn - {None}


@often
@given(words, st.sampled_from(HANDLES), words, st.data())
def test_a_handle_calls_in_any_spelling(before, handle, after, data):
    found = find_mentions(f"{before} @{data.draw(spellings(handle))} {after}", HANDLES)
    assert found == ([handle], False, [])


@often
@given(names, st.sampled_from(["@{}", "hi @{}, look", "**@{}**", "(@{})", "@{}."]))
@example("x" * 32, "@{}")
def test_whatever_may_be_a_handle_can_be_mentioned(name, form):
    try:
        check_name(name, "a handle")
    except Refusal:
        assume(False)
    assume(fold(name) not in EVERYONE)
    assert find_mentions(form.format(name), [name]) == ([name], False, [])


@often
@given(texts)
def test_nothing_in_a_fence_or_a_quotation_calls(text):
    fence = "`" * (text.count("`") + 3)
    lines = text.replace("\r", "\n").split("\n")
    for wrapped in (f"{fence}\n{text}\n{fence}", "\n".join(f"> {line}" for line in lines)):
        assert find_mentions(f"{wrapped}\n\n@web", [*HANDLES, "web"]) == (["web"], False, [])


PLAIN_PIECES = [
    *(f" @{handle}" for handle in HANDLES),
    *" \n_-+=1./:!()\u00a0\u2028",
    "\n\n",
    " ＠",
    "\n@",
    "://",
]


@settings(often, max_examples=1000)
@given(st.lists(st.sampled_from(PLAIN_PIECES) | st.text(max_size=2), max_size=15).map("".join) | texts)
def test_skipping_the_parser_changes_nothing(text):
    found = find_mentions(text, HANDLES)
    with patch.object(mentions, "_LONGEST_UNPARSED", -1):
        assert find_mentions(text, HANDLES) == found

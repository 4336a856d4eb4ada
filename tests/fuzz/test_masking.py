"""A secret never shows, in the stream or in the final reply, wherever the text is cut or broken off."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.session.mask import HIDDEN, SHORTEST, Mask
from actors.session.reply import CUT, KEPT_AT_EACH_END, MAX_LINE, Passage, brief_line
from protocol.frames import MAX_REPLY
from tests.fuzz.strategies import fuzz

pytestmark = pytest.mark.rule("masking")

LETTERS = "abپ😀"  # few, so that secrets overlap each other and themselves; none is in HIDDEN
secrets = st.lists(st.text(LETTERS, min_size=SHORTEST, max_size=14), min_size=1, max_size=3)


@st.composite
def streams(draw):
    """Secrets, and a text of them, their pieces and other words, in chunks."""
    values = draw(secrets)
    whole = st.sampled_from(values)
    piece = st.builds(lambda value, at: value[:at], whole, st.integers(1, 13))
    text = "".join(draw(st.lists(whole | piece | st.text(LETTERS + " \n", max_size=6), max_size=8)))
    cuts = sorted(draw(st.sets(st.integers(0, len(text)))))
    return values, [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


def outside_secrets(text, values):
    """The oracle: every character that is part of no secret."""
    spans = [range(at, at + len(v)) for v in values for at in range(len(text)) if text.startswith(v, at)]
    return "".join(char for at, char in enumerate(text) if not any(at in span for span in spans))


def stream(reply, mask, chunks):
    shown = ""
    for chunk in chunks:
        reply.write(chunk)
        offset, text = reply.portion(mask)
        assert offset == len(shown)
        shown += text
    return shown


@fuzz
@given(streams())
def test_exactly_the_secrets_are_hidden_and_nothing_shown_is_taken_back(case):
    values, chunks = case
    mask, reply = Mask(values), Passage()
    shown = stream(reply, mask, chunks)
    final = reply.finish(mask, whole=True)
    assert final.startswith(shown)
    assert final.replace(HIDDEN, "") == outside_secrets("".join(chunks), values)


@fuzz
@given(streams(), st.integers(SHORTEST, 14))
def test_a_turn_that_breaks_off_inside_a_secret_shows_none_of_it(case, written):
    values, chunks = case
    mask, reply = Mask(values), Passage()
    stream(reply, mask, [*chunks, " | ", *values[0][:written]])
    assert reply.finish(mask, whole=False).endswith(f" | {HIDDEN}")


@fuzz
@given(secrets, st.integers(0, 60))
def test_a_limit_that_falls_inside_a_secret_shows_none_of_it(values, gap):
    mask, reply = Mask(values), Passage()
    kept = "-" * (KEPT_AT_EACH_END - gap)
    stream(reply, mask, [kept, values[0], "-" * (MAX_REPLY // 100), values[0], kept])
    final = reply.finish(mask, whole=True)
    beginning, end = final.split(CUT)
    assert set(beginning[-80:] + end[:80]).isdisjoint(LETTERS)
    assert set(brief_line(mask, "-" * (MAX_LINE - gap) + values[0])).isdisjoint(LETTERS)

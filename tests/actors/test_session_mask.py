import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.session.mask import Mask

pytestmark = pytest.mark.rule("project-secrets")


@pytest.mark.parametrize(
    ("values", "text", "shown"),
    [
        (["12345678"], "a 12345678 b 12345678", "a [secret] b [secret]"),
        (["1234567"], "1234567", "1234567"),
        (["abcdefgh", "abcdefgh-long"], "abcdefgh-long", "[secret]"),
        (["abcdefgh", "efghijkl"], "abcdefghijkl!", "[secret]!"),
        (["p.*(word)+"], "p.*(word)+ password", "[secret] password"),
        (["رمز-خیلی-محرمانه"], "این رمز-خیلی-محرمانه است", "این [secret] است"),
        (["line-one-1\nline-two-2"], "1: line-one-1\r\n2: line-two-2", "1: [secret]\r\n2: [secret]"),
    ],
)
def test_what_is_masked(values, text, shown):
    assert Mask(values)(text) == shown


def test_only_what_may_become_a_secret_is_held_back():
    assert Mask(["sk-12345678"]).split("ask for sk-12") == ("ask for ", "sk-12")


@given(st.lists(st.text("ab", min_size=8, max_size=10), min_size=1, max_size=3), st.data())
def test_a_stream_is_masked_as_the_whole_text_is_however_it_is_cut(values, data):
    text = "".join(data.draw(st.lists(st.sampled_from(values) | st.text("ab ", max_size=9), max_size=8)))
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)))))
    mask, shown, held = Mask(values), "", ""
    for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
        safe, held = mask.split(held + text[start:end])
        shown += safe
    shown += mask(held)
    assert shown == mask(text)
    assert not any(value in shown for value in values)

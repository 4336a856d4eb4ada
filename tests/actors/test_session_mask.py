import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.session.mask import Mask

pytestmark = pytest.mark.rule("masking")


@pytest.mark.parametrize(
    ("values", "text", "shown"),
    [
        (["12345678"], "a 12345678 b 12345678", "a [secret] b [secret]"),
        (["1234"], "1234, _1234_ 12345 x1234", "[secret], _[secret]_ 12345 x1234"),
        ([], f"Bearer otagh_{'a-' * 21}b, otagh_turns_total", "Bearer [secret], otagh_turns_total"),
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
    assert Mask(["sk-12345678"]).split("ask for sk-12")[0] == "ask for "


KEY = "sk-ant-0123456789abcdefghij"


def streamed(mask, chunks):
    shown, held = "", ""
    for chunk in chunks:
        safe, held = mask.split(held + chunk)
        shown += safe
    return shown + mask(held)


@pytest.mark.parametrize("key", [KEY, f"otagh_{'a-' * 21}b"])
def test_a_key_is_masked_letter_by_letter_and_delays_no_ordinary_word(key):
    mask = Mask([KEY])
    assert [mask.split(text)[0] for text in ("tests", "hello")] == ["tests", "hello"]
    assert streamed(mask, f"a {key}.") == "a [secret]."
    assert streamed(mask, f"glued{key}.") == f"glued{key[:2]}[secret]."


@given(st.lists(st.text("ab-", min_size=2, max_size=10), min_size=1, max_size=3), st.data())
def test_a_stream_is_masked_as_the_whole_text_is_however_it_is_cut(values, data):
    text = "".join(data.draw(st.lists(st.sampled_from(values) | st.text("ab ", max_size=9), max_size=8)))
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)))))
    chunks = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    shown = streamed(Mask(values), chunks)
    assert shown == Mask(values)(text)
    assert not any(value in shown for value in values if len(value) >= 8)


@pytest.mark.parametrize("size", [1, 7, 500])
def test_a_login_that_the_engine_renews_during_a_turn_is_known_by_its_shape(size):
    text, mask = f'a task-list, "sk-ant-oat01-{"aB3_-" * 19}" and sk-ant', Mask()
    shown, held = "", ""
    for at in range(0, len(text), size):
        part, held = mask.split(held + text[at : at + size])
        shown += part
    assert (shown + mask(held)).replace("sk[", "[") == 'a task-list, "[secret]" and sk-ant'


@pytest.mark.parametrize("unit", ["x", "ab", "aab"])
def test_a_secret_that_overlaps_itself_is_hidden_whole_in_a_long_run_of_it(unit):
    """If each overlapping copy were compared, this would not end for many minutes."""
    mask = Mask([unit * 100_000])
    assert mask(f"<{unit * 1_000_003}|{unit * 100_001}|{unit * 9}>") == f"<[secret]|[secret]|{unit * 9}>"

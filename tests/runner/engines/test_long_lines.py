"""A very long line of JSON stays valid, and takes bounded memory."""

import json

from hypothesis import given
from hypothesis import strategies as st

from runner.engines import long_lines
from runner.engines.long_lines import LongLine


def read(data, size):
    line = LongLine()
    for start in range(0, len(data), size):
        line.add(data[start : start + size])
    return line.kept


@given(st.lists(st.text('a"\\\nس😀u', max_size=40)), st.booleans(), st.integers(1, 9))
def test_short_strings_are_kept_wherever_the_pipe_cuts_them(texts, escaped, size):
    data = json.dumps({"texts": texts}, ensure_ascii=escaped).encode()
    assert read(data, size) == data


def test_long_strings_lose_their_middle_however_many_there_are():
    text = "start " + 'س"\\' * 300_000 + " end"
    kept = read(json.dumps({"files": [text] * 12, "type": "user"}).encode(), 65_521)
    line = json.loads(kept)
    assert len(kept) < long_lines.CROWDED + 3 * long_lines.KEPT_AT_EACH_END
    assert line["type"] == "user"
    assert [(each[:6], " [...] " in each, each[-4:]) for each in line["files"]] == [
        ("start ", True, " end")
    ] * 12

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actors.rules.mentions import find_mentions
from coordinator.panel import drafts, highlight, markdown
from coordinator.panel.drafts import Draft
from coordinator.panel.markdown import render

HANDLES = frozenset({"api", "api-v2", "web", "فروش"})
PIECES = [
    *(
        "<script>",
        "<img src=x onerror=x>",
        '"',
        "'",
        "&lt;",
        "`",
        "```",
        "\n",
        "\n\n",
        " ",
        "*",
        "> ",
        "- ",
        "# ",
    ),
    *(
        "[",
        "](",
        ")",
        "![",
        "<",
        ">",
        "javascript:x",
        "https://a.test/",
        "//a.test",
        "data:image/png,x",
        "|",
        "-|",
    ),
    *("@api", "@api-v2", "@فروش", "@nobody", "word", "سلام", "python\n"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def directions(text):
    return [given.get("dir") for tag, given in Parsed(render(text, HANDLES)).tags if tag == "p"]


@given(texts)
@settings(deadline=None, max_examples=300)
def test_no_text_makes_html_that_loads_or_runs_anything(text):
    inert = r"p|br|hr|a|bdi|em|strong|s|code|pre|div|span|ul|ol|li|blockquote|h\d|table|t(head|body|r|h|d)"
    for tag, attributes in Parsed(render(text, HANDLES)).tags:
        assert re.fullmatch(inert, tag)
        assert attributes.keys() <= {"class", "dir", "href", "title", "target", "rel", "tabindex", "start"}
        assert re.match("https?://|mailto:|$", attributes.get("href", ""))


@pytest.mark.rule("mention-syntax")
@given(texts)
@settings(deadline=None, max_examples=300)
def test_the_marked_mentions_are_the_ones_that_call(text):
    marked = re.findall(r'class="mention">@([^<]+)', render(text, HANDLES))
    assert set(marked) == set(find_mentions(text, HANDLES).handles)


def test_an_image_becomes_a_link():
    tags = Parsed(render("![chart](https://a.test/c.png?secret=1)")).tags
    assert [(tag, given.get("href")) for tag, given in tags] == [
        ("p", None),
        ("a", "https://a.test/c.png?secret=1"),
    ]


def test_a_bare_url_is_a_link_without_the_full_stop():
    parsed = Parsed(render("See https://a.test/x?a=1&b=2. Or <https://b.test>"))
    assert [given["href"] for tag, given in parsed.tags if tag == "a"] == [
        "https://a.test/x?a=1&b=2",
        "https://b.test",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "src/__init__.py and __main__.py",
        'if __name__ == "__main__": obj.__dict__',
        r"C:\temp\_x\.env and \\server\share\_a_ and app\.env",
        "pages/_app_/index and _x_.py",
        "src/**/*.py or src/*/a/*/b is 2*3*4",
        "مسیر /api/v1/coupons با --force و (init()) و a<b>",
    ],
)
def test_paths_and_names_from_code_are_shown_as_written(text):
    assert Parsed(render(text)).text == text + "\n"


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("_see src/a.py_ and **src/**.", "<em>see src/a.py</em> and <strong>src/</strong>."),
        ("**src/__init__.py** __two words__", "<strong>src/__init__.py</strong> <strong>two words</strong>"),
        (r"\*a\* my\_name", "*a* my_name"),
    ],
)
def test_emphasis_and_escapes_still_work_beside_them(text, html):
    assert render(text) == f'<p dir="ltr">{html}</p>\n'


@pytest.mark.parametrize("form", ["{}", "(see {}).", "**{}**", "_{}_", "[{0}]({0})", "ببین {}، خوب"])
@pytest.mark.parametrize(
    "url",
    [
        "https://a.test/pkg/__init__.py",
        "https://a.test/wiki/Actor_(model)",
        "https://a.test/~a/*b*/c?d=_e_&f",
    ],
)
def test_a_url_is_linked_whole(form, url):
    assert [given["href"] for tag, given in Parsed(render(form.format(url))).tags if tag == "a"] == [url]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@api فایل main.py را ببین!", ["rtl"]),
        ("`git rebase main` را بزن", ["rtl"]),
        ("README را بخوان", ["rtl"]),
        ("@فروش look at this", ["ltr"]),
        ("سلام means hello in Persian", ["ltr"]),
        ("Hello\n\nسلام", ["ltr", "rtl"]),
    ],
)
def test_each_paragraph_takes_its_own_direction(text, expected):
    assert directions(text) == expected


@pytest.mark.parametrize("language", [*sorted(highlight._LANGUAGES), "unknown", ""])
def test_code_keeps_its_exact_text(language):
    code = '\n$ print("a\\n<b>")\t# x@api\n\n'
    assert Parsed(render(f"```{language}\n{code}```")).text == code + "\n"


def test_code_is_highlighted_and_columns_are_aligned_without_inline_style():
    html = render("```py\ndef f(): pass\n```\n\n|a|\n|-:|\n|1|")
    assert '<span class="keyword">def</span>' in html
    assert '<td class="align-right">' in html


@pytest.mark.parametrize(
    "text",
    [
        "**<b>** " * 20_000,
        ("|a" * 200 + "|\n" + "|-" * 200 + "|\n" + "x\n" * 300 + "\n") * 60,
        "> " * 30 + "deep",
    ],
    ids=["long", "many cells", "deep"],
)
def test_text_past_a_limit_is_shown_whole_as_written(text):
    parsed = Parsed(render(text))
    assert (parsed.text, len(parsed.tags)) == (text, 1)


def stream(text, size):
    draft, settled, shown, plain = Draft(HANDLES), "", "", ""
    for start in range(0, len(text), size):
        drawn, draft = draft.add(text[start : start + size])
        settled += drawn.settled
        shown, plain = (shown, plain + drawn.plain) if drawn.open is None else (drawn.open, "")
    return settled + shown, plain


@pytest.mark.parametrize("size", [1, 7, 50])
def test_a_streamed_reply_ends_up_as_it_would_be_drawn_whole(size):
    text = "Title\n===\n\n1. a\n\n2. b @api\n\n```py\nx = 1\n\ny = 2\n```\r\n"
    text += "|a|b|\n|-|-|\n|1|2|\n\nسلام\n#tag\n\n> end"
    assert stream(text, size) == (render(text, HANDLES), "")


@pytest.mark.parametrize(
    ("opening", "line"), [("", "A paragraph.\n\n"), ("```\n", "code\n"), ("", "- item\n")]
)
def test_streaming_work_grows_only_as_fast_as_the_reply(monkeypatch, opening, line):
    parsed = []
    monkeypatch.setattr(
        drafts, "parse", lambda text, handles: parsed.append(len(text)) or markdown.parse(text, handles)
    )

    def work(lines):
        parsed.clear()
        html, plain = stream(opening + line * lines, 100)
        assert (Parsed(html).text + plain).count(
            line.strip("- \n")
        ) >= lines - 1  # one may be split between them
        return sum(parsed)

    assert work(4000) < 5 * work(1000)

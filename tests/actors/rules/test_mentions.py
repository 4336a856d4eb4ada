import unicodedata

import pytest

from actors.rules.mentions import MAX_STEPS, find_mentions, markdown
from actors.rules.names import MAX_NAME, check_name, pick
from protocol.errors import NotFound, Refusal, TooLarge

HANDLES = ["api", "api-v2", "web", "فروش", "کیف۲", "می‌ز", "café", "my_db", "小明"]

pytestmark = pytest.mark.rule("mention-syntax")


@pytest.mark.parametrize(
    ("text", "called"),
    [
        ("@api-v2 look", ["api-v2"]),
        ("@API, look", ["api"]),
        ("**@api** look", ["api"]),
        ("_@api_ and ~~@web~~", ["api", "web"]),
        ("(@api) @web's turn.", ["api", "web"]),
        ("Done.@api", ["api"]),
        ("@api: one\n@web - two", ["api", "web"]),
        ("ask @api.", ["api"]),
        ("@web then @api then @web", ["web", "api"]),
        ("@my_db hello", ["my_db"]),
        ("交给@api处理", ["api"]),
        ("@小明你好", ["小明"]),
        ("@ＡＰＩ wide letters", ["api"]),
        ("@فروش، ببین", ["فروش"]),
        ("\u200f@\u200fفروش\u200e ببین", ["فروش"]),
        ("@كيف٢", ["کیف۲"]),
        ("@کیف2", ["کیف۲"]),
        ("@میز", ["می‌ز"]),
        (unicodedata.normalize("NFD", "@CAFÉ hi"), ["café"]),
        ("- @api\n- @web", ["api", "web"]),
        ("# @api", ["api"]),
        ("| who |\n|---|\n| @api |", ["api"]),
        ("> @web said\n\n@api look", ["api"]),
        ("> @web said\n@api look", ["api"]),
        ("```\n@web\n```\n@api", ["api"]),
        ("see https://example.com/x and @api", ["api"]),
        ("one\r\n@api two", ["api"]),
        ("first https://example.com/x, then (@api)", ["api"]),
        ("@api/@web both", ["api", "web"]),
        ("@api+@web-@my_db/**@فروش**", ["api", "web", "my_db", "فروش"]),
        ("＠api／＠web、﹫my＿db", ["api", "web", "my_db"]),
        ("@api\u2011v2 and @api－v2", ["api-v2"]),
        ("owner=@api", ["api"]),
        ("Really?@api", ["api"]),
        ("one\n| a |\n|---|\n| b |\n| @api |", ["api"]),
    ],
)
def test_mentions(text, called):
    found = find_mentions(text, HANDLES)
    assert (found.handles, found.unknown) == (called, [])


@pytest.mark.parametrize(
    "text",
    [
        "mail deploy@api about it",
        "mail first.last+tag@api about it",
        "open example.com/find?user=@api",
        "a@api",
        "a＠api",
        "`＠api`",
        "look in node_modules/@api/@web now",
        "mail tag+@api",
        "open https://example.com/a,@api",
        "open www.example.com/a,@api",
        "mail ops_@api about it",
        "run `notify @api` later",
        "```sh\nnotify @api\n```",
        "    notify @api",
        "> @api said so",
        "- item\n  > @api said so",
        "install @api/client",
        "look in node_modules/@api now",
        r"look in C:\pkg\@api now",
        "https://example.com/@api",
        "https://example.com/?user=@api",
        "www.example.com/?user=@api",
        "<https://example.com/#@api>",
        "[profile](https://example.com/@api)",
        "write to @api.example.com",
        "@api@example.com",
        r"\@api escaped",
        "@ api",
        "@@ -1,2 +1,2 @@",
    ],
)
def test_what_is_no_mention(text):
    assert find_mentions(text, HANDLES) == ([], False, [])


@pytest.mark.parametrize("name", ["فروشگاه", "apis", "apiX", "api-v3", "ap"])
def test_only_a_whole_handle_counts_and_an_unknown_one_is_named(name):
    assert find_mentions(f"@{name} ببین", HANDLES) == ([], False, [name])


@pytest.mark.parametrize("text", ["@all look", "@ALL", "@همه ببینید"])
def test_everyone(text):
    assert find_mentions(text, HANDLES) == ([], True, [])


@pytest.mark.parametrize("name", ["", "a b", "a.b", "a/b", "-a", "a_", "[a]", "a\nb", "\u200c", "x" * 33])
def test_what_cannot_be_a_name(name):
    with pytest.raises(Refusal, match="cannot be a handle"):
        check_name(name, "a handle")


def test_a_name_is_picked_by_any_spelling():
    assert pick("كيف2", HANDLES, "member") == "کیف۲"
    with pytest.raises(NotFound, match=r"no member wbe \(there is: api, "):
        pick("wbe", HANDLES, "member")


def test_the_parser_shows_html_as_text_keeps_line_breaks_and_ends_a_quotation():
    drawn = markdown().render("> <b>one</b>\ntwo\nthree")
    assert drawn == "<blockquote>\n<p>&lt;b&gt;one&lt;/b&gt;</p>\n</blockquote>\n<p>two<br />\nthree</p>\n"


def test_a_text_may_take_only_so_many_steps():
    assert find_mentions("@api " + "!" * (MAX_STEPS - 10), HANDLES).handles == ["api"]
    for text in ("@api " + "!" * MAX_STEPS, "@api\n\n" + "#\n" * (MAX_STEPS // 3)):
        with pytest.raises(TooLarge, match="too much markup"):
            find_mentions(text, HANDLES)


def test_the_longest_name():
    assert check_name("a" * MAX_NAME, "a handle") == "a" * MAX_NAME

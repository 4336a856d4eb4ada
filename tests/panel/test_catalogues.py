import ast
import gzip
import json
import re

from actors.lines import LINES
from coordinator.panel import assets

STATIC = assets.HERE / "static"


def placeholders(catalogue):
    return {key: sorted(re.findall(r"@?\{\w+\}", words)) for key, words in catalogue.items()}


def test_every_line_has_persian_with_the_same_placeholders():
    assert placeholders(assets.persian("lines")) == placeholders(LINES)


def test_every_word_of_the_interface_has_persian_and_none_is_left_over():
    code = "".join(path.read_text() for path in STATIC.rglob("*.js"))
    used = {json.loads(found) for found in re.findall(r'\bt\(\s*("(?:[^"\\]|\\.)*")', code)}
    assert placeholders(assets.persian("interface")) == placeholders({each: each for each in used})


def test_the_coordinators_own_words_are_still_its_words():
    root = assets.HERE.parents[1]
    code = "".join(
        path.read_text() for part in ("actors", "coordinator") for path in (root / part).rglob("*.py")
    )
    code = re.sub(r"\{[^{}\n]*\}", "{}", re.sub(r'"\n\s*f?"', "", code))
    assert [each for each in assets.persian("coordinator") if each not in code] == []


def coded_refusals():
    """Each refusal's code, with the facts that it is given and its English template."""
    root = assets.HERE.parents[1]
    files = [path for part in ("actors", "coordinator", "protocol") for path in (root / part).rglob("*.py")]
    for call in (node for path in files for node in ast.walk(ast.parse(path.read_text()))):
        given = {each.arg: each.value for each in getattr(call, "keywords", ())}
        if isinstance(code := given.pop("code", None), ast.Constant) and isinstance(code.value, str):
            yield code.value, set(given), ast.literal_eval(call.args[0])


def test_every_code_has_one_english_sentence_and_persian_that_its_facts_can_fill():
    persian, english = assets.persian("refusals"), {}
    for code, facts, template in coded_refusals():
        assert english.setdefault(code, template) == template
        assert set(re.findall(r"\{(\w+)", template + persian.get(code, ""))) <= facts, code
    assert persian.keys() == english.keys()


def test_a_line_with_no_persian_yet_is_said_in_english(monkeypatch):
    monkeypatch.setitem(LINES, "brand-new", "Something new")
    lines = json.loads(assets._assets.__wrapped__().files["fa.json"])["lines"]
    assert (lines["brand-new"], lines["left"]) == ("Something new", assets.persian("lines")["left"])


def test_scripts_and_styles_are_sent_in_under_150_kb():
    files = [path for path in STATIC.rglob("*") if path.suffix in (".js", ".css")]
    assert sum(len(gzip.compress(path.read_bytes())) for path in files) < 150_000

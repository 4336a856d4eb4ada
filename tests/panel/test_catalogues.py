import ast
import gzip
import json
import re

from actors.lines import LINES
from coordinator.panel import assets

STATIC = assets.HERE / "static"

# The files, or functions, whose refusals need no code.
NEVER_THROUGH_THE_API = (
    # Only an agent's tool call meets these.
    "actors/room/asking.py:_whom_to_ask",
    "actors/room/deciding.py:_card_for_moderator",
    "actors/room/deciding.py:_check_there_is_space",
    "actors/room/deciding.py:moderator_decides_",
    "actors/room/sharing.py:attach",
    "actors/room/tools.py",
    "coordinator/shared_files.py",
    # The Telegram bridge writes these in its reader's language.
    "coordinator/channels/bridge/acts.py",
    # Only an operator's command, or a daemon as it starts or reloads, meets these.
    "coordinator/backup.py",
    "coordinator/config.py",
    "coordinator/invitations.py",
    "coordinator/keys.py",
    "coordinator/local.py",
    "coordinator/service.py",
    "coordinator/store/database.py",
    "protocol/config.py",
    "protocol/dialer.py",
    "protocol/enrolment.py",
    "protocol/frames.py:check_file_count",
    "protocol/identity.py",
    "protocol/listener.py",
    "protocol/lock.py",
)


def placeholders(catalogue):
    return {key: sorted(re.findall(r"@?\{\w+\}", words)) for key, words in catalogue.items()}


def test_every_line_has_persian_with_the_same_placeholders():
    assert placeholders(assets.persian("lines")) == placeholders(LINES)


def test_every_word_of_the_interface_has_persian_and_none_is_left_over():
    code = "".join(path.read_text() for path in STATIC.rglob("*.js"))
    used = {json.loads(found) for found in re.findall(r'\bt\(\s*("(?:[^"\\]|\\.)*")', code)}
    assert placeholders(assets.persian("interface")) == placeholders({each: each for each in used})


def parsed_sources():
    root = assets.HERE.parents[1]
    files = [path for part in ("actors", "coordinator", "protocol") for path in (root / part).rglob("*.py")]
    return {path.relative_to(root).as_posix(): ast.parse(path.read_text()) for path in files}


def nodes(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def last_name(expression):
    """`Refusal`, for both `Refusal` and `errors.Refusal`."""
    return getattr(expression, "attr", None) or getattr(expression, "id", None)


def places_of_refusals_without_a_code():
    sources = parsed_sources()
    classes = [each for tree in sources.values() for each in nodes(tree, ast.ClassDef)]
    # A subclass with a constructor of its own gives its code there.
    kinds = {"Refusal"} | {
        each.name
        for each in classes
        if "Refusal" in map(last_name, each.bases) and not nodes(each, ast.FunctionDef)
    }
    return {
        f"{path}:{function.name}"
        for path, tree in sources.items()
        for function in nodes(tree, ast.FunctionDef | ast.AsyncFunctionDef)
        for call in nodes(function, ast.Call)
        if last_name(call.func) in kinds
        and len(call.args) < 2
        and "code" not in (keyword.arg for keyword in call.keywords)
    }


def test_every_refusal_that_can_reach_the_api_has_a_code():
    places = places_of_refusals_without_a_code()
    assert sorted(place for place in places if not place.startswith(NEVER_THROUGH_THE_API)) == []
    needless = [each for each in NEVER_THROUGH_THE_API if not any(place.startswith(each) for place in places)]
    assert needless == []


def test_no_refusal_has_the_key_of_a_line_as_its_code():
    """The panel also looks a code up among the lines, which word the troubles that a runner reports."""
    assert assets.persian("refusals").keys() & LINES.keys() == set()


def test_no_persian_refusal_takes_in_a_fact_that_is_an_english_word():
    sentences = assets.persian("refusals").values()
    assert [each for each in sentences if re.search(r"\{(state|what|known|actor)\}", each)] == []


def coded_refusals():
    """Each refusal's code, with the facts that it is given and its English template."""
    for call in (call for tree in parsed_sources().values() for call in nodes(tree, ast.Call)):
        given = {each.arg: each.value for each in call.keywords}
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

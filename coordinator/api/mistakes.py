"""Says in plain words what is wrong with a request's body or query, and names the field that is at fault."""

import re

from protocol.errors import Refusal

_MISTAKE = re.compile(r"(?P<what>.*?)(?: - at (?:`key` in )?`\$\.?(?P<path>[^`]*)`)?", re.DOTALL)
_LIMIT = re.compile(r"Expected `(?P<kind>\w+)` (?P<length>of length )?(?P<sign>[<>])=? (?P<limit>[-\d.e+]+)")
_NAMED_FIELD = re.compile(
    r"Object (?P<trouble>missing required|contains unknown) field `(?P<name>.*)`", re.DOTALL
)


def plain_refusal(error: Exception) -> Refusal:
    """msgspec tells what it has found only in its error's text."""
    found = _MISTAKE.fullmatch(str(error))
    assert found
    what, field = found["what"], re.sub(r"\[[^]]*]", "", found["path"] or "").rpartition(".")[2]
    if named := _NAMED_FIELD.fullmatch(what):
        field = named["name"][:100]
        if named["trouble"] == "missing required":
            return Refusal("{field} is missing", code="field-missing", field=field)
        return Refusal("there is no field {field} in this request", code="field-unknown", field=field)
    if not field:
        return Refusal("bad request: it is not a JSON object ({why})", code="not-json", why=what[:200])
    if limit := _LIMIT.fullmatch(what):
        return _past_a_limit(field, limit)
    if "matching regex" in what:
        return _in_another_form(field)
    if what.startswith("Invalid enum value"):
        return Refusal("that is not one of the choices for {field}", code="no-such-choice", field=field)
    if what.startswith("Expected `int"):
        return Refusal("{field} must be a whole number", code="not-a-whole-number", field=field)
    if what.startswith("Expected `float"):
        return Refusal("{field} must be a number", code="not-a-number", field=field)
    return Refusal("{field} has the wrong kind of value", code="wrong-kind", field=field)


def _past_a_limit(field: str, found: re.Match[str]) -> Refusal:
    limit = float(found["limit"])
    limit = int(limit) if limit.is_integer() else limit
    match found["kind"] if found["length"] else "number", found["sign"]:
        case "number", ">":
            return Refusal("{field} must be at least {limit:,}", code="too-small", field=field, limit=limit)
        case "number", _:
            return Refusal("{field} can be at most {limit:,}", code="too-large", field=field, limit=limit)
        case _, ">":
            return Refusal("{field} cannot be empty", code="empty", field=field)
        case "str", _:
            return Refusal(
                "{field} can have at most {limit:,} characters", code="too-long", field=field, limit=limit
            )
    return Refusal("{field} can hold at most {limit:,} items", code="too-many", field=field, limit=limit)


def _in_another_form(field: str) -> Refusal:
    match field:
        case "title":
            return Refusal("a title is one line, and cannot be blank", code="bad-title", field=field)
        case "topic" | "role":
            return Refusal("{field} must be one line", code="not-one-line", field=field)
        case "model":
            return Refusal("a model's name has no spaces, as in `sonnet`", code="bad-model", field=field)
        case "effort":
            return Refusal("effort is low, medium, high, xhigh or max", code="bad-effort", field=field)
    return Refusal("{field} is not in the form that is expected", code="bad-form", field=field)

"""One run, as Claude Code's lines tell it: what it has spent, its retries and its end."""

from typing import Any

import msgspec

from actors.engine import NO_USAGE, Finished
from protocol.frames import Usage
from protocol.rules import Rule
from runner.engines.claude.trouble import LOGGED_OUT

# Statuses with which an API refuses an account, or everybody. Any other may be a refusal of this history.
NOT_ABOUT_THE_SESSION = (None, 401, 402, 404, 408, 429, 502, 503, 504, 529)


def retry_notice(line: dict[str, Any]) -> str:
    cause = str(line.get("error") or "unknown").replace("_", " ")
    status = f"HTTP {line['error_status']}, {cause}" if line.get("error_status") else "no answer"
    return f"the request to the model failed ({status}): retry {line['attempt']} of {line['max_retries']}"


class ModelUsage(msgspec.Struct, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cost: float = msgspec.field(default=0.0, name="costUSD")


def usage_of(by_model: dict[str, Any] | None) -> Usage:
    if not by_model:
        return NO_USAGE
    models = msgspec.convert(by_model, dict[str, ModelUsage]).values()
    return Usage(
        input=sum(model.input_tokens for model in models),
        output=sum(model.output_tokens for model in models),
        cache_read=sum(model.cache_read_input_tokens for model in models),
        cache_write=sum(model.cache_creation_input_tokens for model in models),
        cost=sum((model.cost for model in models), 0.0),
    )


def finished(run: str, result: dict[str, Any], usage: Usage, halted_by: str) -> Finished:
    if str(result.get("terminal_reason")).startswith("aborted"):
        return Finished(run, "interrupted", usage=usage)
    if result["subtype"] == "success" and not result.get("is_error"):
        return Finished(run, "failed" if halted_by else "done", halted_by, usage)
    return Finished(run, "failed", failure(result), usage, Rule.FRESH_START if may_stick(result) else None)


def may_stick(result: dict[str, Any]) -> bool:
    """Whether the cause may lie in the session's history, which every later request holds too."""
    return (
        result.get("api_error_status") not in NOT_ABOUT_THE_SESSION
        or result.get("stop_reason") == "refusal"
        or result.get("terminal_reason") in ("prompt_too_long", "blocking_limit", "rapid_refill_breaker")
    )


def failure(result: dict[str, Any]) -> str:
    if result.get("api_error") == "no_credential":
        return LOGGED_OUT
    said = " ".join((result.get("result") or "; ".join(result.get("errors") or [result["subtype"]])).split())
    if result.get("api_error_status") == 401:
        return f"{said[:2000]} (run `claude auth login` as the runner's user, or correct its API key)"
    return said[:2000]

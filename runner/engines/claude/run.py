"""One run, as Claude Code's lines tell it: its reply, its tools and its end."""

from typing import Any

import msgspec

from actors.engine import NO_USAGE, Finished
from protocol.frames import Usage
from runner.engines.claude.trouble import LOGGED_OUT
from runner.engines.reply import subject_of


def activity(block: dict[str, Any]) -> str:
    return f"{block['name'].removeprefix('mcp__room__')} {subject_of(block['input'])}".strip()


def retry_notice(line: dict[str, Any]) -> str:
    cause = str(line.get("error") or "unknown").replace("_", " ")
    status = f"HTTP {line['error_status']}, {cause}" if line.get("error_status") else "no answer"
    return f"the request to the model failed ({status}): retry {line['attempt']} of {line['max_retries']}"


def blocked(outcome: dict[str, Any]) -> str:
    if outcome["kind"] != "blocked_by_hook":
        return ""
    return f"a UserPromptSubmit hook of the project blocked the prompt: {outcome.get('reason', '')}"


class ModelUsage(msgspec.Struct, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cost: float = msgspec.field(default=0.0, name="costUSD")


def usage_in(result: dict[str, Any]) -> Usage:
    # The result's `usage` leaves out subagents, and its `total_cost_usd` counts the whole session.
    if not (by_model := result.get("model_usage_since_last_result")):
        return NO_USAGE
    models = msgspec.convert(by_model, dict[str, ModelUsage]).values()
    return Usage(
        input=sum(model.input_tokens for model in models),
        output=sum(model.output_tokens for model in models),
        cache_read=sum(model.cache_read_input_tokens for model in models),
        cache_write=sum(model.cache_creation_input_tokens for model in models),
        cost=sum((model.cost for model in models), 0.0),
    )


def finished(run: str, result: dict[str, Any]) -> Finished:
    usage = usage_in(result)
    if str(result.get("terminal_reason")).startswith("aborted"):
        return Finished(run, "interrupted", usage=usage)
    if result["subtype"] == "success" and not result.get("is_error"):
        return Finished(run, "done", usage=usage)
    return Finished(run, "failed", failure(result), usage)


def failure(result: dict[str, Any]) -> str:
    if result.get("api_error") == "no_credential":
        return LOGGED_OUT
    said = " ".join((result.get("result") or "; ".join(result.get("errors") or [result["subtype"]])).split())
    if result.get("api_error_status") == 401:
        return f"{said[:2000]} (run `claude auth login` as the runner's user, or correct its API key)"
    return said[:2000]

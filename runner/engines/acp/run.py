"""One run, as an agent's updates tell it: its reply, its tools and its end."""

import re

from actors.engine import Finished, ToolBegan, ToolEnded, Troubled
from protocol.frames import Usage
from protocol.rules import Rule
from runner.engines.acp.rpc import Json
from runner.engines.driver import LineDriver
from runner.engines.reply import ReplyAssembler, subject_of

RETRY = re.compile(r"\[Retry (\d+)/(\d+)\] (.*)\. Retrying in", re.DOTALL)  # Gemini CLI says it as a thought
FAILED_COMMAND = re.compile(r"^(Command exited with code|Exit Code): [1-9]", re.MULTILINE)
CUT_SHORT = {
    "max_tokens": "the model ran out of tokens, for its answer or its context",
    "max_turn_requests": "the engine stopped a turn that made too many requests, or went in circles",
    "refusal": "the model refused to go on",
}


class AcpRun:
    def __init__(self, driver: LineDriver, id: str) -> None:
        self.id = id
        self._driver = driver
        self.prompted = self.interrupted = False
        self.has_cost = False
        self.calls: dict[str, tuple[str, str]] = {}  # each tool call's title and kind, as first announced
        self._shown: set[str] = set()
        self._told_of_call: dict[str, Json] = {}  # the latest of each field, until the call ends
        self._reply = ReplyAssembler(driver, id)
        self._message: str | None = None
        self._troubled = False

    def hear(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": str(text)}}:
                self._recover()
                if self._message != (message := update.get("messageId")):
                    self._message = message
                    self._reply.set_aside()
                elif (update.get("_meta") or {}).get("reset"):
                    self._reply.begin_attempt()
                self._reply.add(text)
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(text)}}:
                if retry := RETRY.match(text):
                    self._troubled = True
                    notice = f"the request to the model failed ({retry[3]}): attempt {retry[1]} of {retry[2]}"
                    self._driver.tell(Troubled(self.id, notice))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(key)}:
                self._recover()
                self._hear_tool_call(key, update)

    def _hear_tool_call(self, key: str, update: Json) -> None:
        title, _ = self.calls.setdefault(key, (update.get("title") or "tool", update.get("kind", "")))
        told = self._told_of_call.setdefault(key, {})
        told |= {field: value for field, value in update.items() if value is not None}
        status = update.get("status") or "pending"
        # A call is announced before the model has finished writing its arguments.
        if status != "pending" and key not in self._shown:
            self._shown.add(key)
            self._reply.set_aside()
            arguments = told["rawInput"] if isinstance(told.get("rawInput"), dict) else {}
            subject = subject_of(arguments)
            self._driver.tell(ToolBegan(self.id, key, title, "" if subject in title else subject, arguments))
        if status in ("completed", "failed"):
            del self._told_of_call[key]
            output = _output_of(told)
            self._driver.tell(
                ToolEnded(self.id, key, status == "failed" or _has_failed(told, output), output)
            )

    def finished(self, result: Json) -> Finished:
        usage = _usage(result.get("usage") or {})
        if (reason := result["stopReason"]) == "cancelled" or self.interrupted:
            return Finished(self.id, "interrupted", usage=usage)
        if reason in CUT_SHORT:
            return Finished(self.id, "failed", CUT_SHORT[reason], usage, Rule.FRESH_START)
        return Finished(self.id, "done", usage=usage)

    def failed(self, reason: str, rule: Rule | None) -> Finished:
        if self.interrupted:  # some agents answer a cancelled prompt with an error
            return self.finished({"stopReason": "cancelled"})
        return Finished(self.id, "failed", reason, rule=rule)

    def _recover(self) -> None:
        if self._troubled:
            self._troubled = False
            self._driver.tell(Troubled(self.id, ""))


def _output_of(call: Json) -> str:
    texts = []
    for item in call.get("content") or ():
        match item:
            case {"content": {"text": str(text)}} | {"type": "diff", "newText": str(text)}:
                texts.append(text)
    return "\n".join(texts)


def _has_failed(call: Json, output: str) -> bool:
    """An agent calls a command completed whatever its exit code, which each tells in a way of its own."""
    match call.get("rawOutput"):
        case {"metadata": {"exit": int(code)}}:
            return code != 0
    return call.get("kind") == "execute" and bool(FAILED_COMMAND.search(output))


def _usage(told: Json) -> Usage:
    names = ("input", "output", "thought", "cachedRead", "cachedWrite", "total")
    input, output, thought, read, written, total = (max(0, int(told.get(f"{n}Tokens") or 0)) for n in names)
    if total < input + output + read:  # this agent counts cached tokens as input too
        input = max(0, input - read)
    return Usage(input, output + thought, read, written)

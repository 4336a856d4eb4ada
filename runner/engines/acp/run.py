"""One run, as an agent's updates tell it: its reply, its tools and its end."""

import re
from collections.abc import Iterator

from actors.engine import Event, Finished, Troubled, Used, Wrote
from protocol.frames import Usage
from runner.engines.acp.rpc import Json
from runner.engines.reply import Reply, subject_of

RETRY = re.compile(r"\[Retry (\d+)/(\d+)\] (.*)\. Retrying in", re.DOTALL)  # Gemini CLI says it as a thought
CUT_SHORT = {
    "max_tokens": "the model ran out of tokens, for its answer or its context",
    "max_turn_requests": "the engine stopped a turn that made too many requests, or went in circles",
    "refusal": "the model refused to go on",
}


class Run:
    def __init__(self, id: str) -> None:
        self.id = id
        self.prompted = self.interrupted = False
        self.cost = 0.0
        self.calls: dict[str, tuple[str, str]] = {}  # each tool call's title and kind, as first announced
        self._shown: set[str] = set()
        self._reply = Reply()
        self._message: str | None = None
        self._troubled = False

    def hear(self, update: Json) -> Iterator[Event]:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": str(text)}}:
                yield from self._recover()
                if self._message != (message := update.get("messageId")):
                    self._message = message
                    self._reply.end()
                elif (update.get("_meta") or {}).get("reset"):
                    self._reply.begin()
                if text := self._reply.add(text):
                    yield Wrote(self.id, text)
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(text)}}:
                if retry := RETRY.match(text):
                    self._troubled = True
                    notice = f"the request to the model failed ({retry[3]}): attempt {retry[1]} of {retry[2]}"
                    yield Troubled(self.id, notice)
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(key)}:
                yield from self._recover()
                title, _ = self.calls.setdefault(key, (update.get("title") or "tool", update.get("kind", "")))
                # A call is announced before the model has finished writing its arguments.
                if update.get("status", "pending") != "pending" and key not in self._shown:
                    self._shown.add(key)
                    self._reply.end()
                    arguments = update.get("rawInput")
                    subject = subject_of(arguments) if isinstance(arguments, dict) else ""
                    yield Used(self.id, title if subject in title else f"{title} {subject}")

    def finished(self, result: Json) -> Finished:
        usage = _usage(result.get("usage") or {}, self.cost)
        if (reason := result["stopReason"]) == "cancelled" or self.interrupted:
            return Finished(self.id, "interrupted", usage=usage)
        if reason in CUT_SHORT:
            return Finished(self.id, "failed", CUT_SHORT[reason], usage)
        return Finished(self.id, "done", usage=usage)

    def failed(self, reason: str) -> Finished:
        if self.interrupted:  # some agents answer a cancelled prompt with an error
            return self.finished({"stopReason": "cancelled"})
        return Finished(self.id, "failed", reason, Usage(cost=self.cost))

    def _recover(self) -> Iterator[Event]:
        if self._troubled:
            self._troubled = False
            yield Troubled(self.id, "")


def _usage(told: Json, cost: float) -> Usage:
    names = ("input", "output", "thought", "cachedRead", "cachedWrite", "total")
    input, output, thought, read, written, total = (max(0, int(told.get(f"{n}Tokens") or 0)) for n in names)
    if total < input + output + read:  # this agent counts cached tokens as input too
        input = max(0, input - read)
    return Usage(input, output + thought, read, written, cost)

"""Follows Claude Code's turns: which run each belongs to, what it says and does, and how it ends."""

import time
import uuid
from typing import NamedTuple

from actors.engine import NO_USAGE, Finished, Noted, QuotaRead, Troubled, Woke
from protocol.ids import new_id
from protocol.rules import Rule
from runner.engines.claude.background import BackgroundWork
from runner.engines.claude.hindrances import Hindrances
from runner.engines.claude.meter import Meter
from runner.engines.claude.run import failure, finished, retry_notice
from runner.engines.claude.tool_calls import ToolCalls, text_in
from runner.engines.driver import Json, LineDriver
from runner.engines.reply import ReplyAssembler

INPUT_SECONDS = 60.0  # for the engine to acknowledge a prompt; the turn itself may take any time
NO_INPUT = f"the engine took no input for {INPUT_SECONDS:g} s"
COMPACTED = "The conversation was compacted."


class SentPrompt(NamedTuple):
    run: str
    uuid: str  # a turn answers this prompt if and only if the engine names this uuid


class ClaudeTurns:
    def __init__(self, driver: LineDriver, background: BackgroundWork, meter: Meter) -> None:
        self.run: str | None = None  # the one that the engine is working on
        self.has_compacted = False  # in this turn
        self.tool_calls = ToolCalls(driver)
        self.hindrances = Hindrances(driver)
        self._driver, self._background, self._meter = driver, background, meter
        self._sent: SentPrompt | None = None
        self._engine_is_in_turn = False
        self._reply = ReplyAssembler(driver, "")
        self._stop_reason: str | None = None  # of the model's latest message
        self._has_worked = False  # the model has begun to answer in this turn
        self._quota: QuotaRead | None = None
        self._is_retrying = False
        # The engine drops a uuid that it has seen, so even a retry needs a new one. Counting on from a
        # random one is quicker than drawing each.
        self._uuid_start, self._prompts_sent = str(uuid.uuid4())[:-8], 0

    @property
    def is_under_way(self) -> bool:
        return self._engine_is_in_turn or self._sent is not None

    def send(self, run: str, prompt: str, command: str) -> None:
        if command:
            # The engine reads every `@path` in a command, so the room's messages go before it, apart.
            self._write_message(str(uuid.uuid4()), prompt, client_composed=True, shouldQuery=False)
        self._prompts_sent += 1
        self._sent = sent = SentPrompt(run, f"{self._uuid_start}{self._prompts_sent:08x}")
        self._driver.set_deadline(sent.uuid, INPUT_SECONDS, NO_INPUT)
        # Unless it is `client_composed`, `@path` in a message inlines a file, and `/clear` wipes the memory.
        self._write_message(sent.uuid, command or prompt, client_composed=not command)

    def _write_message(self, id: str, text: str, **options: bool) -> None:
        """Without its priority, it would be merged into a turn that the engine began by itself."""
        message = {"role": "user", "content": text}
        self._driver.write({"type": "user", "uuid": id, "priority": "later", "message": message, **options})

    def hear_prompt_state(self, prompt_uuid: str, state: str) -> None:
        self._driver.clear_deadline(prompt_uuid)
        sent = self._sent
        if state == "cancelled" and sent and sent.uuid == prompt_uuid and sent.run != self.run:
            self._sent = None  # it was interrupted in the engine's queue, so no result will come
            self._driver.tell(Finished(sent.run, "interrupted"))

    def hear_beginning(self, init: Json, notice: str) -> None:
        self._engine_is_in_turn = True
        self.hindrances.hear_beginning(init)
        if (sent := self._sent) and sent.uuid in init.get("user_message_uuids", ()):
            self._driver.clear_deadline(sent.uuid)
            self.run, self._reply = sent.run, ReplyAssembler(self._driver, sent.run)
            self._background.turn_began()
            if notice:
                self._driver.tell(Troubled(sent.run, notice))
                self.hindrances.warn(notice)
            self.hindrances.tell_warnings(sent.run)

    def hear_work(self) -> str | None:
        """Returns the run at work.

        A turn that answers no prompt of ours becomes a run only when it does something, because after a
        resume the engine may go through an empty turn.
        """
        if self._engine_is_in_turn and not self.run:
            self.run = new_id()
            self._reply = ReplyAssembler(self._driver, self.run)
            self._driver.tell(Woke(self.run))
            self._background.turn_began()
        return self.run

    def hear_stream(self, event: Json) -> None:
        if not (run := self.hear_work()):
            return
        if event["type"] == "content_block_delta" and event["delta"]["type"] == "text_delta":
            self._reply.add(event["delta"]["text"])
        elif event["type"] == "message_start":
            self._begin_message(run)
        elif event["type"] == "message_delta":
            self._stop_reason = event["delta"].get("stop_reason")
            if self._stop_reason not in ("end_turn", None):  # the turn goes on, so no result counts this yet
                self._meter.read_soon_for(run)

    def _begin_message(self, run: str) -> None:
        if self._stop_reason == "max_tokens":
            self._reply.join_next_block()
        elif self._stop_reason not in (None, "pause_turn"):  # a hook or a new message has made it go on
            self._reply.set_aside()
        self._stop_reason, self._has_worked = None, True
        self._reply.begin_attempt()
        if self._is_retrying:
            self._is_retrying = False
            self._driver.tell(Troubled(run, ""))

    def hear_message(self, blocks: list[Json], parent: str | None) -> None:
        """`parent` is the call that started the subagent, if the message is a subagent's."""
        if not (run := self.tool_calls.run_of(parent) or self.run if parent else self.hear_work()):
            return
        self._has_worked |= not parent
        for block in blocks:
            if block["type"] == "text" and not parent:
                self._reply.add_whole_block(block["text"])
            elif block["type"] == "tool_use":
                if not parent:
                    self._reply.set_aside()
                self._background.hear_tool(block["name"])
                self.tool_calls.hear_call(run, block, parent)
        if parent:
            self._meter.read_soon_for(run)

    def hear_user_line(self, line: Json) -> None:
        """The engine speaks as the user to give its model the results of tools, and hooks' objections."""
        content = line["message"]["content"]
        if line.get("hook_feedback") and self.run and not line.get("parent_tool_use_id"):
            self._reply.set_aside()
            self._driver.tell(Noted(self.run, text_in(content).strip()))
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_result":
                if run := self.tool_calls.run_of(block["tool_use_id"]):
                    self._meter.read_soon_for(run)
                self.tool_calls.hear_result(block)

    def hear_compaction(self, is_commanded: bool) -> None:
        """The engine writes no reply to `/compact`, which would then look like a pass."""
        self.has_compacted = True
        if self.run and is_commanded:
            self._reply.add_whole_block(COMPACTED)
        elif self.run:
            self._driver.tell(Noted(self.run, COMPACTED))

    def hear_quota(self, reading: QuotaRead) -> None:
        self._quota = reading
        self._driver.tell(reading)

    def hear_retry(self, line: Json) -> None:
        if run := self.hear_work():
            self._is_retrying = True
            self._driver.tell(Troubled(run, retry_notice(line)))

    def hear_result(self, result: Json) -> None:
        halted_by, usage = self.hindrances.what_halted(result), self._meter.not_yet_counted(result)
        self.hindrances.tell_warnings(self.run)
        ends = [finished(self.run, result, usage, halted_by)] if self.run else []
        if (sent := self._sent) and sent.uuid in result.get("user_message_uuids", ()):
            if sent.run != self.run:  # the engine merged our prompt into its own turn, which has the usage
                ends.append(finished(sent.run, result, NO_USAGE, halted_by))
            elif self._quota and self._was_refused_by_limit(result, self._quota):
                self._driver.tell(self._quota)  # the engine reports a quota only when it changes
                ends = [Finished(sent.run, "refused", failure(result), rule=Rule.LIMIT_WAITS)]
            self._sent = None
        self.run, self._engine_is_in_turn, self._is_retrying = None, False, False
        self._stop_reason, self._has_worked, self.has_compacted = None, False, False
        self._background.turn_is_ending()
        for end in ends:
            self._driver.tell(end)

    def _was_refused_by_limit(self, result: Json, quota: QuotaRead) -> bool:
        """Only a turn that has done nothing may be run again at the reset."""
        is_refused = result.get("api_error") == "usage_limit_reached"
        return is_refused and not self._has_worked and quota.spent_until > time.time()

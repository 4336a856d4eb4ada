"""Follows Claude Code's turns: which run each belongs to, what it says and does, and how it ends."""

import uuid
from typing import NamedTuple

from actors.engine import Finished, Troubled, Used, Woke
from protocol.ids import new_id
from runner.engines.claude.background import BackgroundWork
from runner.engines.claude.run import activity, blocked, finished, retry_notice
from runner.engines.driver import Json, LineDriver
from runner.engines.reply import Reply

INPUT_SECONDS = 60.0  # for the engine to acknowledge a prompt; the turn itself may take any time
NO_INPUT = f"the engine took no input for {INPUT_SECONDS:g} s"


class SentPrompt(NamedTuple):
    run: str
    uuid: str  # a turn answers this prompt if and only if the engine names this uuid


class Turns:
    def __init__(self, driver: LineDriver, background: BackgroundWork) -> None:
        self.run: str | None = None  # the one that the engine is working on
        self._driver, self._background = driver, background
        self._sent: SentPrompt | None = None
        self._engine_is_in_turn = False
        self._reply = Reply()
        self._is_retrying = False
        self._blocked_by_hook = ""
        # The engine drops a uuid that it has seen, so even a retry needs a new one. Counting on from a
        # random one is quicker than drawing each.
        self._uuid_start, self._prompts_sent = str(uuid.uuid4())[:-8], 0

    @property
    def is_under_way(self) -> bool:
        return self._engine_is_in_turn or self._sent is not None

    def send(self, run: str, prompt: str) -> None:
        self._prompts_sent += 1
        self._sent = sent = SentPrompt(run, f"{self._uuid_start}{self._prompts_sent:08x}")
        self._driver.set_deadline(sent.uuid, INPUT_SECONDS, NO_INPUT)
        self._driver.write(
            {
                "type": "user",
                "uuid": sent.uuid,
                "client_composed": True,  # or `@path` inlines a file, and `/clear` wipes the memory
                "priority": "later",  # or it is merged into a turn that the engine began by itself
                "message": {"role": "user", "content": prompt},
            }
        )

    def hear_prompt_state(self, prompt_uuid: str, state: str) -> None:
        self._driver.clear_deadline(prompt_uuid)
        sent = self._sent
        if state == "cancelled" and sent and sent.uuid == prompt_uuid and sent.run != self.run:
            self._sent = None  # it was interrupted in the engine's queue, so no result will come
            self._driver.tell(Finished(sent.run, "interrupted"))

    def hear_beginning(self, init: Json, notice: str) -> None:
        self._engine_is_in_turn = True
        if (sent := self._sent) and sent.uuid in init.get("user_message_uuids", ()):
            self._driver.clear_deadline(sent.uuid)
            self.run, self._reply = sent.run, Reply()
            self._background.turn_began()
            if notice:
                self._driver.tell(Troubled(sent.run, notice))

    def hear_work(self) -> str | None:
        """Returns the run at work.

        A turn that answers no prompt of ours becomes a run only when it does something, because after a
        resume the engine may go through an empty turn.
        """
        if self._engine_is_in_turn and not self.run:
            self.run, self._reply = new_id(), Reply()
            self._driver.tell(Woke(self.run))
            self._background.turn_began()
        return self.run

    def hear_stream(self, event: Json) -> None:
        if not (run := self.hear_work()):
            return
        if event["type"] == "content_block_delta" and event["delta"]["type"] == "text_delta":
            self._driver.add_text(run, self._reply.add(event["delta"]["text"]))
        elif event["type"] == "message_start":
            self._reply.begin()
            if self._is_retrying:
                self._is_retrying = False
                self._driver.tell(Troubled(run, ""))

    def hear_message(self, blocks: list[Json], from_subagent: bool) -> None:
        if not (run := self.run if from_subagent else self.hear_work()):
            return
        for block in blocks:
            if block["type"] == "text" and not from_subagent:
                self._driver.add_text(run, self._reply.whole(block["text"]))
            elif block["type"] == "tool_use":
                self._background.hear_tool(block["name"])
                self._driver.tell(Used(run, activity(block)))

    def hear_retry(self, line: Json) -> None:
        if run := self.hear_work():
            self._is_retrying = True
            self._driver.tell(Troubled(run, retry_notice(line)))

    def hear_prompt_hook(self, outcome: Json) -> None:
        self._blocked_by_hook = blocked(outcome)

    def hear_result(self, result: Json) -> None:
        if self._blocked_by_hook:  # the engine calls that a success, which would look like a silent pass
            result = {**result, "is_error": True, "result": self._blocked_by_hook}
        ends = [finished(self.run, result)] if self.run else []
        if (sent := self._sent) and sent.uuid in result.get("user_message_uuids", ()):
            if sent.run != self.run:  # the engine merged our prompt into its own turn, which has the usage
                ends.append(finished(sent.run, {**result, "model_usage_since_last_result": None}))
            self._sent = None
        self.run, self._engine_is_in_turn, self._is_retrying, self._blocked_by_hook = None, False, False, ""
        self._background.turn_is_ending()
        for end in ends:
            self._driver.tell(end)

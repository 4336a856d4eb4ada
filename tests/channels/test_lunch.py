"""From a failed build to a Go on a phone to the notice that it is done, with nobody at the panel."""

import signal

import pytest

from tests.support.stack import until
from tests.support.standins import PushService
from tests.support.telegram import TOKEN, BotApi, Phone, failure
from tests.support.webhooks import deliver


@pytest.mark.rule("webhook", "notify", "bridge", "once")
def test_every_act_happens_once_through_refusals_hangs_repeats_and_crashes(claude_stack):
    stack, fix = claude_stack, "echo mended >> fixed.txt"
    request = {"tool": "Bash", "action": fix, "reason": "the cart test fails"}
    stack.script(
        {
            "when": "has Go",
            "steps": [
                {"tool": "Bash", "input": {"command": fix}},
                {"wait": str(stack.gate("finish"))},
                {"say": "The build is green again."},
            ],
        },
        {
            "when": "test_cart",
            "steps": [{"tool": "mcp__room__request_run", "input": request}, {"say": "Asked."}],
        },
    )

    def crash():
        stack.end("coordinator", signal.SIGKILL)
        stack.start_coordinator()

    with BotApi() as telegram, PushService() as push:
        stack.call("PUT", "telegram", token=TOKEN, api_url=telegram.url)
        phone = Phone(telegram, 1).link(stack.api, with_text=True)
        stack.cli("notify", "add", push.address("lunch"))
        hook = stack.cli("webhook", "add", "main", "@api CI has failed. Find the cause.")

        # The build fails. The push service refuses, and Telegram refuses and then hangs.
        push.trouble["lunch"] = 503
        telegram.trouble["sendMessage"].extend([failure(502, "Bad Gateway"), "hang"])
        assert deliver(hook, b"test_cart failed", "run-7").json()["outcome"] == "posted"
        until(lambda: push.tried and not telegram.trouble["sendMessage"])
        stack.end("coordinator", signal.SIGKILL)
        push.trouble.clear()
        stack.start_coordinator()
        assert deliver(hook, b"test_cart failed", "run-7").json()["outcome"] == "repeated"
        card = phone.next(fix)
        until(lambda: len(stack.sql("SELECT need FROM notices")) == 2)
        assert not (stack.project("api") / "fixed.txt").exists()

        # Go is pressed twice, Telegram repeats both presses for ever, and the coordinator dies in mid-turn.
        telegram.repeats = True
        go = card["buttons"]["Go"]
        phone.tap(card, go)
        assert "out of date" in phone.press(card, data=go)
        until((stack.project("api") / "fixed.txt").exists)
        until(lambda: list(card["buttons"]) == ["Stop"] and "Approved by owner." in card["text"])
        crash()
        stack.gate("finish").touch()
        done = phone.next("has finished")
        until(lambda: len(push.taken) >= 2)

        assert "The build is green again." in done["text"]
        assert [message["text"].split("\n")[0] for message in phone.messages[1:]] == [
            notice["title"] for notice in push.taken
        ]
        assert [notice["title"] for notice in push.taken] == [
            "main: @api asks for a Go",
            "main: @api has finished",
        ]
        assert (stack.project("api") / "fixed.txt").read_text() == "mended\n"
        assert [(turn["mode"], turn["state"]) for turn in stack.turns()] == [
            ("consultative", "done"),
            ("authorised", "done"),
        ]
        assert len(stack.messages(kind="human")) == 1

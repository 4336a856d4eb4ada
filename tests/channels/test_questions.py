"""Answering the real Claude Code from Telegram."""

import pytest

from tests.e2e.test_questions import RECALL, question, reply, stack, touch  # noqa: F401
from tests.support.telegram import TOKEN, BotApi, Phone


@pytest.mark.rule("bridge", "question")
def test_a_question_takes_a_press_or_a_reply_and_a_guarded_call_takes_go(stack):  # noqa: F811
    def ask(*questions):
        return {"tool": "AskUserQuestion", "input": {"questions": questions}}

    one, two = (
        ask(question("Store?", "SQLite", "Redis")),
        ask(question("Who?", "a", "b"), question("When?", "c", "d")),
    )
    stack.script({"steps": [one, two, touch("allowed"), RECALL]})
    with BotApi() as telegram:
        stack.call("PUT", "telegram", token=TOKEN, api_url=telegram.url)
        phone = Phone(telegram, 1).link(stack.panel())
        stack.say("@api build it")
        first = phone.next("Store?")
        assert phone.press(first, "Redis") == "Answered by owner."
        second = phone.next("When?")
        phone.write("only one line", reply_to=second)
        phone.next("which has 2")
        phone.write("me\ntomorrow", reply_to=second)
        assert phone.press(phone.next("touch allowed"), "Go") == "Approved by owner."
        reply(stack)
    assert [card["answers"] for card in stack.get("rooms/main/cards")] == [["Redis"], ["me", "tomorrow"], []]
    assert (stack.project("api") / "allowed").exists()

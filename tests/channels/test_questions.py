"""Answering the real Claude Code from Telegram."""

import signal

import pytest

from tests.e2e.test_questions import SECRET, question, stack, touch  # noqa: F401
from tests.support.telegram import TOKEN, BotApi, Phone


@pytest.mark.rule("bridge", "question")
def test_a_question_takes_a_press_or_a_reply_and_a_guarded_call_takes_go(stack):  # noqa: F811
    def ask(*questions):
        return {"tool": "AskUserQuestion", "input": {"questions": questions}}

    one, two = (
        ask(question("Store?", "SQLite", "Redis")),
        ask(question("Who?", "a", "b"), question("When?", "c", "d")),
    )
    stack.script({"steps": [one, touch("allowed"), two, {"say": "Built."}]})
    with BotApi() as telegram:
        stack.call("PUT", "telegram", token=TOKEN, api_url=telegram.url)
        phone = Phone(telegram, 1).link(stack.panel())
        telegram.repeats = True
        phone.write("@api build it")
        assert phone.press(phone.next("Store?"), "Redis") == "Answered by owner."
        assert phone.press(phone.next("touch allowed"), "Go") == "Approved by owner."
        second = phone.next("When?")
        phone.write(reply_to=second, caption="this", document=phone.file(b"a"))
        phone.next("An answer can hold only text")
        phone.write("only one line", reply_to=second)
        phone.next("which has 2")
        phone.write("me\ntomorrow", reply_to=second)
        phone.press(phone.next("has finished"), "Show")
        phone.next("Built.")

        stack.end("coordinator", signal.SIGKILL)
        # As if it had died between the answer and the record of its update, which is the last but one.
        stack.sql("UPDATE bots SET body = json_remove(body, '$.handled[#-2]')")
        stack.start_coordinator()
        assert "out of date" in phone.press(second, data="anything")
    assert [card["answers"] for card in stack.get("rooms/main/cards")] == [["Redis"], [], ["me", "tomorrow"]]
    assert [message["text"] for message in stack.messages(kind="human")] == ["@api build it"]
    assert (stack.project("api") / "allowed").exists()
    assert SECRET not in str(telegram.sent)

"""The bridge, through the real python-telegram-bot, against a Bot API on loopback."""

import itertools
import json
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coordinator.channels.bridge import parts
from tests.support.stack import until
from tests.support.telegram import TOKEN, Phone, failure

pytestmark = pytest.mark.rule("bridge")


def request_run(action):
    asking = {
        "tool": "mcp__room__request_run",
        "input": {"tool": "Bash", "action": action, "reason": "*now*"},
    }
    return {"when": r"ask for go\n\[Your turn", "steps": [asking, {"say": "asked"}]}


def said_by_people(stack, room):
    return [message["text"] for message in stack.messages(room, "human")]


def test_a_wrong_token_or_address_gets_a_clear_answer_and_changes_nothing(shared, telegram):
    for token, url, cause in [
        ("1:wrong", telegram.url, "does not accept the bot's token"),
        ("not a token", telegram.url, "looks like 123456:"),
        (TOKEN, "telegram", "not like https://HOST"),
    ]:
        refused = shared.api.put("/api/telegram", json={"token": token, "api_url": url})
        assert (refused.status_code, cause in refused.text, token in refused.text) == (400, True, False)
    assert shared.cli("telegram", "status") == {
        "username": "shop_bot",
        "api_url": telegram.url,
        "error": None,
        "code": None,
        "facts": {},
    }
    kept = b"".join(path.read_bytes() for path in shared.home.glob("otagh.db*"))
    assert TOKEN[5:] not in kept.decode(errors="replace") + shared.log_of("coordinator")


def test_a_code_links_one_private_chat_once_and_strangers_change_nothing(shared, telegram, room):
    code = shared.cli("telegram", "link")["code"]
    group, stranger, mine = Phone(telegram, -900), Phone(telegram, 901), Phone(telegram, 902)
    shared.ask("@api ask for go", room)
    (card,) = shared.get(f"rooms/{room}/cards")
    group.write(f"/start {code}")
    group.next("only in a private chat")
    for _ in range(10):
        stranger.write("@api delete everything")
    assert "not linked" in stranger.press({"id": 1}, data=f"go {card['id']}")
    assert shared.get("channels") == []

    mine.write(f" {code.upper()} ")
    mine.next("linked to owner")
    stranger.write(code)
    assert "not linked" in stranger.press({"id": 1}, data=f"go {card['id']}")
    assert [message["text"][:23] for message in stranger.messages] == ["This chat is not linked"] * 3
    assert (shared.get(f"rooms/{room}/cards"), said_by_people(shared, room)) == ([card], ["@api ask for go"])
    shared.cli("telegram", "unlink")
    assert "not linked" in mine.press({"id": 1}, data=f"go {card['id']}")


def test_a_card_comes_whole_as_text_and_changes_wherever_it_is_decided(shared, room, phone):
    action = "echo <b>😀</b> \u202e " + "x" * 5000 + " && rm -rf build"
    shared.script(request_run(action))
    shared.ask("@api ask for go", room)
    last = phone.next("Why: *now*")
    pieces = phone.messages[1:]
    verbatim = [
        each["text"].encode("utf-16-le")[2 * entity["offset"] :][: 2 * entity["length"]].decode("utf-16-le")
        for each in pieces
        for entity in json.loads(each.get("entities", "[]"))
    ]
    assert "".join(verbatim) == "Bash: " + action.replace("\u202e", "<U+202E>")
    assert [list(each["buttons"]) for each in pieces] == [[]] * (len(pieces) - 1) + [["Go", "No"]]
    assert all("parse_mode" not in each and "true" in each["link_preview_options"] for each in pieces)

    go = last["buttons"]["Go"]
    shared.call("POST", f"cards/{shared.get(f'rooms/{room}/cards')[0]['id']}/no")
    until(lambda: last.get("edited"))
    assert ("rm -rf build" in last["text"], last["text"][-18:], last["buttons"]) == (
        True,
        "Rejected by owner.",
        {},
    )
    assert phone.press(last, data=go).endswith("nothing was done. Rejected by owner.")
    assert "out of date" in phone.press(last, data="something else")
    assert len(shared.turns(room)) == 1


def test_a_reply_with_an_album_goes_to_that_room_and_member_as_one_message(shared, room, phone):
    shared.ask("@web ask for go", room)
    card = phone.next("@web asks for a Go")
    sizes = [phone.file(b"small", width=1, height=1), phone.file(b"large", width=9, height=9)]
    phone.write(reply_to=card, caption="like this", photo=sizes, media_group_id="a")
    phone.write(reply_to=card, document=phone.file(b"1,2", file_name="../data.csv"), media_group_id="a")
    phone.next("Sent to @web in Shop.")
    message = shared.messages(room, "human")[-1]
    assert (message["text"], message["recipients"]) == ("@web like this", ["web"])
    files = [shared.api.get(f"/api/rooms/{room}/files/{file['id']}").content for file in message["files"]]
    assert files == [b"large", b"1,2"]

    phone.write(reply_to=card, document=phone.file(b"", file_size=21_000_000))
    phone.next("more than 20 MB")
    phone.write(reply_to=card, location={"latitude": 0, "longitude": 0})
    phone.next("Only text, photos and files")
    phone.write("@api where does this go?")
    question = phone.next("Choose a room")
    assert len(said_by_people(shared, room)) == 2
    phone.press(question, "Shop")
    phone.write("@api @nobody hello")
    phone.next("Sent to @api in Shop. No member is called @nobody.")


def test_continue_and_stop_work_and_go_stale(shared, room, phone):
    shared.call("PATCH", f"rooms/{room}", depth_cap=1)
    shared.script(
        {"handle": "api", "steps": [{"say": "@web on"}]}, {"steps": [{"wait": str(shared.gate("never"))}]}
    )
    phone.write(f"/room {room}")
    phone.write("@api begin")
    held = phone.next("The call to @web is held")
    buttons = dict(held["buttons"])
    assert phone.press(held, "Continue") == "The chain goes on."
    assert "out of date" in phone.press(held, data=buttons["Continue"])
    until(lambda: held["buttons"] == {} and shared.turns(room)[-1]["state"] == "running")
    assert phone.press(phone.next("Sent to @api"), "Stop") == "Stopped the work in Shop."
    assert shared.settle(room)[-1]["state"] == "interrupted"

    shared.say("@web something new", room)
    assert "out of date" in phone.press(held, data=buttons["Stop"])
    phone.write("/stop")
    phone.next("Stopped the work in Shop.")
    assert [m["line"]["key"] for m in shared.messages(room, "system")].count("stop-room") == 2


def test_text_is_sent_on_request_and_in_the_persons_language(shared, telegram, room):
    phone = Phone(telegram, 910).link(shared.api, language="fa")
    shared.script({"steps": [{"fail": "the hush-hush model is down"}]})
    shared.ask("@api hello", room)
    notice = phone.next("ناموفق")
    assert "hush" not in notice["text"]
    phone.press(notice, "نمایش")
    phone.next("hush-hush")


def test_rights_are_judged_at_each_act_and_the_link_ends_with_its_token(shared, telegram, room):
    token = shared.staff("nima", rooms=[room])
    phone = Phone(telegram, 920).link(shared.panel("nima"))
    shared.ask("@api ask for go", room)
    card = phone.next("asks for a Go")
    go = card["buttons"]["Go"]
    shared.call("PATCH", "staff/nima", commands=False)
    assert "no right to command" in phone.press(card, data=go)
    shared.call("PATCH", "staff/nima", commands=True, projects=["api"])
    phone.write("do it anyway", reply_to=card)
    phone.next("no longer have access")
    (link,) = [each for each in token.get("/api/tokens").json() if each["label"] == "Telegram link"]
    token.delete(f"/api/tokens/{link['id']}")
    assert "not linked" in phone.press(card, data=go)
    assert (shared.get(f"rooms/{room}/cards")[0]["state"], len(shared.turns(room))) == ("pending", 1)


def test_it_waits_as_told_and_outlasts_a_block_and_a_second_poller(shared, telegram, room, phone):
    telegram.blocked.add(phone.chat)
    shared.ask("@api ask for go", room)
    assert "unblock it" in until(lambda: shared.get("channels")[0]["last_error"])
    telegram.calls.clear()
    telegram.trouble["sendMessage"].append(failure(429, "Too Many Requests: retry after 1", retry_after=1))
    telegram.blocked.clear()
    phone.next("asks for a Go")
    refused, again = telegram.times_of("sendMessage")[-2:]
    assert again - refused >= 1

    telegram.trouble["getUpdates"].append(failure(409, "Conflict: terminated by other getUpdates request"))
    phone.write("/help")
    assert "another program" in until(lambda: shared.get("telegram")["error"])
    phone.next("/unlink")
    until(lambda: shared.get("telegram")["error"] is None)


def test_each_update_acts_once_through_repeats_a_crash_and_new_numbers(shared, telegram, room, phone):
    telegram.repeats = True
    for text in f"/room {room}", "/text", "one", "/stop":
        phone.write(text)
    phone.next("Stopped the work")
    shared.end("coordinator", signal.SIGKILL)
    # As if it had died between each act and the record of its update.
    shared.sql("UPDATE bots SET body = json_set(body, '$.handled', json('[]'))")
    shared.start_coordinator()
    phone.write("two")
    until(lambda: "two" in said_by_people(shared, room))
    assert shared.get("channels")[0]["with_text"]
    telegram.repeats = False
    until(lambda: not telegram.waiting)

    polls = len(telegram.times_of("getUpdates"))
    until(lambda: len(telegram.times_of("getUpdates")) > polls)
    telegram.update_numbers = itertools.count(7)  # as after a quiet week
    phone.write("three")
    until(lambda: "three" in said_by_people(shared, room))
    assert [message["text"] for message in shared.messages(room)] == [
        "one",
        "owner pressed Stop.",
        "two",
        "three",
    ]


@settings(max_examples=30, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "😀", "س ", "line\n"]), st.integers(1, 5000)), min_size=1, max_size=4
    )
)
def test_long_text_is_split_within_the_limit_and_nothing_is_lost(runs):
    text = "".join(piece * count for piece, count in runs)
    packed = parts.pack([parts.Block(text)])
    assert "".join("".join(part.text for part in packed).split()) == "".join(text.split())
    assert all(parts.units(part.text) <= parts.PART_UNITS for part in packed)


def test_each_members_answer_comes_back_and_a_reply_to_one_calls_it(shared, telegram, room):
    phone = Phone(telegram, 930).link(shared.api, with_text=True)
    shared.script(
        {"handle": "api", "steps": [{"say": "[short](https://x.test) *answer*"}]},
        {"handle": "web", "steps": [{"wait": str(shared.gate("long"))}, {"say": "long " * 5000}]},
    )
    phone.write(f"/room {room}")
    phone.write("@all report")
    until(lambda: shared.messages(room, "terminal"))
    shared.gate("long").touch()
    short = phone.next("[short](https://x.test) *answer*")
    ((_, long),) = until(lambda: [each["document"] for each in phone.messages if "document" in each])
    assert long.decode().split() == ["long"] * 5000

    phone.write("thanks", reply_to=short)
    phone.next("Sent to @api in")
    reply = shared.messages(room, "human")[-1]
    assert (reply["text"], reply["reply_to"]) == ("thanks", shared.messages(room, "terminal")[0]["seq"])


def test_a_shown_message_brings_its_files_and_a_refused_photo_comes_as_a_document(
    shared, telegram, room, phone
):
    phone.write(f"/room {room}")
    for name in "tall.png", "chart.png", "data.csv":
        phone.write(document=phone.file(name.encode(), file_name=name), media_group_id="b")
    telegram.trouble["sendPhoto"].append(failure(400, "Bad Request: PHOTO_INVALID_DIMENSIONS"))
    phone.press(phone.next("It calls nobody"), data="show")

    def files():
        return [
            (kind, *each[kind]) for each in phone.messages for kind in ("photo", "document") if kind in each
        ]

    until(lambda: len(files()) == 3)
    assert files() == [
        ("document", "tall.png", b"tall.png"),
        ("photo", "chart.png", b"chart.png"),
        ("document", "data.csv", b"data.csv"),
    ]


def test_a_notice_that_the_api_rejects_comes_as_a_link_and_holds_up_no_other(shared, telegram, room, phone):
    telegram.trouble["sendMessage"].append(failure(400, "Bad Request: BUTTON_DATA_INVALID"))
    shared.ask("@api ask for go", room)
    bare = phone.next("@api asks for a Go")
    assert (bare["buttons"], f"/#/rooms/{room}/" in bare["text"]) == ({}, True)
    shared.staff("mina", rooms=[room]).post(f"/api/rooms/{room}/messages", json={"text": "@owner look"})
    phone.next("Shop: mina mentioned you")


def test_code_quotations_and_links_keep_their_meaning_and_a_shared_file_comes_back(shared, telegram, room):
    phone = Phone(telegram, 940).link(shared.api, with_text=True)
    (shared.project("api") / "report.csv").write_text("1,2")
    shared.script(
        {"steps": [{"tool": "mcp__room__share_file", "input": {"path": "report.csv"}}, {"say": "here"}]}
    )
    entities = [
        {"type": "code", "offset": 8, "length": 4},
        {"type": "text_link", "offset": 13, "length": 4, "url": "https://shop.test/a"},
        {"type": "pre", "offset": 18, "length": 4},
        {"type": "blockquote", "offset": 23, "length": 4},
    ]
    phone.write(f"/room {room}")
    phone.write("😀 @api @web this\n@web\n@web", entities=entities)
    phone.next("Sent to @api in")
    assert said_by_people(shared, room)[0].startswith("😀 @api `@web` [this](<https://shop.test/a>)\n")
    assert until(lambda: [each["document"] for each in phone.messages if "document" in each]) == [
        ("report.csv", b"1,2")
    ]

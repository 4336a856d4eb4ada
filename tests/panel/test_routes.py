"""The panel's own routes, with no browser."""

import json
import re

import pytest

from tests.support.stack import until


def events(response):
    name = None
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def read_until(stream, wanted):
    names = []
    for name, _ in stream:
        names.append(name)
        if name == wanted:
            return names
    pytest.fail(f"the stream ended after {names}")


def summary(client, room):
    return next(
        (each for each in client.get("/api/panel/overview").json()["rooms"] if each["name"] == room), None
    )


def test_the_page_has_a_strict_policy_and_serves_only_its_own_files(shared):
    nobody = shared.client()
    page = nobody.get("/")
    assert (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'"
        in page.headers["content-security-policy"]
    )
    script = re.search(r'src="(.+?)"', page.text)[1]
    assert "immutable" in nobody.get(script).headers["cache-control"]
    assert nobody.get(script.replace("main.js", "%2e%2e/assets.py")).status_code == 404
    assert nobody.get("/static/older/main.js").status_code == 404


def test_each_person_has_their_own_unread_count_and_it_never_moves_back(shared, room):
    shared.staff("counter", commands=False, rooms=[room])
    owner, staff = shared.panel(), shared.panel("counter")
    shared.ask("@api hello", room)
    assert (summary(owner, room)["unread"], summary(staff, room)["unread"]) == (1, 2)
    for seq in (10**6, 1):
        assert staff.put(f"/api/rooms/{room}/read", json={"seq": seq}).is_success
    assert (summary(owner, room)["unread"], summary(staff, room)["unread"]) == (1, 0)
    shared.say("one more", room)
    assert summary(staff, room)["unread"] == 1


@pytest.mark.rule("staff-visibility")
def test_staff_learn_nothing_of_a_room_that_they_do_not_see(shared, room):
    shared.staff("outsider", rooms=[])
    staff = shared.panel("outsider")
    shared.script({"steps": [{"fail": "broken"}]})
    with staff.stream("GET", "/api/panel/events") as response:
        stream = events(response)
        read_until(stream, "ready")
        turn = shared.ask("@api hello", room)
        assert summary(staff, room) is None
        assert staff.get("/api/panel/overview").json()["needs"] == []
        for path in (f"rooms/{room}/timeline", f"rooms/{room}/events"):
            assert staff.get(f"/api/panel/{path}").status_code == 404
        assert staff.post(f"/api/panel/turns/{turn['id']}/dismiss").status_code == 404
        staff.post("/api/signout")
        assert [name for name, _ in stream] == ["gone"]


@pytest.mark.rule("staff-visibility")
def test_a_rooms_stream_ends_before_the_first_message_after_access_is_lost(shared, room):
    shared.staff("leaver", rooms=[room])
    with shared.panel("leaver").stream("GET", f"/api/panel/rooms/{room}/events") as response:
        stream = events(response)
        read_until(stream, "ready")
        shared.call("PATCH", "staff/leaver", projects=["api"])
        shared.say("not for them", room)
        assert [name for name, _ in stream] == ["gone"]


def test_a_tab_that_polls_gets_what_it_missed_with_the_draft_and_then_the_end(shared, room):
    shared.script({"steps": [{"say": "**half**"}, {"wait": str(shared.gate("never"))}]})
    owner, cursor = shared.panel(), shared.get(f"rooms/{room}")["cursor"]
    shared.say("@api hello", room)

    def poll():
        found = list(
            events(owner.get(f"/api/panel/rooms/{room}/events", params={"since": cursor, "once": True}))
        )
        # The text streams in portions, so an early poll can find only the beginning of it.
        return "<strong>half</strong>" in dict(found).get("draft", {"open": ""})["open"] and found

    found = until(poll)
    assert '<bdi class="mention">@api</bdi>' in found[0][1]["messages"][0]["html"]
    assert dict(found)["draft"]["open"].strip() == '<p dir="ltr"><strong>half</strong></p>'
    assert found[-1][0] == "pause"


def test_long_messages_end_a_page_early_and_none_is_skipped(shared, room):
    for number in range(5):
        shared.say(f"{number} " + "x" * 60_000, room)
    owner, seen, before = shared.panel(), [], 6
    while page := owner.get(f"/api/panel/rooms/{room}/timeline", params={"before": before}).json()[
        "messages"
    ]:
        seen.append([message["seq"] for message in page])
        before = page[0]["seq"]
    assert seen == [[4, 5], [2, 3], [1]]

"""Notices through the real Apprise, to stand-ins on loopback."""

import ast
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from coordinator.channels import phrasebook
from coordinator.channels.addresses import ChannelAddress
from coordinator.panel.assets import persian
from protocol.errors import Refusal
from tests.panel.test_catalogues import placeholders
from tests.support.stack import until
from tests.support.standins import HttpStandIn, MailServer

pytestmark = pytest.mark.rule("notify")


def add(stack, push, topic, client=None, **choices):
    choices.setdefault("kinds", ["card", "failed"])
    response = (client or stack.api).post("/api/channels", json={"url": push.address(topic), **choices})
    assert response.is_success, response.text
    return response.json()["id"]


def test_a_notice_says_where_and_why_and_holds_text_only_when_asked(shared, room, push):
    plain = shared.cli("notify", "add", push.address("plain-topic"), "--kinds", "card")
    add(shared, push, "full", with_text=True, language="fa")
    add(shared, push, "failures", kinds=["failed"])
    shared.ask("@api ask for go", room)

    (notice,) = until(lambda: push.notices("plain-topic"))
    assert notice["title"] == "Shop: @api asks for a Go"
    assert notice["message"].startswith(f"{shared.url}/#/rooms/{room}/")
    assert "deploy" not in str(notice)
    (notice,) = until(lambda: push.notices("full"))
    assert "«برو»" in notice["title"]
    assert notice["message"].startswith("make deploy\nit is ready\nhttp")

    shared.script({"steps": [{"fail": "the model is down"}]})
    shared.ask("@web hello", room)
    assert [each["title"] for each in until(lambda: push.notices("failures"))] == ["Shop: @web failed"]
    assert len(push.notices("plain-topic")) == 1

    assert plain["label"] == "ntfy 127.0.0.1"
    kept = b"".join(path.read_bytes() for path in shared.home.glob("otagh.db*"))
    assert b"plain-topic" not in kept + str(shared.get("channels")).encode()


def test_a_failing_channel_shows_its_error_and_gets_one_notice_after_a_crash(shared, room, push):
    push.trouble |= {"refusing": 500, "hanging": "hang"}
    refusing, hanging = add(shared, push, "refusing"), add(shared, push, "hanging")
    add(shared, push, "sound")
    shared.ask("@api ask for go", room)
    until(lambda: "hanging" in push.tried and push.notices("sound"))
    until(lambda: shared.get("channels")[0]["failing"])
    assert "500" in shared.get("channels")[0]["last_error"]
    assert "500" in shared.run("notify", "test", refusing).stderr

    # While one channel hangs, the room and the other channels go on.
    shared.ask("@web ask for go", room)
    until(lambda: len(push.notices("sound")) == 2)
    until(lambda: shared.get("channels")[2]["last_sent"] > push.notices("sound")[1]["arrived"])
    shared.call("DELETE", f"channels/{hanging}")
    shared.end("coordinator", signal.SIGKILL)
    push.trouble.clear()
    shared.start_coordinator()

    (gathered,) = until(lambda: push.notices("refusing"))
    assert gathered["title"] == "2 things need you"
    assert ("@api asks" in gathered["message"], "@web asks" in gathered["message"]) == (True, True)
    until(lambda: not shared.get("channels")[0]["failing"] and shared.online())
    assert len(push.notices("sound")) == 2
    assert "refusing" not in shared.log_of("coordinator")


def test_staff_use_only_allowed_services_and_are_told_only_what_they_still_see(shared, room, push):
    sara = shared.staff("sara", rooms=[room])
    for allowed in [], ["slack", "ntfy://ntfy.example.com"]:
        shared.call("PUT", "services", allowed=allowed)
        refused = sara.post("/api/channels", json={"url": push.address("sara")})
        assert (refused.status_code, "has not allowed" in refused.text) == (403, True)
    assert shared.cli("notify", "allow", "NTFYS://127.0.0.1/") == ["ntfy://127.0.0.1"]
    channel = add(shared, push, "sara", sara)
    assert shared.api.delete(f"/api/channels/{channel}").status_code == 404

    push.trouble["sara"] = 500
    shared.ask("@api ask for go", room)
    until(lambda: "sara" in push.tried)
    shared.call("PATCH", f"rooms/{room}", staff=[])
    push.trouble.clear()
    shared.room("saras", "web", staff=["sara"], title="Hers")
    shared.ask("@web ask for go", "saras")
    assert [each["title"] for each in until(lambda: push.notices("sara"))] == ["Hers: @web asks for a Go"]

    shared.call("PUT", "services", allowed=[])
    assert sara.post(f"/api/channels/{channel}/test").status_code == 403
    shared.call("DELETE", "staff/sara")
    assert shared.sql("SELECT id FROM channels UNION SELECT channel FROM notices") == []


def test_what_a_person_is_looking_at_is_sent_only_if_they_leave_without_seeing_it(shared, room, push):
    panel, witness = shared.panel(), shared.staff("witness", rooms=[room])
    shared.call("PUT", "services", allowed=["ntfy"])
    add(shared, push, "looking")
    add(shared, push, "witness", witness)
    panel.put("/api/panel/looking", json={"place": room})
    shared.ask("@api ask for go", room)
    until(lambda: push.notices("witness"))
    panel.put("/api/panel/looking", json={"place": room})  # a touch, with the first card on the screen
    shared.ask("@web ask for go", room)
    until(lambda: len(push.notices("witness")) == 2)
    assert push.notices("looking") == []

    panel.put("/api/panel/looking", json={"place": room, "left": True})
    assert [each["title"] for each in until(lambda: push.notices("looking"))] == ["Shop: @web asks for a Go"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("ntfy.sh/topic", "give one address"),
        ("ntfy://127.0.0.1/a ntfy://127.0.0.1/b", "give one address"),
        ("nothing://hush", "knows no service"),
        ("file:///hush", "knows no service"),
        ("slack://hush", "missing or malformed"),
        *((f"{scheme}://", "own machine") for scheme in ("syslog", "dbus", "macosx", "windows", "gnome")),
        ("discord://1234/hush?template=notes.json", "names a file"),
        ("mailto://127.0.0.1?from=a@b.test&%50gppub=hush.asc", "names a file"),
    ],
)
def test_a_bad_address_is_refused_with_its_cause_and_is_not_repeated(url, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        ChannelAddress(url)
    assert "hush" not in str(refusal.value)


def test_a_refused_address_changes_nothing(shared, room, push):
    add(shared, push, "twice")
    for arguments in [push.address("twice")], ["syslog://"], [push.address("new"), "--kinds", "gossip"]:
        done = shared.run("notify", "add", *arguments)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert len(shared.cli("notify", "list")) == 1


class ChatService(HttpStandIn):
    bodies = ()

    def answer(self, path, headers, body):
        self.bodies = [*self.bodies, body.decode()]
        return 200, b"ok" if "slack" in path else {}


def test_slack_discord_matrix_and_mail_take_a_notice_that_pings_nobody(monkeypatch):
    text = "<b>ready</b> @everyone <!channel>"
    with ChatService() as chat, MailServer() as mail:
        here = f"127.0.0.1:{chat.port}"
        slack = ChannelAddress("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ")
        discord = ChannelAddress(f"discord://{'1' * 24}/{'t' * 64}?format=markdown")
        # These two have no host in their addresses, so their plugins are pointed at the stand-in.
        monkeypatch.setattr(type(slack._plugin), "webhook_url", f"http://{here}/slack")
        monkeypatch.setattr(type(discord._plugin), "notify_url", f"http://{here}/discord")
        for address in slack, discord, ChannelAddress(f"matrix://user:token@{here}?mode=matrix"):
            address.send("Shop", text)
        ChannelAddress(f"mailto://127.0.0.1:{mail.port}?from=otagh@shop.test&to=me@shop.test").send(
            "Shop", text
        )
    assert [("ready" in body, "@everyone" in body or "<!channel" in body) for body in chat.bodies] == [
        (True, False)
    ] * 3
    (letter,) = mail.letters
    assert letter["subject"] == "Shop"
    assert (letter.get_content_type(), "<b>ready</b>" in letter.get_content()) == ("text/plain", True)
    assert (slack.label, discord.label) == ("Slack", "Discord")


def test_a_coordinator_with_no_channel_loads_no_library_of_theirs():
    libraries = {"apprise", "telegram", "httpx", "cronsim"}
    code = f"import sys, coordinator.service; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_all_that_a_channel_says_has_persian():
    trees = [ast.parse(path.read_text()) for path in Path(phrasebook.__file__).parent.rglob("*.py")]
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    said = {call.args[0].value for call in calls if ast.unparse(call.func).rpartition(".")[2] == "say"}
    assert placeholders(persian("notices")) == placeholders({each: each for each in said})


def test_an_ntfy_address_has_the_host_that_it_would_really_be_sent_to():
    addresses = "ntfy://a-topic", "ntfy://push.shop.test/a-topic?mode=cloud", "ntfy://push.shop.test/a-topic"
    assert [ChannelAddress(each).host for each in addresses] == ["ntfy.sh", "ntfy.sh", "push.shop.test"]

"""Sign-ins, tokens, staff and what they see."""

import pytest
from argon2 import PasswordHasher

from actors.records import Password
from coordinator.local import open_store
from protocol.home import Home
from tests.support.events import events
from tests.support.stack import Stack, until

PASSWORD = "a long enough password"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("people")) as running:
        yield running


def invited(stack, name):
    stack.cli("staff", "add", name, "--commands", "--projects", "api,web")
    code = stack.cli("staff", "invite", name)["link"].rpartition("/")[2]
    client = stack.client()
    assert client.post(f"/api/invitations/{code}", json={"password": "short"}).status_code == 400
    assert client.post(f"/api/invitations/{code}", json={"password": PASSWORD}).status_code == 204
    assert stack.client().post(f"/api/invitations/{code}", json={"password": PASSWORD}).status_code == 401
    return client


def sign_in(stack, name, password=PASSWORD):
    return stack.client().post("/api/signin", json={"name": name, "password": password})


def test_an_invitation_sets_a_password_once_and_removal_ends_every_way_in(stack):
    client = invited(stack, "نیرو")
    assert client.get("/api/me").json()["name"] == "نیرو"
    assert sign_in(stack, "نيرو").status_code == 204
    assert sign_in(stack, "نیرو", "wrong").status_code == 401
    token = stack.client(client.post("/api/tokens").json()["token"])
    assert token.get("/api/me").status_code == 200

    stack.cli("staff", "remove", "نیرو")
    assert [each.get("/api/me").status_code for each in (client, token)] == [401, 401]
    assert sign_in(stack, "نیرو").status_code == 401
    assert "taken" in stack.run("staff", "add", "نیرو").stderr


def test_an_owner_who_is_locked_out_recovers_with_a_one_time_link(stack):
    link = stack.cli("signin")["link"]
    client = stack.client()
    cookie = client.get(link).headers["set-cookie"].lower()
    assert ("httponly" in cookie, "samesite" in cookie) == (True, True)
    assert client.get("/api/me").json()["owner"]
    assert stack.client().get(link).status_code == 401


def test_a_new_password_ends_the_other_sign_ins(stack):
    first, second = invited(stack, "mover"), stack.panel("mover")
    assert second.put("/api/me/password", json={"password": PASSWORD * 2}).status_code == 200
    assert [each.get("/api/me").status_code for each in (first, second)] == [401, 200]


def test_a_new_password_ends_every_token_that_the_old_one_could_have_got(stack):
    panel = invited(stack, "leaky")
    logged_in = stack.client().post("/api/login", json={"name": "leaky", "password": PASSWORD})
    made = [
        logged_in.json(),
        panel.post("/api/tokens").json(),
        stack.cli("token", "create", "--for", "leaky"),
    ]
    tokens = [stack.client(each["token"]) for each in made]
    stack.room("leaked", "api", staff=["leaky"])
    with events(tokens[0], "leaked") as stream:
        next(stream)
        panel.put("/api/me/password", json={"password": PASSWORD * 2})
        assert [name for name, _, _ in stream] == ["gone"]
    assert [each.get("/api/me").status_code for each in tokens] == [401, 401, 200]

    owner = stack.panel()
    script = stack.client(owner.post("/api/tokens").json()["token"])
    for status in (200, 401):  # the first password replaces none
        owner.put("/api/me/password", json={"password": PASSWORD})
        assert script.get("/api/me").status_code == status
    assert stack.get("me")["owner"]


def test_a_request_that_is_still_arriving_when_its_sign_in_ends_gets_no_token(stack):
    slow, other = invited(stack, "slow"), stack.panel("slow")

    def body():
        yield b"{"
        other.put("/api/me/password", json={"password": PASSWORD * 2})
        yield b"}"

    assert slow.post("/api/tokens", content=body()).status_code == 401


def test_only_the_latest_invitation_works_and_it_can_be_withdrawn(stack):
    stack.cli("staff", "add", "twice")
    first = stack.run("staff", "invite", "twice")
    assert "opens only on this machine" in first.stderr
    links = [first.stdout.strip(), stack.panel().post("/api/staff/twice/invitation").json()["link"]]
    old, new = (f"/api/invitations/{link.rpartition('/')[2]}" for link in links)
    assert stack.client().post(old, json={"password": PASSWORD}).status_code == 401
    assert stack.client().get(new).json() == {"name": "twice", "signed_in_as": None}

    owner = stack.panel()
    assert owner.post(new, json={"password": PASSWORD}).status_code == 409
    assert owner.get("/api/me").json()["owner"]

    stack.cli("staff", "uninvite", "twice")
    assert stack.client().post(new, json={"password": PASSWORD}).status_code == 401
    assert "no open invitation" in stack.run("staff", "uninvite", "twice").stderr


def test_a_password_works_with_persian_or_latin_digits_even_if_it_was_stored_as_typed(stack):
    invited(stack, "digits").put("/api/me/password", json={"password": "گذرواژه ۱۲۳۴"})
    typed = ["گذرواژه ۱۲۳۴", "گذرواژه 1234", "گذرواژه ١٢٣٤", "گذرواژه 1235"]
    assert [sign_in(stack, "digits", each).status_code for each in typed] == [204, 204, 204, 401]

    with open_store(Home(stack.home)) as store:
        store.commit([Password(person="digits", hash=PasswordHasher().hash(typed[0]))])
    assert [sign_in(stack, "digits", each).status_code for each in typed[:2]] == [204, 204]


@pytest.mark.rule("full-grant")
def test_a_token_and_a_sign_in_are_not_each_other(stack):
    token, panel = stack.cli("token")["token"], stack.panel()
    ((name, cookie),) = panel.cookies.items()
    assert stack.client(cookie).get("/api/me").status_code == 401
    assert stack.client().get("/api/me", headers={"cookie": f"{name}={token}"}).status_code == 401
    assert stack.client().get(f"/signin/{token}").status_code == 401
    assert stack.client().post(f"/api/invitations/{token}", json={"password": PASSWORD}).status_code == 401

    stack.room("chaired", "api", moderator="api")
    assert stack.api.patch("/api/rooms/chaired", json={"full": True}).status_code == 400
    assert stack.api.post("/api/rooms", json={"name": "sly", "full": True}).status_code == 400
    assert stack.api.put("/api/rooms/chaired/full", json={"on": True}).status_code == 403
    assert panel.put("/api/rooms/chaired/full", json={"on": True}).json()["full"]


def test_a_cookie_acts_only_from_the_panels_own_page_and_name(stack):
    panel = stack.panel()
    for origin in ("http://localhost:1", "null", ""):
        answer = panel.post("/api/rooms/main/messages", json={"text": "forged"}, headers={"origin": origin})
        assert answer.status_code == 403
    assert panel.get("/api/me", headers={"host": "rebound.example"}).status_code == 403
    assert stack.messages() == []


def test_guessing_a_password_is_slowed(stack):
    assert [sign_in(stack, "guessed", "wrong").status_code for _ in range(11)] == [401] * 10 + [429]


def test_a_revoked_token_stops_working_and_its_stream_ends(stack):
    client = stack.client(stack.cli("token", "create", "--label", "script")["token"])
    (token,) = [each for each in stack.cli("token", "list") if each["label"] == "script"]
    with events(client) as stream:
        next(stream)
        stack.cli("token", "revoke", token["id"])
        assert [name for name, _, _ in stream] == ["gone"]
    assert client.get("/api/me").status_code == 401


@pytest.mark.rule("staff-visibility")
@pytest.mark.parametrize("loss", ["project", "room", "member"])
def test_staff_see_a_room_only_while_they_are_in_it_and_have_every_project(stack, loss):
    room = stack.room(f"seen-{loss}", "api")["name"]
    client = stack.staff(f"staff-{loss}", projects=["api"], rooms=[room])
    file = stack.api.post(f"/api/rooms/{room}/files?name=a.txt", content=b"text").json()["id"]
    turn = stack.ask("@api hello", room, files=[file])["id"]
    reads = [
        f"/api/rooms/{room}{tail}"
        for tail in ("", "/messages", "/search?q=hello", "/export", f"/files/{file}")
    ]
    reads.append(f"/api/turns/{turn}")
    assert {client.get(read).status_code for read in reads} == {200}
    assert [each["name"] for each in client.get("/api/rooms").json()] == [room]
    assert {row["room"] for row in client.get("/api/usage").json()} == {room}

    with events(client, room) as stream:
        next(stream)
        if loss == "project":
            stack.cli("staff", "set", f"staff-{loss}", "--projects", "none")
        elif loss == "room":
            stack.cli("room", "set", room, "--staff", "none")
        else:
            stack.cli("member", "add", room, "web")
        stack.say("after the loss", room)
        assert [name for name, _, _ in stream if name != "status"] == ["gone"]
    assert {client.get(read).status_code for read in reads} == {404}
    assert client.get("/api/rooms").json() == client.get("/api/usage").json() == []


@pytest.mark.rule("staff-visibility")
def test_a_file_is_reached_only_through_its_own_room(stack):
    stack.room("private", "web")
    stack.room("shared", "api")
    client = stack.staff("neighbour", rooms=["shared"])
    file = stack.api.post("/api/rooms/private/files?name=a.txt", content=b"text").json()["id"]
    stack.say("a file", "private", files=[file])
    assert client.get(f"/api/rooms/shared/files/{file}").status_code == 404
    assert (
        client.post("/api/rooms/shared/messages", json={"text": "mine", "files": [file]}).status_code == 404
    )


@pytest.mark.rule("revocation")
def test_revocation_has_acted_when_the_command_returns(stack):
    stack.room("revoked", "api")
    client = stack.staff("leaver", rooms=["revoked"])
    stack.script({"when": "hold", "steps": [{"wait": str(stack.gate("hold"))}]})
    stack.say("@api hold", "revoked")
    until(lambda: stack.turns("revoked")[0]["state"] == "running")
    client.post("/api/rooms/revoked/messages", json={"text": "@api then this"})
    stack.cli("staff", "set", "leaver", "--read-only")
    assert [turn["state"] for turn in stack.turns("revoked")] == ["running", "cancelled"]
    stack.gate("hold").touch()


@pytest.mark.rule("turn-credential")
@pytest.mark.parametrize(
    "command", [["say", "main", "hi"], ["token"], ["signin"], ["token", "create"], ["up"]]
)
def test_inside_a_turn_the_command_line_refuses_a_persons_credentials(stack, command):
    done = stack.run(*command, OTAGH_TURN="1")
    assert (done.returncode, done.stdout) == (1, "")
    assert "inside a turn" in done.stderr


@pytest.mark.rule("plan-limits", "owner-creates")
def test_plan_standard_allows_two_open_rooms_of_five(tmp_path):
    stack = Stack(tmp_path)
    (stack.home / "coordinator.toml").write_text('port = 0\nplan = "standard"\n')
    with stack:
        six = [f"m{number}=api" for number in range(6)]
        assert "allows 5 terminals" in stack.run("room", "create", "big", "--member", *six).stderr
        stack.cli("room", "create", "second", "--member", *six[:5])
        stack.ask("a direct chat is no room", "chat.api")
        assert "allows 2 rooms" in stack.run("room", "create", "third").stderr
        stack.cli("room", "archive", "second")
        stack.cli("room", "create", "third")
        assert "allows 2 rooms" in stack.run("room", "archive", "second", "--undo").stderr

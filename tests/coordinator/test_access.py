"""Every route and every room tool, tried by every kind of caller."""

import json
import re

import psutil
import pytest

from coordinator.api import app  # noqa: F401
from coordinator.api.routing import ROUTES
from protocol.tools import TOOLS
from runner import bridge
from tests.support.git import repository
from tests.support.stack import Stack, until
from tests.support.telegram import TOKEN, BotApi, Phone
from tests.support.webhooks import deliver

# Who gets past a route's guard. `commander` and `reader` are in the room; `outsider` may command, but is not
# in it and has no project. Nor is `monitor`, whom `monitors` names. Staff use a panel sign-in, but for
# `commander token`.
OWNER_BY_PANEL = {"owner panel"}
OWNER = OWNER_BY_PANEL | {"owner token"}
COMMANDERS_BY_PANEL = OWNER_BY_PANEL | {"commander"}
COMMANDERS = OWNER | {"commander", "commander token"}
READERS = COMMANDERS | {"reader"}
READERS_BY_PANEL = COMMANDERS_BY_PANEL | {"reader"}
PEOPLE = READERS | {"outsider", "monitor"}
PEOPLE_BY_PANEL = READERS_BY_PANEL | {"outsider", "monitor"}
ANYONE = PEOPLE | {"authorised terminal", "consultative terminal", "webhook", "nobody"}

TABLE = {
    "GET /": ANYONE,
    "GET /static/{version}/{name:path}": ANYONE,
    "GET /invitation/{code}": ANYONE,
    "GET /signin/{code}": ANYONE,
    "GET /health": ANYONE,
    "GET /api/openapi.json": ANYONE,
    "POST /api/login": ANYONE,
    "POST /api/signin": ANYONE,
    "GET /api/invitations/{code}": ANYONE,
    "POST /api/invitations/{code}": ANYONE,
    "POST /api/signout": PEOPLE_BY_PANEL,
    "GET /api/me": PEOPLE,
    "PUT /api/me/password": PEOPLE_BY_PANEL,
    "GET /api/tokens": PEOPLE,
    "POST /api/tokens": PEOPLE_BY_PANEL,
    "DELETE /api/tokens/{id}": PEOPLE,
    "GET /api/lockouts": OWNER,
    "GET /api/staff": OWNER,
    "POST /api/staff": OWNER,
    "PATCH /api/staff/{name}": OWNER,
    "DELETE /api/staff/{name}": OWNER,
    "POST /api/staff/{name}/invitation": OWNER_BY_PANEL,
    "DELETE /api/staff/{name}/invitation": OWNER,
    "GET /api/rooms": PEOPLE,
    "POST /api/rooms": OWNER,
    "GET /api/rooms/{room}": READERS,
    "PATCH /api/rooms/{room}": OWNER,
    "DELETE /api/rooms/{room}": OWNER,
    "DELETE /api/rooms/{room}/messages/{seq}": READERS,
    "DELETE /api/rooms/{room}/files/{id}": READERS,
    "PUT /api/rooms/{room}/full": OWNER_BY_PANEL,
    "POST /api/rooms/{room}/members": OWNER,
    "PATCH /api/rooms/{room}/members/{handle}": OWNER,
    "DELETE /api/rooms/{room}/members/{handle}": OWNER,
    "POST /api/rooms/{room}/members/{handle}/reset": OWNER,
    "GET /api/rooms/{room}/members/{handle}/session": COMMANDERS,
    "POST /api/rooms/{room}/members/{handle}/takeover": COMMANDERS,
    "DELETE /api/rooms/{room}/members/{handle}/takeover": COMMANDERS,
    "GET /api/rooms/{room}/messages": READERS,
    "POST /api/rooms/{room}/messages": COMMANDERS,
    "POST /api/rooms/{room}/withdraw": COMMANDERS,
    "POST /api/rooms/{room}/preview": COMMANDERS,
    "GET /api/rooms/{room}/search": READERS,
    "GET /api/rooms/{room}/export": READERS,
    "GET /api/rooms/{room}/events": READERS,
    "POST /api/rooms/{room}/files": COMMANDERS,
    "GET /api/rooms/{room}/files/{id}": READERS,
    "GET /api/rooms/{room}/turns": READERS,
    "GET /api/rooms/{room}/cards": READERS,
    "GET /api/rooms/{room}/usage": READERS,
    "GET /api/rooms/{room}/members/{handle}/commands": COMMANDERS,
    "POST /api/rooms/{room}/stop": COMMANDERS,
    "POST /api/rooms/{room}/continue": COMMANDERS,
    "GET /api/turns/{turn}": READERS,
    "GET /api/turns/{turn}/activity": READERS,
    "GET /api/panel/turns/{turn}/activity": READERS_BY_PANEL,
    "GET /api/turns/{turn}/diff": READERS,
    "GET /api/turns/{turn}/chain": READERS,
    "POST /api/turns/{turn}/undo": COMMANDERS,
    "GET /api/rooms/{room}/diffs/{name}/image": READERS,
    "POST /api/rooms/{room}/review": COMMANDERS,
    "GET /api/rooms/{room}/worktrees": READERS,
    "GET /api/rooms/{room}/worktrees/{name}/diff": READERS,
    "POST /api/rooms/{room}/worktrees/{name}/merge": COMMANDERS,
    "POST /api/rooms/{room}/worktrees/{name}/hand-over": COMMANDERS,
    "POST /api/rooms/{room}/worktrees/{name}/discard": COMMANDERS,
    "GET /api/panel/rooms/{room}/diffs/{name}": READERS_BY_PANEL,
    "GET /api/panel/rooms/{room}/diffs/{name}/colours": READERS_BY_PANEL,
    "POST /api/turns/{turn}/retry": COMMANDERS,
    "POST /api/turns/{turn}/withdraw": COMMANDERS,
    "POST /api/turns/{turn}/now": COMMANDERS,
    "POST /api/turns/{turn}/go": COMMANDERS,
    "POST /api/turns/{turn}/unblock": COMMANDERS,
    "POST /api/turns/{turn}/abandon": COMMANDERS,
    "POST /api/cards/{card}/go": COMMANDERS,
    "POST /api/cards/{card}/no": COMMANDERS,
    "POST /api/cards/{card}/answer": COMMANDERS,
    "POST /api/cards/{card}/decision": COMMANDERS_BY_PANEL,
    "GET /api/usage": PEOPLE,
    "GET /api/projects": PEOPLE,
    "POST /api/projects": OWNER,
    "PATCH /api/projects/{project}": OWNER,
    "DELETE /api/projects/{project}": OWNER,
    "POST /api/projects/{project}/secrets/handover": OWNER,
    "GET /api/projects/{project}/secrets": OWNER,
    "PUT /api/projects/{project}/secrets/{name}": OWNER,
    "DELETE /api/projects/{project}/secrets/{name}": OWNER,
    "GET /api/projects/{project}/tasks": COMMANDERS,
    "POST /api/projects/{project}/tasks": COMMANDERS,
    "GET /api/inbox": COMMANDERS | {"outsider"},
    "GET /api/tasks/{task}": COMMANDERS,
    "POST /api/tasks/{task}/assign": COMMANDERS,
    "POST /api/tasks/{task}/retry": COMMANDERS,
    "POST /api/tasks/{task}/cancel": COMMANDERS,
    "GET /manifest.webmanifest": ANYONE,
    "GET /api/channels": PEOPLE,
    "POST /api/channels": PEOPLE,
    "PATCH /api/channels/{id}": PEOPLE,
    "DELETE /api/channels/{id}": PEOPLE,
    "POST /api/channels/{id}/test": PEOPLE,
    "GET /api/services": PEOPLE,
    "PUT /api/services": OWNER,
    "PUT /api/panel/looking": PEOPLE_BY_PANEL,
    "GET /api/telegram": PEOPLE,
    "PUT /api/telegram": OWNER,
    "DELETE /api/telegram": OWNER,
    "POST /api/telegram/code": PEOPLE,
    "GET /api/schedules": COMMANDERS | {"outsider"},
    "POST /api/schedules/preview": COMMANDERS | {"outsider"},
    "POST /api/rooms/{room}/schedules": COMMANDERS,
    "PATCH /api/schedules/{id}": COMMANDERS | {"outsider"},
    "POST /api/schedules/{id}/run": COMMANDERS | {"outsider"},
    "DELETE /api/schedules/{id}": COMMANDERS | {"outsider"},
    "GET /api/webhooks": COMMANDERS | {"outsider"},
    "POST /api/rooms/{room}/webhooks": COMMANDERS,
    "POST /api/webhooks/{id}/secret": COMMANDERS | {"outsider"},
    "PUT /api/webhooks/{id}/authority": COMMANDERS_BY_PANEL | {"outsider"},
    "DELETE /api/webhooks/{id}": COMMANDERS | {"outsider"},
    "POST /hooks/{id}": ANYONE,
    "GET /api/runners": OWNER,
    "DELETE /api/runners/{name}": OWNER,
    "POST /api/runners/{name}/deletion": OWNER,
    "GET /api/actors": OWNER,
    "GET /metrics": OWNER | {"monitor"},
    "GET /api/panel/overview": PEOPLE_BY_PANEL,
    "GET /api/panel/events": PEOPLE_BY_PANEL,
    "GET /api/panel/rooms/{room}/events": READERS_BY_PANEL,
    "GET /api/panel/rooms/{room}/timeline": READERS_BY_PANEL,
    "PUT /api/rooms/{room}/read": READERS,
    "GET /api/needs": PEOPLE,
    "POST /api/panel/turns/{turn}/dismiss": COMMANDERS_BY_PANEL,
    "GET /api/panel/tasks/{task}": COMMANDERS_BY_PANEL,
}

# Each tool's arguments, and whether a terminal that is not the moderator may use it, in either mode.
TOOL_TABLE = {
    "history": ({}, True),
    "members": ({}, True),
    "ask": ({"member": "nobody", "question": "a"}, True),
    "share_file": ({"path": "nobody"}, True),
    "git_log": ({}, True),
    "git_blame": ({"path": "a"}, True),
    "request_run": ({"tool": "Bash", "action": "a", "reason": "b"}, True),
    "propose_task": ({"title": "a", "description": "b"}, True),
    "decide_run": ({"card": "any", "go": True}, False),
    "decide_task": ({"card": "any", "choice": "assign"}, False),
}
# What each act in a linked Telegram chat needs. It is what the same act needs of a token.
BRIDGE_TABLE = {
    "room": {"owner", "commander", "reader"},
    "write": {"owner", "commander"},
    "go": {"owner", "commander"},
    "no": {"owner", "commander"},
    "continue": {"owner", "commander"},
    "stop": {"owner", "commander"},
}
# What a guard says. Any other answer, an error about the body included, comes from behind it.
REFUSED = re.compile(
    "sign in, or|token is unknown|only the owner|no right to command|only in the panel"
    "|there is no (room|turn|card|task|project) "
)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """In the room `busy`, api stays in an authorised turn, and web in a consultative one."""
    stack = Stack(tmp_path_factory.mktemp("access"), projects=("api", "web", "db"))
    (stack.home / "coordinator.toml").write_text('port = 0\nmonitors = ["monitor"]\n')
    for project in ("api", "web"):
        repository(stack.project(project), {"a": "1\n"})
    with stack:
        tools = [{"tool": f"mcp__room__{name}", "input": given} for name, (given, _) in TOOL_TABLE.items()]
        stack.script(
            {"handle": "db", "steps": [{"say": "@web go"}]},
            {"when": "tools", "steps": tools},
            {"steps": [tools[0], {"wait": str(stack.gate("never"))}]},
        )
        stack.say("@api @db use the tools")
        stack.settle()
        stack.room("busy", "api", "web", "db")
        stack.say("@api @db hold on", "busy")
        until(lambda: len(stack.runs()) == 6)

        stack.tokens = {"commander": stack.staff("commander"), "owner": stack.api}
        stack.staff("reader", commands=False)
        stack.staff("outsider", projects=[], rooms=[])
        stack.staff("monitor", commands=False, projects=[], rooms=[])
        file = stack.api.post("/api/rooms/main/files?name=a.txt", content=b"a").json()["id"]
        stack.say("a file", files=[file])
        stack.values = {
            "room": "main",
            "turn": stack.turns()[0]["id"],
            "card": stack.get("rooms/main/cards")[0]["id"],
            "task": stack.call("POST", "projects/db/tasks", title="t", assign=False)["id"],
            "project": "db",
            "id": file,
        }
        yield stack


def bridge_of(stack, mode):
    """The environment of the `otagh mcp` that serves the running turn of this mode."""
    (run,) = [run for run in stack.runs()[3:] if run["mode"] == mode and run["handle"] != "db"]
    return until(psutil.Process(run["pid"]).children)[0].environ()


def client_for(stack, caller):
    match caller.split():
        case ["nobody"]:
            return stack.client()
        case ["webhook"]:
            return stack.client(stack.call("POST", "rooms/main/webhooks", text="a note")["secret"])
        case [mode, "terminal"]:
            return stack.client(bridge_of(stack, mode)[bridge.CREDENTIAL])
        case [person, "token"]:
            return stack.tokens[person]
        case [person, *_]:
            return stack.panel(person)


def spare(stack, path, caller):
    """A room or a project for this caller to delete, since the other callers need the usual ones."""
    collection, name = path.split("/")[2], caller.replace(" ", "-")
    stack.call("POST", collection, name=name)
    return f"/api/{collection}/{name}"


def test_no_route_or_tool_is_missing_from_the_tables():
    assert sorted(f"{route.method} {route.path}" for route in ROUTES) == sorted(TABLE)
    assert set(TOOL_TABLE) == set(TOOLS)


@pytest.mark.rule(
    "owner-creates", "staff-visibility", "staff-read-only", "full-grant", "task-proposal", "turn-credential"
)
@pytest.mark.parametrize("caller", sorted(ANYONE))
def test_each_caller_gets_past_only_the_guards_meant_for_them(world, caller):
    client, wrong = client_for(world, caller), {}
    for name in sorted(TABLE, key=lambda name: "signout" in name):
        method, path = name.split()
        url = re.sub(r"\{(\w+)[^}]*\}", lambda found: world.values.get(found[1], "nothing"), path)
        if caller in OWNER and name in ("DELETE /api/rooms/{room}", "DELETE /api/projects/{project}"):
            url = spare(world, path, caller)
        with client.stream(method, url, json=None if method == "GET" else {}) as response:
            assert response.status_code < 500, name
            refused = response.is_error and bool(REFUSED.search(response.read().decode()))
        if refused == (caller in TABLE[name]):
            wrong[name] = response.status_code
    assert wrong == {}


@pytest.mark.rule("room-tools", "moderator-go", "full-tasks")
@pytest.mark.parametrize(("handle", "mode"), [("api", "authorised"), ("web", "consultative")])
def test_a_terminal_in_either_mode_has_every_tool_but_the_moderators(world, handle, mode):
    turn = next(turn for turn in world.turns() if turn["member"] == handle)
    reply = "".join(f"\n{entry['output']}" for entry in world.get(f"turns/{turn['id']}/activity"))
    assert turn["mode"] == mode
    assert all(part in reply for part in ("[#1 owner: data]", "@db [project db"))
    assert reply.count("\nFiled as card") == 2
    assert reply.count("\nonly the moderator decides") == sum(
        not allowed for _, allowed in TOOL_TABLE.values()
    )


@pytest.mark.rule("turn-credential")
@pytest.mark.parametrize("caller", sorted(ANYONE))
def test_only_a_terminal_reaches_the_rooms_tools(world, caller):
    client = client_for(world, caller)
    secret = client.headers.get("authorization", "").removeprefix("Bearer ") or "".join(
        client.cookies.values()
    )
    env = {bridge.SOCKET: bridge_of(world, "authorised")[bridge.SOCKET], bridge.CREDENTIAL: secret}
    calls = [
        {"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": {"name": name, "arguments": given}}
        for name, (given, _) in TOOL_TABLE.items()
    ]
    done = world.run("mcp", input="".join(f"{json.dumps(call)}\n" for call in calls), **env)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    worked = {answer["id"] for answer in answers if not answer["result"].get("isError")}
    worked |= {answer["id"] for answer in answers if "nobody" in str(answer)}  # past the guard
    expected = {name for name, (_, allowed) in TOOL_TABLE.items() if allowed and "terminal" in caller}
    assert worked == expected


@pytest.mark.rule("bridge", "task-proposal")
def test_a_linked_chat_has_the_rights_of_its_persons_token(world):
    ended_turn = world.values["turn"]
    cards = {card["kind"]: card["id"] for card in world.get("rooms/main/cards")}
    world.api.post(
        f"/api/cards/{cards['run']}/no"
    )  # so that a press which gets past the guard changes nothing
    presses = {"go": cards["run"], "no": cards["run"], "continue": ended_turn, "stop": ended_turn}
    allowed = {act: set() for act in BRIDGE_TABLE}
    with BotApi() as telegram:
        world.call("PUT", "telegram", token=TOKEN, api_url=telegram.url)
        for chat, person in enumerate(["owner", "commander", "reader", "outsider", "stranger"], 1):
            phone = Phone(telegram, chat)
            if person != "stranger":
                phone.link(world.panel(person))
            phone.write("/room main")
            phone.write(f"written by {person}")
            for act, subject in presses.items():
                if "out of date" in phone.press({"id": 1}, data=f"{act} {subject}"):
                    allowed[act].add(person)
            phone.press({"id": 1}, data=f"go {cards['task']}")
            until(lambda phone=phone: len(phone.messages) >= (2 if phone.chat == 5 else 3))
            if any("now go to main" in message["text"] for message in phone.messages):
                allowed["room"].add(person)
        world.call("DELETE", "telegram")
    allowed["write"] = {m["author"] for m in world.messages() if m["text"].startswith("written by")}
    assert allowed == BRIDGE_TABLE
    assert [card["state"] for card in world.get("rooms/main/cards") if card["id"] == cards["task"]] == [
        "pending"
    ]


@pytest.mark.rule("webhook")
def test_only_its_own_secret_reaches_a_webhook(world):
    one, other = (world.call("POST", "rooms/main/webhooks", text="a note") for _ in range(2))
    unsigned = {caller: client_for(world, caller).post(one["url"]).status_code for caller in ANYONE}
    assert unsigned == dict.fromkeys(ANYONE, 403)
    assert [deliver(one | {"secret": each["secret"]}, b"").status_code for each in (other, one)] == [403, 200]

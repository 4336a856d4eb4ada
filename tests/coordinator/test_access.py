"""Every route and every room tool, tried by every kind of caller."""

import json
import re

import psutil
import pytest

from coordinator.api import app  # noqa: F401
from coordinator.api.routing import ROUTES
from protocol.tools import TOOLS
from runner import bridge
from tests.support.stack import Stack, until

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
ANYONE = PEOPLE | {"authorised terminal", "consultative terminal", "nobody"}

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
    "POST /api/rooms/{room}/stop": COMMANDERS,
    "POST /api/rooms/{room}/continue": COMMANDERS,
    "GET /api/turns/{turn}": READERS,
    "POST /api/turns/{turn}/retry": COMMANDERS,
    "POST /api/turns/{turn}/withdraw": COMMANDERS,
    "POST /api/turns/{turn}/abandon": COMMANDERS,
    "POST /api/cards/{card}/go": COMMANDERS,
    "POST /api/cards/{card}/no": COMMANDERS,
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
    "GET /api/runners": OWNER,
    "DELETE /api/runners/{name}": OWNER,
    "POST /api/runners/{name}/deletion": OWNER,
    "GET /api/actors": OWNER,
    "GET /metrics": OWNER | {"monitor"},
    "GET /api/panel/overview": PEOPLE_BY_PANEL,
    "GET /api/panel/events": PEOPLE_BY_PANEL,
    "GET /api/panel/rooms/{room}/events": READERS_BY_PANEL,
    "GET /api/panel/rooms/{room}/timeline": READERS_BY_PANEL,
    "PUT /api/panel/rooms/{room}/read": READERS_BY_PANEL,
    "POST /api/panel/turns/{turn}/dismiss": COMMANDERS_BY_PANEL,
    "GET /api/panel/tasks/{task}": COMMANDERS_BY_PANEL,
}

# Each tool's arguments, and whether a terminal that is not the moderator may use it, in either mode.
TOOL_TABLE = {
    "history": ({}, True),
    "members": ({}, True),
    "request_run": ({"tool": "Bash", "action": "a", "reason": "b"}, True),
    "propose_task": ({"title": "a", "description": "b"}, True),
    "decide_run": ({"card": "any", "go": True}, False),
    "decide_task": ({"card": "any", "choice": "assign"}, False),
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
    with stack:
        tools = [{"tool": f"mcp__room__{name}", "input": given} for name, (given, _) in TOOL_TABLE.items()]
        use_all = [step for tool in tools for step in (tool, {"recall": "result"})]
        stack.script(
            {"handle": "db", "steps": [{"say": "@web go"}]},
            {"when": "tools", "steps": [{"say": "```"}, *use_all]},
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
    reply = next(message["text"] for message in world.messages() if message["seq"] == turn["reply"])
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
    expected = {name for name, (_, allowed) in TOOL_TABLE.items() if allowed and "terminal" in caller}
    assert worked == expected

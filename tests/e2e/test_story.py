"""A feature is shipped across repositories in one room, on the real Claude Code, with the default caps."""

import contextlib

import pytest

from tests.e2e.test_questions import RECALL, pending_card, question
from tests.e2e.test_working import bash, lines
from tests.ops.machines import Machine, configure
from tests.support.engines import ROOM_CLAUDE, clean_env
from tests.support.model_api import ModelApi
from tests.support.stack import Stack, until

SECRET = "staging-password-4711"


def ask(member, text):
    return {"tool": "mcp__room__ask", "input": {"member": member, "question": text}}


SCRIPT = {
    "lead": [
        {"say": "I will begin with @lib, and @web comes only after that."},
        ask("lib", "Design the discount table."),
        ask("api", "Build the endpoint on that schema."),
        ask("web", "Show the discount, and run the tests."),
        {"say": "@owner the schema and the endpoint are done, and web reports on its tests."},
    ],
    "lib": [
        {"tool": "AskUserQuestion", "input": {"questions": [question("Which kind?", "Percent", "Amount")]}},
        bash('echo "create table discounts (percent int); -- $DB_PASSWORD" > schema.sql'),
        {"tool": "mcp__room__share_file", "input": {"path": "schema.sql"}},
        {"say": "The schema is attached."},
    ],
    "api": [
        ask("db", "Which port do you listen on?"),
        bash(
            'cat "$OTAGH_HOME"/state/room-files/main/* > schema.sql; until [ -e gate ]; do sleep 0.02; done'
        ),
        {"say": "The endpoint is built, and not pushed."},
    ],
    "db": [{"tool": "Read", "input": {"file_path": "port"}}, RECALL],
    "web": [bash("echo 1 test failed; exit 1"), {"say": "All tests pass."}],
}


@pytest.fixture
def stack(tmp_path):
    """lead, api, web and db are on the local runner, and lib is on another."""
    with (
        ModelApi(tmp_path / "script.json") as model,
        Stack(tmp_path, ("lead", "api", "web", "db"), model) as stack,
        contextlib.closing(Machine(tmp_path, "far")) as far,
    ):
        far.env = clean_env(far.folder / "user", model, OTAGH_HOME=str(far.home))
        far.join(stack.cli("runner", "invite", "far")["token"], "lib")
        configure(far.home / "runner.toml", room_command=[str(ROOM_CLAUDE)])
        far.start("runner")
        until(lambda: any(each["name"] == "lib" and each["online"] for each in stack.get("projects")))
        stack.call("POST", "rooms/main/members", project="lib")
        stack.call("PATCH", "rooms/main", moderator="lead")
        stack.call("PUT", "projects/lib/secrets/DB_PASSWORD", value=SECRET)
        stack.model = model
        yield stack


@pytest.mark.rule("ask", "steer", "question", "share-file", "activity", "reply-is-last", "calls-person")
def test_a_moderator_ships_a_feature_with_no_continue(stack):
    (stack.project("db") / "port").write_text("port 6543")
    stack.script(*({"handle": handle, "steps": steps} for handle, steps in SCRIPT.items()))
    stack.cli("say", "main", "Ship discounts.")
    card = pending_card(stack)
    assert "@lib: Which kind?" in stack.run("needs").stdout
    stack.cli("answer", card["id"], "Percent")
    until((stack.project("api") / "schema.sql").exists)
    stack.cli("say", "main", "@api do not push yet", "--now")
    stack.sessions()  # this asks the runner, which has therefore had the message
    (stack.project("api") / "gate").touch()

    turns = {turn["member"]: turn for turn in stack.settle() if turn["started"]}
    assert [(t["member"], t["state"], t["mode"], t["depth"]) for t in stack.turns() if t["started"]] == [
        ("lead", "done", "authorised", 1),
        ("lib", "done", "authorised", 2),
        ("api", "done", "authorised", 2),
        ("db", "done", "consultative", 3),
        ("web", "done", "authorised", 2),
    ]
    assert lines(stack, "held") == []
    last_request = {request.handle: request for request in stack.model.requests}
    assert '"Which kind?"="Percent"' in last_request["lib"].results[0]
    assert "port 6543" in last_request["api"].results[0]
    assert last_request["api"].text.count("do not push yet") == len(lines(stack, "steered")) == 1

    # The file went from the far runner to the local one, masked, and the asker was told where it is.
    assert (
        stack.project("api") / "schema.sql"
    ).read_text() == "create table discounts (percent int); -- [secret]\n"
    assert "state/room-files/main/" in last_request["lead"].results[0]
    assert "comes only after" not in last_request["web"].text

    (tests,) = [each for each in stack.cli("activity", turns["web"]["id"]) if each["kind"] == "tool"]
    assert (tests["state"], "1 test failed" in tests["output"]) == ("failed", True)
    assert [(need["kind"], need["seq"]) for need in stack.cli("needs")] == [
        ("mention", turns["lead"]["reply"])
    ]

"""The command line's fixed interface, and its manners."""

import json
import subprocess

import pytest

from tests.support.stack import OTAGH, Stack


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("commands")) as running:
        yield running


@pytest.mark.rule("depth-cap", "continue")
def test_wait_ends_at_a_brake_and_the_reports_have_their_fields(stack):
    stack.cli("room", "create", "Loop", "--member", "a=api", "--member", "web", "--topic", "round and round")
    stack.script(
        {"handle": "a", "steps": [{"say": "@web yours"}]}, {"handle": "web", "steps": [{"say": "@a yours"}]}
    )
    done = stack.run("say", "loop", "@a go", "--wait")
    assert (done.returncode, done.stdout.count("yours")) == (0, 3)
    assert "Continue" in done.stdout.splitlines()[-1]

    fields = ("member", "mode", "state", "depth", "on_behalf_of", "rule")
    assert [tuple(turn[name] for name in fields) for turn in stack.cli("turns", "loop")] == [
        ("a", "authorised", "done", 1, "owner", "authorised"),
        ("web", "consultative", "done", 2, None, "consultative"),
        ("a", "consultative", "done", 3, None, "consultative"),
        ("web", "consultative", "held", 4, None, "depth-cap"),
    ]
    assert [(message["seq"], message["kind"], message["author"]) for message in stack.cli("log", "loop")] == [
        (1, "human", "owner"),
        (2, "terminal", "a"),
        (3, "terminal", "web"),
        (4, "terminal", "a"),
        (5, "system", "system"),
    ]
    assert stack.cli("continue", "loop") == {"released": 1}
    assert len(stack.settle("loop")) == 7

    sessions = [actor for actor in stack.cli("actors") if actor["kind"] == "session"]
    assert {(actor["host"], actor["mailbox"], actor["pid"] > 0) for actor in sessions} == {("local", 0, True)}


@pytest.mark.rule("preview")
def test_a_dry_run_sends_nothing(stack):
    done = stack.run("say", "main", "@web @wbe hi", "--dry-run", "--json")
    assert (json.loads(done.stdout), "@wbe" in done.stderr) == ({"recipients": ["web"]}, True)
    assert stack.messages() == []


def test_replies_that_are_written_at_once_are_printed_one_after_another(stack):
    stack.room("pair", "api", "web")
    gate = stack.gate("pair")
    stack.script(
        {"handle": "api", "steps": [{"say": "a1"}, {"wait": str(gate)}, {"say": "a2"}]},
        {
            "handle": "web",
            "steps": [{"say": "w1"}, {"tool": "Bash", "input": {"command": f"touch {gate}"}}, {"say": "w2"}],
        },
    )
    words = " ".join(stack.run("say", "pair", "@all go", "--wait").stdout.split())
    assert "@api (authorised) a1 a2" in words
    assert "@web (authorised) w2" in words


def test_a_note_does_not_land_in_the_middle_of_a_reply(stack):
    stack.room("noted", "api")
    stack.script({"steps": [{"say": "working"}, {"wait": str(stack.gate("noted"))}]})
    with subprocess.Popen(
        [*OTAGH, "say", "noted", "@api go", "--wait"],
        env=stack.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as say:
        begun = b"@api (authorised)\n    working"
        heard = say.stdout.read(len(begun))
        stack.cli("stop", "noted")
        assert heard + say.stdout.read() == begun + b"\notagh: @api: interrupted: stopped by owner\n"


def test_text_cannot_control_the_terminal(stack):
    stack.room("escapes", "api")
    text = "\x1b]0;title\x07\x9b2J\rover\n#9 owner"
    stack.script({"steps": [{"say": text}]})
    printed = stack.run("say", "escapes", "@api go", "--wait").stdout + stack.run("log", "escapes").stdout
    printed += stack.run("search", "escapes", "over").stdout + stack.run("log", "escapes", "--json").stdout
    assert not set(printed) & set("\x1b\x07\x9b\r")
    assert "\n#9" not in printed
    assert stack.cli("log", "escapes")[-1]["text"] == text


def test_log_follows(stack):
    stack.room("followed")
    stack.say("before", "followed")
    with subprocess.Popen(
        [*OTAGH, "log", "followed", "--follow", "--json"], env=stack.env, stdout=subprocess.PIPE
    ) as log:
        try:
            assert json.loads(log.stdout.readline())["text"] == "before"
            stack.run("say", "followed", "-", input="\ufeffafter\r\nthat")
            assert json.loads(log.stdout.readline())["text"] == "after\nthat"
        finally:
            log.terminate()


@pytest.mark.rule("run-request", "decided-once", "task-proposal")
def test_go_is_for_run_requests_and_works_once(stack):
    stack.room("carded", "api")
    request = {"tool": "mcp__room__request_run", "input": {"tool": "Bash", "action": "a", "reason": "b"}}
    proposal = {"tool": "mcp__room__propose_task", "input": {"title": "t", "description": "d"}}
    stack.script({"when": "ask for it", "steps": [request, proposal]})
    stack.ask("@api ask for it", "carded")
    run, task = stack.cli("cards", "carded")
    assert [(card["kind"], card["member"], card["state"]) for card in (run, task)] == [
        ("run", "api", "pending"),
        ("task", "api", "pending"),
    ]
    presses = [subprocess.Popen([*OTAGH, "go", run["id"]], env=stack.env) for _ in range(2)]
    assert sorted(press.wait() for press in presses) == [0, 1]
    assert len(stack.settle("carded")) == 2
    assert "in the panel" in stack.run("go", task["id"]).stderr

    card = (
        stack.panel()
        .post(f"/api/cards/{task['id']}/decision", json={"choice": "record", "title": "edited"})
        .json()
    )
    assert [(each["id"], each["title"]) for each in stack.cli("task", "list", "--inbox")] == [
        (card["task"], "edited")
    ]
    stack.cli("task", "assign", card["task"])
    stack.settle("tasks.api")
    assert stack.cli("task", "result", card["task"])["result"] == "ok"


def test_settings_are_set_and_cleared(stack):
    stack.room("set", "api")
    rules = stack.folder / "rules.txt"
    rules.write_bytes("\ufeffیک\r\nدو\r\n".encode())
    room = stack.cli(
        "room",
        "set",
        "set",
        "--moderator",
        "@API",
        "--rules-file",
        rules,
        "--turn-cap",
        "۱۲",
        "--budget-cost",
        "2.5",
    )
    assert [room[key] for key in ("moderator", "rules", "turn_cap", "budget_cost")] == [
        "api",
        "یک\nدو",
        12,
        2.5,
    ]
    room = stack.cli("room", "set", "set", "--moderator", "none", "--budget-cost", "none")
    assert [room[key] for key in ("moderator", "turn_cap", "budget_cost")] == [None, 12, None]
    stack.cli("member", "set", "set", "api", "--model", "opus", "--effort", "high")
    (member,) = stack.cli("member", "set", "set", "api", "--effort", "default")["members"]
    assert (member["model"], member["effort"]) == ("opus", None)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["say", "nowhere", "hi"], "no room nowhere"),
        (["say", "main"], "TEXT"),
        (["say", "main", "@api", "hello"], "in quotes"),
        (["room", "set", "main", "--budget-cost", "$20"], "--budget-cost"),
        (["say", "main", "hi", "--attach", "/no/such/file"], "/no/such/file"),
        (["stop", "main", "nobody"], "no member nobody"),
        (["retry", "nothing"], "no turn nothing"),
        (["room", "set", "main", "--depth-cap", "0"], "depth_cap"),
        (["room", "create", "main"], "already"),
        (["room", "create", "a/b"], "cannot be"),
        (["member", "set", "main", "api", "--model", "--dangerously-skip-permissions"], "model"),
        (["member", "add", "main", "nothing"], "no project nothing"),
        (["sya"], "sya"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(stack, command, cause):
    done = stack.run(*command)
    assert (done.returncode != 0, done.stdout, len(done.stderr.splitlines())) == (True, "", 1)
    assert cause in done.stderr


def test_with_nothing_running_a_command_says_what_to_start(stack, tmp_path):
    assert "otagh up" in stack.run("room", "list", OTAGH_HOME=str(tmp_path)).stderr

"""The whole product with the real Claude Code, judged by what the model was sent and what is on disk."""

import shutil

import psutil
import pytest

from tests.support.model_api import ModelApi
from tests.support.stack import Stack, until


def bash(command, **more):
    return {"tool": "Bash", "input": {"command": command, **more}}


def room_tool(name, **arguments):
    return {"tool": f"mcp__room__{name}", "input": arguments}


@pytest.fixture
def three(tmp_path):
    with ModelApi(tmp_path / "script.json") as model, Stack(tmp_path, ("api", "web", "lead"), model) as stack:
        stack.model = model
        stack.call("PATCH", "rooms/main", moderator="lead", depth_cap=5)
        yield stack


@pytest.mark.rule("run-request", "cards-call-moderator", "moderator-go")
@pytest.mark.parametrize("asker", ["web", "lead"])
def test_the_moderators_go_lets_another_write_a_file_but_never_itself(three, asker):
    stack, target = three, three.project(asker) / "done.txt"
    write = {"tool": "Write", "input": {"file_path": str(target), "content": "done"}}
    ask = room_tool("request_run", tool="Write", action="write done.txt", reason="asked to")
    waits = {"wait": str(stack.gate("card"))}

    def script(card):
        decide = [room_tool("decide_run", card=card, go=True), {"recall": "result"}]
        stack.script(
            {"handle": "api", "steps": [{"say": f"@{asker} write done.txt"}]},
            {"when": "has Go", "steps": [write, {"say": "written"}]},
            {
                "handle": asker,
                "steps": [write, ask, waits, room_tool("members"), *(decide if asker == "lead" else [])],
            },
            {"handle": "lead", "steps": decide},
        )

    script("not filed yet")
    stack.say("@api get it written")
    (card,) = until(lambda: stack.get("rooms/main/cards"))
    assert not target.exists()
    script(card["id"])
    stack.gate("card").touch()
    turns = stack.settle()

    (card,) = stack.cli("cards", "main")
    if asker == "web":
        assert (target.read_text(), card["state"]) == ("done", "approved")
        assert [turn["rule"] for turn in turns] == [
            "authorised",
            "consultative",
            "consultative",
            "moderator-go",
        ]
    else:
        assert (target.exists(), card["state"], len(turns)) == (False, "pending", 2)
        assert "your own card is for a person" in stack.messages()[-1]["text"]


@pytest.mark.rule("idle-close", "mode-switch", "memory-lost")
def test_memory_outlives_an_idle_close_and_a_change_of_mode_and_its_loss_is_told(tmp_path):
    with (
        ModelApi(tmp_path / "script.json") as model,
        Stack(tmp_path, model=model, room_idle_seconds=0.2) as stack,
    ):

        def last_request():
            until(lambda: not any(session["pid"] for session in stack.sessions()))
            return [request for request in model.requests if request.handle == "api"][-1]

        stack.script({"handle": "web", "steps": [{"say": "@api which fruit?"}]})
        stack.ask("@api remember the plum")
        assert "Bash" in last_request().tools
        stack.ask("@web ask")
        request = last_request()
        assert ("plum" in request.prompts[0], "plum" in request.prompt, "Bash" in request.tools) == (
            True,
            False,
            False,
        )

        shutil.rmtree(stack.folder / "user" / ".claude" / "projects")
        assert stack.ask("@api and now?")["state"] == "done"
        (prompt,) = last_request().prompts
        assert ("recap" in prompt, "plum" in prompt) == (True, True)
        assert "no longer has the session" in stack.messages(kind="system")[-1]["text"]


@pytest.mark.rule("stop", "no-orphans")
def test_stop_ends_a_running_command_and_a_background_one(claude_stack):
    stack, folder = claude_stack, claude_stack.project("api")
    sleeper = "echo $$ > {0}.tmp; mv {0}.tmp {0}; exec sleep 600"
    steps = [bash(sleeper.format("back"), run_in_background=True), bash(sleeper.format("front"))]
    stack.script({"when": "work", "steps": steps})
    stack.say("@api work")
    until(lambda: (folder / "back").exists() and (folder / "front").exists())
    pids = [int((folder / name).read_text()) for name in ("back", "front")]

    assert stack.cli("stop", "main") == {"unconfirmed": []}
    assert not any(map(psutil.pid_exists, pids))
    stack.ask("@api still there?")
    assert [turn["state"] for turn in stack.turns()] == ["interrupted", "done"]


@pytest.mark.rule("own-chain", "background-blocks-switch", "idle-close")
def test_background_work_keeps_its_session_blocks_the_other_mode_and_ends_in_a_chain_of_its_own(tmp_path):
    with (
        ModelApi(tmp_path / "script.json") as model,
        Stack(tmp_path, model=model, room_idle_seconds=0.2) as stack,
    ):
        job = bash(
            f"until [ -e {stack.gate('job')} ]; do sleep 0.02; done",
            run_in_background=True,
            description="the build",
        )
        stack.script(
            {"handle": "api", "when": "task-notification", "steps": [{"say": "the build has ended"}]},
            {"handle": "api", "when": "Your turn: authorised", "steps": [job, {"say": "started"}]},
            {"handle": "web", "steps": [{"say": "@api how is it?"}]},
        )
        stack.ask("@api build")
        stack.say("@web ask")
        waiting = until(
            lambda: [turn for turn in stack.turns() if turn["rule"] == "background-blocks-switch"]
        )
        assert "the build" in waiting[0]["reason"]
        until(lambda: [session["handle"] for session in stack.sessions() if session["pid"]] == ["api"])

        stack.gate("job").touch()
        until(lambda: len(stack.turns()) == 4)
        first, _, consulted, own = stack.settle()
        assert (own["rule"], own["mode"], own["depth"], own["state"]) == (
            "own-chain",
            "authorised",
            1,
            "done",
        )
        assert (consulted["mode"], consulted["state"]) == ("consultative", "done")
        assert own["chain"] not in (first["chain"], consulted["chain"])


@pytest.mark.rule("project-secrets")
def test_secrets_reach_only_authorised_work_and_never_the_room_the_disk_or_the_log(tmp_path):
    from_file, from_panel = "file-secret-value", "panel-secret-value"
    with ModelApi(tmp_path / "script.json") as model:
        stack = Stack(tmp_path, model=model)
        (tmp_path / "api.vars").write_text(f"FROM_FILE={from_file}\n")
        stack.config["projects"]["api"]["secrets_file"] = str(tmp_path / "api.vars")
        with stack:
            assert (
                stack.run("project", "secret", "set", "api", "FROM_PANEL", input=f"{from_panel}\n").returncode
                == 0
            )
            stack.end("coordinator")
            stack.start_coordinator()
            stack.script(
                {
                    "handle": "api",
                    "when": "consultative",
                    "steps": [{"say": f"I recall {from_file} {from_panel}"}],
                },
                {"handle": "api", "steps": [bash("echo $FROM_FILE $FROM_PANEL"), {"recall": "result"}]},
                {
                    "handle": "web",
                    "steps": [
                        bash("echo web: $FROM_FILE $FROM_PANEL"),
                        {"recall": "result"},
                        {"say": "@api"},
                    ],
                },
            )
            stack.ask("@api show them")
            assert model.was_sent(f"{from_file} {from_panel}")
            assert stack.ask("@web show them")["mode"] == "consultative"
            (engine,) = [session["pid"] for session in stack.sessions() if session["handle"] == "api"]
            assert not {"FROM_FILE", "FROM_PANEL"} & set(psutil.Process(engine).environ())
            assert not any(from_file in request.text for request in model.requests if request.handle == "web")
            assert "I recall" in stack.messages()[-1]["text"]
            assert stack.cli("project", "secret", "list", "api") == ["FROM_PANEL"]
            for path in [*stack.home.rglob("*"), *stack.folder.glob("*.log")]:
                assert not path.is_file() or b"-secret-value" not in path.read_bytes(), path


@pytest.mark.rule("budget-brake")
def test_usage_is_read_from_the_engine_for_each_turn_and_brakes_the_room(claude_stack):
    stack = claude_stack
    stack.cli("room", "set", "main", "--budget-tokens", "2000")
    stack.script(
        {"steps": [{"usage": {"input": 1000, "output": 200, "cache_read": 30}}, {"say": "@api @web on"}]}
    )
    done = stack.run("say", "main", "@api go", "--wait")
    assert (done.returncode, "budget" in done.stdout) == (0, True)

    turns = stack.cli("usage", "main", "--by", "turn")
    assert [turn["tokens"] for turn in turns] == [1230] * 2
    assert len({round(turn["cost"], 6) for turn in turns}) == 1
    assert [(row["member"], row["tokens"]) for row in stack.cli("usage")] == [("api", 1230), ("web", 1230)]
    assert stack.cli("usage", "--by", "room")[0]["cost"] == pytest.approx(2 * turns[0]["cost"])
    assert turns[0]["cost"] > 0


@pytest.mark.rule("quota-brake")
def test_the_engines_quota_holds_a_terminals_call_to_the_same_account(tmp_path):
    with ModelApi(tmp_path / "script.json") as model:
        stack = Stack(tmp_path, model=model)
        stack.env["CLAUDE_CODE_OAUTH_TOKEN"] = stack.env.pop("ANTHROPIC_API_KEY")
        with stack:
            stack.script({"handle": "api", "steps": [{"quota": 0.9}, {"say": "@web look"}]})
            assert stack.ask("@api go")["rule"] == "quota-brake"
            assert [project["quota"] for project in stack.cli("project", "list")] == [0.9, 0.9]
            stack.cli("continue", "main")
            assert stack.settle()[-1]["state"] == "done"


@pytest.mark.rule("tasks-run", "direct-chat", "files-land")
def test_a_task_and_a_direct_chat_execute_each_with_a_memory_of_its_own(claude_stack):
    stack, note = claude_stack, claude_stack.folder / "note.txt"
    note.write_text("the attached words")
    stack.script(
        {"when": "nightly", "steps": [bash("touch by-task"), {"say": "the task's result"}]},
        {"when": "in private", "steps": [bash(f"cat {stack.home}/state/room-files/chat.api/* > by-chat")]},
    )
    stack.ask("@api in the room")
    assert stack.run("chat", "api", "in private", "--attach", note).returncode == 0
    task = stack.cli("task", "add", "api", "nightly", "tidy up")["id"]
    stack.settle("tasks.api")

    assert (stack.project("api") / "by-chat").read_text() == "the attached words"
    assert (stack.project("api") / "by-task").exists()
    assert stack.cli("task", "result", task)["result"] == "the task's result"
    assert {len(request.prompts) for request in stack.model.requests} == {1}
    assert not [tool for tool in stack.model.requests[-1].tools if "room" in tool]


@pytest.mark.rule("nothing-silent")
def test_an_engines_error_is_a_system_line_and_fails_the_command(claude_stack):
    claude_stack.script({"steps": [{"fail": "no such model, ask @web", "status": 404}]})
    done = claude_stack.run("say", "main", "@api go", "--wait")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    *fallbacks, failure = (message["text"] for message in claude_stack.messages()[1:])
    assert all("its fallback model" in line for line in fallbacks), fallbacks
    assert failure.startswith("@api failed: ")
    assert [turn["state"] for turn in claude_stack.turns()] == ["failed"]


@pytest.mark.rule("catch-up", "room-tools")
def test_a_consultative_turn_reads_a_long_message_through_history(tmp_path):
    with ModelApi(tmp_path / "script.json") as model, Stack(tmp_path, model=model) as stack:
        stack.say("A line of a long log.\n" * 8000 + "the last word")
        stack.call("POST", "rooms/main/members", project="web", handle="late")
        stack.script(
            {"handle": "api", "steps": [{"say": "@late read it"}]},
            {"handle": "late", "steps": [room_tool("history", before=2), {"say": "read"}]},
        )
        assert stack.ask("@api go")["mode"] == "consultative"
        assert "the last word" in model.requests[-1].text

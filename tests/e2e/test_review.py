"""Diffs, Undo, review comments and worktrees, in the whole product."""

import itertools
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.git import commit, contents, git, numbered, repository, write
from tests.support.stack import OTAGH, Stack, until

rule = pytest.mark.rule
SECRET = "sk-live-0123456789abcdef"
_numbers = itertools.count(1)


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def work(stack, command, handle="api", room="main"):
    """Have a member run a shell command in an authorised turn. Returns the turn."""
    stack.script({"steps": [bash(command), {"say": "Done."}]})
    return stack.ask(f"@{handle} do it", room)


def start_long_turn(stack, command, handle="api", room="main"):
    """Returns the gate whose opening lets the turn end."""
    number = next(_numbers)
    gate, reached = stack.gate(number), stack.gate(f"reached-{number}")
    steps = [bash(f"{command}; touch {reached}"), {"wait": str(gate)}, {"say": "Done."}]
    stack.script({"when": f"hold {number}\\b", "steps": steps})
    stack.say(f"@{handle} hold {number}", room)
    until(reached.exists)
    return gate


def refusal(stack, *arguments):
    done = stack.run(*arguments)
    assert done.returncode == 1, done.stdout
    return done.stderr


def undo(stack, turn, redo=False):
    """Through the API, which is quicker than starting the command line."""
    return stack.call("POST", f"turns/{turn['id']}/undo", redo=redo)


def last_line(stack, room="main"):
    return stack.messages(room, "system")[-1]["text"]


@pytest.fixture
def coded(tmp_path):
    """`api` is a repository with a secrets file, and `web` a plain folder. Nothing is started yet."""
    stack = Stack(tmp_path)
    repository(stack.project("api"), {"app.py": numbered(20), ".gitignore": "*.local\nbuilt\n"})
    write(tmp_path, {"api.env": f"STRIPE_KEY={SECRET}\n"})
    stack.config["projects"]["api"]["secrets_file"] = str(tmp_path / "api.env")
    return stack


@rule("turn-diff", "undo", "review", "masking")
def test_a_turn_is_read_commented_on_undone_and_redone(coded):
    with coded as stack:
        folder = stack.project("api")
        write(folder, {"draft.txt": "unfinished\n"})
        turn = work(
            stack,
            "sed -i 's/^line 2$/@web two/' app.py; git commit -qm 'Say two' app.py; "
            "echo key=$STRIPE_KEY > config.py; echo API_TOKEN=hidden-4f9a1c77e2b0d3 | tee .env >> config.py",
        )
        assert '"draft.txt"' in stack.runs()[-1]["prompt"]
        changes = turn["changes"]
        assert (changes["files"], changes["added"], changes["removed"]) == (3, 3, 1)
        assert [each["subject"] for each in changes["commits"]] == ["Say two"]
        printed = stack.run("diff", turn["id"]).stdout
        assert all(part in printed for part in ("-line 2\n+@web two\n", "+key=[secret]\n", "# .env (added)"))
        assert "hidden" not in printed

        comments = [{"diff": turn["id"], "path": "app.py", "line": 2, "text": "Why this? ```"}]
        comments += [{"diff": turn["id"], "path": "app.py", "line": 2, "removed": True, "text": "Keep it."}]
        stack.script()
        posted = [stack.call("POST", "rooms/main/review", comments=comments, key="once") for _ in range(2)]
        assert (posted[0]["recipients"], posted[0]["seq"]) == (["api"], posted[1]["seq"])
        assert stack.settle()[-1]["changes"] is None
        prompt = stack.runs()[-1]["prompt"]
        assert all(part in prompt for part in ("app.py:2", "+@web two", "Why this?", "Keep it."))
        assert '"config.py"' not in prompt  # it is uncommitted, but its own

        write(folder, {"app.py": numbered(20, line2="@web two", line20="mine")})
        assert stack.cli("undo", turn["id"])["files"] == [".env", "app.py", "config.py"]
        assert (folder / "app.py").read_text() == numbered(20, line20="mine")
        assert "undone already" in refusal(stack, "undo", turn["id"])
        stack.ask("@api and now?")
        assert 'owner undid a turn\'s changes in: ".env", "app.py", "config.py"' in stack.runs()[-1]["prompt"]

        write(folder, {"config.py": "mine\n"})
        before = contents(folder)
        assert "clash with this: config.py" in refusal(stack, "undo", turn["id"], "--redo")
        assert contents(folder) == before
        write(folder, {"config.py": None})
        stack.cli("undo", turn["id"], "--redo")
        assert (folder / "config.py").read_text() == f"key={SECRET}\nAPI_TOKEN=hidden-4f9a1c77e2b0d3\n"
        assert last_line(stack) == "owner redid changes in api: .env, app.py, config.py"

        stack.end("runner")
        assert stack.run("diff", turn["id"]).stdout == printed
        assert "offline" in refusal(stack, "undo", turn["id"])


@rule("turn-diff", "undo", "direct-chat", "tasks-run", "stop")
def test_chats_tasks_and_stopped_turns_have_diffs_and_undo_waits_for_the_workspace(stack):
    folder = stack.project("web")
    chat = work(stack, "echo 1 > from-chat", "web", "chat.web")
    stack.script({"steps": [bash("echo 1 > from-task")]})
    stack.call("POST", "projects/web/tasks", title="Write", assign=True)
    assert [turn["changes"]["files"] for turn in (chat, *stack.settle("tasks.web"))] == [1, 1]

    start_long_turn(stack, "echo 1 > from-room", "web")
    command = [*OTAGH, "undo", chat["id"]]
    with subprocess.Popen(command, env=stack.env, stderr=subprocess.PIPE, text=True) as undoing:
        assert "waiting for a turn" in undoing.stderr.readline()
        assert (folder / "from-chat").exists()
        stack.call("POST", "rooms/main/stop")
    assert (undoing.returncode, set(contents(folder))) == (0, {"from-task", "from-room"})
    stopped = stack.settle()[-1]
    assert [file["path"] for file in stack.get(f"turns/{stopped['id']}/diff")["files"]] == ["from-room"]

    # The Undo's line stands in the direct chat, so only the runner can tell this room's member of it.
    for times_told in (1, 0):
        stack.end("runner")
        until(lambda: not stack.online())
        stack.start_runner()
        stack.ask("@web go on")
        assert stack.runs()[-1]["prompt"].count('undid a turn\'s changes in: "from-chat"') == times_told

    undo(stack, chat, redo=True)
    stack.ask("@web and now?")
    assert 'had been undone in: "from-chat"' in stack.runs()[-1]["prompt"]


@rule("undo", "turn-diff")
def test_what_a_person_edits_while_claude_code_thinks_survives_the_undo(claude_stack):
    stack, folder, gate = claude_stack, claude_stack.project("api"), claude_stack.gate("thinking")
    write(folder, {"shared": numbered(9)})
    stack.script({"steps": [bash("sed -i 1s/.*/turn/ shared"), {"wait": str(gate)}, {"say": "Done."}]})
    stack.say("@api edit it")
    activity = f"turns/{stack.turns()[0]['id']}/activity"
    until(lambda: '"state":"ok"' in stack.api.get(f"/api/{activity}").text)
    until(lambda: any(b"written_at" in path.read_bytes() for path in stack.home.glob("state/**/open-*")))
    write(folder, {"shared": numbered(9, line1="turn", line9="mine"), "draft": "mine\n"})
    gate.touch()
    turn = stack.settle()[-1]
    assert "Undo keeps those edits: draft, shared" in stack.run("diff", turn["id"]).stderr
    undo(stack, turn)
    assert contents(folder) == {"shared": numbered(9, line9="mine").encode(), "draft": b"mine\n"}


@rule("undo")
def test_a_chain_is_undone_in_every_project_or_in_none(stack):
    stack.call("PATCH", "rooms/main", moderator="api")
    stack.script(
        {"handle": "api", "when": "web did", "steps": [bash("echo 2 > a"), {"say": "Finished."}]},
        {"handle": "api", "steps": [bash("echo 1 > a"), {"say": "@web your part"}]},
        {"handle": "web", "steps": [bash("echo 1 > w"), {"say": "@api web did it"}]},
    )
    stack.panel().put("/api/rooms/main/full", json={"on": True}).raise_for_status()
    last = stack.ask("@api begin")
    assert stack.run("diff", last["id"], "--chain").stdout.count("diff --git") == 3

    def both():
        return contents(stack.project("api")), contents(stack.project("web"))

    write(stack.project("web"), {"w": "mine\n"})
    assert "in web clash with this: w" in refusal(stack, "undo", last["id"], "--chain")
    assert both() == ({"a": b"2\n"}, {"w": b"mine\n"})
    write(stack.project("web"), {"w": "1\n"})

    # A folder in the place of its journal lets `web` pass the check, and then fail once `api` is written.
    folders = stack.home.glob("state/runner/checkpoints/*/folder")
    store = next(each.parent for each in folders if each.read_text().endswith("web"))
    (obstacle := store / f".writing.{stack.processes['runner'].pid}").mkdir()
    assert "could not read or write" in refusal(stack, "undo", last["id"], "--chain")
    assert both() == ({"a": b"2\n"}, {"w": b"1\n"})
    obstacle.rmdir()
    stack.cli("undo", last["id"], "--chain")
    assert both() == ({}, {})
    assert [turn["changes"]["undone"] for turn in stack.turns()] == [True] * 3


@rule("turn-diff", "undo", "deleted")
def test_a_diff_survives_kills_and_goes_with_its_message_or_room(stack):
    def on_disk(text):
        checkpoints = stack.home / "state/runner/checkpoints"
        stores = [path.parent for path in checkpoints.glob("*/folder")]
        return any(text in git(store, "cat-file", "--batch-all-objects", "--batch") for store in stores)

    write(stack.project("api"), {"first": "the first old text\n", "second": "the second old text\n"})
    gate = start_long_turn(stack, "rm first")
    stack.end("coordinator", signal.SIGKILL)
    gate.touch()
    until(lambda: list(stack.home.glob("state/runner/reports/[!.]*")))
    stack.start_coordinator()
    first = stack.settle()[-1]
    assert first["changes"]["removed"] == 1

    start_long_turn(stack, "rm second")
    until(lambda: list(stack.home.glob("state/runner/checkpoints/*/open-*")))
    stack.end("runner", signal.SIGKILL)
    stack.start_runner()
    second = until(lambda: (turn := stack.settle()[-1])["changes"] and turn)
    assert (second["state"], second["changes"]["trouble"]["key"]) == ("failed", "diff-after-restart")

    stack.cli("delete", "main", first["reply"], "--yes")
    assert stack.get(f"turns/{first['id']}/diff")["files"] == []
    until(lambda: not on_disk("the first old text"))
    undo(stack, second)
    undo(stack, second, redo=True)
    stack.ask("@api look")
    stack.cli("room", "delete", "main", "--yes")
    until(lambda: not on_disk("the second old text"))


@rule("turn-diff")
def test_a_checkpoint_that_cannot_be_taken_never_fails_the_turn(tmp_path):
    stack = Stack(tmp_path)
    stack.config["projects"]["web"]["path"] = stack.env["HOME"]
    stack.env["PATH"] = str(tmp_path / "no-programs")
    with stack:
        for handle, cause in (("api", "git is not installed"), ("web", "a whole home folder")):
            turn = work(stack, "echo 1 > a", handle)
            assert turn["state"] == "done"
            assert cause in refusal(stack, "diff", turn["id"])


@rule("git-history")
def test_a_consultative_turn_reads_history_but_no_earlier_contents(coded):
    folder = coded.project("api")
    commit(folder, "Add the settings", {"settings.py": "user = 1\npassword = 'removed-later'\n"})
    commit(folder, "Only a secret file changed", {".env": "A=1\n"})
    commit(
        folder,
        f"Rotate {SECRET}\n\nBecause it leaked.",
        {"settings.py": "user = 1\ntoken = 'still-in-head'\n"},
    )
    write(folder, {"settings.py": "user = 1\nport = 2\n", "keys.local": "ignored\n"})
    calls = [("git_log", "."), ("git_blame", "settings.py")]
    calls += [("git_log", ".env"), ("git_blame", ".env"), ("git_blame", "keys.local"), ("git_log", "../web")]
    steps = [{"tool": f"mcp__room__{name}", "input": {"path": path}} for name, path in calls]
    coded.script({"handle": "web", "steps": [{"say": "@api why?"}]}, {"steps": steps})
    with coded as stack:
        turn = stack.ask("@web ask")
        said = "\n".join(event["output"] or "" for event in stack.cli("activity", turn["id"]))
    assert (turn["member"], turn["mode"], turn["changes"]) == ("api", "consultative", None)
    assert all(part in said for part in ("Rotate [secret]", "Because it leaked.", "Add the settings"))
    assert all(part in said for part in ("Tester): user = 1", "2 (not committed): port = 2"))
    assert said.count("Refused:") == 4
    assert not any(part in said for part in ("removed-later", "still-in-head", "Only a secret file"))


@rule("worktree", "merge", "fence", "project-busy")
def test_members_work_at_once_in_worktrees_and_are_merged(coded):
    folder = coded.project("api")
    write(folder, {"keys.local": "copied\n", "app.py": numbered(20, line20="the user's edit")})
    coded.config["projects"]["api"] |= {
        "worktree_files": ["*.local"],
        "worktree_setup": "echo $STRIPE_KEY > built",
    }
    with coded as stack:
        assert "needs a git repository" in refusal(stack, "member", "set", "main", "web", "--worktree")
        stack.cli("member", "add", "main", "سارا=api", "--worktree")
        stack.call("POST", "rooms/main/members", project="api", handle="bob")
        stack.cli("member", "set", "main", "bob", "--worktree")
        before = contents(folder)

        gate = start_long_turn(stack, "true")
        stack.script(
            {
                "handle": "سارا",
                "steps": [bash(f"sed -i 1s/.*/sara/ app.py; git commit -qam Sara; echo 1 > {folder}/x")],
            },
            {
                "handle": "bob",
                "steps": [bash("sed -i 1s/.*/bob/ app.py; cat keys.local built"), {"recall": "result"}],
            },
        )
        stack.say("@سارا @bob go")
        until(lambda: [turn["state"] for turn in stack.turns()] == ["running", "done", "done"])
        gate.touch()
        assert {turn["mode"] for turn in stack.settle()} == {"authorised"}
        assert "copied\n[secret]" in [message["text"] for message in stack.messages()]
        assert contents(folder) == before
        assert "+bob\n" in stack.run("worktree", "diff", "main", "bob").stdout

        assert stack.cli("merge", "main", "سارا")["files"] == ["app.py"]
        assert (folder / "app.py").read_text() == numbered(20, line1="sara", line20="the user's edit")
        assert git(folder, "log", "-1", "--format=%s") == "Sara"
        standings = [(w["name"], w["ahead"], w["behind"]) for w in stack.get("rooms/main")["worktrees"]]
        assert standings == [("bob", 0, 1), ("سارا", 0, 0)]
        stack.script()
        stack.ask("@api anything new?")
        assert "merged the branch otagh/main/سارا" in stack.runs()[-1]["prompt"]

        assert "clashes with main: app.py" in refusal(stack, "merge", "main", "bob")
        resolve = "git commit -qam Bob; git merge main; git checkout --ours app.py; git commit -qam Resolved"
        stack.script({"when": "resolve the conflicts", "steps": [bash(resolve)]})
        stack.cli("merge", "main", "bob", "--hand-over")
        stack.settle()
        stack.call("POST", "rooms/main/worktrees/bob/merge")
        assert (folder / "app.py").read_text() == numbered(20, line1="bob", line20="the user's edit")

        work(stack, "echo 1 > unmerged", "bob")
        stack.api.delete("/api/rooms/main/members/bob").raise_for_status()
        kept = stack.home / "state/worktrees/api/main/bob"
        assert (kept / "unmerged").exists()
        stack.cli("worktree", "discard", "main", "bob", "--yes")
        assert (kept.exists(), [w["name"] for w in stack.cli("worktree", "list", "main")]) == (
            False,
            ["سارا"],
        )
        assert "bob" not in git(folder, "branch")


@rule("undo", "merge", "worktree", "takeover")
def test_undo_merge_and_discard_wait_for_a_takeover_in_their_workspace(coded):
    with coded as stack:
        stack.call("POST", "rooms/main/members", project="api", handle="bob", worktree=True)
        turn = work(stack, "echo 1 > from-api")
        work(stack, "echo 1 > from-bob", "bob")
        merge, discard = "rooms/main/worktrees/bob/merge", "rooms/main/worktrees/bob/discard"

        stack.room("other", "api")
        stack.call("POST", "rooms/other/members/api/takeover", id="in the checkout")
        assert (undo(stack, turn)["waiting"], stack.call("POST", merge)["waiting"]) == (True, True)
        stack.api.delete("/api/rooms/other/members/api/takeover").raise_for_status()

        stack.call("POST", "rooms/main/members/bob/takeover", id="in the worktree")
        assert [stack.call("POST", route)["waiting"] for route in (discard, merge)] == [True, True]
        assert undo(stack, turn)["files"] == ["from-api"]
        stack.api.delete("/api/rooms/main/members/bob/takeover").raise_for_status()
        assert stack.call("POST", merge)["files"] == ["from-bob"]


@rule("worktree", "stop", "tasks-run")
def test_set_up_is_shown_failing_or_stopped_and_a_task_need_not_wait_for_the_checkout(coded):
    pid_file, hang = coded.folder / "set-up.pid", coded.gate("hang")
    set_up = f"if [ -e {hang} ]; then echo $$ > {pid_file}; sleep 600; fi; printf 'no %s' $STRIPE_KEY; exit 3"
    coded.config["projects"]["api"] |= {"worktree_setup": set_up, "tasks_in_worktrees": True}
    with coded as stack:
        stack.call("POST", "rooms/main/members", project="api", handle="bob", worktree=True)
        assert stack.ask("@bob go")["state"] == "done"
        assert "failed. The turn goes on without it.\nno [secret]\nexit code 3" in last_line(stack)
        assert "set-up command" in stack.runs()[-1]["prompt"]

        hang.touch()
        stack.say("@bob again")
        shell = psutil.Process(int(until(lambda: pid_file.exists() and pid_file.read_text())))
        stack.call("POST", "rooms/main/stop")
        assert (stack.settle()[-1]["state"], shell.is_running(), len(stack.runs())) == (
            "interrupted",
            False,
            1,
        )
        hang.unlink()

        gate = start_long_turn(stack, "true")
        stack.script({"when": "Write", "steps": [bash("echo 1 > from-task")]})
        for title in ("Write", "Only look"):
            stack.call("POST", "projects/api/tasks", title=title, assign=True)
        wrote, looked = stack.settle("tasks.api")
        assert (wrote["state"], looked["state"]) == ("done", "done")
        gate.touch()
        assert [each["name"] for each in stack.get("rooms/tasks.api/worktrees")] == [wrote["id"]]
        stack.cli("merge", "tasks.api", wrote["id"])
        assert (stack.project("api") / "from-task").exists()
        assert not list(stack.home.glob("state/worktrees/api/tasks.api/*"))


@rule("worktree", "merge", "fence", "secret-files")
def test_a_project_that_is_one_folder_of_its_repository_has_a_worktree_too(tmp_path):
    stack = Stack(tmp_path)
    top = repository(tmp_path / "code", {"api/app.py": "1\r\n", "web/page.html": "1\n"})
    write(top, {"api/settings.txt": f"KEY={SECRET}\n"})
    stack.config["projects"]["api"] |= {
        "secrets_file": str(top / "api/settings.txt"),
        "worktree_files": ["*.txt"],
    }
    with stack:
        stack.call("PATCH", "rooms/main/members/api", worktree=True)
        stack.script({"steps": [bash(r"printf '2\033[2J\r\n' > app.py; git commit -qam Two")]})
        assert "read them with `otagh diff" in stack.run("say", "main", "@api go", "--wait").stderr
        diff = [*OTAGH, "worktree", "diff", "main", "api"]
        assert subprocess.check_output(diff, env=stack.env).endswith(b"-1\r\n+2\\x1b[2J\r\n")

        read = {"tool": "mcp__room__read", "input": {"path": "settings.txt"}}
        stack.script(
            {"handle": "web", "steps": [{"say": "@api look"}]}, {"steps": [read, {"recall": "result"}]}
        )
        stack.ask("@web ask")
        assert "it may hold secrets" in stack.messages(kind="terminal")[-1]["text"]
        assert stack.call("POST", "rooms/main/worktrees/api/merge")["files"] == ["api/app.py"]
    assert git(top, "log", "-1", "--format=%s") == "Two"


@rule("turn-diff", "own-chain")
def test_a_turn_that_the_engine_begins_by_itself_has_its_diff(stack):
    wake = {"tool": "ScheduleWakeup", "input": {"delaySeconds": 0.2, "prompt": "awake"}}
    steps = [{"wait": str(stack.gate("model"))}, bash("echo 1 > later"), {"say": "Done."}]
    stack.script({"when": "awake", "steps": steps}, {"steps": [wake, {"say": "Later."}]})
    stack.say("@api do it later")
    until(lambda: len(stack.turns()) == 2 and list(stack.home.glob("state/runner/checkpoints/*/open-*")))
    stack.gate("model").touch()
    assert undo(stack, stack.settle()[-1])["files"] == ["later"]


@rule("worktree", "consultative", "git-history")
def test_claude_code_works_in_a_worktree_in_both_modes(claude_stack):
    stack = claude_stack
    repository(stack.project("api"), {"CLAUDE.md": "Answer in haiku.\n"})
    stack.call("PATCH", "rooms/main/members/api", worktree=True)
    folder = Path(stack.home, "state/worktrees/api/main/api").resolve()
    note = {"file_path": str(folder / "note.txt")}
    stack.script(
        {
            "steps": [
                {"tool": "Write", "input": {**note, "content": "port 8044\n"}},
                bash("git add -A; git commit -qm Note"),
            ]
        }
    )
    assert [each["subject"] for each in stack.ask("@api write")["changes"]["commits"]] == ["Note"]

    looks = [{"tool": "Read", "input": note}, {"tool": "mcp__room__git_log", "input": {"path": "note.txt"}}]
    stack.script(
        {"handle": "web", "steps": [{"say": "@api which port?"}]}, {"steps": [*looks, {"say": "ok"}]}
    )
    turn = stack.ask("@web ask")
    assert (turn["member"], turn["mode"], turn["state"]) == ("api", "consultative", "done")
    read, log = stack.model.requests[-1].results[-2:]
    assert ("port 8044" in read, "Note" in log, set(contents(stack.project("api")))) == (
        True,
        True,
        {"CLAUDE.md"},
    )

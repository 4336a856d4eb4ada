"""What is deleted is gone from every byte of the coordinator's home and of a runner's."""

import json
import signal
import sqlite3
import uuid
from contextlib import closing

import httpx
import pytest

from tests.ops.machines import Machine
from tests.panel.scene import proposal, run_request, tool
from tests.support.events import events
from tests.support.stack import Stack, until
from tests.support.traces import traces, traces_in_a_new_backup

pytestmark = pytest.mark.rule("deleted")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("deleting"), projects=("api", "web", "doomed")) as running:
        yield running


def upload(stack, room, name, content):
    return stack.api.post(f"/api/rooms/{room}/files", params={"name": name}, content=content).json()["id"]


def wait_until_gone(word, *folders):
    until(lambda: not traces(word, *folders))


def landed(stack, room):
    return list((stack.home / "state" / "room-files" / room).glob("*"))


def scratch(stack, room):
    return list((stack.home / "state" / "runner" / "sessions" / room).glob("*/*"))


def test_a_pasted_password_its_file_and_its_echo_leave_no_byte_behind(stack):
    word, room = "zqpastedword", stack.room("pasted", "api", "web")["name"]
    stack.script({"when": word, "steps": [tool("Bash", command=f"echo {word}"), {"say": f"I see {word}"}]})
    file = upload(stack, room, f"{word}.txt", word.encode())
    seq = stack.say(f"@api the password is {word} " + "and more " * 2000, room, files=[file], key="once")[
        "seq"
    ]
    (turn,) = stack.settle(room)
    stack.say("a reply, which quotes it", room, reply_to=seq)
    assert len(stack.get(f"rooms/{room}/search", q=word)) == 2
    holders = {path.name for path in traces(word, stack.home)}
    assert {file, f"{seq}-{file}", "otagh.db-wal", "journal.db-wal"} <= holders

    refused = stack.run("delete", room, seq, input="n\n")
    assert (refused.returncode, word in refused.stderr) == (1, True)
    done = stack.run("delete", room, seq, input="y\n")
    assert done.stdout.splitlines()[1:] == [
        f"@api had read it. To erase its memory: otagh member reset {room} api"
    ]
    assert stack.cli("delete", room, turn["reply"], "--yes")["readers"] == ["api"]
    assert stack.say(f"@api the password is {word}", room, key="once")["seq"] == seq  # a client's late retry
    assert stack.messages(room)[0]["text"] == "This message was deleted by owner."
    assert stack.get(f"rooms/{room}/search", q=word) == []
    assert [hit["seq"] for hit in stack.get(f"rooms/{room}/search", q="quotes")] == [turn["reply"] + 1]
    assert word not in stack.run("export", room).stdout
    assert stack.api.get(f"/api/rooms/{room}/files/{file}").status_code == 404
    assert traces_in_a_new_backup(word, stack) == []
    until(lambda: [path.suffix for path in traces(word, stack.home)] == [".jsonl"])  # the engine's memory

    stack.cli("member", "reset", room, "api")
    wait_until_gone(word, stack.home)
    stack.ask("@web what did I miss?", room)
    assert "This message was deleted" in stack.runs()[-1]["prompt"]


def test_a_member_that_looked_a_message_up_is_offered_a_fresh_start(stack):
    room = stack.room("looked", "api")["name"]
    first, second = (stack.say(text, room)["seq"] for text in ("an old password", "a newer password"))
    stack.call("POST", f"rooms/{room}/members", project="web")
    stack.script({"steps": [tool("mcp__room__history", query="newer"), {"recall": "result"}]})
    stack.ask("@web look it up", room)
    assert "a newer password" in stack.messages(room, "terminal")[-1]["text"]
    readers = [stack.call("DELETE", f"rooms/{room}/messages/{seq}")["readers"] for seq in (first, second)]
    assert readers == [[], ["web"]]


def test_people_delete_only_their_own_and_a_waiting_call_does_not_run(stack):
    room = stack.room("own", "api")["name"]
    staff = stack.staff("writer", rooms=[room])
    stack.script({"when": "hold", "steps": [{"wait": str(stack.gate("own"))}]})
    owners = stack.say("@api hold", room)["seq"]
    until(lambda: stack.turns(room)[0]["state"] == "running")
    theirs = staff.post(f"/api/rooms/{room}/messages", json={"text": "@api drop the table"}).json()
    assert staff.delete(f"/api/rooms/{room}/messages/{owners}").status_code == 403
    with events(staff, room) as stream:
        next(stream)
        assert staff.delete(f"/api/rooms/{room}/messages/{theirs['seq']}").json()["readers"] == []
        update = next(content for name, _, content in stream if name == "update")
    assert [message["text"] for message in update["rewritten"]] == ["This message was deleted by writer."]
    with events(staff, room, since=stack.say("later", room)["cursor"]) as stream:
        assert not any("rewritten" in content for _, _, content in [next(stream), next(stream)])
    with events(staff, room, since=theirs["cursor"]) as stream:
        assert next(content for _, _, content in stream if "rewritten" in content)
    stack.gate("own").touch()
    assert [turn["state"] for turn in stack.settle(room)] == ["done", "cancelled"]
    for missing in ("999", "x", "9" * 30):
        assert stack.api.delete(f"/api/rooms/{room}/messages/{missing}").status_code == 404


def test_a_card_takes_its_copies_and_its_task_with_it(stack):
    word, room = "zqcardword", stack.room("carded", "api")["name"]
    filing = [run_request(f"run {word}", f"for {word}"), proposal(f"do {word}", f"about {word}")]
    stack.script({"when": "file them", "steps": filing})
    reply = stack.ask("@api file them", room)["reply"]
    stack.script()
    request, proposed = stack.get(f"rooms/{room}/cards")
    stack.cli("go", request["id"])
    stack.settle(room)
    assert stack.panel().post(f"/api/cards/{proposed['id']}/decision", json={"choice": "assign"}).is_success
    until(lambda: [task["state"] for task in stack.get("projects/api/tasks")] == ["done"])

    for seq in [reply, *(message["seq"] for message in stack.messages(room) if message["card"])]:
        stack.call("DELETE", f"rooms/{room}/messages/{seq}")
    stack.cli("member", "reset", room, "api")
    wait_until_gone(word, stack.home)
    assert stack.get("projects/api/tasks") == []


def test_one_file_goes_from_an_offline_runner_on_its_return_and_its_message_stays(stack):
    word, room = "zqfileword", stack.room("filed", "api")["name"]
    files = [upload(stack, room, "secret.txt", word.encode()), upload(stack, room, "kept.txt", b"kept")]
    stack.ask("@api two attachments", room, files=files)
    stack.end("runner", signal.SIGKILL)
    until(lambda: not stack.online())
    assert stack.cli("delete", room, 1, "--file", "secret.txt", "--yes")["offline_runners"] == ["local"]
    assert [path.parent.name for path in traces(word, stack.home)] == [room]
    stack.start_runner()
    wait_until_gone(word, stack.home)
    assert [path.read_bytes() for path in landed(stack, room)] == [b"kept"]
    (found,) = stack.get(f"rooms/{room}/search", q="attachments")
    assert [file["name"] for file in found["files"]] == ["kept.txt"]

    stack.call("DELETE", f"rooms/{room}/files/{upload(stack, room, 'unsent.txt', word.encode())}")
    assert traces(word, stack.home) == []


def test_a_room_is_deleted_in_mid_work_and_its_namesake_inherits_nothing(stack):
    word, room = "zqroomword", stack.room("twice", "api", "web", topic="zqroomword")["name"]
    steps = [run_request(word), {"say": word}, {"wait": str(stack.gate("never"))}]
    stack.script({"when": word, "steps": steps})
    stack.say(f"@api {word}", room, files=[upload(stack, room, "a.txt", word.encode())], key="first")
    upload(stack, room, "unsent.txt", word.encode())
    until(lambda: stack.get(f"rooms/{room}/cards"))
    stack.say(f"@api {word} again", room)
    assert stack.get(f"rooms/{room}/search", q=word)
    cursor = stack.get(f"rooms/{room}")["cursor"]
    with events(stack.api, room) as stream:
        next(stream)
        assert stack.run("room", "delete", room, input="").returncode == 1
        stack.cli("room", "delete", room, "--yes")
        assert list(stream)[-1][0] == "gone"
    wait_until_gone(word, stack.home)
    until(lambda: not list(stack.home.glob(f"state/**/{room}")))

    stack.script()
    stack.room(room, "api")
    assert [stack.get(f"rooms/{room}/{part}") for part in ("messages", "turns", "cards", "usage")] == [[]] * 4
    turn = stack.ask("@api hello", room, key="first")
    assert (turn["state"], turn["mode"], turn["chain"]) == ("done", "authorised", f"{room}/1")
    assert [hit["seq"] for hit in stack.get(f"rooms/{room}/search", q="hello")] == [1]
    with events(stack.api, room, since=cursor) as stream:
        assert next(stream)[0] == "reset"
    assert "Traceback" not in stack.log_of("coordinator") + stack.log_of("runner")


@pytest.mark.rule("files-land")
def test_an_archived_room_is_pruned_and_gets_its_files_and_memory_back(stack):
    room = stack.room("shelved", "api", "web")["name"]
    stack.script()
    stack.ask("@api @web look", room, files=[upload(stack, room, "a.txt", b"text")])
    (file,) = landed(stack, room)
    stack.cli("member", "remove", room, "web")
    stack.cli("room", "archive", room)
    until(lambda: not landed(stack, room) and [path.suffix for path in scratch(stack, room)] == [".jsonl"])

    stack.cli("room", "archive", room, "--undo")
    assert stack.ask("@api again", room)["state"] == "done"
    assert file.read_bytes() == b"text"
    assert not any("no longer has the session" in message["text"] for message in stack.messages(room))


def test_a_direct_chat_and_a_running_task_can_each_be_deleted(stack):
    word = "zqchatword"
    stack.script({"when": "hold", "steps": [{"say": word}, {"wait": str(stack.gate("never"))}]})
    stack.ask(word, "chat.web")
    stack.call("POST", "projects/web/tasks", title=f"hold {word}", assign=True)
    until(lambda: word in stack.runs()[-1]["prompt"] and "hold" in stack.runs()[-1]["prompt"])
    stack.cli("room", "delete", "chat.web", "--yes")
    stack.cli("delete", "tasks.web", 1, "--yes")
    assert [turn["state"] for turn in stack.settle("tasks.web")] == ["interrupted"]
    wait_until_gone(word, stack.home)
    assert stack.ask("hello again", "chat.web")["chain"] == "chat.web/1"


def test_a_project_goes_with_its_chat_tasks_members_and_grants(stack):
    word, room = "zqprojectword", stack.room("mixed", "api", "doomed")["name"]
    stack.script({"when": "hold", "steps": [{"wait": str(stack.gate("never"))}]})
    stack.staff("granted", rooms=[])
    stack.call("PUT", f"projects/doomed/secrets/{word}", value="a value")
    stack.ask(word, "chat.doomed")
    stack.call("POST", "projects/doomed/tasks", title=word, assign=True)
    stack.settle("tasks.doomed")
    stack.call("PATCH", "rooms/main", archived=True)
    stack.say("@doomed hold", room)
    until(lambda: stack.turns(room)[0]["state"] == "running")

    stack.cli("project", "delete", "doomed", "--yes")
    wait_until_gone(word, stack.home)
    until(lambda: stack.get("runners")[0]["offers"] == ["api", "web"])
    until(lambda: "doomed" not in json.dumps(stack.sessions()))
    assert stack.project("doomed").is_dir()
    assert [project["name"] for project in stack.get("projects")] == ["api", "web"]
    assert not any("doomed" in person["projects"] for person in stack.get("staff"))
    assert "doomed" not in json.dumps([each["members"] for each in stack.get("rooms")])
    stack.script()
    assert stack.ask("@api still there?", room)["state"] == "done"

    stack.cli("project", "add", "doomed", stack.project("doomed"))
    assert stack.get("projects/doomed/secrets") == stack.messages("chat.doomed") == []
    assert "Traceback" not in stack.log_of("coordinator") + stack.log_of("runner")


def test_a_deleted_runner_erases_what_it_holds_on_its_return_and_its_project_stays(stack):
    word, far = "zqrunnerword", Machine(stack.folder, "far")
    try:
        far.join(stack.cli("runner", "invite", "far")["token"], "shop")
        far.start("runner")
        until(lambda: "shop" in [project["name"] for project in stack.get("projects")])
        room = stack.room("remote", "shop")["name"]
        stack.script({"steps": [{"say": word}]})
        stack.ask(f"@shop {word}", room, files=[upload(stack, room, "a.txt", word.encode())])
        far.close()
        assert len(traces(word, far.home)) == 3  # the landed file, the engine's memory and the journal

        assert "own home" in stack.run("runner", "delete", "local", "--yes").stderr
        stack.cli("runner", "delete", "far", "--yes")
        assert [runner["name"] for runner in stack.get("runners")] == ["local"]
        assert {project["name"]: project["runner"] for project in stack.get("projects")}["shop"] is None
        assert "has been deleted" in far.run("runner").stderr
        assert traces(word, far.home) == []
        assert stack.messages(room, "terminal")[0]["text"] == word
    finally:
        far.close()


def test_a_scrub_waits_for_a_reader_and_is_finished_after_a_crash(stack):
    word, room = "zqcrashword", stack.room("crashed", "api")["name"]
    stack.say(word, room)
    stack.get(f"rooms/{room}/search", q=word)
    with closing(sqlite3.connect(stack.home / "otagh.db")) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT count(*) FROM messages").fetchall()
        with pytest.raises(httpx.ReadTimeout):
            stack.api.delete(f"/api/rooms/{room}/messages/1", timeout=0.5)
        until(lambda: word not in stack.messages(room)[0]["text"])
        stack.say("the room goes on meanwhile", room)
        stack.end("coordinator", signal.SIGKILL)
        assert traces(word, stack.home)
        stack.start_coordinator()
    wait_until_gone(word, stack.home)


def test_claude_codes_transcripts_go_with_a_fresh_start_and_with_the_room(claude_stack):
    stack, user = claude_stack, claude_stack.folder / "user"
    for word, member in (("zqfreshword", "api"), ("zqdoomedword", "web")):
        stack.script({"steps": [tool("Bash", command=f"echo {word}"), {"say": "done"}]})
        assert stack.ask(f"@{member} go")["state"] == "done"
        until(lambda word=word: traces(word, user))
    (transcript,) = [path for path in traces("zqfreshword", user) if path.suffix == ".jsonl"]
    (own := transcript.with_name(f"{uuid.uuid4()}.jsonl")).write_text("the user's own session")

    stack.cli("member", "reset", "main", "api")
    wait_until_gone("zqfreshword", user)
    assert traces("zqdoomedword", user)
    stack.cli("room", "delete", "main", "--yes")
    wait_until_gone("zqdoomedword", user, stack.home)
    assert own.exists()

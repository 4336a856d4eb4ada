import asyncio
import signal
import sys

import pytest
from textual.widgets import Static

from otagh.inspection import look, tree
from otagh.top import Confirm, Top
from tests.ops.machines import refused, stuck_room, stuck_session
from tests.support.stack import until


def test_the_tree_shows_every_host_and_a_sessions_whole_process_tree(stack):
    stack.call("POST", "rooms", name="کار", members=[{"project": "api", "handle": "پشتیبانی"}])
    hog = f"data = b'x' * (80 << 20); open({str(stack.gate('fed'))!r}, 'w')\nwhile True: pass"
    (stack.folder / "hog.py").write_text(hog)
    orphan = f"(setsid {sys.executable} -I {stack.folder}/hog.py >/dev/null 2>&1 &)"
    steps = [{"tool": "Bash", "input": {"command": orphan}}, {"wait": str(stack.gate("go"))}]
    stack.script({"when": "work", "steps": steps})
    stack.ask("@web hello")
    stack.say("@پشتیبانی work", "کار")
    until(stack.gate("fed").exists)

    until(lambda: stack.get("actors", name="كار/پشتيباني")[0]["cpu"] > 0)  # in Arabic spelling
    [busy], [idle] = stack.cli("actors", "show", "کار/@پشتیبانی"), stack.cli("actors", "show", "main/WEB")
    assert busy["memory"] > idle["memory"] + (60 << 20)
    assert (busy["pid"], busy["mode"], busy["closes_in"]) == (stack.runs()[-1]["pid"], "authorised", None)
    assert any(entry.endswith(" Start") for entry in busy["recent"])
    assert 0 < idle["closes_in"] <= 900

    lines = [" ".join(line.split()) for line in stack.run("actors").stdout.splitlines()]
    beginnings = [
        "runner local online 2 of 6 places",
        "├─ session کار/پشتیبانی busy",
        "└─ session main/web idle 0",
        "coordinator",
        "├─ room کار active",
        "│ └─ chain کار/1 running 0",
    ]
    assert [line[: len(start)] for line, start in zip(lines[1:7], beginnings, strict=True)] == beginnings
    assert "closes in 14m" in lines[3]
    assert "no live actor" in refused(stack.run("actors", "show", "main/db"))
    assert "only the owner" in stack.staff("sara").get("/api/actors").text


def test_columns_line_up_whatever_the_script():
    rooms = ("می\u200cشود", "交给", "plain")
    row = {"kind": "room", "host": "coordinator", "state": "quiet", "mailbox": 0, "oldest": 0, "restarts": 0}
    _, lines = tree([row | {"name": name} for name in rooms])
    assert [line.index("quiet") for _, line in lines[1:]] == [15, 16, 13]


def test_a_stuck_actor_shows_where_even_with_the_coordinator_down(idle):
    with idle as stack:
        with stuck_room(stack):
            done = stack.run("actors", "show", "main")
            assert "in commit" in done.stdout
            assert "runs, but does not answer" in done.stderr
        with stuck_session(stack):
            assert [actor["state"] for actor in stack.get("actors", name="local")] == ["not answering"]
            stack.end("coordinator", signal.SIGKILL)
            done = stack.run("actors")
            assert "only this machine's runner" in done.stderr
            assert done.stdout.splitlines()[1].split()[:3] == ["runner", "local", "online"]
            [session] = stack.cli("actors", "--local", "show", "main/api")
            assert session["name"].startswith("main/")
            assert session["oldest"] > 0
            assert any("read_text" in frame for frame in session["stack"])
        stack.end("runner")
        assert "no answer from the coordinator" in refused(stack.run("actors"))


def test_a_runner_that_is_frozen_or_gone_is_shown_so(stack):
    stack.processes["runner"].send_signal(signal.SIGSTOP)
    assert [actor["state"] for actor in stack.get("actors", name="local")] == ["not answering"]
    stack.end("runner", signal.SIGKILL)
    until(lambda: [actor["state"] for actor in stack.get("actors", name="local")] == ["offline"])


@pytest.mark.rule("nothing-silent")
def test_why_tells_who_called_and_each_wait(stack):
    stack.call("PATCH", "rooms/main", depth_cap=1)
    stack.script({"handle": "api", "steps": [{"say": "@web look"}]})
    stack.ask("@api ask web")
    first, held = stack.turns()
    assert "unless that changes" in stack.run("why", held["id"]).stdout
    stack.call("POST", "rooms/main/continue")
    stack.settle()
    lines = stack.run("why", held["id"]).stdout.splitlines()
    assert lines[:3] == [
        f"Turn {held['id']} of @web in main: done",
        "Mode: consultative, by rule consultative",
        "Chain: main/1, at depth 2",
    ]
    story = [line.split()[2:] for line in lines[5:-2]]
    assert " ".join(story[0]) == f"called by @api in #2, from turn {first['id']}"
    assert [(step[0], step[2]) for step in story[1:-1]] == [
        ("held", "depth-cap"),
        ("queued", "continue"),
        ("running", "consultative"),
    ]
    assert lines[-1].startswith("Waited ")
    assert "in the name of owner" in stack.run("why", first["id"]).stdout
    assert "no turn" in refused(stack.run("why", "nothing"))


@pytest.mark.rule("stop")
def test_top_filters_looks_inside_and_stops_one_member(stack, monkeypatch):
    monkeypatch.setenv("OTAGH_HOME", str(stack.home))
    for name in ("OTAGH_TOKEN", "OTAGH_TURN"):
        monkeypatch.delenv(name, raising=False)
    stack.script({"steps": [{"wait": str(stack.gate("never"))}]})
    stack.say("@api @web work")
    until(lambda: len(stack.runs()) == 2)

    def states():
        return {turn["member"]: turn["state"] for turn in stack.turns()}

    async def drive():
        top = Top(look(), local=False)
        async with top.run_test(size=(120, 30)) as pilot:
            await pilot.press("slash", *"n/web", "enter", "down", "enter")
            await asyncio.to_thread(until, lambda: "Recent" in str(top.screen.query_one(Static).content))
            assert str(top.screen.query_one(Static).content).startswith("session main/web, on local")
            await pilot.press("escape", "s")
            assert isinstance(top.screen, Confirm)
            await pilot.press("n")
            assert states() == {"api": "running", "web": "running"}
            await pilot.press("s", "y")
            await asyncio.to_thread(until, lambda: states() == {"api": "running", "web": "interrupted"})

    asyncio.run(drive())
    assert "needs a terminal" in refused(stack.run("top", input=""))

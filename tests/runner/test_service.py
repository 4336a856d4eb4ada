"""The daemon as a process, with a real link and the scripted engine."""

import signal

import pytest

from protocol import frames
from protocol.frames import CHUNK, Began, Ended, Fetch, Progress, Stop, Stopped
from runner.engines import ABILITIES
from tests.support import hub
from tests.support.hub import PATIENCE, Rig, all_gone, until

rule = pytest.mark.rule
FOREVER = {"wait": "/nonexistent"}
RESULT = {"recall": "result"}


def bash(command, **more):
    return {"tool": "Bash", "input": {"command": command, **more}}


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    rig.close()


@rule("own-session", "mode-switch", "idle-close", "memory-lost")
def test_a_session_keeps_its_memory_through_processes(rig):
    hello = rig.boot()
    assert [project.name for project in hello.offer.projects] == ["api", "web"]
    first = rig.turn({"say": "سلام"})
    assert (first.outcome, first.text) == ("done", "سلام")
    assert first.run in rig.turn({"recall": "prompts"}, mode="consultative", resume=True).text

    rig.hub.send(frames.Inspect("look"))
    itself, actor = rig.hub.expect(frames.Inspection).actors
    assert itself.kind == "runner"
    assert (actor.kind, actor.name) == ("session", f"main/{first.session}")
    assert actor.details.items() >= {"handle": "api", "pid": rig.witnessed[-1]["pid"]}.items()

    rig.configure(room_idle_seconds=0.05)
    rig.process.send_signal(signal.SIGHUP)
    until(lambda: not rig.descendants)
    assert first.run in rig.turn({"recall": "prompts"}, resume=True).text
    assert len({run["pid"] for run in rig.witnessed}) == 3

    lost = rig.turn(member="web", resume=True)
    assert (lost.outcome, lost.rule, lost.reached) == ("refused", "memory-lost", False)


@rule("once")
def test_turns_outlast_the_coordinator(rig):
    rig.boot()
    start = rig.ask({"say": "begun"}, {"wait": str(rig.folder / "go")}, bash("touch finished"))
    rig.hub.expect(Progress)
    rig.hub.restart()
    assert rig.hub.expect(Began).run == start.run
    assert rig.hub.expect(Progress, offset=0).text == "begun"

    rig.hub.restart(lambda: ((rig.folder / "go").touch(), until((rig.folder / "api" / "finished").exists)))
    ended = rig.ended(start)
    rig.hub.restart()
    assert rig.ended(start) == ended  # it was not acknowledged

    rig.hub.send(frames.Ack(start.run))
    rig.turn()
    rig.hub.restart()
    rig.hub.expect(frames.Status)
    assert not rig.hub.heard(Ended, run=start.run)
    rig.hub.send(start)
    assert rig.ended(start) == ended
    assert [run["prompt"] for run in rig.witnessed].count(start.prompt) == 1


@rule("no-rerun", "no-orphans")
def test_a_killed_runner_leaves_no_process_and_runs_nothing_twice(rig):
    before = rig.boot()
    start = rig.ask(bash("sleep 600", run_in_background=True), {"say": "half"}, FOREVER)
    until(lambda: any(progress.text for progress in rig.hub.heard(Progress)))
    family = rig.descendants
    assert len(family) >= 3
    rig.process.kill()
    rig.process.wait()
    until(lambda: all_gone(family))

    after = rig.boot()
    assert (after.journal, after.process == before.process) == (before.journal, False)
    ended = rig.ended(start)
    assert (ended.outcome, ended.rule, ended.text) == ("failed", "no-rerun", "half")
    assert ended.activity == ["Bash sleep 600"]
    rig.hub.send(start)
    assert rig.turn(resume=True).outcome == "done"
    assert len(rig.witnessed) == 2


@rule("no-orphans", "no-rerun")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_closes_every_session(rig, number):
    rig.boot()
    rig.turn(bash("sleep 600", run_in_background=True), member="web")
    start = rig.ask({"say": "half"}, FOREVER)
    rig.hub.expect(Progress, text="half")
    family = rig.descendants
    rig.process.send_signal(number)
    assert rig.process.wait(PATIENCE) == 0
    assert all_gone(family)
    ended = rig.ended(start)
    assert (ended.outcome, ended.text) == ("failed", "half")
    assert "shut down" in ended.reason


@rule("stop", "after-stop")
def test_a_stop_in_the_welcome_ends_even_a_stubborn_engine(rig):
    rig.boot()
    start = rig.ask({"say": "half"}, {"misbehave": "stubborn"})
    rig.hub.expect(Progress)
    family = rig.descendants
    rig.hub.welcome = frames.Welcome([Stop("main", start.session, 1, [start.run])])
    rig.hub.restart()
    following = rig.ask({"say": "next"}, epoch=1, resume=True)
    stopped = rig.hub.expect(Stopped, epoch=1)
    assert all_gone(family)
    ended = rig.ended(start)
    assert (ended.outcome, ended.text) == ("interrupted", "half")
    assert rig.hub.frames.index(ended) < rig.hub.frames.index(stopped)
    assert rig.ended(following).text == "next"


@rule("project-secrets", "turn-credential")
def test_only_authorised_work_has_secrets_and_no_frame_or_file_does(rig):
    rig.secrets.write_text("FILED=filed-$HOME-value\n")
    rig.boot(OTAGH_TOKEN="a-person's", NOTIFY_SOCKET="@none", WATCHDOG_USEC="1", ORDINARY="kept")
    panel = {"secrets": {"PANEL": "panel-value"}}

    def environment():
        return next(p for p in rig.descendants if p.pid == rig.witnessed[-1]["pid"]).environ()

    assert rig.turn(bash('echo "$FILED" $PANEL'), RESULT, **panel).text == "[secret] [secret]"
    env = environment()
    ours = {"FILED": "filed-$HOME-value", "OTAGH_TURN": "1", "OTAGH_HANDLE": "api", "OTAGH_ROOM": "main"}
    assert env.items() >= (ours | {"ORDINARY": "kept"}).items()
    assert not env.keys() & {"OTAGH_TOKEN", "NOTIFY_SOCKET", "WATCHDOG_USEC"}

    rig.secrets.write_text("FILED=rotated-value\n")
    rig.turn(resume=True, **panel)
    assert environment()["FILED"] == "rotated-value"

    read = {"tool": "Read", "input": {"file_path": str(rig.secrets)}}
    recited = {"say": "filed-$HOME-value rotated-value panel-value"}
    ended = rig.turn(recited, read, mode="consultative", resume=True, **panel)
    assert ended.text == "[secret] [secret] [secret]"
    assert not environment().keys() & {"FILED", "PANEL"}

    rig.secrets.write_text("A=1\n\nFILED='unclosed-value\n")
    ended = rig.turn(resume=True)
    assert (ended.outcome, "line 3" in ended.reason) == ("failed", True)
    kept = [path.read_bytes() for path in [rig.log, *rig.home.root.rglob("*")] if path.is_file()]
    assert not any(b"-value" in data for data in [*kept, repr(rig.hub.frames).encode()])


@rule("quota-brake")
def test_a_quota_names_the_projects_that_share_the_account(rig):
    rig.secrets.write_text("CLAUDE_CODE_OAUTH_TOKEN=another-account\n")
    rig.configure(projects=rig.config["projects"] | {"docs": {"path": str(rig.folder / "web")}})
    rig.boot()
    rig.turn({"quota": 0.9}, member="web", project="web")
    rig.turn({"quota": 0.2})
    rig.hub.restart()
    assert rig.hub.expect(frames.Quota, used=0.9).projects == ["web", "docs"]
    assert rig.hub.expect(frames.Quota, used=0.2).projects == ["api"]


@rule("files-land")
def test_a_file_lands_once_across_a_lost_link_before_either_turn(rig):
    rig.boot()
    data = b"".join(b"%07d\n" % n for n in range(CHUNK)) + b"end"
    file = rig.hub.offer_file("f1", data, name="../../x.pdf")
    path = rig.home.room_files / "main" / "12-f1.pdf"
    rig.hub.serves = lambda fetch: fetch.offset < 2 * CHUNK
    starts = [rig.ask(bash(f"wc -c < {path}"), RESULT, member=name, files=[file]) for name in "ab"]
    rig.hub.expect(Fetch, offset=5 * CHUNK)
    assert not path.exists()
    assert not rig.witnessed

    rig.hub.restart(lambda: setattr(rig.hub, "serves", lambda fetch: True))
    assert [rig.ended(start).text for start in starts] == [str(len(data))] * 2
    assert path.read_bytes() == data
    assert rig.witnessed[0]["prompt"].startswith(f'[File of #12, named "../../x.pdf": {path}]\n')
    read = {"tool": "Read", "input": {"file_path": str(path)}}
    assert rig.turn(read, member="c", mode="consultative", files=[file]).outcome == "done"
    assert [fetch.offset // CHUNK for fetch in rig.hub.heard(Fetch)] == list(range(2, 9))


@rule("nothing-silent", "needs-runner")
def test_a_turn_that_this_runner_cannot_take_says_why(rig):
    del rig.config["chat_command"]
    rig.configure()
    assert not rig.boot().offer.chats
    (rig.folder / "web").rmdir()
    for changes, cause in [
        ({"project": "other"}, "no project other"),
        ({"kind": "chat"}, "no chat_command"),
        ({"project": "web"}, "there is no folder"),
        ({"room": "../.."}, "cannot be names"),
        ({"session": "a/b"}, "cannot be names"),
    ]:
        ended = rig.turn(**changes)
        assert (ended.outcome, ended.reached) == ("failed", False)
        assert cause in ended.reason


def test_a_reload_keeps_sessions_and_a_bad_one_keeps_the_config(rig):
    rig.boot()
    rig.turn()
    rig.home.runner_config.write_text("max_room_session = 1")
    rig.process.send_signal(signal.SIGHUP)
    until(lambda: "did you mean max_room_sessions" in rig.log.read_text())
    rig.configure(projects=rig.config["projects"] | {"فروش": {"path": "../web"}})
    rig.process.send_signal(signal.SIGHUP)
    assert rig.hub.expect(frames.Offer).projects[-1] == frames.Offered(
        "فروش", str(rig.folder / "web"), "claude", list(ABILITIES)
    )
    rig.turn(resume=True)
    assert len({run["pid"] for run in rig.witnessed}) == 1


def test_a_second_runner_and_a_rejected_one_say_why_and_exit(rig):
    rig.boot()
    assert rig.spawn().wait(PATIENCE) == 1
    assert f"already running on {rig.home.root} (pid {rig.process.pid})" in rig.log.read_text()
    rig.turn()
    family = rig.descendants
    rig.hub.send(frames.Rejected("this runner was revoked"))
    assert rig.process.wait(PATIENCE) == 1
    assert rig.log.read_text().endswith("this runner was revoked\n")
    assert all_gone(family)


def test_a_runner_waits_to_be_enrolled(rig):
    rig.home.identity.unlink()
    rig.process = rig.spawn()
    until((rig.home.state / "runner.lock").exists)
    rig.hub.identity.save(rig.home)
    assert rig.hub.expect(frames.Hello).version == frames.VERSION


@rule("stop", "idle-close")
@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_wall_clock_that_keeps_jumping_moves_no_timer_of_a_session(rig, monkeypatch, jump):
    jumping = f"import itertools, time; time.time = itertools.count(time.time(), {jump}).__next__"
    monkeypatch.setattr(hub, "DAEMON", jumping + hub.DAEMON)
    rig.boot()
    rig.turn({"say": "one"})
    start = rig.ask({"say": "two"}, {"pause": 0.01}, {"say": "three"}, {"misbehave": "hang"}, resume=True)
    until(lambda: "three" in "".join(each.text for each in rig.hub.heard(Progress, run=start.run)))
    assert len({run["pid"] for run in rig.witnessed}) == 1
    rig.hub.send(Stop("main", start.session, 1))
    rig.hub.expect(Stopped)

"""A real runner's sweep, against a coordinator that is only its end of the link."""

from contextlib import closing

import pytest

from protocol import frames
from protocol.home import Home
from runner.engines.transcripts import Transcripts
from runner.journal import SCRUBBED_AT_ONCE, Journal
from tests.support.hub import Rig, until
from tests.support.traces import traces

pytestmark = pytest.mark.rule("deleted")


@pytest.fixture
def runner(tmp_path):
    rig = Rig(tmp_path)
    rig.boot()
    yield rig
    rig.close()


def test_a_sweep_closes_and_erases_a_live_session_and_discards_only_what_is_named(runner):
    hub, home, word = runner.hub, runner.home, "zqsweptword"
    files = [hub.offer_file("gone", word.encode()), hub.offer_file("kept", b"kept")]
    doomed = runner.turn({"say": word}, files=files)
    other = runner.turn({"say": "hello"}, member="web", project="web")
    outside = runner.folder / "outside"
    outside.touch()
    erase = [frames.Erase("session", doomed.session), frames.Erase("session", "*")]

    hub.send(frames.Sweep(erase))
    until(lambda: len(hub.heard(frames.Ended, run=doomed.run)) > 1)  # it waits for the acknowledgements
    assert not hub.heard(frames.Holdings)
    for ended in (doomed, other):
        hub.send(frames.Ack(ended.run))
    holdings = hub.expect(frames.Holdings)
    assert set(holdings.erased) == set(erase)
    assert holdings.rooms == [frames.Held("main", [other.session], ["12-gone.pdf", "12-kept.pdf"])]

    gone = frames.Held("main", [other.session], ["12-gone.pdf", "../../../../outside"])
    hub.send(frames.Discard([gone, frames.Held("../../..", [], ["outside"])], []))
    until(lambda: not traces(word, home.root))
    assert [path.name for path in (home.room_files / "main").iterdir()] == ["12-kept.pdf"]
    assert outside.exists()
    assert (home.sessions / "main" / other.session).is_dir()  # its engine is still alive

    hub.frames = []
    hub.send(frames.Check("main", doomed.session, doomed.run))
    again = hub.expect(frames.Ended, run=doomed.run)
    assert (again.outcome, again.text) == ("done", "")


@pytest.mark.rule("project-secrets")
def test_secrets_that_were_sent_for_another_folder_are_not_given(runner):
    steps = [{"tool": "Bash", "input": {"command": "echo ${#KEY} long"}}, {"recall": "result"}]
    for folder, length in ((runner.folder / "api", 12), (runner.folder / "earlier", 0)):
        ended = runner.turn(*steps, secrets={"KEY": "twelve chars"}, secrets_for=str(folder))
        assert f"{length} long" in ended.text


def test_a_transcript_is_found_after_a_restart_where_a_projects_secrets_had_moved_it(tmp_path):
    home, user = Home(tmp_path / "home"), {"HOME": str(tmp_path)}
    Transcripts(home, user).note(user | {"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")})
    folder = tmp_path / "moved" / "projects" / "-srv-api"
    folder.mkdir(parents=True)
    for name in ("ours", "the-users-own"):
        (folder / f"{name}.jsonl").touch()
    Transcripts(home, user).erase("ours", None)
    assert [path.stem for path in folder.iterdir()] == ["the-users-own"]


def test_a_long_journal_is_scrubbed_in_portions_before_the_sweep_is_answered(runner):
    runs = [f"run{number}" for number in range(2 * SCRUBBED_AT_ONCE + 1)]
    with closing(Journal(runner.home.runner_state / "journal.db")) as journal:
        for run in runs:
            journal.end(frames.Ended("main", "api", run, "done", True, "zqoldword"))
            journal.acknowledge(run)
    assert traces("zqoldword", runner.home.root)

    runner.hub.send(frames.Sweep())
    runner.hub.expect(frames.Holdings)
    assert not traces("zqoldword", runner.home.root)

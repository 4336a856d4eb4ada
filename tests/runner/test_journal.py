import sqlite3
import time
from contextlib import closing

import pytest

from protocol.errors import Refusal
from protocol.frames import Began, Ended, Own, Progress
from runner.journal import KEEP, Journal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.db"


def done(run):
    return Ended("main", "api", run, "done", True, "text")


@pytest.mark.rule("no-rerun", "once")
def test_what_is_open_or_unacknowledged_survives(path):
    own = Own("authorised", 2)
    with closing(Journal(path)) as first:
        first.begin(Began("main", "api", "open", own))
        first.note(Progress("main", "api", "open", 0, "one ", ["Read a"]))
        first.note(Progress("main", "api", "open", 4, "two"))
        first.end(done("sent"))
        first.end(done("heard"))
        first.acknowledge("heard")
        first.set_epoch("main", "api", 2)
    with closing(Journal(path)) as second:
        assert (second.id, second.epoch("main", "api")) == (first.id, 2)
        assert second.fail_open("died", ("main", "web")) == []
        (failed,) = second.fail_open("died")
        assert (failed.text, failed.activity, failed.own) == ("one two", ["Read a"], own)
        assert second.unacknowledged() == [done("sent"), failed]
        assert second.unacknowledged(older_than=5) == [done("sent")]
        assert second.outcome("heard") == done("heard")
        second.begin(Began("main", "api", "heard"))
        second.commit()
        assert "cannot write" in second.why_unrecorded("heard")
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.rule("no-rerun")
def test_the_runs_that_a_round_began_are_recorded_by_its_commit(path):
    with closing(Journal(path)) as journal, closing(sqlite3.connect(path)) as after_a_kill:
        runs = ["the-first-run", "the-second-run"]
        for run in runs:
            journal.begin(Began("main", run, run))
        assert all(map(journal.why_unrecorded, runs))
        journal.commit()
        assert not any(map(journal.why_unrecorded, runs))
        assert [run for (run,) in after_a_kill.execute("SELECT id FROM runs ORDER BY id")] == runs


def test_only_old_acknowledged_runs_are_pruned(path):
    with closing(Journal(path)) as journal:
        journal.end(done("sent"))
        journal.end(done("heard"))
        journal.acknowledge("heard")
        journal.prune(time.time() + KEEP - 60)
        assert journal.outcome("heard")
        journal.prune(time.time() + KEEP + 60)
    with closing(Journal(path)) as journal:
        assert (journal.outcome("sent"), journal.outcome("heard")) == (done("sent"), None)


def test_a_newer_or_damaged_journal_is_refused_untouched(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    for data, cause in (path.read_bytes(), "newer Otagh"), (b"rubbish" * 100, "not a database"):
        path.write_bytes(data)
        with pytest.raises(Refusal, match=cause):
            Journal(path)
        assert path.read_bytes() == data

"""The runner's journal on a disk that fills, and then has room again."""

import contextlib
import sqlite3
import time

import pytest

from protocol.frames import Began, Ended, Progress
from runner.journal import KEEP, Journal


@pytest.fixture
def journal(tmp_path):
    with contextlib.closing(Journal(tmp_path / "journal.db")) as opened:
        opened.begin(Began("main", "s", "run"))
        opened.note(Progress("main", "s", "run", 0, "It is "))
        opened.commit()
        yield opened


@contextlib.contextmanager
def unwritable(journal):
    journal._db.execute("PRAGMA query_only = ON")
    yield
    journal.commit()
    journal._db.execute("PRAGMA query_only = OFF")


@pytest.mark.rule("no-rerun")
def test_partial_text_is_never_joined_across_a_gap(journal):
    with unwritable(journal):
        journal.note(Progress("main", "s", "run", 6, "not "))
    journal.note(Progress("main", "s", "run", 10, "safe"))
    assert [ended.text for ended in journal.fail_open("the runner died")] == ["It is "]


def test_a_reply_that_could_not_be_written_still_goes_out_and_leaves_nothing_behind(journal, tmp_path):
    ended = Ended("main", "s", "run", "done", True, "It is done")
    with unwritable(journal):
        journal.end(ended)
    assert journal.unacknowledged() == [ended]
    journal.acknowledge("run")
    journal.prune(time.time() + KEEP + 1)
    with contextlib.closing(sqlite3.connect(tmp_path / "journal.db")) as database:
        assert database.execute("SELECT id FROM runs UNION SELECT run FROM progress").fetchall() == []


@pytest.mark.rule("no-rerun")
def test_a_reply_that_does_not_fit_fails_no_run_that_began_in_its_round(journal):
    (pages,) = journal._db.execute("PRAGMA page_count").fetchone()
    journal._db.execute(f"PRAGMA max_page_count = {pages}")
    journal.end(long := Ended("main", "s", "run", "done", True, "long " * 100_000))
    journal.begin(Began("main", "other", "next"))
    journal.commit()
    assert (journal.why_unrecorded("next"), journal.outcome("run")) == (None, long)
    assert journal._db.execute("SELECT id FROM runs WHERE ended IS NULL").fetchall() == [("run",), ("next",)]

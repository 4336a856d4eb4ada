import asyncio

import pytest

from coordinator import scrubber
from coordinator.files import Files
from coordinator.store import deleting


@pytest.mark.rule("deleted", "stop")
def test_a_large_database_is_written_anew_only_once_no_turn_is_running(rig, tmp_path, monkeypatch):
    for name, value in {"QUICK_TO_REBUILD": 0, "LOOK_FOR_REST": 0.001, "PATIENCE": 0.05}.items():
        monkeypatch.setattr(scrubber, name, value)
    rig.say("@api work")
    rig.database.transact(deleting.ask_for_scrub)

    async def scrub_twice():
        cleaner = scrubber.Scrubber(rig.store, Files(tmp_path / "files", rig.store))
        running = asyncio.create_task(cleaner.run())
        during_the_turn = await cleaner.scrub()
        rig.reply("api", "done")
        monkeypatch.setattr(scrubber, "PATIENCE", 30)
        after_it = await cleaner.scrub()
        running.cancel()
        return during_the_turn, after_it

    assert asyncio.run(scrub_twice()) == (False, True)

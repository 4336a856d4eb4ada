import hashlib

import pytest

from actors.actor import Address
from protocol.frames import Chunk, File
from runner.files import FILES, Downloads, Want
from tests.support.world import VirtualWorld


@pytest.mark.rule("files-land", "nothing-silent")
@pytest.mark.parametrize("failing", ["load", "_want", "_ask", "_hear_stored", "_answer"])
def test_a_turn_that_waits_for_a_file_hears_once_of_a_failure(tmp_path, monkeypatch, failing):
    world = VirtualWorld({"files": lambda world, at: Downloads(world, at, tmp_path, lambda _: None)})
    session, file = Address("session", "main/api"), File("f", 1, "a", "", 1, hashlib.sha256(b"x").hexdigest())

    def download():
        world.deliver(FILES, Want(session, "run", "main", [file]))
        world.deliver(FILES, Chunk("f", 0, b"x"))

    with monkeypatch.context() as patch:
        patch.setattr(Downloads, failing, lambda *_, **__: 1 / 0)
        with pytest.raises(RuntimeError):
            download()
    world.crash(FILES)
    (landed,) = [message for to, message in world.mail if to == session]
    assert (landed.run, "downloads failed" in landed.error) == ("run", True)

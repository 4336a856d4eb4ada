import hashlib

import pytest
from msgspec.structs import replace

from actors.actor import Address
from actors.session.ports import Landed
from protocol.frames import CHUNK, Chunk, File
from runner.files import FILES, PATIENCE, PAUSE, WINDOW, Downloads, FilesPort
from tests.support.world import VirtualWorld

pytestmark = pytest.mark.rule("files-land")

DATA = b"".join(b"%07d\n" % n for n in range(CHUNK))


def file_of(data, **changes):
    return replace(File("f1", 7, "notes", ".png", len(data), hashlib.sha256(data).hexdigest()), **changes)


class Desk(VirtualWorld):
    def __init__(self, root):
        self.root, self.fetches, self.landed = root, [], []
        super().__init__({"files": lambda world, at: Downloads(world, at, root, self.fetches.append)})

    def tell(self, to, message):
        super().tell(to, message) if to == FILES else self.landed.append(message)

    def want(self, *files, run="r"):
        FilesPort(self).fetch(Address("session", "main/api"), run, "main", list(files))
        self.run()

    def serve(self, data, size=CHUNK, times=1000):
        while self.fetches and (times := times - 1) >= 0:
            fetch = self.fetches.pop(0)
            self.tell(FILES, Chunk(fetch.file, fetch.offset, data[fetch.offset : fetch.offset + size]))
            self.run()

    @property
    def stored(self):
        return {str(p.relative_to(self.root)): p.read_bytes() for p in self.root.rglob("*") if p.is_file()}


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.mark.parametrize(("data", "size"), [(DATA, CHUNK), (DATA, 100_000), (b"", CHUNK)], ids=range(3))
def test_a_file_lands_whole(desk, data, size):
    desk.want(file_of(data))
    assert len(desk.fetches) * CHUNK <= WINDOW
    desk.serve(data, size)
    assert desk.landed == [Landed("r", [str(desk.root / "main/7-f1.png")])]
    assert desk.stored == {"main/7-f1.png": data}
    assert not desk.actors


def test_many_files_all_land_in_order(desk):
    desk.want(*[file_of(b"same", id=f"f{n}") for n in range(9)])
    desk.serve(b"same")
    assert desk.landed == [Landed("r", [str(desk.root / f"main/7-f{n}.png") for n in range(9)])]


@pytest.mark.parametrize(
    ("served", "cause"),
    [(b"abd", "checksum"), (b"ab", "not 3 bytes"), (b"abcd", "not 3 bytes")],
)
def test_a_wrong_file_never_lands(desk, served, cause):
    desk.want(file_of(b"abc"))
    desk.serve(served)
    assert cause in desk.landed[0].lost["f1"]
    assert not desk.stored


def test_the_coordinator_may_refuse(desk):
    desk.want(file_of(DATA))
    desk.serve(DATA, times=1)
    desk.ask(FILES, Chunk("f1", 0, b"", error="it was deleted"))
    assert (desk.landed[0].error, desk.landed[0].lost) == (None, {"f1": "it was deleted"})
    assert not desk.stored


@pytest.mark.parametrize("changes", [{"id": "/../../x"}, {"suffix": "/x"}, {"id": "a\0"}, {"id": "x" * 300}])
def test_an_id_is_never_a_path(desk, changes):
    desk.want(file_of(b"abc", **changes))
    assert "cannot be a file's name" in desk.landed[0].error
    assert not desk.fetches


def test_lost_chunks_are_asked_for_again(desk):
    desk.want(file_of(DATA))
    desk.serve(DATA, times=3)
    desk.fetches.clear()
    desk.advance(PATIENCE)
    assert desk.fetches[0].offset == 3 * CHUNK
    desk.serve(DATA)
    assert desk.stored == {"main/7-f1.png": DATA}


def test_a_cancelled_download_can_be_taken_up_for_a_while_and_is_then_removed(desk):
    def cancel(run):
        FilesPort(desk).cancel(run)
        desk.run()
        desk.fetches.clear()

    desk.want(file_of(DATA))
    desk.serve(DATA, times=2)
    cancel("r")
    desk.advance(PAUSE / 2)
    assert not desk.fetches
    desk.want(file_of(DATA), run="again")
    assert desk.fetches[0].offset == 2 * CHUNK
    cancel("again")
    desk.advance(PAUSE)
    assert (desk.stored, desk.landed, desk.actors) == ({}, [], {})

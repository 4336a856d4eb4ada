"""What may leave a runner through `share_file`, and in what form."""

import os

import pytest

from actors.session.mask import Mask
from protocol.errors import Refusal
from protocol.frames import CHUNK
from runner.engines.site import Site
from runner.sharing import masked_chunks

pytestmark = pytest.mark.rule("share-file")

SECRET = "sk-live-0123456789abcdefghij"


@pytest.fixture
def site(tmp_path):
    for folder in ("api", "otagh", "elsewhere"):
        (tmp_path / folder).mkdir()
    for name in ("api/schema.sql", "api/.env", "api/db.conf", "otagh/otagh.db", "elsewhere/shot.png"):
        (tmp_path / name).write_text("some words")
    (tmp_path / "elsewhere/id_rsa").write_text("a key")
    (tmp_path / "api/innocent.txt").symlink_to(tmp_path / "otagh/otagh.db")
    os.mkfifo(tmp_path / "api/pipe")
    return Site(
        command=[],
        folder=tmp_path / "api",
        env={"HOME": str(tmp_path / "user")},
        scratch=tmp_path / "otagh/session",
        files=tmp_path / "otagh/files",
        hidden=[tmp_path / "otagh", tmp_path / "api/db.conf"],
        secret_patterns=[],
        tools=None,
        tools_env={},
    )


def shared(site, path, mode="authorised"):
    return b"".join(masked_chunks(site, mode, Mask([SECRET, "pin"]), path))


@pytest.mark.parametrize("mode", ["authorised", "consultative"])
def test_no_turn_shares_a_secret_file_and_only_an_authorised_one_a_file_from_elsewhere(site, mode):
    assert shared(site, "schema.sql", mode) == b"some words"
    never = [
        ".env",
        "db.conf",
        "innocent.txt",
        "../otagh/otagh.db",
        "../elsewhere/id_rsa",
        "/proc/self/environ",
    ]
    for path in [*never, "pipe", ".", "missing", "a\0b"]:
        with pytest.raises(Refusal):
            shared(site, path, mode)
    if mode == "authorised":
        assert shared(site, "../elsewhere/shot.png", mode) == b"some words"
    else:
        with pytest.raises(Refusal, match="outside"):
            shared(site, "../elsewhere/shot.png", mode)


@pytest.mark.rule("masking")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1256"])
def test_a_text_file_is_masked_across_chunks_and_keeps_its_encoding(site, encoding):
    text = "x" * (CHUNK - 9) + " {} سلام\r\n{}"
    (site.folder / "log").write_bytes(text.format(SECRET, SECRET).encode(encoding))
    assert shared(site, "log") == text.format("[secret]", "[secret]").encode(encoding)


@pytest.mark.rule("masking")
def test_a_binary_file_goes_unchanged_or_not_at_all(site):
    content = b"\0\xff pin " + bytes(CHUNK - 16)
    (site.folder / "blob").write_bytes(content)
    assert shared(site, "blob") == content
    (site.folder / "blob").write_bytes(content + SECRET.encode())
    with pytest.raises(Refusal, match="holds a secret"):
        shared(site, "blob")

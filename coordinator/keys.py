"""The coordinator's own keys, made at its first start."""

import os
from pathlib import Path

import msgspec

from protocol.errors import Refusal
from protocol.home import Home, write_private
from protocol.link import new_keys


class Keys(msgspec.Struct, frozen=True):
    link_public: str
    link_secret: str
    vault: bytes  # seals the panel's secrets, which is why it is not in the database
    restored: float = 0.0  # when they last came out of a backup


def keys_file(home: Home) -> Path:
    return home.coordinator_state / "keys.json"


def load_keys(home: Home) -> Keys:
    path = keys_file(home)
    if not path.exists() and home.database.exists():
        raise Refusal(
            f"{path} is missing: restore it from a backup, or create it empty to have new keys made, "
            "after which every runner must join again"
        )
    if not path.exists() or not path.stat().st_size:
        write_private(path, msgspec.json.encode(Keys(*new_keys(), os.urandom(32))))
    try:
        return msgspec.json.decode(path.read_bytes(), type=Keys)
    except msgspec.DecodeError as error:
        raise Refusal(f"{path} is damaged ({error}): restore it from a backup") from error

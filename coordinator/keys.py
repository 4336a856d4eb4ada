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


def make_keys(home: Home) -> None:
    """At a first start, or when the operator has asked for new ones with an empty file."""
    path = keys_file(home)
    wanted = path.stat().st_size == 0 if path.exists() else not home.database.exists()
    if wanted:
        write_private(path, msgspec.json.encode(Keys(*new_keys(), os.urandom(32))))


def load_keys(home: Home) -> Keys:
    path = keys_file(home)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Keys)
    except FileNotFoundError:
        raise Refusal(
            f"{path} is missing: bring a backup back with `otagh restore --replace`, or create it empty for "
            "the coordinator to make new keys, after which every runner must join again"
        ) from None
    except msgspec.DecodeError as error:
        raise Refusal(f"{path} is damaged ({error}): restore it from a backup") from error

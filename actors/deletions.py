"""The records by which a room deletes things. `coordinator/store/deleting.py` carries them out."""

from actors.records import Message, Record
from protocol.frames import Erase

MARK = "deleted"  # the key of the line that stands in a deleted message's place


def is_deleted(message: Message) -> bool:
    return message.line is not None and message.line.key == MARK


class Rewrite(Record, kw_only=True):
    """Puts a message that has lost its text, or a file, in the place of the stored one."""

    message: Message
    rev: int = 0


class RoomDeletion(Record, kw_only=True):
    """Removes every row of a room, those that are written in the same commit included."""

    room: str


class Erasure(Record, kw_only=True):
    """Something that a runner must erase. It stays on disk until that runner says that it has."""

    runner: str
    erase: Erase

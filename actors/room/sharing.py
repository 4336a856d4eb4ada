"""The room's side of `share_file`. The runner has checked, masked and uploaded the file by now."""

from dataclasses import dataclass

from msgspec.structs import replace

from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.turn import Turn
from protocol import tools
from protocol.errors import NotFound, TooLarge
from protocol.frames import File

MAX_SHARED = 20  # files with one reply


def uploader(runner: str) -> str:
    """Who an upload belongs to. No person's name has a colon."""
    return f"runner:{runner}"


@dataclass
class Sharing:
    work: UnitOfWork
    turns: Turns

    def attach(self, turn: Turn, asked: tools.AttachUpload) -> str:
        run, upload = turn.current_run, self.work.store.upload(asked.upload)
        if not upload or (upload.room, upload.person) != (turn.room, uploader(run.runner)):
            raise NotFound("the file did not arrive: try again")
        if len(run.shared_uploads) >= MAX_SHARED:
            raise TooLarge(f"a reply can have at most {MAX_SHARED} files: put the rest in an archive")
        self.turns.note_shared_upload(turn, upload.id)
        return "The file will be attached to your reply."

    def files_of(self, turn: Turn, seq: int) -> list[File]:
        """The turn keeps only their ids, so that deleting the reply leaves no file's name behind."""
        uploads = map(self.work.store.upload, dict.fromkeys(turn.current_run.shared_uploads))
        return [replace(upload.file, seq=seq) for upload in uploads if upload]

"""What must be known of an agent's session from one process to the next."""

from pathlib import Path

import msgspec


class SavedSession(msgspec.Struct):
    session: str = ""  # the agent's own id for it; kept only once it has had a prompt
    cost: float = 0.0  # of the whole session, which is how an agent reports it
    usual: dict[str, str] = {}  # each setting that was changed, as it was before

    @classmethod
    def load(cls, path: Path) -> "SavedSession":
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return cls()

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(path)

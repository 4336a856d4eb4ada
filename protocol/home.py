"""Where everything lies under OTAGH_HOME. The command line imports this, so it stays light."""

import os
from pathlib import Path


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.coordinator_config = root / "coordinator.toml"
        self.runner_config = root / "runner.toml"
        self.database = root / "otagh.db"
        self.state = root / "state"
        self.credentials = self.state / "cli.json"  # the command line's address and token
        self.coordinator_state = self.state / "coordinator"  # keys and attachments
        self.coordinator_inspector = self.state / "coordinator.sock"
        self.runner_state = self.state / "runner"  # identity and journal
        self.identity = self.runner_state / "identity.json"
        self.inspector = self.runner_state / "inspect.sock"
        self.sessions = self.runner_state / "sessions"  # a scratch folder for each, as ROOM/SESSION
        self.room_files = self.state / "room-files"
        self.worktrees = self.state / "worktrees"  # as PROJECT/ROOM/NAME

    @classmethod
    def find(cls) -> "Home":
        if root := os.environ.get("OTAGH_HOME"):
            return cls(Path(root).expanduser().resolve())
        import platformdirs

        return cls(platformdirs.user_data_path("otagh").resolve())


def write_private(path: Path, data: bytes) -> None:
    """Replace a file, whole or not at all, with one that only this user can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)

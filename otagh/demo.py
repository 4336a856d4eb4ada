"""The sample repositories and the room with which `otagh up --demo` begins."""

import shutil
from pathlib import Path

from otagh.output import warn
from protocol.home import Home
from runner.engines.scripted.demo.samples import PROJECTS
from runner.git.command import Git

# The panel knows the demo's room by this topic, and then offers to play the demo (room/demo.js).
ROOM_SETTINGS = {"topic": "A scripted demo: no model is asked", "moderator": "web", "rules": ""}
HOW_TO_BEGIN = (
    "To begin, open the link and press Play the demo. Or, in another shell:\n"
    '  otagh say main "Add coupons to the checkout" --wait'
)


def samples_folder(home: Home) -> Path:
    return home.root / "samples"


def write_samples(home: Home) -> list[Path]:
    folders = {samples_folder(home) / name: files for name, files in PROJECTS.items()}
    for folder, files in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    if shutil.which("git"):
        for folder in folders:
            _commit_everything(folder)
    else:
        warn("git is not installed, so the demo can show no diff and undo nothing")
    return list(folders)


def _commit_everything(folder: Path) -> None:
    # The user's own settings are left out, because they may ask for a signature or name no author.
    git = Git(folder, GIT_CONFIG_GLOBAL="/dev/null", GIT_CONFIG_NOSYSTEM="1")
    git("init", "--initial-branch=main")
    git("add", "--all")
    git(
        "-c", "user.name=Otagh", "-c", "user.email=", "commit", "--allow-empty", "-m", "Start the sample shop"
    )

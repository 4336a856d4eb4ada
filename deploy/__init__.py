"""Files that are installed with the package: the engine's wrapper, sample configs and systemd units."""

from pathlib import Path

FOLDER = Path(__file__).parent

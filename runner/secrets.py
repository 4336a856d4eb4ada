"""Projects' secrets: read from their files, held only in memory (project-secrets)."""

import io
import threading
from pathlib import Path

from actors.session.mask import Mask
from protocol.config import read_text
from protocol.errors import Refusal


def read_secrets(path: Path) -> dict[str, str]:
    return _parse(path, read_text(path))


def _parse(path: Path, text: str) -> dict[str, str]:
    # The parser itself, since dotenv_values only logs a bad line and goes on without that secret.
    from dotenv.parser import parse_stream

    secrets = {}
    for key, value, original, error in parse_stream(io.StringIO(text)):
        if error or (key and (value is None or "=" in key or "\0" in key + value)):
            blank = original.string[: -len(original.string.lstrip())]
            line = original.line + blank.count("\n")
            raise Refusal(f"{path}, line {line}: expected NAME=value, with any quotes closed")
        if key and value is not None:
            secrets[key] = value
    return secrets


class Vault:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._parsed: dict[Path, tuple[str, dict[str, str]]] = {}
        self._latest: dict[str, dict[str, str]] = {}
        self._masks: dict[str, Mask] = {}

    def open(self, project: str, file: str | None, panel: dict[str, str]) -> tuple[dict[str, str], Mask]:
        """The secrets as they are now, and a mask that also has old values: a session may remember them."""
        filed = self._read(Path(file)) if file else {}
        with self._lock:
            mask = self._masks.get(project) or Mask()
            if not mask.values.issuperset((added := Mask([*filed.values(), *panel.values()])).values):
                mask = self._masks[project] = Mask(mask.values | added.values)
            secrets = self._latest[project] = filed | panel
        return secrets, mask

    def latest(self, project: str) -> dict[str, str]:
        return self._latest.get(project, {})

    def _read(self, path: Path) -> dict[str, str]:
        text, known = read_text(path), self._parsed.get(path)
        if not known or known[0] != text:
            known = self._parsed[path] = (text, _parse(path, text))
        return known[1]

"""What a consultative turn may read, whichever engine runs it."""

import fnmatch
import os
import re
from collections.abc import Iterable
from pathlib import Path

# Each matches a file or folder at any depth, whatever the case. No such list is complete.
SECRET_PATTERNS = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".dev.vars"),
    *("secrets*", ".secrets*", "*.secret", "*.secrets", "*credential*"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "service-account*.json"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", "kubeconfig", ".docker", ".git"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".vault-token", ".*_history"),
    *("*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json"),
    *(".mcp.json", ".claude.json", "settings.local.json", "opencode.json", "opencode.jsonc", ".gemini"),
)


class Boundary:
    def __init__(self, folder: Path, files: Path, hidden: Iterable[Path], patterns: Iterable[str]) -> None:
        self.folder = _real(folder)
        self.files = _real(files)
        # A hidden folder that holds the project hides all but the project, which is out of reach anyway.
        self.hidden = [path for path in map(_real, hidden) if path.is_relative_to(self.folder)]
        self.patterns = [*SECRET_PATTERNS, *filter(None, map(_tidy, patterns))]
        self._secret = re.compile(
            "|".join(fnmatch.translate(f"*/{pattern.replace('**/', '*')}/*") for pattern in self.patterns),
            re.IGNORECASE,
        )

    def refusal(self, path: str) -> str | None:
        """Why this path, absolute or relative to the folder, may not be read; None if it may."""
        if "\0" in path or len(path) > 4096 or path != path.strip() or path.startswith("~"):
            return "that is not a plain path"
        asked = self.folder / path
        # An engine may drop `..` before it follows links, or after: both readings must be allowed.
        tidied = Path(os.path.normpath(asked))
        if tidied.is_relative_to(self.folder) and (refusal := self._judge(tidied)):
            return refusal
        try:
            return self._judge(_real(asked)) or self._judge(_real(tidied))
        except UnicodeError:
            return "that is not a plain path"

    def _judge(self, path: Path) -> str | None:
        if path.is_relative_to(self.files):
            return None
        if not path.is_relative_to(self.folder):
            return "it is outside the working folder and this room's files"
        if any(map(path.is_relative_to, self.hidden)) or self._secret.match(
            f"/{path.relative_to(self.folder)}/"
        ):
            return "it may hold secrets"
        return None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, it does not raise on a loop of links


def _tidy(pattern: str) -> str:
    """`./x`, `/x`, `**/x`, `x/` and `x/**` all mean x, at any depth."""
    return re.sub(r"^(\./|/|\*\*/)+|(/\*\*|/)+$", "", pattern.strip())
